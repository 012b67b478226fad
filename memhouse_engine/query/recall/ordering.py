"""Choosing which of the scored passages are listed, and in what order."""

import re

from memhouse_engine.query.recall.passages import LENGTH
from memhouse_engine.query.recall.proximity import Matcher
from memhouse_engine.query.recall.ranker import USUAL_PROMPT, Passage
from memhouse_engine.query.sessions.session import Key

SAME_MATTER = 0.7
"""With this share of the best one's coverage or promise, another is about the same matter."""
MIN_REVERSAL_COVERAGE = 0.6
NEAR = 120
"""The words of a matter must be within so many characters of those that reverse it."""
MIN_REVERSAL_SCORE = 0.65
MIN_RUNNER_UP = 0.7
"""These two are shares of the best score."""
MIN_RUNNER_UP_LENGTH = 150
"""A shorter remark is not worth a place in the list."""
MIN_APART = LENGTH * 2 // 3
"""Two passages of one message that start nearer than this say the same."""

_REVERSAL = re.compile(
    r"\b(?:no longer|any ?more|revers(?:e[ds]?|ing|al)|revert(?:ed|ing)|after all|change of plan"
    r"|changed \w+ mind|(?:switch|mov|chang)(?:e|ed|ing)? (?:\w+ ){0,4}?(?:back|away|from)|(?:go|went) back"
    r"|supersede[sd]?|replace[sd] (?:\w+ ){1,3}with|dropped|abandoned)\b",
    re.IGNORECASE,
)


def best_of_each_session(passages: list[Passage], matcher: Matcher) -> list[Passage]:
    """Rank the sessions by their best passage. What a fork only repeats is listed once."""
    ranked = sorted(passages, key=lambda p: (round(p.score, 6), p.source.turn.ts), reverse=True)
    if ranked and (reversal := _later_reversal(ranked, matcher)):
        reversal.score = ranked[0].score
        ranked.insert(0, reversal)
    best: dict[Key, Passage] = {}
    for passage in ranked:
        key = passage.source.family.head.key
        # Thinking and tool output are shown only if a session has nothing else.
        if key not in best or (passage.source.in_prose and not best[key].source.in_prose):
            passage.score = best.get(key, passage).score
            best[key] = passage
    originals = {passage.text for passage in best.values() if not passage.source.turn.copied}
    distinct: dict[tuple[Key, str], Passage] = {}
    for passage in best.values():
        if not (passage.source.turn.copied and passage.text in originals):
            distinct.setdefault((passage.source.within.conversation, passage.text), passage)
    return list(distinct.values())


def with_runner_up(best: list[Passage], passages: list[Passage]) -> list[Passage]:
    """Add the first session's next best passage. It has the answer more often than another session's."""
    first = best[0]
    others = [
        passage
        for passage in passages
        if passage.source.family is first.source.family
        and passage.role == "assistant"
        and passage.kind == "text"
        and passage.text != first.text
        and len(passage.text) >= MIN_RUNNER_UP_LENGTH
        and (passage.seq != first.seq or abs(passage.start - first.start) >= MIN_APART)
        and passage.score >= first.score * MIN_RUNNER_UP
    ]
    if not others:
        return best
    second = max(others, key=lambda passage: passage.score)
    return [first, *sorted([*best[1:], second], key=lambda passage: passage.score, reverse=True)]


def _later_reversal(ranked: list[Passage], matcher: Matcher) -> Passage | None:
    """Find the latest passage that is about the same matter as the best, and says that it has changed."""
    best = ranked[0]
    least = max(best.features["coverage"] * SAME_MATTER, MIN_REVERSAL_COVERAGE)

    def reverses(passage: Passage) -> bool:
        ask = passage.source.turn.ask
        said = f"{ask}\n{passage.text}" if len(ask) <= USUAL_PROMPT else passage.text
        near = (said[max(cue.start() - NEAR, 0) : cue.end() + NEAR] for cue in _REVERSAL.finditer(said))
        return any(matcher.match(text).coverage >= least for text in near)

    reversals = [
        passage
        for passage in ranked
        if passage.score >= best.score * MIN_REVERSAL_SCORE
        and passage.source.turn.ts > best.source.turn.ts
        and not passage.features["depth"]
        and reverses(passage)
    ]
    return max(reversals, key=lambda passage: passage.source.turn.ts, default=None)
