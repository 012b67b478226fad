"""What a merge reads from, and the filter that keeps erased text from being written."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO, Protocol, TypeVar

import msgspec

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.own_output import WITHHELD
from memhouse_engine.house import schema
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import quotation_search, row_redaction
from memhouse_engine.ingest.archive_redaction import ArchiveSurvey, Rewriter, listed_units
from memhouse_engine.ingest.blocks import Erasures
from memhouse_engine.ingest.quotations import ForgottenSessions
from memhouse_engine.ingest.stored import StoredUnit
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder
from memhouse_engine.settings import Settings

T = TypeVar("T")
UnitKey = tuple[str, str]
"""A unit's source and hash."""

OnProgress = Callable[[int, int, str], object]
"""Takes how many steps are done, out of how many, and the one under way."""

UNITS_PER_BATCH = 16


class Source(Protocol):
    """One member's rows at one moment, as the JSON lines of a backup."""

    @property
    def tables(self) -> Sequence[Table]: ...

    def chunks(self, table: Table) -> Iterator[list[bytes]]:
        """Yield a table's lines, some megabytes at a time. It may be called more than once."""


class InMemory:
    """Some lines of one table, as a peer sends them."""

    def __init__(self, table: Table, lines: list[bytes]) -> None:
        self.tables = [table]
        self._lines = lines

    def chunks(self, table: Table) -> Iterator[list[bytes]]:
        if table in self.tables:
            yield self._lines


class SegmentKey(msgspec.Struct, gc=False):
    """Where a row in a segment belongs."""

    segment: int
    seq: int
    digest: int = 0


class UnitRow(msgspec.Struct):
    source: str
    hash: str
    data: bytes
    """Compressed."""


def read(source: Source, table: Table, kind: type[T]) -> Iterator[T]:
    decode = msgspec.json.Decoder(kind, strict=False).decode
    return (decode(line) for lines in source.chunks(table) for line in lines)


def generations(source: Source) -> Iterator[Archived]:
    for row in read(source, schema.SOURCES, dict[str, object]):
        yield msgspec.convert(
            row | {"manifest": msgspec.json.decode(str(row["manifest"]))}, Archived, strict=False
        )


def current_rows(house: House, table: Table) -> str:
    """Name a table for FROM, less the rows that later ones have replaced."""
    return house.table(table) + (" FINAL" if table.engine.startswith("Replacing") else "")


def line(row: object) -> bytes:
    return msgspec.json.encode(row) + b"\n"


