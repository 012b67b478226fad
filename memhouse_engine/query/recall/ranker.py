"""Scoring passages. A score is a weighted sum of how well the session, the turn and the passage match."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from memhouse_engine.house.house import House
from memhouse_engine.ingest.activity.turns import MAX_TEXT
from memhouse_engine.query.recall.evidence import STRETCH, USUAL_TURN, PartText, TurnMatch, read_parts
from memhouse_engine.query.recall.passages import LENGTH, excerpts
from memhouse_engine.query.recall.proximity import Matcher, TextMatch
from memhouse_engine.query.recall.question import Question, is_question
from memhouse_engine.query.recall.shortlist import PartKind, kind_weights
from memhouse_engine.query.sessions.replies import last_words, without_lead_in
from memhouse_engine.query.sessions.session import Family, Key

WEIGHTS = {
    # Is this the session and the turn?
    "session": 3.5,  # BM25 over all of it.
    "title": 3.0,  # The share of the question that its title, tags and note have.
    "turn": 2.5,  # BM25 over the turn.
    "ask": 2.5,  # The share that its prompt has.
    "before": 1.5,  # The share that only the turn before has: an answer follows the words that match.
    "after": 0.75,
    "best_part": 2.0,  # The largest share that one part has, tool output included.
    "coverage": 3.25,  # These two are the best that any one passage of the turn has. See `TextMatch`.
    "order": 3.5,
    "period": 5.0,  # How near it is to the time that the question names.
    # Is this the passage that answers?
    "with_ask": 4.5,  # The share that it and the ask have between them.
    "opening": 3.25,  # The share that its start has, so that there is room for what follows the words.
    "frequency": 3.25,
    "own_order": 3.5,
    "depth": -3.0,  # Agents give the answer first, and then the details.
    "length": -1.75,  # Of the whole message. A short one is to the point.
    "explains": 1.0,  # It has words such as "because" and "the fix".
    "gives_cause": 1.5,  # For a question that asks why.
    "names_code": 2.0,
    "lines": -0.75,  # Many short lines are a listing or a table, and not a statement.
    "narration": -3.0,  # The agent said it on the way, and not as its conclusion.
    "prompt": -1.75,
}
MIN_SCORE = 6
"""Added to every sum, so that the penalties leave it positive."""
TURNS_READ = 20
NARRATION_READ = 3
"""Of a turn's replies before its conclusion, the best so many are read."""
OPENING = 250
"""Characters."""
USUAL_PROMPT = 300
"""Characters. The words of a longer prompt count for less, since some are there by chance."""
UNANSWERED = 0.4
"""The factor for a question that the agent did not answer."""
REPEATED = 0.95
"""The factor for a turn that a fork repeats."""

