"""The rows that the house's ranking gives back."""

from enum import IntEnum

import msgspec

from memhouse_engine.query.sessions.part_keys import PartKey
from memhouse_engine.query.sessions.session import Key


class Tier(IntEnum):
    """How a session has the words. A higher tier always ranks first."""

    SCATTERED = 0
    TOGETHER = 1
    PHRASE = 2
    BY_ID = 3


class Totals(msgspec.Struct, array_like=True):
    """Counts of all the families that a statement found, on any page."""

    listed: int = 0
    automated: int = 0
    outside_scope: int = 0
    unproven: int = 0


class Ranked(msgspec.Struct, gc=False):
    """A family that matches, or may."""

    owner: str
    ref: str
    ended: int
    """In epoch milliseconds."""
    listed: bool
    """If not, it is only counted: it is automated, or outside the scope."""
    totals: Totals
    tier: Tier = Tier.SCATTERED
    weight: int = 0
    freshness: int = 0
    """`ended`, with bonuses for repeats and for the user's repository."""
    matches: int = 0
    """How many parts hold a wanted term."""
    best: PartKey | None = None
    """The part that makes the best snippet, if there are any matches."""
    complete: list[tuple[int, PartKey]] = []
    """The best parts that have all the words, each after its weight. They may have them as a phrase."""
    proven: bool = True
    """If not, only the index vouches for it, so that it may rank lower or not match at all."""

    @property
    def key(self) -> Key:
        return self.owner, self.ref
