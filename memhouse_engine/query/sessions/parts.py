"""Reading a session's parts: a window of them, all of them, or the ones that match."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.ingest.activity.pending import unwrapped
from memhouse_engine.query.conditions import Conditions, any_of
from memhouse_engine.query.language.parser import MAX_TERMS
from memhouse_engine.query.sessions.loader import NAME_CHARACTERS, cut, showable_time
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Session

PAGE = 2000
SCAN_PARTS = 12_000
"""Reading this many parts is quicker than one scan of the index's dictionary."""
_NO_END = 1 << 32
_TARGET = re.compile(r"^(?:commands?|cmd|pattern|query|url|file_?path|path|description): (.+)", re.M | re.I)


class StoredPart(msgspec.Struct, gc=False):
    seq: int
    role: str
    kind: str
    ts: datetime
    ts_estimated: bool
    text: str
    tool: str
    call_seq: int
    """For a call and its result, the `seq` of the call."""
    is_error: bool
    copied: bool
    """A fork repeats it from the session that it came from."""
    size: int
    """Of the whole text, in bytes, even when `text` is clipped."""


def is_message(part: StoredPart) -> bool:
    return part.kind == "text" and part.role != "system"


def call_target(text: str, folder: str = "") -> str:
    """Pick from a call's text the argument that says most, such as its command or path."""
    named = _TARGET.search(text)
    if named and named[0].lower().startswith(("command", "cmd")):
        named = _TARGET.match(unwrapped(text[named.start() :]))
    return with_relative_paths(named[1] if named else text, folder)


def with_relative_paths(text: str, folder: str) -> str:
    """Take a folder off the start of each path in the text that lies under it."""
    if not (inside := folder.rstrip("/\\")):
        return text
    spelling = r"[/\\]".join(map(re.escape, re.split(r"[/\\]", inside)))
    return re.sub(rf"(?<![\w./]){spelling}[/\\](?=[\w.])", "", text)


def window(
    house: House, session: Session, start: int, stop: int, *, clip: int | None = None
) -> list[StoredPart]:
    """Read the parts from `start` up to `stop`, with at most `clip` characters of each."""
    text = "p.text" if clip is None else cut("p.text", int(clip))
    names = ", ".join(f"{cut(f'p.{name}', NAME_CHARACTERS)} AS {name}" for name in ("role", "kind", "tool"))
    sql = (
        f"SELECT seq, {names}, {showable_time('p.ts')} AS ts, ts_estimated, {text} AS text, call_seq,"
        " is_error, copied, length(p.text) AS size"
        f" FROM {house.table(schema.PARTS, session.owner)} AS p FINAL"
        f" WHERE {live_rows(session.live)} AND seq >= {max(int(start), 0)} AND seq < {max(int(stop), 0)}"
        " ORDER BY seq LIMIT 1 BY seq"
    )
    return house.client.rows(StoredPart, sql)


def every_part(house: House, session: Session, start: int = 0, stop: int = _NO_END) -> Iterator[StoredPart]:
    """Read all the parts, or those from `start` up to `stop`, a page at a time."""
    stop = min(stop, session.parts, max(session.part_ends, default=0))
    for first in range(start, stop, PAGE):
        page = window(house, session, first, min(first + PAGE, stop))
        if not page:
            return
        yield from page


def prompts(house: House, session: Session) -> list[tuple[int, str]]:
    """Read the `seq` and the start of each thing that the user said."""
    sql = (
        f"SELECT seq, {cut('text', 300)} FROM {house.table(schema.PARTS, session.owner)}"
        f" WHERE {live_rows(session.live)} AND role = 'user' AND kind = 'text' ORDER BY seq LIMIT 1 BY seq"
    )
    return house.client.rows(tuple[int, str], sql)


def matching_seqs(house: House, session: Session, words: Sequence[str]) -> list[int]:
    """Find the parts that hold any of the words or their look-alikes, in order."""
    table = house.table(schema.PARTS, session.owner)
    seqs: set[int] = set()
    for some in groups(dict.fromkeys(words), MAX_TERMS):
        sql = Conditions()
        where = any_of(map(sql.holds, some))
        if session.parts > SCAN_PARTS:
            sql.lookup = house.lookup(session.owner)
            where = f"{any_of(map(sql.might_hold, some))} AND {where}"
        statement = f"SELECT DISTINCT seq FROM {table} WHERE {live_rows(session.live)} AND {where}"
        seqs.update(house.client.column(int, statement, sql.params, SETTINGS))
    return sorted(seqs)


class _Extent(msgspec.Struct):
    """The rows that a segment holds, live or not."""

    segment: int
    first: int
    end: int


def version(house: House, session: Session, number: int) -> Session:
    """Return the session as it was before a rewrite. The first version is 1."""
    if number > len(session.segments):
        raise MemhouseError(f"That session has only {plural(len(session.segments), 'version')}.")
    segments = session.segments[:number]
    sql = (
        "SELECT segment, min(seq) AS first, max(seq) + 1 AS end"
        f" FROM {house.table(schema.PARTS, session.owner)} WHERE segment IN {segments} GROUP BY segment"
    )
    extents = {extent.segment: extent for extent in house.client.rows(_Extent, sql)}
    # Each segment counted up to where a later one took over.
    ends = []
    taken_over = _NO_END
    for segment in reversed(segments):
        extent = extents.get(segment, _Extent(segment, _NO_END, 0))
        ends.append(min(extent.end, taken_over))
        taken_over = min(extent.first, taken_over)
    ends.reverse()
    return msgspec.structs.replace(session, segments=segments, part_ends=ends, parts=max(ends, default=0))
