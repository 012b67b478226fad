"""The turns of the shortlisted sessions, each with the parts that have a question's words."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.query.recall.shortlist import Matches, PartKind
from memhouse_engine.query.recall.tokenizer import FRAGMENT
from memhouse_engine.query.sessions.asks import LOOK_BACK, Ask, ask_of
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import TEXT_SETTINGS, PartKey, at_places
from memhouse_engine.query.sessions.session import Family, Key, Session

STRETCH = 3000
"""Of a longer part, only this many characters are read, where the most of the question's words are."""
USUAL_TURN = 20
"""Parts."""

_PARTS_PER_QUERY = 2000
_LOCATING_WORDS = 8


class PartMatch(NamedTuple):
    coverage: float
    """The share of the question that it has."""
    seq: int
    kind: PartKind
    strengths: dict[int, float]
    """By word: 1, or less if the word is only inside a longer one."""


@dataclass(eq=False)
class TurnMatch:
    family: Family
    within: Session
    turn: Turn
    before: "TurnMatch | None" = field(repr=False)
    after: "TurnMatch | None" = field(default=None, repr=False)
    parts: list[PartMatch] = field(default_factory=list)
    """The best first. If it carries on the turn before, they include that turn's prose."""
    carries_on: bool = False
    """The user interrupted the turn before in mid-work, and this one went on with the matter."""

    @property
    def ask(self) -> Ask:
        turns = [self.turn]
        source = self
        while source.before and len(turns) <= LOOK_BACK:
            source = source.before
            turns.insert(0, source.turn)
        return ask_of(turns, len(turns) - 1)

    @cached_property
    def in_prose(self) -> dict[int, float]:
        """The strength of each word that the user or the agent said."""
        found: dict[int, float] = {}
        for part in self.parts:
            for word, strength in part.strengths.items() if part.kind <= PartKind.REPLY else ():
                found[word] = max(strength, found.get(word, 0))
        return found


class PartText(msgspec.Struct, gc=False):
    segment: int
    seq: int
    role: str
    kind: str
    call_seq: int
    is_error: bool
    text: str


def matching_turns(
    families: Sequence[Family],
    turns: Mapping[Key, list[Turn]],
    matches: Mapping[str, list[Matches]],
    shares: Sequence[float],
) -> list[TurnMatch]:
    """List the turns that have any of the words, in each session's order. `matches` are by owner."""
    by_segment: dict[tuple[str, int], list[Matches]] = defaultdict(list)
    for owner, theirs in matches.items():
        for alike in theirs:
            by_segment[owner, alike.segment].append(alike)
    found = []
    for family in families:
        for session in family.members:
            own = [
                replace(alike, seqs=[seq for seq in alike.seqs if seq < end])
                for segment, end in session.live.items()
                for alike in by_segment[session.owner, segment]
            ]
            found += _with_parts(_linked(family, session, turns[session.key]), own, shares) if own else []
    return found


def _linked(family: Family, session: Session, turns: list[Turn]) -> list[TurnMatch]:
    if not turns or turns[0].seq:  # For whatever stands before the first turn.
        turns = [Turn(seq=0, ts=session.started, number=0, last_seq=0, ended=session.started), *turns]
    linked = [TurnMatch(family, session, turns[0], None)]
    for turn in turns[1:]:
        following = TurnMatch(family, session, turn, linked[-1])
        linked[-1].after = following
        linked.append(following)
    return linked


def _with_parts(turns: list[TurnMatch], matches: list[Matches], shares: Sequence[float]) -> list[TurnMatch]:
    starts = [each.turn.seq for each in turns]
    for alike in matches:
        words = [i for i in range(len(shares)) if alike.partial >> i & 1]
        strengths = {i: 1 if alike.whole >> i & 1 else FRAGMENT for i in words}
        coverage = sum(shares[word] * strength for word, strength in strengths.items())
        for seq in alike.seqs:
            part = PartMatch(coverage, seq, alike.part_kind, strengths)
            turns[bisect_right(starts, seq) - 1].parts.append(part)
    for each in turns:
        if (before := each.before) and _was_steered(before.turn):
            each.carries_on = any(part.kind == PartKind.REPLY for part in each.parts)
            own = (part for part in before.parts if part.seq >= before.turn.seq)
            each.parts += [part for part in own if each.carries_on and part.kind <= PartKind.REPLY]
        each.parts.sort(key=lambda part: (-part.coverage, part.seq))
    return [each for each in turns if each.parts]


def _was_steered(turn: Turn) -> bool:
    return turn.outcome == "interrupted" and not turn.is_final and turn.last_seq - turn.seq >= USUAL_TURN


def read_parts(
    house: House, wanted: Iterable[tuple[Session, int]], words: Sequence[str]
) -> dict[tuple[Key, int], PartText]:
    """Read a stretch of some parts, by session and `seq`. `words` come with the rarest first."""
    sessions: dict[str, dict[PartKey, Key]] = defaultdict(dict)
    for session, seq in wanted:
        sessions[session.owner][PartKey(session.segment_of(seq), seq)] = session.key
    # Each word's first place is tried as the start of the stretch, and the one that takes in the most wins.
    firsts = "arrayMap(word -> positionCaseInsensitiveUTF8(p.text, word), {words:Array(String)})"
    taken_in = f"arrayCount(other -> other >= at AND other < at + {STRETCH * 3 // 4}, firsts)"
    start = f"arrayReverseSort(at -> {taken_in}, arrayFilter(at -> at > 0, firsts))[1]"
    stretch = f"substringUTF8(p.text, greatest({start} - {STRETCH // 6}, 1), {STRETCH})"

    def read(owner: str) -> list[PartText]:
        select = (
            f"WITH {firsts} AS firsts SELECT segment, seq, {cut('p.role', 20)} AS role,"
            f" {cut('p.kind', 20)} AS kind, call_seq, is_error, if(length(p.text) <= {STRETCH}, p.text,"
            f" {stretch}) AS text FROM {house.table(schema.PARTS, owner)} AS p"
        )
        params = {"words": list(words[:_LOCATING_WORDS])}
        return [
            part
            for some in groups(sorted(sessions[owner]), _PARTS_PER_QUERY)
            for part in house.client.rows(
                PartText, f"{select} WHERE {at_places(some)}", params, TEXT_SETTINGS
            )
        ]

    return {
        (sessions[owner][PartKey(part.segment, part.seq)], part.seq): part
        for owner, parts in in_parallel(read, sessions).items()
        for part in parts
    }
