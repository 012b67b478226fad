"""The archive: each source's masked bytes, as compressed units and a manifest that lists them."""

import io
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_hexdigest

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import REPAIR, Damaged
from memhouse_engine.house import schema
from memhouse_engine.house.house import House

FETCH_BYTES = 16 << 20


class Unit(NamedTuple):
    """A run of a source's bytes, which is stored compressed and once for each source."""

    hash: str
    size: int
    """Before compression."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One stream of a source, or one companion: a file that its transcript names."""

    name: str
    units: list[Unit]
    log: bool = False
    is_file: bool = False
    """It was a whole file at `name` under the store's root, so it can be put back."""
    companion: bool = False
    masked: int = 0

    @property
    def size(self) -> int:
        return sum(unit.size for unit in self.units)


class Checkout(NamedTuple):
    """A working tree, as it was when a source was captured."""

    identity: str
    main: str
    """The folder of the repository's main checkout."""


class Manifest(msgspec.Struct):
    """Where a source came from, and which units its bytes are in."""

    editor: str
    id: str
    root: str
    path: str
    modified: int
    """In epoch milliseconds."""
    entries: list[Entry]
    birth: str = ""
    derived: bool = True
    """False if the reader failed on these bytes. They are kept for a better one."""
    checkouts: dict[str, Checkout] = {}
    """By top folder, the working trees that the source's paths lie in."""

    def extends(self, earlier: "Manifest") -> bool:
        """Return whether it lists all that `earlier` does, so that it may take its place."""
        lists = [entry.units for entry in self.entries]
        kept = all(any(units[: len(old.units)] == old.units for units in lists) for old in earlier.entries)
        return kept and (self.derived or not earlier.derived)


class Archived(msgspec.Struct):
    """One generation of one source. A new generation starts when the bytes are not just appended to."""

    source: str
    host: str
    batch: str
    generation: int
    manifest: Manifest
    written: int = 0

    def row(self) -> bytes:
        fields = msgspec.structs.asdict(self) | {"manifest": msgspec.json.encode(self.manifest).decode()}
        return msgspec.json.encode(fields) + b"\n"


class UnitLost(Damaged):
    """A unit that a manifest lists is missing, or does not match its hash."""


class _UnitKey(NamedTuple):
    source: str
    hash: str


def generations(
    house: House, where: str, params: dict[str, object], *, latest: bool = True
) -> list[Archived]:
    """List generations, newest first. With `latest`, list only the newest of each source, host and batch."""
    one_of_each = "source, host, batch" if latest else "source, host, batch, generation"
    sql = (
        f"SELECT * FROM {house.table(schema.SOURCES)} WHERE {where}"
        f" ORDER BY generation DESC, written DESC LIMIT 1 BY {one_of_each}"
    )
    rows = house.client.rows(tuple[str, str, str, int, str, int], sql, params)
    return [
        Archived(source, host, batch, generation, msgspec.json.decode(manifest, type=Manifest), written)
        for source, host, batch, generation, manifest, written in rows
    ]


def read_entry(house: House, source: str, entry: Entry) -> Iterator[bytes]:
    """Return an entry's bytes a unit at a time, each checked against its hash."""
    for units in groups(entry.units, size=lambda unit: unit.size, room=FETCH_BYTES):
        keys = [_UnitKey(source, unit.hash) for unit in units]
        intact = dict(_intact_units(house, keys))
        for key in keys:
            if key not in intact:
                raise UnitLost(f"The archive's copy of {entry.name} is damaged.", REPAIR)
            yield intact[key]


def read_small_sources(house: House, archived: Iterable[Archived], most_bytes: int) -> dict[str, bytes]:
    """Fetch at once, by hash, the intact units of those generations that are no larger than `most_bytes`."""
    sizes = {
        _UnitKey(generation.source, unit.hash): unit.size
        for generation in archived
        if sum(entry.size for entry in generation.manifest.entries) <= most_bytes
        for entry in generation.manifest.entries
        for unit in entry.units
    }
    batches = groups(sizes, size=sizes.__getitem__, room=FETCH_BYTES)
    return {key.hash: chunk for keys in batches for key, chunk in _intact_units(house, keys)}


def damaged_units(house: House, archived: Iterable[Archived]) -> dict[str, set[str]]:
    """Find, by source, the hashes of the units that these generations list and the archive lacks intact."""
    sizes = {
        _UnitKey(generation.source, unit.hash): unit.size
        for generation in archived
        for entry in generation.manifest.entries
        for unit in entry.units
    }
    damaged: dict[str, set[str]] = defaultdict(set)
    for keys in groups(sizes, size=sizes.__getitem__, room=FETCH_BYTES):
        intact = {key for key, _ in _intact_units(house, keys)}
        for key in set(keys) - intact:
            damaged[key.source].add(key.hash)
    return dict(damaged)


def packed_units(house: House, keys: Collection[tuple[str, str]]) -> list[tuple[str, str, bytes]]:
    """Fetch, by source and hash, those of some units that are intact, compressed as they are stored."""
    found = {key: packed for key, packed, _ in _verified_units(house, keys)}
    return [(*key, found[_UnitKey(*key)]) for key in keys if key in found]


def _intact_units(house: House, keys: Collection[_UnitKey]) -> Iterator[tuple[_UnitKey, bytes]]:
    return ((key, chunk) for key, _, chunk in _verified_units(house, keys))


def _verified_units(
    house: House, keys: Collection[tuple[str, str]]
) -> Iterator[tuple[_UnitKey, bytes, bytes]]:
    """Yield each unit compressed and expanded.

    Every stored copy is tried, since a mended unit lies beside the damaged one until they are merged.
    """
    sql = (
        f"SELECT source, hash, data FROM {house.table(schema.UNITS)}"
        " WHERE source IN {sources:Array(String)} AND hash IN {hashes:Array(String)}"
    )
    params = {"sources": list({source for source, _ in keys}), "hashes": [digest for _, digest in keys]}
    fields = _strings(house.client.raw(sql, "RowBinary", params))
    for source, digest, data in zip(fields, fields, fields, strict=True):
        with suppress(zstd.ZstdError):
            chunk = zstd.decompress(data)
            if xxh3_128_hexdigest(chunk) == digest.decode():
                yield _UnitKey(source.decode(), digest.decode()), data, chunk


def _strings(row_binary: bytes) -> Iterator[bytes]:
    """Unpack String columns. Each starts with its length, seven bits to a byte."""
    stream = io.BytesIO(row_binary)
    while stream.tell() < len(row_binary):
        size = 0
        shift = 0
        while (byte := stream.read(1)[0]) > 0x7F:
            size |= (byte & 0x7F) << shift
            shift += 7
        yield stream.read(size | byte << shift)
