"""Reading the tables `changes` and `commands`, made to fit: a teammate's rows may hold anything."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, get_args

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.editors.kit.edits.checks import Outcome
from memhouse_engine.editors.kit.edits.diffs import GAP, FileChange, Kind
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import literal
from memhouse_engine.house.segments import is_live
from memhouse_engine.house.table import Table
from memhouse_engine.query.sessions.loader import cut, showable_time
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Session

MAX_DIFF = 4 << 20
"""Characters of one change that are read."""
_MAX_NAMED_SEGMENTS = 2000
_NEEDLES_PER_SEARCH = 255
"""The most that `multiSearchAny` takes."""
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}


@dataclass(eq=False)
class Edit:
    """A change that a session asked for. Its paths are absolute, if the session's folder is known."""

    session: Session
    seq: int
    ts: datetime
    change: FileChange
    applied: bool
    """If not, it failed, was rejected or was never answered."""
    repository: str = ""
    relative_path: str = ""
    """The identity of the file's repository and its path there, if they are known."""


@dataclass
class Commit:
    session: Session
    seq: int
    ts: datetime
    hash: str
    """As short as git printed it. Empty after `git commit --quiet`."""
    subject: str
    branch: str = ""


@dataclass
class PullRequestCall:
    session: Session
    seq: int
    ts: datetime
    command: str
    branch: str
    """The one that it checked out."""


@dataclass(eq=False)
class CheckRun:
    """A command that tested, linted or built."""

    session: Session
    seq: int
    ts: datetime
    command: str
    kinds: list[str]
    folder: str
    outcome: Outcome


class _Row(msgspec.Struct, gc=False):
    segment: int
    seq: int
    number: int
    at: datetime
    call: int
    """A hash of the call's id, or 0 if it has none."""
    worked: bool


class _ChangeRow(_Row):
    new_path: str
    former_path: str
    identity: str
    path_within: str
    action: str
    lines: str
    whole: bool
    fragment: bool


class _CommandRow(_Row):
    text: str
    result: str
    short_hash: str
    title: str
    on_branch: str
    kinds: list[str]
    within: str


R = TypeVar("R", bound=_Row)


def strings(texts: Iterable[str]) -> str:
    """An array of strings in SQL. Parameters travel in the URL, which has no room for many."""
    return f"[{', '.join(literal(whole(text)) for text in texts)}]"


def holds_any(column: str, texts: Iterable[str], *, any_case: bool = False) -> str:
    search = "multiSearchAnyCaseInsensitiveUTF8" if any_case else "multiSearchAny"
    tests = [f"{search}({column}, {strings(some)})" for some in groups(texts, _NEEDLES_PER_SEARCH)]
    return f"({' OR '.join(tests) or 0})"


def read_edits(
    house: House, sessions: Iterable[Session], where: str = "", *, diffs: bool = True
) -> list[Edit]:
    """The sessions' edits in order of time. `where` is SQL over `changes`."""
    lines = cut("arrayStringConcat(diff, '\\n')", MAX_DIFF) if diffs else "''"
    columns = (
        f"applied AS worked, {cut('path', 4096)} AS new_path, {cut('old_path', 4096)} AS former_path,"
        f" {cut('in_repository', 4096)} AS identity, {cut('relative_path', 4096)} AS path_within,"
        f" {cut('kind', 20)} AS action, whole, fragment, {lines} AS lines"
    )
    edits = []
    for session, row in _read(house, sessions, _ChangeRow, schema.CHANGES, columns, where):
        diff = [line for line in row.lines.split("\n") if line[:1] in ("+", "-", " ") or line == GAP]
        kind = _KINDS.get(row.action, "edit")
        change = FileChange(row.new_path, kind, diff, row.former_path, row.whole, row.fragment)
        edits.append(Edit(session, row.seq, row.at, change, row.worked, row.identity, row.path_within))
    return edits


