"""Choosing some of a session's parts: a range of turns, with or without tools and thinking."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.parts import StoredPart, every_part, prompts
from memhouse_engine.query.sessions.questions import with_questions
from memhouse_engine.query.sessions.session import Session

TOOL_KINDS = ("tool_call", "tool_result")
CONTEXT_PARTS = 2
_RANGE = re.compile(r"(?P<first>[0-9]{0,9})\s*(?P<dash>-|–|\.\.|:)?\s*(?P<last>[0-9]{0,9})")


class Turns(NamedTuple):
    """A range of turns, counted from 1, with both ends. A turn is a prompt and all up to the next one."""

    first: int
    last: int | None

    @classmethod
    def parse(cls, text: str) -> "Turns":
        found = _RANGE.fullmatch(text.strip())
        if found and (found["first"] or found["last"]) and (found["dash"] or not found["last"]):
            first = int(found["first"] or 1)
            last = found["last"] if found["dash"] else found["first"]
            if first >= 1 and (not last or int(last) >= first):
                return cls(first, int(last) if last else None)
        raise UsageError(f"{text!r} is not a range of turns.", "Write 3, 3-7, 3- or -7. The first turn is 1.")


@dataclass(frozen=True)
class PartSelection:
    turns: Turns | None = None
    tools: bool = True
    thinking: bool = True
    notes: bool = True
    """What the editor itself put into the conversation: notices and the summaries of compactions."""
    around: int | None = None
    """A `seq`, to choose that part, the prompt of its turn, and its `CONTEXT_PARTS` neighbours there."""

    def parts(self, house: House, session: Session, *, as_stored: bool = False) -> Iterator[StoredPart]:
        """Read the chosen parts. A range that the session lacks is refused at once, before any is read.

        Unless they are wanted `as_stored`, a question or a plan is a message, and not a tool call.
        """
        seqs = self._seqs(house, session)
        stored = every_part(house, session, seqs.start, seqs.stop)
        return filter(self._keeps, stored if as_stored else with_questions(house, session, stored))

    def _keeps(self, part: StoredPart) -> bool:
        if self.around is not None and abs(part.seq - self.around) > CONTEXT_PARTS:
            return part.role == "user" and part.kind == "text"
        if part.seq == self.around:
            return True
        if part.kind in TOOL_KINDS:
            return self.tools
        if part.role == "system":
            return self.notes
        return self.thinking or part.kind != "reasoning"

    def _seqs(self, house: House, session: Session) -> range:
        if self.around is not None:
            return _around(house, session, self.around)
        if not self.turns:
            return range(session.parts)
        first, last = self.turns
        starts = [seq for seq, _ in prompts(house, session)]
        if first > len(starts):
            raise MemhouseError(f"That session has only {plural(len(starts), 'turn')}.")
        # Whatever comes before the first prompt goes with the first turn.
        start = starts[first - 1] if first > 1 else 0
        stop = starts[last] if last and last < len(starts) else session.parts
        return range(start, stop)


def _around(house: House, session: Session, seq: int) -> range:
    if seq >= session.parts:
        raise MemhouseError(f"That session has no part {seq}.", f"Its last is {session.parts - 1}.")
    starts = [0, *(start for start, _ in prompts(house, session)), session.parts]
    return range(
        max(start for start in starts if start <= seq), min(start for start in starts if start > seq)
    )


EVERYTHING = PartSelection()
