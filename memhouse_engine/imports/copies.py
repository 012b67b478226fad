"""One conversation's copy in one batch: masked, archived and derived as a shipped source is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit.capture import Skipped
from memhouse_engine.house.archive import Archived, Entry, Manifest
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.table import Table
from memhouse_engine.imports import reader
from memhouse_engine.imports.batches import Size
from memhouse_engine.imports.export import STREAM, Conversation
from memhouse_engine.ingest.derive import SourceWriter, Stamp
from memhouse_engine.ingest.epochs import EpochWriter
from memhouse_engine.ingest.ingestion import Ingestion
from memhouse_engine.ingest.locations import Locations
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ingest.unfinished import NoUnfinishedRows

UNDATED = 86_400_000
"""The time of a conversation that records none: the earliest that reads accept, so any other is newer."""


class NullSink(Sink):
    """Keeps nothing, for a dry run."""

    def __init__(self, house: House) -> None:
        super().__init__(house)
        self.unfinished = NoUnfinishedRows(house)

    def add(self, table: Table, row: bytes) -> None:
        pass


@dataclass
class Copy:
    rows: list[SessionRow] = field(default_factory=list)
    """They are not written yet. An empty conversation has none."""
    size: Size = field(default_factory=Size)
    masked: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@dataclass
class EarlierImports:
    """What earlier batches imported of a conversation."""

    own: SessionRow
    """That of the copy which reads show."""
    rows: list[SessionRow]
    """Those of every copy."""
    archived: Archived | None

    @property
    def updated(self) -> int:
        return self.archived.manifest.modified if self.archived else UNDATED


@dataclass
class Copier:
    house: House
    masker: Masker
    format: str
    batch: str

    def write(self, sink: Sink, conversation: Conversation, held: EarlierImports | None) -> Copy:
        """Write all but the session rows. Each version after the first becomes an epoch of its own."""
        copy = Copy()
        archived = None
        project = held.own.project if held and not conversation.filed else conversation.project
        for version in conversation.versions:
            earlier = {row.ref: emptied(sink, row) for row in copy.rows}
            writer = self._writer(sink, conversation, list(earlier.values()))
            with self._ingestion(replace(writer, project=project), version, archived) as ingestion:
                derived = ingestion.derive()
                copy.rows = list((earlier | {row.ref: row for row in derived.rows}).values())
                copy.skipped = derived.progress.skipped
                copy.masked = ingestion.intake.entries[STREAM].masked
                copy.size = Size(
                    sessions=1,
                    parts=sum(row.parts for row in derived.rows),
                    calls=sum(facts.calls for facts in derived.progress.sessions.values()),
                )
                if copy.rows:
                    archived = ingestion.archive()
        if held and copy.rows:
            self._supersede(sink, copy, held)
        return copy

    def reads_as(self, conversation: Conversation, held: EarlierImports) -> bool:
        """Whether it gives the rows that are held. Other bytes may, since exports gain and lose keys."""
        current = [row for row in held.rows if row.batch == held.own.batch]
        writer = self._writer(NullSink(self.house), conversation, current)
        writer = replace(writer, host=held.own.host, batch=held.own.batch)
        with self._ingestion(writer, conversation.versions[-1], held.archived) as ingestion:
            if held.archived and ingestion.archive().manifest.entries == held.archived.manifest.entries:
                return True
            with suppress(SourceError):  # Writing it reports that.
                return _content(ingestion.derive().rows) == _content(current)
        return False

    def _supersede(self, sink: Sink, copy: Copy, held: EarlierImports) -> None:
        """Reads choose among copies ref by ref, so a child that the conversation has lost needs one too."""
        own = next(row for row in copy.rows if row.ref == row.source)
        place = Stamp.of(own)._asdict() | {"host": own.host, "batch": self.batch}
        kept = {row.ref for row in copy.rows}
        for row in {row.ref: row for row in held.rows if row.ref not in kept}.values():
            lost = msgspec.structs.replace(row, **place, segments=[], part_ends=[], usage_ends=[])
            copy.rows.append(emptied(sink, lost))
        for row in copy.rows:
            row.written = max(old.written for old in held.rows)

    def _writer(self, sink: Sink, of: Conversation, held: Sequence[SessionRow]) -> SourceWriter:
        manifest = Manifest(of.editor, of.id, self.format, of.path, of.updated or UNDATED, [])
        return SourceWriter(sink, of.ref, of.host, manifest, held, reader(self.format).revision, self.batch)

    def _ingestion(self, writer: SourceWriter, version: bytes, last: Archived | None) -> Ingestion:
        ingestion = Ingestion(writer, reader(self.format).derive, self.masker, last)
        ingestion.intake.add(Entry(STREAM, []), [version])
        return ingestion


def emptied(sink: Sink, row: SessionRow) -> SessionRow:
    """Move the row to a new epoch with nothing in it yet."""
    row.parts = row.responses = row.turns = 0
    nowhere = Locations(Manifest(row.editor, row.native_id, "", "", 0, []), row.folder)
    return EpochWriter(sink, row, nowhere, rewrite=True).row


def _content(rows: Sequence[SessionRow]) -> dict[str, object]:
    return {row.ref: (row.title, row.segments, row.parts, row.responses) for row in rows if row.parts}
