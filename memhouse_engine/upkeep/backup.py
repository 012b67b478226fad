"""Copying all of a member's memory into one file, while any host goes on shipping.

A pass writes session rows last, so whatever the rows read first refer to is there when it is read later.
Only an erasure takes rows away, and a backup that meets one starts again.
"""

import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import Damaged, HouseError, MemhouseError
from memhouse_engine.house import archive, damage, schema
from memhouse_engine.house.archive import Manifest
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.house.segments import ends_of, is_live
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.archive_redaction import OF_SOURCES, listed_units
from memhouse_engine.sync.merge.source import OnProgress as OnProgress
from memhouse_engine.sync.merge.source import SegmentKey, current_rows
from memhouse_engine.upkeep import backup_file

T = TypeVar("T")

LeftOut = dict[str, list[str]]
"""The names of unreadable data parts, by the suffix of their table."""

ATTEMPTS = 3
_READ_FIRST = (schema.SESSIONS, schema.SOURCES)
# Last, so that it has every erasure that was made while the others were read.
_READ_LAST = (schema.META,)


class ErasedMeanwhile(HouseError):
    """Rows were erased while a backup read them."""


class Copied(msgspec.Struct):
    """What a backup took of one member's."""

    sessions: int
    rows: dict[str, int]
    incomplete: list[str]
    """Sessions that it lacks parts or archived bytes of."""
    left_out: LeftOut
    damaged: bool
    """The house was damaged, so this holds only what was intact."""


class Saved(Copied):
    path: Path
    bytes: int


def backup(house: House, path: Path, on_progress: OnProgress = lambda *_: None) -> Saved:
    """Write a new file of all that is intact. Into a folder, it is named after the member and the time."""
    path = new_file(path, house.member)

    def write(left_out: LeftOut) -> Copied:
        with backup_file.writing(path) as file:
            return copy_member(house, file, "", left_out, on_progress)

    try:
        copied = undisturbed(lambda: write({}))
    except Damaged:
        copied = undisturbed(lambda: write(unreadable(house)))
    return Saved(**msgspec.structs.asdict(copied), path=path, bytes=path.stat().st_size)


def undisturbed(write: Callable[[], T]) -> T:
    """Write a backup, and again if rows were erased under it."""
    for _ in range(ATTEMPTS - 1):
        with suppress(ErasedMeanwhile):
            return write()
    return write()


def phase(name: str, on_progress: OnProgress) -> OnProgress:
    """Report progress under a name."""
    return lambda done, total, step: on_progress(done, total, f"{name}: {step}")


def new_file(path: Path, name: str) -> Path:
    """Return where a backup goes, and refuse a place that is taken or does not exist."""
    if path.is_dir():
        path /= f"memhouse-{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    if path.exists():
        raise MemhouseError(f"{path} exists already.", "Choose another name, or give a folder, ending in /.")
    if not path.parent.is_dir():
        raise MemhouseError(f"There is no folder {path.parent}.", "Make it first, or choose another path.")
    return path


def unreadable(house: House) -> LeftOut:
    found = {table.suffix: damage.unreadable_parts(house, table) for table in _in_reading_order(house)}
    return {suffix: parts for suffix, parts in found.items() if parts}


def copy_member(
    house: House, file: zipfile.ZipFile, folder: str, left_out: LeftOut, on_progress: OnProgress
) -> Copied:
    """Write a member's tables and their manifest into a folder of an open backup."""
    began = datetime.now(UTC).replace(microsecond=0)
    tables = _in_reading_order(house)
    writer = backup_file.Writer(file, folder)
    snapshot = _Snapshot()
    erasures = _erasures(house, left_out)
    for done, table in enumerate(tables):
        on_progress(done, len(tables), table.suffix)
        try:
            writer.add(table, snapshot.keep(table, _lines(house, table, left_out.get(table.suffix, []))))
        except msgspec.DecodeError as error:
            cause = f"The house's answer for {table.suffix} broke off, so no backup was written."
            raise HouseError(cause, "Try again.") from error
    if _erasures(house, left_out) != erasures or (not left_out and snapshot.lacks_erased_rows(house)):
        cause = "Sessions were being erased or redacted all the while, so no backup was written."
        raise ErasedMeanwhile(cause, "Try again when that has finished.")
    sessions = len({row.family for row in snapshot.copies})
    writer.finish(
        backup_file.Manifest(
            backup_file.PROGRAM, schema.FORMAT, __version__, house.member, began, sessions, writer.files
        )
    )
    rows = {table.suffix: writer.files[backup_file.file_name(table)].rows for table in tables}
    return Copied(sessions, rows, snapshot.incomplete(), left_out, bool(left_out or house.damaged))


