"""Taking a text out of the archive: clean units are stored, then listed, and then the old ones deleted."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import archive, deletion, schema
from memhouse_engine.house.archive import Archived, Entry, Unit
from memhouse_engine.house.house import House
from memhouse_engine.ingest import archive_writer, stored
from memhouse_engine.ingest.intake import Intake, Masking
from memhouse_engine.ingest.row_binary import string
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ingest.stored import StoredUnit
from memhouse_engine.secrets.eraser import Eraser

REPLACED = "replaced-units:"
"""By source, in the house's meta: units that are being replaced, and that a killed run may have left."""
CONTEXT_BYTES = 256
"""How far to each side of the cut between two units a secret's context may reach."""
ESCAPE_BYTES = 8
"""The most bytes that escaping is taken to make of one."""
SOURCES_PER_BATCH = 200

OF_SOURCES = "source IN {sources:Array(String)}"


@dataclass
class ArchiveSurvey:
    dirty: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By source, the hashes of the units that hold the text or a piece of it."""
    damaged: set[str] = field(default_factory=set)
    """The sources with a unit that could not be searched."""

    def search(self, eraser: Eraser, units: Iterable[StoredUnit], generations: Iterable[Archived]) -> None:
        """Look in each unit, and across the cuts between them."""
        cuts = {
            (archived.source, left.hash, right.hash)
            for archived in generations
            for entry in archived.manifest.entries
            for left, right in pairwise(entry.units)
        }
        reach = ESCAPE_BYTES * eraser.redactions.longest + CONTEXT_BYTES
        tails = {left: b"" for _, left, _ in cuts}
        heads = {right: b"" for _, _, right in cuts}
        for unit in units:
            if unit.data is None:
                self.damaged.add(unit.source)
                continue
            if unit.hash in heads:
                heads[unit.hash] = unit.data[:reach]
            if unit.hash in tails:
                tails[unit.hash] = unit.data[-reach:]
            if eraser.find(unit.data):
                self.dirty[unit.source].add(unit.hash)
        for source, left, right in cuts:
            if eraser.find(tails[left] + heads[right]):
                self.dirty[source].update((left, right))


def _archived_sources(house: House) -> list[str]:
    return sorted(house.client.column(str, f"SELECT DISTINCT source FROM {house.table(schema.UNITS)}"))


def survey_archive(house: House, eraser: Eraser, sources: list[str] | None = None) -> ArchiveSurvey:
    found = ArchiveSurvey()
    for some in groups(_archived_sources(house) if sources is None else sorted(sources), SOURCES_PER_BATCH):
        params: dict[str, object] = {"sources": some}
        generations = archive.generations(house, OF_SOURCES, params, latest=False)
        found.search(eraser, stored.units(house, OF_SOURCES, params), generations)
    for source, hashes in house.meta(REPLACED).items():
        found.dirty[source].update(hashes.split())
    return found


@dataclass
class Rewriter:
    """Masks the entries that have a dirty unit, wherever their bytes are kept."""

    read: Callable[[str, Entry], Iterable[bytes]]
    """Gives the bytes of an entry of a source."""
    store: Callable[[str, str, bytes], object]
    """Takes a new unit's source, hash and compressed bytes."""
    scratch: Path

    def rewritten(self, archived: Archived, masking: Masking, dirty: Collection[str]) -> Archived:
        """Store clean units for one generation, and return it with a manifest that lists them."""
        entries = [
            self._masked(archived.source, entry, masking)
            if any(u.hash in dirty for u in entry.units)
            else entry
            for entry in archived.manifest.entries
        ]
        if entries == archived.manifest.entries:
            return archived
        manifest = msgspec.structs.replace(archived.manifest, entries=entries)
        return msgspec.structs.replace(archived, manifest=manifest, written=archived.written + 1)

    def _masked(self, source: str, entry: Entry, masking: Masking) -> Entry:
        clean = msgspec.structs.replace(entry, units=[])
        size = archive_writer.LOG_UNIT if entry.log else archive_writer.DOCUMENT_UNIT
        with closing(Intake(masking, self.scratch)) as intake:
            intake.add(clean, self.read(source, entry))
            for chunk in iter(partial(intake.open(entry.name).read, size), b""):
                clean.units.append(Unit(xxh3_128_hexdigest(chunk), len(chunk)))
                self.store(source, clean.units[-1].hash, archive_writer.compressed(chunk))
        return clean


def scrub_archive(
    house: House, masking: Masking, dirty: Mapping[str, Collection[str]]
) -> dict[tuple[str, str, str], int]:
    """Rewrite each source's dirty units. Returns how many masks each has, by source, host and batch."""
    masked: dict[tuple[str, str, str], int] = {}
    sink = Sink(house)
    rewriter = Rewriter(
        partial(archive.read_entry, house),
        lambda source, digest, data: sink.add(schema.UNITS, unit_row(source, digest, data)),
        house.settings.home,
    )
    for sources in groups(sorted(dirty), SOURCES_PER_BATCH):
        old = archive.generations(house, OF_SOURCES, {"sources": sources}, latest=False)
        new = [rewriter.rewritten(each, masking, dirty[each.source]) for each in old]
        found = {(source, digest) for source in sources for digest in dirty[source]}
        replaced = sorted(found.union(listed_units(old)).difference(listed_units(new)))

        # Once no manifest lists two units, nothing else shows that a text lay across them.
        notes = dict.fromkeys(sources, "")
        for source, digest in replaced:
            notes[source] += f"{digest} "
        house.set_meta({REPLACED + source: hashes for source, hashes in notes.items()})
        for before, after in zip(old, new, strict=True):
            if after is not before:
                sink.add(schema.SOURCES, after.row())
            count = sum(entry.masked for entry in after.manifest.entries)
            masked.setdefault((after.source, after.host, after.batch), count)
        sink.flush()
        deletion.delete(house, schema.UNITS, ["source", "hash"], replaced)
        house.set_meta({REPLACED + source: "" for source in sources})
    return masked


def listed_units(generations: Iterable[Archived]) -> Iterator[tuple[str, str]]:
    """Yield the source and hash of each unit that these generations list."""
    for archived in generations:
        for entry in archived.manifest.entries:
            yield from ((archived.source, unit.hash) for unit in entry.units)


def unit_row(source: str, digest: str, compressed: bytes) -> bytes:
    return string(source) + string(digest) + string(compressed)
