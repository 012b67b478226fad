"""Adding a capture of a source to the archive."""

from collections.abc import Collection
from typing import IO

from xxhash import xxh3_128_hexdigest

from memhouse_engine.base.compression import zstd
from memhouse_engine.house import schema
from memhouse_engine.house.archive import Archived, Entry, Manifest, Unit
from memhouse_engine.house.rows import later_than
from memhouse_engine.ingest.held_text import skip_archived
from memhouse_engine.ingest.row_binary import string
from memhouse_engine.ingest.sink import Sink

LOG_UNIT = 4 << 20  # A log repeats whole files, and a repeat is nearly free only within one unit.
DOCUMENT_UNIT = 128 << 10  # Smaller, since a rewritten document stores each changed unit again.
_COMPRESSION: dict[int, int] = {
    # Level 1 is a fifth quicker, and takes up to 5% more space for good.
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.window_log: LOG_UNIT.bit_length() - 1,
}


def compressed(unit: bytes) -> bytes:
    return zstd.compress(unit, options=_COMPRESSION)


class ArchiveWriter:
    """Adds one capture of a source, storing only the units that the last one did not have."""

    def __init__(
        self,
        sink: Sink,
        source: str,
        host: str,
        batch: str,
        last: Archived | None,
        lost: Collection[str] = (),
    ) -> None:
        """`lost` has the hashes of units that `last` lists and that must be stored again."""
        self.sink = sink
        self.source = source
        self.host = host
        self.batch = batch
        self.last = last
        self.before = {entry.name: entry for entry in last.manifest.entries} if last else {}
        listed = {digest for entry in self.before.values() for digest, _ in entry.units}
        self._stored = listed.difference(lost)

    def store(self, entry: Entry, data: IO[bytes], *, appended: bool = False) -> Entry:
        """Fill in `entry.units`. With `appended`, `data` is only what follows the last capture."""
        earlier = self.before.get(entry.name, Entry(entry.name, []))
        if not appended and all(unit.hash in self._stored for unit in earlier.units):
            appended = skip_archived(self.sink.house, self.source, earlier, entry, data)
        if appended:
            entry.units = list(earlier.units)
            entry.masked += earlier.masked
        usual_size = LOG_UNIT if entry.log else DOCUMENT_UNIT
        # Cutting where the last capture did finds its units again, for as long as the bytes agree.
        expected = iter(() if appended else earlier.units)
        while True:
            old_digest, size = next(expected, ("", usual_size))
            chunk = data.read(size)
            if not chunk:
                return entry
            digest = xxh3_128_hexdigest(chunk)
            entry.units.append(Unit(digest, len(chunk)))
            if digest in self._stored:
                continue
            if digest != old_digest:
                expected = iter(())
            self._stored.add(digest)
            row = string(self.source) + string(digest) + string(compressed(chunk))
            self.sink.add(schema.UNITS, row)

    def finish(self, manifest: Manifest) -> Archived:
        last = self.last
        if last is None:
            generation = 0
        elif last.manifest == manifest:
            return last
        elif manifest.extends(last.manifest):
            generation = last.generation
        else:
            generation = last.generation + 1
        written = later_than(last.written if last else 0)
        archived = Archived(self.source, self.host, self.batch, generation, manifest, written)
        self.sink.add(schema.SOURCES, archived.row())
        return archived
