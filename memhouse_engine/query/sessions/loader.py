"""Reading session rows from the house, made to fit: a teammate can write anything into their own tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

import msgspec
from xxhash import xxh64_intdigest

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.house import marks, resolved, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import literal
from memhouse_engine.house.table import Table
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.query.sessions.teammates import SHORT_TIMEOUT

T = TypeVar("T")

# Past these a teammate's row is malformed. More segments would not fit in a statement.
ID_BYTES = 1000
MAX_SEGMENTS = 4000
MAX_PARTS = 5_000_000
# To these a teammate's text and lists are cut.
LABEL_CHARACTERS = 1000
NAME_CHARACTERS = 200
MAX_NAMES = 500

DAY = 86_400_000
SHORT_ID = 8
"""A short ref has at least this many characters of its session's id."""

FILTER_COLUMNS = {
    "editor": ("editor",),
    "project": ("project", "repository"),
    "dir": ("folder",),
    "branch": ("branch",),
    "host": ("host",),
    "user": ("owner",),
    "model": ("models",),
    "tool": ("tools",),
}
"""The columns that each filter looks at. The other filters on sessions look at marks."""
LIST_COLUMNS = ("models", "tools")

_MARK_FIELDS = ("starred", "hidden", "tags", "notes")
_COLUMNS = [name for name in Session.__struct_fields__ if name not in _MARK_FIELDS]
_NAMES = ("editor", "host", "origin", "batch", "project", "branch")
_LABELS = (
    "ref",
    "native_id",
    "family",
    "parent",
    "forked_from",
    "source",
    "title",
    "folder",
    "repo",
    "repository",
)
MALFORMED = (
    f"greatest(length(ref), length(native_id), length(family)) > {ID_BYTES}"
    f" OR match(left(ref, {ID_BYTES}) || left(native_id, {ID_BYTES}), '[[:cntrl:]]')"
    f" OR length(segments) > {MAX_SEGMENTS} OR parts > {MAX_PARTS}"
)


class Extent(NamedTuple):
    """How much some owners have stored."""

    families: int = 0
    latest: datetime | None = None


class Size(NamedTuple):
    """Rough counts, in which a replaced row counts until it is merged away."""

    sessions: int
    parts: int


def extent(house: House, owners: Sequence[str]) -> Extent:
    columns = f"uniqExact(family_hash), {showable_time('max(ended)')}"
    rows = _of_each(house, tuple[int, datetime], owners, columns)
    return Extent(
        sum(count for count, _ in rows), max((ended for count, ended in rows if count), default=None)
    )


def has_earlier_versions(house: House, owners: Sequence[str]) -> bool:
    """Say whether any session was rewritten, or has several copies."""
    has_copies = "uniqExactIf(segments[1], ref = family) > uniqExactIf(family_hash, ref = family)"
    rows = _of_each(house, tuple[bool], owners, f"toBool(max(length(segments)) > 1 OR {has_copies})")
    return any(found for (found,) in rows)


def size(house: House, owners: Sequence[str]) -> Size:
    rows = _of_each(house, tuple[int, int], owners, "count(), sum(parts)")
    return Size(*map(sum, zip(*rows, strict=True)))


def _of_each(house: House, kind: type[T], owners: Sequence[str], columns: str) -> list[T]:
    return _union(house, kind, owners, lambda o: f"SELECT {columns} FROM {house.table(schema.SESSIONS, o)}")


def _union(house: House, kind: type[T], owners: Sequence[str], select: Callable[[str], str]) -> list[T]:
    """Read the rows of a select for each owner, with one statement for each house."""
    statements = [" UNION ALL ".join(map(select, some)) for some in house.by_house(list(owners))]
    answers = in_parallel(lambda sql: house.client.rows(kind, sql, settings=SHORT_TIMEOUT), statements)
    return [row for rows in answers.values() for row in rows]


def malformed(house: House, teammates: Sequence[str]) -> dict[str, int]:
    """Count each teammate's rows that no shipper would write, where there are any."""

    def select(owner: str) -> str:
        return f"SELECT '{owner}', count() FROM {house.table(schema.SESSIONS, owner)} FINAL WHERE {MALFORMED}"

    return {
        owner: count for owner, count in sorted(_union(house, tuple[str, int], teammates, select)) if count
    }


def copies(house: House, owner: str, where: str) -> list[Session]:
    """Read an owner's session rows that meet a condition, the preferred copies first."""
    return house.client.rows(Session, f"{fitted_rows(house, owner, where)} ORDER BY {resolved.PREFERENCE}")


def similar_ids(house: House, owner: str, where: str) -> dict[str, str]:
    """Give by ref the id of each session that starts as one of those that meet a condition does."""
    table = house.table(schema.SESSIONS, owner)
    start = f"left(native_id, {SHORT_ID})"
    sql = (
        f"SELECT DISTINCT left(ref, {ID_BYTES}), left(native_id, {ID_BYTES}) FROM {table}"
        f" WHERE {start} IN (SELECT {start} FROM {table} WHERE {where})"
    )
    return dict(house.client.rows(tuple[str, str], sql))


def hashes(refs: Iterable[str]) -> list[int]:
    """Return what the columns `ref_hash` and `family_hash` have for some refs."""
    return sorted(xxh64_intdigest(ref.encode()) for ref in refs)


def in_families(house: House, owner: str, heads: Iterable[str]) -> str:
    """Build the condition that a row is of some sessions or their subagents. The primary key answers it."""
    return f"ref IN ({of_families(house, owner, heads, 'ref')})"