def read_commits(house: House, sessions: Iterable[Session], where: str = "") -> list[Commit]:
    """The commits that the sessions made, in order of time."""
    commits: dict[object, Commit] = {}
    for session, row in _commands(house, sessions, "commit", where):
        if row.worked and (row.short_hash or row.title):
            commit = Commit(session, row.seq, row.at, row.short_hash, row.title, row.on_branch)
            commits.setdefault((session.key, row.short_hash or (row.seq, row.number)), commit)
    return list(commits.values())


def read_pull_requests(house: House, sessions: Iterable[Session], where: str) -> list[PullRequestCall]:
    return [
        PullRequestCall(session, row.seq, row.at, row.text, row.on_branch)
        for session, row in _commands(house, sessions, "pull_request", where)
    ]


def read_checks(house: House, sessions: Iterable[Session], where: str = "") -> list[CheckRun]:
    """The checks that the sessions ran, in order of time."""
    return [
        CheckRun(
            session, row.seq, row.at, row.text, row.kinds, row.within, _OUTCOMES.get(row.result, "unknown")
        )
        for session, row in _commands(house, sessions, "check", where)
    ]


def _commands(
    house: House, sessions: Iterable[Session], kind: str, where: str
) -> list[tuple[Session, _CommandRow]]:
    columns = (
        f"toBool(outcome != 'failed' OR kind = 'check') AS worked, {cut('command', 500)} AS text,"
        f" if(running AND outcome = 'passed', 'unknown', {cut('outcome', 20)}) AS result,"
        f" {cut('hash', 64)} AS short_hash, {cut('subject', 1000)} AS title,"
        f" {cut('branch', 200)} AS on_branch,"
        f" arrayIntersect(checks, ['test', 'lint', 'build']) AS kinds, {cut('ran_in', 4096)} AS within"
    )
    return _read(house, sessions, _CommandRow, schema.COMMANDS, columns, where, also=f"kind = '{kind}'")


def _read(
    house: House,
    sessions: Iterable[Session],
    row_type: type[R],
    table: Table,
    columns: str,
    where: str,
    also: str = "1",
) -> list[tuple[Session, R]]:
    by_owner: dict[str, dict[int, Session]] = defaultdict(dict)
    for session in sessions:
        by_owner[session.owner].update(dict.fromkeys(session.segments, session))

    def read(owner: str) -> list[tuple[Session, R]]:
        by_segment = by_owner[owner]
        places = [f"segment IN {some}" for some in groups(by_segment, _MAX_NAMED_SEGMENTS)]
        found = []
        # With a condition of its own, one query over all of the table is quicker than many over a part.
        for place in ["1"] if where and len(places) > 1 else places:
            sql = (
                f"SELECT segment, seq, number, {showable_time('ts')} AS at,"
                f" if(call_id = '', 0, cityHash64(call_id)) AS call, {columns}"
                f" FROM {house.table(table, owner)} FINAL WHERE {place} AND {also} AND ({where or 1})"
            )
            for row in house.client.rows(row_type, sql, settings=SETTINGS):
                session = by_segment.get(row.segment)
                if session and is_live(session.live, row.segment, row.seq):
                    found.append((session, row))
        return list(_without_repeats(found))

    rows = [row for found in in_parallel(read, by_owner).values() for row in found]
    return sorted(rows, key=lambda pair: (pair[1].at, pair[1].seq, pair[1].number))


def _without_repeats(rows: list[tuple[Session, R]]) -> Iterator[tuple[Session, R]]:
    """A call that a fork repeats is credited to the earliest session in which it worked.

    A fork may not say that it is one, and starts when its original does. It is taken to end later.
    """

    def originality(pair: tuple[Session, R]) -> tuple[bool, bool, datetime, datetime]:
        session, row = pair
        return not row.worked, bool(session.forked_from), session.started, session.ended

    seen = set()
    for session, row in sorted(rows, key=originality):
        identity = (row.at, row.number, row.call or (session.ref, row.seq))
        if identity not in seen:
            seen.add(identity)
            yield session, row