_EXPLAINS = re.compile(
    r"\b(?:because|root cause|the (?:bug|issue|problem|reason|cause|fix)|caused?|instead|so that|since"
    r"|fixed|now)\b"
)
_CAUSE = re.compile(
    r"\b(?:because|root cause|the (?:bug|issue|problem|reason|cause)|caus(?:ed?|es|ing)|due to|since|why|so"
    r"|which means)\b"
)
_DOES_NOT_KNOW = re.compile(
    r"\bI(?: really)?(?: (?:do|did|can|could) ?n[o'’]?t|['’]m not| am not| can['’]t| have no)"
    r" (?:know|sure|find|tell|recall|remember|idea|record|have (?:any |enough |the |that )?"
    r"(?:access|context|information|memory|record|history))|\A(?:no idea|not sure)\b",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Passage:
    """A candidate for the answer."""

    source: TurnMatch
    seq: int
    role: str
    kind: str
    start: int
    """Its offset in the text that was read."""
    text: str
    match: TextMatch
    features: dict[str, float]
    """By the names in `WEIGHTS`."""
    factor: float = 1
    score: float = 0
    model_agrees: bool = False


@dataclass
class Ranker:
    question: Question
    matcher: Matcher
    bm25: Mapping[Key, float]
    """Each shortlisted family's."""

    def passages(self, house: House, turns: Sequence[TurnMatch], sessions: int) -> list[Passage]:
        """Score the passages of the best turns, and of the best turn in each of so many `sessions`."""
        features = {turn: self._turn_features(turn) for turn in turns}

        def promise(turn: TurnMatch) -> float:
            said = self.matcher.share(turn.in_prose)
            return _weighted_sum(features[turn]) + (WEIGHTS["coverage"] + WEIGHTS["with_ask"]) * said

        ranked = sorted(turns, key=promise, reverse=True)
        best_of_each = {turn.family.head.key: turn for turn in reversed(ranked)}
        read = dict.fromkeys(ranked[:TURNS_READ] + sorted(best_of_each.values(), key=promise)[-sessions:])
        wanted = [(turn.within, seq) for turn in read for seq in self._other_parts(turn)]
        texts = read_parts(house, wanted, self.matcher.rarest_first)
        passages = []
        for turn in read:
            passages += self._passages(turn, features[turn], self._messages(turn, texts))
        return passages

    def explanation(self, source: TurnMatch, seq: int, command: str) -> Passage:
        """Quote the conclusion of the turn that fixed an error or, with none, the command that passed."""
        turn = source.turn
        message = PartText(0, seq, "assistant", "tool_call", 0, False, command)
        if conclusion := last_words(turn):
            message = PartText(0, turn.conclusion_seq, "assistant", "text", 0, False, conclusion)
        passages = self._passages(source, self._turn_features(source), [message])
        return max(passages, key=lambda passage: passage.score)

    def label_match(self, family: Family) -> TextMatch:
        return self.matcher.match(label_of(family) if self.question.is_anywhere else "")

    def label_score(self, family: Family) -> float:
        """Score a family that has the words only in its title, tags or note."""
        features = {"session": self.bm25[family.head.key], "title": self.label_match(family).coverage}
        return MIN_SCORE + _weighted_sum(features)

    def _turn_features(self, source: TurnMatch) -> dict[str, float]:
        """Give the features that the index knows, with no text read."""
        turn = source.turn
        period = self.question.period
        weights = kind_weights(self.question)
        counts: dict[int, float] = defaultdict(float)
        for part in source.parts:
            for word, strength in part.strengths.items():
                counts[word] += strength * weights[part.kind]
        saturation = (1 + max(turn.last_seq - turn.seq + 1, 1) / USUAL_TURN) / 2
        asked = next((part.coverage for part in source.parts if part.kind == PartKind.PROMPT), 0)
        return {
            "session": self.bm25[source.family.head.key],
            "turn": self.matcher.share({word: n / (n + saturation) for word, n in counts.items()}),
            "ask": asked / (1 + math.log(max(len(turn.ask) / USUAL_PROMPT, 1)) / 2),
            "before": self._only_in(source.before, source),
            "after": self._only_in(source.after, source),
            "best_part": source.parts[0].coverage if source.parts else 0,
            "period": period.nearness(turn.ts, turn.ended) if period else 0,
        }

    def _only_in(self, neighbour: TurnMatch | None, source: TurnMatch) -> float:
        theirs = neighbour.in_prose if neighbour else {}
        return self.matcher.share({w: max(s - source.in_prose.get(w, 0), 0) for w, s in theirs.items()})

    def _other_parts(self, source: TurnMatch) -> list[int]:
        """List the parts to read besides the ask and the conclusion, of which the turn has the start."""
        turn = source.turn
        if not source.in_prose:
            return [source.parts[0].seq]
        held = {turn.seq: turn.ask} | ({turn.conclusion_seq: turn.conclusion} if turn.conclusion else {})
        said = [part.seq for part in source.parts if part.kind <= PartKind.REPLY and part.seq >= turn.seq]
        narration = [seq for seq in said if not held.get(seq)][:NARRATION_READ]
        return narration + [seq for seq in said if len(held.get(seq, "")) >= MAX_TEXT]

    def _messages(self, source: TurnMatch, texts: Mapping[tuple[Key, int], PartText]) -> Iterator[PartText]:
        turn = source.turn
        for seq in self._other_parts(source):
            if part := texts.get((source.within.key, seq)):
                is_narration = (part.role, part.kind) == ("assistant", "text") and seq != turn.conclusion_seq
                yield replace(part, text=without_lead_in(part.text)) if is_narration else part
        if source.in_prose and turn.conclusion:
            yield PartText(0, turn.conclusion_seq, "assistant", "text", 0, False, last_words(turn))
        if any(part.kind == PartKind.PROMPT and part.seq == turn.seq for part in source.parts):
            yield PartText(0, turn.seq, "user", "text", 0, False, turn.ask[:STRETCH])

    def _passages(
        self, source: TurnMatch, of_turn: dict[str, float], messages: Iterable[PartText]
    ) -> list[Passage]:
        turn = source.turn
        matching = {part.seq for part in source.parts}
        asks = [source.before.turn, turn] if source.before and source.carries_on else [turn]
        asked = self.matcher.scan(" ".join(each.ask[:LENGTH] for each in asks if each.seq in matching)).found
        passages = []
        for message in (message for message in messages if message.text):
            is_prompt = message.role == "user"
            scan = self.matcher.scan(message.text if message.seq in matching else "")
            of_message = {
                "length": math.log(len(message.text) + 50) / 8,
                "narration": not is_prompt and not (message.seq == turn.conclusion_seq and turn.is_final),
                "prompt": is_prompt,
            }
            for start, depth, text in excerpts(message.text):
                match = scan.match(start, start + len(text))
                if depth and not match.found and not scan.between(max(start - LENGTH, 0), start):
                    continue
                features = of_message | self._style(text)
                features |= {
                    "with_ask": self.matcher.coverage(asked + match.found),
                    "opening": self.matcher.coverage(scan.between(start, start + OPENING)),
                    "frequency": match.frequency,
                    "own_order": match.order,
                    "depth": math.log1p(min(depth / LENGTH, 4)),
                }
                passages.append(
                    Passage(source, message.seq, message.role, message.kind, start, text, match, features)
                )
        shares = [passage.match.coverage for passage in passages]
        shares += [
            part.coverage for part in source.parts if part.seq < turn.seq and part.kind == PartKind.REPLY
        ]
        of_turn = of_turn | {
            "title": self.label_match(source.family).coverage,
            "coverage": max(shares, default=0),
            "order": max((passage.match.order for passage in passages), default=0),
        }
        # A question or a subagent's task is no answer, and any reply is a better thing to show.
        replies = [passage for passage in passages if passage.role != "user"]
        factor = self._factor(source)
        if is_question(turn.ask) or (source.within.parent and is_question(self.question.text)):
            passages = replies or passages
            factor = factor if replies else min(factor, UNANSWERED)
        for passage in passages:
            passage.features |= of_turn
            passage.factor = factor
            passage.score = (MIN_SCORE + _weighted_sum(passage.features)) * factor
        return passages

    def _style(self, text: str) -> dict[str, float]:
        """Give the features that do not depend on the question's words."""
        lowered = text.lower()
        return {
            "explains": min(len(_EXPLAINS.findall(lowered)), 2) / 2,
            "gives_cause": min(len(_CAUSE.findall(lowered)), 3) / 3 if self.question.asks_why else 0,
            "names_code": min(text.count("`"), 8) / 8,
            "lines": min(text.count("\n"), 16) / 16,
        }

    def _factor(self, source: TurnMatch) -> float:
        turn = source.turn
        factor = REPEATED if turn.copied else 1
        if source.parts and not source.in_prose:
            return factor * max(kind_weights(self.question)[source.parts[0].kind], UNANSWERED)
        return factor * UNANSWERED if only_asked(source) else factor


def only_asked(source: TurnMatch) -> bool:
    """Say whether a turn has the words only in a question that got no answer."""
    turn = source.turn
    if not is_question(turn.ask) or not any(part.kind == PartKind.PROMPT for part in source.parts):
        return False
    if turn.is_final:
        return bool(_DOES_NOT_KNOW.search(turn.conclusion[:USUAL_PROMPT]))
    return len(turn.conclusion) < USUAL_PROMPT and turn.last_seq - turn.seq < USUAL_TURN


def label_of(family: Family) -> str:
    head = family.head
    return " · ".join(filter(None, [head.title, *head.tags, head.notes]))


def _weighted_sum(features: Mapping[str, float]) -> float:
    return sum(WEIGHTS[name] * value for name, value in features.items())