def of_families(house: House, owner: str, heads: Iterable[str], column: str) -> str:
    """Select a column of the rows of some sessions and their subagents, replaced rows included."""
    return (
        f"WITH {hashes(heads)} AS heads SELECT {column} FROM {house.table(schema.SESSIONS, owner)}"
        " WHERE ref_hash IN heads OR family_hash IN heads"
    )


def with_relatives(house: House, owner: str, where: str) -> str:
    """Build the condition that a row is in the family of a session that meets a condition."""
    table = house.table(schema.SESSIONS, owner)
    families = f"SELECT family_hash FROM {table} WHERE {where}"
    return f"ref IN (SELECT ref FROM {table} WHERE family_hash IN ({families}))"


def with_rows(house: House, owner: str, table: Table, where: str) -> str:
    """Build the condition that a session has a row in a table, live or not, that meets a condition."""
    if table is schema.SESSIONS:
        return where
    return f"ref_hash IN (SELECT xxHash64(ref) FROM {house.table(table, owner)} WHERE {where})"


def may_be_named(ref: str) -> str:
    """Build a condition that holds for every session that a typed ref may name."""
    ids = map(literal, {ref, ref.partition(":")[2] or ref})
    return " OR ".join(f"startsWith(native_id, {id}) OR endsWith(':' || ref, ':' || {id})" for id in ids)


def known_values(house: House, owners: Sequence[str], column: str) -> list[str]:
    """List what the sessions have in a column, the most recently used first."""
    value = f"arrayJoin({column})" if column in LIST_COLUMNS else column

    def select(owner: str) -> str:
        rows = f"SELECT {value} AS value, ended FROM ({fitted_rows(house, owner)})"
        latest_first = "-toUnixTimestamp64Milli(max(ended))"
        return f"SELECT {latest_first}, value FROM ({rows}) WHERE value != '' GROUP BY value"

    return list(dict.fromkeys(found for _, found in sorted(_union(house, tuple[int, str], owners, select))))


def fitted_rows(house: House, owner: str, where: str = "1") -> str:
    """Select an owner's session rows with the columns of a `Session`."""
    table = house.table(schema.SESSIONS, owner)
    rows = f"{table} AS s FINAL WHERE {where}"
    fitted = {
        "owner": f"'{schema.checked(owner)}'",
        "started": f"fromUnixTimestamp64Milli({past_millis('s.started')}, 'UTC')",
        "ended": f"fromUnixTimestamp64Milli({past_millis('s.ended')}, 'UTC')",
        "ts_estimated": f"toBool(s.ts_estimated OR toUnixTimestamp64Milli(s.ended) > {_now() + DAY})",
        "malformed": "false",
    }
    if owner != house.member:
        rows = f"(SELECT *, {MALFORMED} AS is_malformed FROM {rows}) AS s"
        fitted |= _cuts()
    columns = (f"{fitted[name]} AS {name}" if name in fitted else name for name in _COLUMNS)
    return f"SELECT {', '.join(columns)} FROM {rows}"


def fitted(house: House, owner: str, column: str) -> str:
    """Build SQL for a text or list of names on a session's row, as a `Session` has it."""
    return column if owner == house.member else _cuts()[column]


def with_marks(session: Session, marked: marks.Marks) -> Session:
    """Copy a session with the member's title, star, tags and notes."""
    replaced_title = session.title if marked.title else ""
    return msgspec.structs.replace(
        session,
        title=marked.title or session.title,
        starred=marked.starred,
        hidden=marked.hidden,
        tags=tuple(marked.tags),
        notes="\n".join(filter(None, (marked.note, *marked.message_notes.values(), replaced_title))),
    )


def cut(column: str, characters: int) -> str:
    """Build SQL for the start of a text, which does not walk through all of a huge one."""
    return f"leftUTF8(left({column}, {4 * characters}), {characters})"


def showable_time(time: str) -> str:
    """Build SQL for the nearest time that Python can hold and convert to any zone."""
    earliest = "toDateTime64('1970-01-02', 3, 'UTC')"
    latest = "toDateTime64('2290-01-01', 3, 'UTC')"
    return f"least(greatest({time}, {earliest}), {latest})"


def past_millis(column: str) -> str:
    """Build SQL for a session's time in epoch milliseconds, which Python can show in any zone.

    A time far in the future is taken to be when its row was written, so that it can grow old.
    """
    now = _now()
    millis = f"toUnixTimestamp64Milli({column})"
    written = f"least(toInt64(intDiv(written, 1000000)), {now})"
    return f"toInt64(greatest(if({millis} > {now + DAY}, {written}, {millis}), {DAY}))"


def _now() -> int:
    return time.time_ns() // 1_000_000


def _cuts() -> dict[str, str]:
    cuts = {name: cut(name, NAME_CHARACTERS) for name in _NAMES}
    cuts |= {name: cut(name, LABEL_CHARACTERS) for name in _LABELS}
    for names in (*LIST_COLUMNS, "ancestors"):
        cuts[names] = f"arrayMap(name -> {cut('name', NAME_CHARACTERS)}, arraySlice({names}, 1, {MAX_NAMES}))"
    cuts["segments"] = f"arraySlice(segments, 1, {MAX_SEGMENTS})"
    cuts["part_ends"] = "arrayResize(s.part_ends, length(segments))"
    cuts["malformed"] = "toBool(is_malformed)"
    return cuts
