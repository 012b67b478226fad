"""What a search gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memhouse_engine.house.house import House
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.live import Live, live_sessions, may_be_live
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Key, Session

_SPEAKER_BY_KIND = {"tool_call": "call", "tool_result": "tool", "reasoning": "thinking", "summary": "summary"}
_SPEAKER_BY_ROLE = {"user": "you", "assistant": "agent", "system": "note"}


@dataclass
class Hit:
    session: Session
    """Always a top-level session."""
    ended: datetime
    matches: int
    within: Session
    """Where the best match is: `session` or one of its subagents."""
    seq: int | None = None
    """Of the best match in `within`, or with no words the last conclusion. None if only a label matched."""
    snippet: str = ""
    role: str = ""
    kind: str = ""
    earlier: bool = False
    """The best match is in a part that a later version replaced."""
    segment: int = 0
    scattered: bool = False
    """No one part has all the words."""
    live: Live | None = None

    @property
    def version(self) -> int | None:
        """The version of `within` that has an earlier match. None too if only another machine's copy has."""
        segments = self.within.segments
        return segments.index(self.segment) + 1 if self.earlier and self.segment in segments else None

    @property
    def speaker(self) -> str:
        """One word for where the snippet is from."""
        speaker = _SPEAKER_BY_KIND.get(self.kind) or _SPEAKER_BY_ROLE.get(self.role, "")
        return "task" if speaker == "you" and self.within is not self.session else speaker


def add_states(house: House, hits: Sequence[Hit], now: datetime | None) -> None:
    """Say of each hit that is running or waiting what it is doing."""
    recent = [hit.session.key for hit in hits if may_be_live(hit.ended, now)]
    live = live_sessions(house, {owner for owner, _ in recent}, now, recent)
    for hit in hits:
        hit.live = live.get(hit.session.key)


@dataclass
class Results:
    query: Query
    catalog: Catalog
    """It has the families of the hits."""
    hits: list[Hit] = field(default_factory=list)
    total: int = 0
    total_is_exact: bool = True
    """If not, `total` is an upper bound: the sessions below the list were not all read."""
    every: set[Key] | None = None
    """All the families that match, listed or not, if the search happened to find them all."""
    automated: int = 0
    """Sessions with no prompt, which a list leaves out when there are no words to match."""
    corrections: dict[str, str] = field(default_factory=dict)
    """If nothing matched as typed, the spellings that were searched for instead."""
    outside_scope: int = 0
    """How many more match with the scope `all`. It is counted for `repo`, and for any if nothing matched."""
    outside_is_exact: bool = True
    searched: int | None = None
    """If nothing matched, how many families the member can read."""
    has_earlier_versions: bool = False
    """If nothing matched, whether the house has text that only `earlier` searches."""
    notices: list[str] = field(default_factory=list)
    """Why sessions may be missing, whatever the query, in a sentence each."""
    hints: list[str] = field(default_factory=list)
    """About filters that were left out, and if nothing matched about what may be mistyped."""

    @property
    def house_is_empty(self) -> bool:
        return self.searched == 0
