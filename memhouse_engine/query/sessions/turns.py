"""The one query for sessions' turns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.text import one_line
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.ingest.activity.turns import MAX_TEXT
from memhouse_engine.query.sessions.asks import ASK_LENGTH, ask_of
from memhouse_engine.query.sessions.loader import cut, showable_time
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.replies import gist, last_words
from memhouse_engine.query.sessions.session import Key, Session

_SESSIONS_PER_QUERY = 500
_BARE_STATUS = "(?i)^((done|ok|committed|pushed|merged|and|to|main|master|successfully)[.!, ]*)+$"


def batches(sessions: Iterable[Session]) -> Iterator[tuple[str, dict[int, Session], str]]:
    """For one query each: an owner, some of their sessions by segment, and the condition for their rows."""
    by_owner: dict[str, dict[str, Session]] = defaultdict(dict)
    for session in sessions:
        by_owner[session.owner][session.ref] = session
    for owner, theirs in by_owner.items():
        for some in groups(theirs.values(), _SESSIONS_PER_QUERY):
            by_segment = {segment: session for session in some for segment in session.live}
            ends = {segment: session.live[segment] for segment, session in by_segment.items()}
            yield owner, by_segment, live_rows(ends)


def turns_of(
    house: House, sessions: Iterable[Session], *, clip: int = MAX_TEXT, chatter: bool = False
) -> dict[Key, list[Turn]]:
    """Read each session's turns in order, with `clip` characters of each ask and conclusion.

    With `chatter`, prompts such as `/exit` are listed too. A session with no turn has an empty list.
    """
    found: dict[Key, list[Turn]] = defaultdict(list)
    for session, turn in _read(house, sessions, clip, "ORDER BY seq"):
        if chatter or not turn.chatter:
            found[session.key].append(turn)
    return found


def last_turns(house: House, sessions: Iterable[Session], clip: int) -> dict[Key, Turn]:
    """Read each session's last turn with a real conclusion, or else with any reply, or else its last.

    Its conclusion is cut down to its gist.
    """
    is_real = f"is_final AND NOT match(conclusion, '{_BARE_STATUS}')"
    tail = f"WHERE NOT chatter ORDER BY {is_real} DESC, conclusion != '' DESC, seq DESC LIMIT 1 BY segment"
    found: dict[Key, Turn] = {}
    for session, turn in _read(house, sessions, 4 * clip, tail):
        turn.conclusion = gist(last_words(turn) or turn.conclusion)[:clip]
        found.setdefault(session.key, turn)
    return found


def current_turns(house: House, sessions: Iterable[Session]) -> dict[Key, Turn]:
    """Read each session's last turn, whatever it is."""
    rows = _read(house, sessions, 300, "ORDER BY seq DESC LIMIT 1 BY segment")
    return {session.key: turn for session, turn in sorted(rows, key=lambda row: row[1].seq)}


def _read(house: House, sessions: Iterable[Session], clip: int, tail: str) -> Iterator[tuple[Session, Turn]]:
    fitted = {name: cut(f"t.{name}", clip) for name in ("ask", "conclusion", "pending")}
    fitted["outcome"] = cut("t.outcome", 20)
    fitted |= {name: showable_time(f"t.{name}") for name in ("ts", "ended")}
    columns = ", ".join(
        f"{fitted[name]} AS {name}" if name in fitted else name for name in Turn.__struct_fields__
    )
    for owner, by_segment, live in batches(sessions):
        sql = (
            f"SELECT * FROM (SELECT segment, {columns} FROM {house.table(schema.TURNS, owner)} AS t"
            f" WHERE {live} ORDER BY seq, written DESC LIMIT 1 BY segment, seq) {tail}"
        )
        for turn in house.client.rows(_StoredTurn, sql, settings=SETTINGS):
            yield by_segment[turn.segment], turn


class OutlineEntry(NamedTuple):
    seq: int
    number: int
    ask: str
    conclusion: str
    """Its start, on one line."""


def outline(house: House, session: Session) -> list[OutlineEntry]:
    """List what was asked in a session, each with what came of it."""
    turns = turns_of(house, [session])[session.key]
    return [
        OutlineEntry(
            turn.seq, turn.number, ask_of(turns, index).line, one_line(gist(turn.conclusion), ASK_LENGTH)
        )
        for index, turn in enumerate(turns)
    ]


class _StoredTurn(Turn, kw_only=True):
    segment: int