class Masked:
    """A source with its redacted texts, late secrets and quotations of forgotten sessions masked."""

    def __init__(
        self, source: Source, erasures: Erasures, late_secrets: Mapping[str, Eraser], settings: Settings
    ) -> None:
        """`late_secrets` are by family."""
        self.tables = source.tables
        self._source = source
        self._home = settings.home
        self._eraser = Eraser(erasures.redactions, Finder.of(settings))
        self._late_secrets = late_secrets
        self._forgotten = ForgottenSessions(erasures.sessions)
        self._spans: dict[UnitKey, tuple[int, int]] = {}
        """Where the spool has each unit of the sources that may need masking, and each new unit."""
        self._spool: IO[bytes] = tempfile.SpooledTemporaryFile(16 << 20, dir=str(self._home))  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()

    def chunks(self, table: Table) -> Iterator[list[bytes]]:
        if table is schema.SOURCES:
            yield [archived.row() for archived in self._generations]
        elif table is schema.UNITS:
            yield from self._units()
        elif self._eraser.redactions or self._late_secrets:
            yield from ([self._row(table, each) for each in lines] for lines in self._source.chunks(table))
        else:
            yield from self._source.chunks(table)

    def _row(self, table: Table, saved: bytes) -> bytes:
        row = msgspec.json.decode(saved)
        changes = row_redaction.redacted_columns(self._eraser, table, row) if self._eraser.redactions else {}
        if known := self._late_secrets.get(row.get("family", "")):
            changes |= row_redaction.redacted_columns(known, table, row | changes)
        return line(row_redaction.edited(table, row, changes)) if changes else saved

    def _units(self) -> Iterator[list[bytes]]:
        listed = set(listed_units(self._generations))
        spooled = {source for source, _ in self._spans}
        decode = msgspec.json.Decoder(UnitRow).decode
        for lines in self._source.chunks(schema.UNITS):
            yield [each for each in lines if decode(each).source not in spooled] if spooled else lines
        for keys in groups(sorted(listed & self._spans.keys()), UNITS_PER_BATCH):
            yield [line(UnitRow(*key, self._load(key))) for key in keys]

    @cached_property
    def _generations(self) -> list[Archived]:
        by_source = defaultdict(list)
        for archived in generations(self._source):
            by_source[archived.source].append(archived)
        redacted = ArchiveSurvey()
        if self._eraser.redactions:
            redacted.search(self._eraser, self._expanded_units(), generations(self._source))
        quoting = self._quoting_sources(by_source) if self._forgotten.blocks else set()
        sessions = read(self._source, schema.SESSIONS, SessionRow) if self._late_secrets else ()
        late = {row.source: known for row in sessions if (known := self._late_secrets.get(row.family))}
        if wanted := quoting | redacted.dirty.keys() | late.keys():
            for unit in read(self._source, schema.UNITS, UnitRow):
                if unit.source in wanted:
                    self._store(unit.source, unit.hash, unit.data)
        rewriter = Rewriter(self._read, self._store, self._home)
        for source in wanted & by_source.keys():
            history = [rewriter.rewritten(g, self._eraser, redacted.dirty[source]) for g in by_source[source]]
            if source in late:
                found = ArchiveSurvey()
                found.search(late[source], self._spooled_units(history), history)
                history = [rewriter.rewritten(g, late[source], found.dirty[source]) for g in history]
            if source in quoting:
                quoted = quotation_search.find(self._forgotten, history, self._read, self._home)
                history = [rewriter.rewritten(g, quoted.masker, quoted.units) for g in history]
            by_source[source] = history
        return [archived for history in by_source.values() for archived in history]

    def _quoting_sources(self, by_source: dict[str, list[Archived]]) -> set[str]:
        callers = {
            msgspec.json.decode(part)["ref"]
            for parts in self._source.chunks(schema.PARTS)
            for part in parts
            if WITHHELD.encode() in part
        }
        found = {row.source for row in read(self._source, schema.SESSIONS, SessionRow) if row.ref in callers}
        for source, _, data in self._expanded_units():
            path = by_source[source][0].manifest.path if source in by_source else ""
            if data and quotation_search.may_quote(self._forgotten, data, path):
                found.add(source)
        return found - self._forgotten.blocks.keys()

    def _expanded_units(self) -> Iterator[StoredUnit]:
        for unit in read(self._source, schema.UNITS, UnitRow):
            with suppress(zstd.ZstdError):
                yield StoredUnit(unit.source, unit.hash, zstd.decompress(unit.data))

    def _spooled_units(self, history: list[Archived]) -> Iterator[StoredUnit]:
        for key in set(listed_units(history)):
            with suppress(KeyError, zstd.ZstdError):
                yield StoredUnit(*key, zstd.decompress(self._load(key)))

    def _read(self, source: str, entry: Entry) -> Iterator[bytes]:
        """A damaged house's backup may lack a unit. What it has of the entry is kept."""
        for unit in entry.units:
            with suppress(KeyError, zstd.ZstdError):
                yield zstd.decompress(self._load((source, unit.hash)))

    def _store(self, source: str, digest: str, compressed: bytes) -> None:
        self._spans[source, digest] = (self._spool.seek(0, 2), self._spool.write(compressed))

    def _load(self, key: UnitKey) -> bytes:
        start, length = self._spans[key]
        self._spool.seek(start)
        return self._spool.read(length)