def _erasures(house: House, left_out: LeftOut) -> blocks.Erasures:
    return blocks.NO_ERASURES if schema.META.suffix in left_out else blocks.in_house(house)


def _in_reading_order(house: House) -> list[Table]:
    others = (table for table in schema.TABLES if table.backed_up and table not in _READ_FIRST + _READ_LAST)
    return [*_READ_FIRST, *others, *_READ_LAST]


class _UnitKey(msgspec.Struct):
    source: str
    hash: str


class _Snapshot:
    """Lets through only the rows that belong to the session rows which were read first."""

    def __init__(self) -> None:
        self.copies: list[SessionRow] = []
        self._live_parts: Counter[int] = Counter()
        self._absent_units: set[tuple[str, str]] = set()
        """The source and hash of each unit that a manifest lists and that has not been read."""

    def keep(self, table: Table, lines: Iterable[bytes]) -> Iterator[bytes]:
        if table.ends:
            yield from self._committed(table, lines)
            return
        for line in lines:
            if table is schema.SESSIONS:
                self.copies.append(msgspec.json.decode(line, type=SessionRow, strict=False))
            elif table is schema.SOURCES:
                row = msgspec.json.decode(line)
                entries = msgspec.json.decode(row["manifest"], type=Manifest).entries
                self._absent_units.update((row["source"], u.hash) for entry in entries for u in entry.units)
            elif table is schema.UNITS:
                unit = msgspec.json.decode(line, type=_UnitKey)
                self._absent_units.discard((unit.source, unit.hash))
            else:
                msgspec.json.decode(line, type=msgspec.Raw)  # An older server writes its error among rows.
            yield line

    def incomplete(self) -> list[str]:
        return sorted(
            {row.ref for row in self._short_copies()} | {source for source, _ in self._absent_units}
        )

    def lacks_erased_rows(self, house: House) -> bool:
        """Whether it lacks rows that the house no longer refers to. Other gaps are the house's damage."""
        listed: set[tuple[str, str]] = set()
        for sources in groups({source for source, _ in self._absent_units}):
            listed.update(
                listed_units(archive.generations(house, OF_SOURCES, {"sources": sources}, latest=False))
            )
        short = {row.segments[-1] for row in self._short_copies()}
        held = (
            {segment for row in session_rows(house, "1", {}) for segment in row.segments} if short else set()
        )
        return not (self._absent_units <= listed and short <= held)

    def _short_copies(self) -> list[SessionRow]:
        return [row for row in self.copies if sum(self._live_parts[s] for s in row.segments) < row.parts]

    def _committed(self, table: Table, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Past its end, a copy's last segment has a pass's unfinished rows, and any other an old epoch."""
        ends: dict[int, int] = {}
        for row in self.copies:
            ends.update(zip(row.segments, ends_of(row, table), strict=True))
        cut_off = ends.keys() - {row.segments[-1] for row in self.copies}
        decode = msgspec.json.Decoder(SegmentKey, strict=False).decode
        for line in lines:
            place = decode(line)
            live = is_live(ends, place.segment, place.seq)
            if live and table is schema.PARTS:
                self._live_parts[place.segment] += 1
            if live or place.segment in cut_off:
                yield line


def _lines(house: House, table: Table, left_out: Sequence[str]) -> Iterator[bytes]:
    columns = ", ".join(table.columns)
    if table is schema.UNITS:
        columns = "source, hash, base64Encode(data) AS data"
    sql = f"SELECT {columns} FROM {current_rows(house, table)}"
    if left_out:
        sql += " WHERE _part NOT IN {parts:Array(String)}"
    # The server holds a block of each data file that it merges, and a row may be megabytes.
    limits = {"max_block_size": 16 if table is schema.UNITS else 512, "max_threads": 1}
    pending = bytearray()
    for piece in house.client.stream(sql, "JSONEachRow", {"parts": left_out} if left_out else None, limits):
        pending += piece
        if b"\n" in piece:
            *lines, rest = bytes(pending).split(b"\n")
            pending[:] = rest
            yield from lines
    if pending:
        yield bytes(pending)
