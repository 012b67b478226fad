"""Joining two histories of one session, a house's and a source's, so that neither loses a row."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest import lineage
from memhouse_engine.ingest.archive_redaction import OF_SOURCES

CopyKey = tuple[str, str, str]
"""A source, host and batch."""
Histories = defaultdict[CopyKey, list[Archived]]


def renamed(segment: int, saved: SessionRow) -> int:
    """A segment's id follows from its session, so two houses can have different rows under one id."""
    return xxh3_64_intdigest(msgspec.json.encode((segment, saved.written)))


def clashes(saved: SessionRow, held: SessionRow) -> set[int]:
    """Find the saved segments that cannot keep their ids, as far as the two session rows tell."""
    found = {segment for segment in saved.segments if renamed(segment, saved) in held.segments}
    newer, older = _by_age(saved, held)
    # The next pass adds to the newer row's last segment, and would overwrite rows that lie past its end.
    if (growing := newer.segments[-1]) in older.segments:
        longer = older.part_ends[-1] > newer.part_ends[-1] or older.usage_ends[-1] > newer.usage_ends[-1]
        if longer or growing != older.segments[-1]:
            found.add(growing)
    return found


def merged_session(saved: SessionRow, held: SessionRow) -> SessionRow:
    """Return the newer row, with the older's lineage, and the segments that only it has as earlier epochs."""
    newer, older = _by_age(saved, held)
    extra = [segment for segment in older.segments if segment not in newer.segments]
    merged = msgspec.structs.replace(
        newer,
        segments=extra + newer.segments,
        part_ends=[0] * len(extra) + newer.part_ends,
        usage_ends=[0] * len(extra) + newer.usage_ends,
    )
    lineage.unite([merged], [older])
    return newer if merged == newer else msgspec.structs.replace(merged, written=newer.written + 1)


def by_copy(generations: Iterable[Archived]) -> Histories:
    found: Histories = defaultdict(list)
    for generation in generations:
        found[generation.source, generation.host, generation.batch].append(generation)
    return found


def held_generations(house: House, sources: Iterable[str]) -> Histories:
    """Fetch every generation that the house has of these sources, newest first."""
    return by_copy(
        generation
        for some in groups(sources)
        for generation in archive.generations(house, OF_SOURCES, {"sources": some}, latest=False)
    )


def held_rows(house: House, sources: Iterable[str]) -> defaultdict[CopyKey, list[SessionRow]]:
    found: defaultdict[CopyKey, list[SessionRow]] = defaultdict(list)
    for some in groups(sources):
        for row in session_rows(house, OF_SOURCES, {"sources": some}):
            found[row.source, row.host, row.batch].append(row)
    return found


def held_units(house: House, sources: Iterable[str]) -> set[tuple[str, str]]:
    """Fetch the source and hash of every unit that the house has of these sources."""
    sql = f"SELECT source, hash FROM {house.table(schema.UNITS)} WHERE {OF_SOURCES}"
    return {
        unit
        for some in groups(sources)
        for unit in house.client.rows(tuple[str, str], sql, {"sources": some})
    }


def merged_generations(saved: list[Archived], held: list[Archived]) -> list[Archived]:
    """List the manifests to write so that one source's generations are both histories', oldest first."""
    new = [
        generation
        for generation in saved
        if not any(h.written >= generation.written and h.manifest.extends(generation.manifest) for h in held)
    ]
    history: list[Archived] = []
    for generation in sorted(held + new, key=lambda g: g.written) if new else ():
        if generation in new and history and generation.manifest.extends(history[-1].manifest):
            history.pop()
        history.append(generation)
    by_number = {generation.generation: generation for generation in held}
    changed = []
    written = 0
    for number, generation in enumerate(history):
        old = by_number.get(number)
        # Each must be later than the one before it, and win over another that has its number now.
        written = max(generation.written, written + 1)
        if old and old is not generation:
            written = max(written, old.written + 1)
        if old is not generation or old.written != written:
            changed.append(msgspec.structs.replace(generation, generation=number, written=written))
    return changed


def _by_age(saved: SessionRow, held: SessionRow) -> tuple[SessionRow, SessionRow]:
    return (saved, held) if saved.written > held.written else (held, saved)
