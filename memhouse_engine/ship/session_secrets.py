"""Carrying a session's known secrets from pass to pass, and between the sources of its family.

No value, and no hash of one, is stored. Each is read again from the editor's own files when it is needed.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.source import File, Source
from memhouse_engine.editors.kit.store import BAD_DATA, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.house.archive import Entry
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest.intake import BLOCK, Intake, whole_lines
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.row_redaction import scrub, survey
from memhouse_engine.ingest.session_masker import SessionMasker
from memhouse_engine.secrets.encodings import unescaped
from memhouse_engine.secrets.known import KnownSecrets, Values
from memhouse_engine.ship import home_cleanup
from memhouse_engine.ship.checkpoints import SecretSpan
from memhouse_engine.ship.roots import machine_of


def locate(source: Source, values: Values) -> list[SecretSpan]:
    """Find where each value first stands in the source's logs."""
    known = KnownSecrets.of(values)
    spans: dict[str, SecretSpan] = {}
    for name, path in _logs(source).items():
        if len(spans) == len(values):
            break
        offset = 0
        with suppress(FileNotFoundError), path.open("rb") as file:
            for block in whole_lines(iter(partial(file.read, BLOCK), b"")):
                for start, end, value in known.occurrences(block):
                    if unescaped(block[start:end]) == value:
                        spans.setdefault(value, SecretSpan(name, offset + start, end - start, values[value]))
                offset += len(block)
    return list(spans.values())


def read_back(source: Source, spans: Iterable[SecretSpan], masker: SessionMasker) -> None:
    """Learn again the values that `locate` found."""
    logs = _logs(source)
    for span in spans:
        if span.stream in logs:
            with logs[span.stream].open("rb") as file:
                file.seek(span.offset)
                masker.learn(unescaped(file.read(span.length)), span.kind)


def erase_mentions(house: House, family: str, known: KnownSecrets) -> None:
    """Mask values in what the house has of a family, and in the files that were prepared from it."""
    if not (found := survey(house, known, [family])).is_clean:
        home_cleanup.mask_staged_files(house.settings.home, known, {family}.union(*found.refs.values()))
        scrub(house, known, found)


def _logs(source: Source) -> dict[str, Path]:
    files = (stream for stream in source.streams if isinstance(stream, File))
    return {file.name: file.path for file in files if file.log and file.path.suffix != ".zst"}


@dataclass
class Shipped:
    """A source that was added to a family of which the house may hold more."""

    ref: str
    family: str
    masked: Collection[str]
    """The values that its new rows are free of."""
    to_erase: Values
    """Its own values, if rows that were written before may have them."""


class FamilySecrets:
    """The secrets of the sources that share a family: a subagent may have a file of its own."""

    def __init__(self, house: House, masker: Masker, families: Collection[str]) -> None:
        """`families` are asked about at once, and any other when it is first needed."""
        self._house = house
        self._masker = masker
        self._sources = self._masked_sources(families)
        self._values: dict[tuple[str, int], Values] = {}
        self._listings: dict[tuple[str, str], list[Source]] = {}
        self.shipped: list[Shipped] = []

    def of_relatives(self, family: str, ref: str) -> Values:
        """Return the secrets of the family's sources other than `ref`."""
        if family not in self._sources:
            self._sources |= self._masked_sources([family])
        values: dict[str, str] = {}
        for row in self._sources[family]:
            if row.ref != ref:
                if (row.ref, row.masked) not in self._values:
                    self._values[row.ref, row.masked] = self._read(row)
                values |= self._values[row.ref, row.masked]
        return values

    def erase_earlier_mentions(self) -> None:
        """Mask the new secrets in what the house held before. The load's rows must be stored by now.

        Relatives are asked about again, so that of two which ship at once the later one sees the other.
        """
        self._sources = self._masked_sources({shipped.family for shipped in self.shipped})
        by_family: dict[str, dict[str, str]] = defaultdict(dict)
        for shipped in self.shipped:
            relatives = self.of_relatives(shipped.family, shipped.ref)
            missed = {value: kind for value, kind in relatives.items() if value not in shipped.masked}
            by_family[shipped.family] |= {**missed, **shipped.to_erase}
        for family, values in by_family.items():
            if values:
                erase_mentions(self._house, family, KnownSecrets.of(values))

    def _masked_sources(self, families: Collection[str]) -> dict[str, list[SessionRow]]:
        sources: dict[str, list[SessionRow]] = {family: [] for family in families}
        where = (
            "masked > 0 AND family IN {families:Array(String)} AND host = {host:String} AND batch = ''"
            " AND ref = source"
        )
        for some in groups(families) if self._masker.enabled else ():
            for row in session_rows(
                self._house, where, {"families": some, "host": self._house.settings.host}
            ):
                sources[row.family].append(row)
        return sources

    def _read(self, row: SessionRow) -> Values:
        """Read a source only to learn its secrets. Its own shipment reports whatever is wrong with it."""
        masker = SessionMasker(self._masker, row.native_id)
        intake = Intake(masker, self._house.settings.home)
        with closing(intake), suppress(SourceError, OSError, sqlite3.Error, *BAD_DATA):
            source = next(source for source in self._listing(row) if source.id == row.native_id)
            for stream in source.streams:
                intake.read(stream)
            capture = Capture(source.id, intake.openers(), partial(_companion, source, intake))
            capture.drain = partial(_watch, masker)
            editor(row.editor).derive(capture)
            for transcript in capture.transcripts.values():
                _watch(masker, transcript)
        return masker.own

    def _listing(self, row: SessionRow) -> list[Source]:
        key = (row.editor, row.root)
        if key not in self._listings:
            store = Store(row.editor, Path(row.root), machine_of(self._house.settings))
            self._listings[key] = list(editor(row.editor).sources(store))
        return self._listings[key]


def _companion(source: Source, intake: Intake, name: str) -> bytes | None:
    data = source.companion(name) if source.companion else None
    if data is not None:
        intake.add(Entry(name, [], companion=True), [data])
    return data


def _watch(masker: SessionMasker, transcript: Transcript) -> None:
    masker.watch(transcript)
    transcript.parts.clear()
    transcript.usages.clear()
