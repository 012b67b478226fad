"""Finding the quotations of forgotten sessions in sources that are archived already."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from memhouse_engine.base.own_output import Quotation
from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.capture import WRONG_SHAPE, Capture
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.ingest.intake import Intake, whole_lines
from memhouse_engine.ingest.quotations import ForgottenSessions, QuotationMasker

Read = Callable[[str, Entry], Iterable[bytes]]
"""Gives the bytes of an entry of a source."""

# Claude Code heads a transcript with the titles of its neighbours.
_TITLE_RECORD = re.compile(rb'"type": ?"summary"')


class Quoted(NamedTuple):
    masker: QuotationMasker
    units: set[str]
    """The hashes of the units of the entries that the masker changes."""


def may_quote(forgotten: ForgottenSessions, unit: bytes, path: str) -> bool:
    """Return whether a unit makes its source worth reading. A call to memhouse does too."""
    return forgotten.are_cited_in(unit) or (forgotten.were_beside(path) and bool(_TITLE_RECORD.search(unit)))


def find(forgotten: ForgottenSessions, generations: list[Archived], read: Read, scratch: Path) -> Quoted:
    """Search the generations of one source."""
    quotations = [each for archived in generations for each in _quotations(archived, read, scratch)]
    masker = forgotten.masker(quotations, [archived.manifest.path for archived in generations])
    units = {
        unit.hash
        for archived in generations
        for entry in archived.manifest.entries
        if any(masker.mask(block)[0] != block for block in whole_lines(read(archived.source, entry)))
        for unit in entry.units
    }
    return Quoted(masker, units)


def _quotations(archived: Archived, read: Read, scratch: Path) -> list[Quotation]:
    """Run a generation's reader, only to learn what it takes for quotations."""
    manifest = archived.manifest
    if archived.batch or manifest.editor not in REGISTRY:
        return []
    with closing(Intake(_Unmasked(), scratch)) as intake:
        for entry in manifest.entries:
            intake.add(Entry(entry.name, [], companion=entry.companion), read(archived.source, entry))

        def companion(name: str) -> bytes | None:
            return intake.open(name).read() if name in intake.entries else None

        capture = Capture(manifest.id, intake.openers(), companion, drain=_discard_rows)
        with suppress(SourceError, *WRONG_SHAPE):  # Shipping it has reported that.
            editor(manifest.editor).derive(capture)
    return capture.quotations


class _Unmasked:
    def mask(self, data: bytes) -> tuple[bytes, int]:
        return data, 0


def _discard_rows(transcript: Transcript) -> None:
    transcript.parts.clear()
    transcript.usages.clear()
