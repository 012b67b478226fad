"""The turn in which a call was made: who asked for it, and what the agent said of it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Protocol

from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.provenance.reasons import Reasons, Reply
from memhouse_engine.query.sessions.asks import Ask, ask_of
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import batches, turns_of

_MAX_REPLY = 8000


class Call(Protocol):
    session: Session
    seq: int
    ts: datetime


@dataclass(eq=False)
class Prompt:
    """A turn of a top-level session."""

    session: Session
    turn: Turn
    ask: Ask
    until: datetime | None
    """When the next turn began."""
    previous_conclusion: str


@dataclass(eq=False)
class Exchange:
    """The turn that holds a call. In a subagent, `prompt` is the user's turn and not the subagent's task."""

    prompt: Prompt
    session: Session
    turn: Turn
    replies: list[Reply] = field(default_factory=list)

    def said_before(self, seq: int) -> str:
        return next((reply.text for reply in reversed(self.replies) if reply.seq <= seq), "")

    def concluded_after(self, seq: int) -> str:
        return self.turn.conclusion if self.turn.conclusion_seq > seq else ""

    @cached_property
    def reasons(self) -> Reasons:
        prompt = self.prompt
        others = [] if prompt.turn is self.turn else [Reply(-1, prompt.turn.conclusion)]
        # What the user agreed to, or asks to have fixed, was explained in the turn before.
        is_agreed = bool(prompt.ask.chosen or prompt.ask.offer or prompt.ask.earlier)
        others.append(Reply(-1, prompt.previous_conclusion, min_relevance=1 if is_agreed else 3))
        return Reasons([*self.replies, *others])

    def reason(self, path: str, lines: Sequence[str], seq: int | None) -> str:
        return self.reasons.of(path, lines, seq)


class Conversations:
    def __init__(self, house: House, catalog: Catalog) -> None:
        self._house = house
        self._catalog = catalog
        self._turns: dict[Key, list[Turn]] = {}
        self._prompts: dict[tuple[Key, int], Prompt] = {}
        self._exchanges: dict[tuple[Key, int], Exchange] = {}

    def read_turns(self, calls: Iterable[Call]) -> None:
        """Read the turns of the sessions that made these calls, for `exchange`."""
        makers = {call.session.key: call.session for call in calls}
        heads = (self._catalog.family(session).head for session in makers.values())
        unread = [session for session in (*makers.values(), *heads) if session.key not in self._turns]
        turns = turns_of(self._house, unread, chatter=True)
        self._turns |= {session.key: turns[session.key] for session in unread}

    def exchange(self, call: Call) -> Exchange:
        """Its replies are empty until `read_replies`."""
        session = call.session
        turns = self._turns_of(session)
        index = max(bisect_right(turns, call.seq, key=lambda turn: turn.seq) - 1, 0)
        if (session.key, index) not in self._exchanges:
            head = self._catalog.family(session).head
            asked = (
                index
                if head.key == session.key
                else bisect_right(self._turns[head.key], call.ts, key=lambda turn: turn.ts) - 1
            )
            prompt = self._prompt(head, asked) if asked >= 0 else self._prompt(session, index)
            self._exchanges[session.key, index] = Exchange(prompt, session, turns[index])
        return self._exchanges[session.key, index]

    def _turns_of(self, session: Session) -> list[Turn]:
        """A teammate's rows may lack the turn of a call."""
        unknown = Turn(seq=0, ts=session.started, number=0, last_seq=0, ended=session.started)
        return self._turns[session.key] or [unknown]

    def _prompt(self, session: Session, index: int) -> Prompt:
        if (session.key, index) not in self._prompts:
            turns = self._turns_of(session)
            until = turns[index + 1].ts if index + 1 < len(turns) else None
            previous = turns[index - 1].conclusion if index else ""
            self._prompts[session.key, index] = Prompt(
                session, turns[index], ask_of(turns, index), until, previous
            )
        return self._prompts[session.key, index]

    def read_replies(self, exchanges: Iterable[Exchange]) -> None:
        by_session = defaultdict(list)
        for exchange in dict.fromkeys(exchanges):
            by_session[exchange.session.key].append(exchange)
        for owner, by_segment, _ in batches(some[0].session for some in by_session.values()):
            turns = {
                segment: [one.turn for one in by_session[session.key]]
                for segment, session in by_segment.items()
            }
            starts = [min(turn.seq for turn in some) for some in turns.values()]
            ends = {
                segment: min(by_segment[segment].live[segment], max(turn.last_seq for turn in some) + 1)
                for segment, some in turns.items()
            }
            table = self._house.table(schema.PARTS, owner)
            sql = (
                f"SELECT segment, seq, {cut('text', _MAX_REPLY)} FROM {table} WHERE {live_rows(ends)}"
                f" AND seq >= transform(segment, {list(turns)}, {starts}, toUInt32(0))"
                " AND kind = 'text' AND role = 'assistant' ORDER BY seq LIMIT 1 BY segment, seq"
            )
            for segment, seq, text in self._house.client.rows(tuple[int, int, str], sql, settings=SETTINGS):
                for exchange in by_session[by_segment[segment].key]:
                    turn = exchange.turn
                    if turn.seq <= seq <= turn.last_seq:
                        is_conclusion = turn.is_final and seq == turn.conclusion_seq
                        exchange.replies.append(Reply(seq, text.strip(), is_conclusion))
