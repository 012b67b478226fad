"""Quoted passages of a session as one document, cut to a size. The user's own words are cut last."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from typing import Literal

from memhouse_engine.base import own_output
from memhouse_engine.base.quoting import quoted
from memhouse_engine.base.text import clean
from memhouse_engine.continuity.budget import size, without_middle

Topic = Literal[
    "task",
    "progress",
    "status",
    "todo",
    "check",
    "output",
    "files",
    "commits",
    "goal",
    "ask",
    "conclusion",
    "summary",
    "plan",
]
NAMES: dict[Topic, str] = {
    "task": "the last task",
    "progress": "the agent's notes on the last task",
    "status": "how the last task ended",
    "todo": "the to-do list",
    "check": "the checks",
    "output": "the command output",
    "files": "the files changed",
    "commits": "the commits",
    "goal": "the user's first message",
    "ask": "the user's messages",
    "conclusion": "the agent's conclusions",
    "summary": "the summary",
    "plan": "the plan",
}
"""What each topic is called when some of it is left out."""

MIN_PASSAGE = 80
"""A passage that would be cut to fewer bytes is left out."""
MIN_PASTED_BYTES = 1500
"""Beyond this many bytes, a message of the user's is mostly a log, a file or a plan that was pasted."""

_USERS: tuple[Topic, ...] = ("task", "goal", "ask")
_CUTS: tuple[tuple[tuple[Topic, ...], int | Literal["earliest"]], ...] = (
    (("output",), 1000),
    (("summary", "plan"), 2500),
    (("conclusion", "files", "commits"), 900),
    (("goal", "ask"), MIN_PASTED_BYTES),
    (("summary", "plan", "todo", "progress"), 1200),
    (("output", "conclusion"), 450),
    (("task",), 2 * MIN_PASTED_BYTES),
    (("summary", "plan", "progress", "files", "commits", "todo"), 600),
    (("conclusion",), 250),
    (("conclusion",), "earliest"),
    (("output",), 0),
    (("summary", "plan"), 0),
    (("task",), MIN_PASTED_BYTES),
    (("progress", "files", "commits", "todo", "check"), 300),
    (("goal", "ask"), 600),
    (("progress",), "earliest"),
    (("conclusion",), 0),
    (("goal", "ask"), 300),
    (("ask",), "earliest"),
    (("commits", "files", "todo", "check"), 0),
    (("progress",), 0),
    (_USERS, MIN_PASSAGE),
    (("task",), "earliest"),
    (("ask",), 0),
    (("goal", "status"), 0),
)
"""In order until it fits: cut each passage of some topics to a size, or drop the earliest but the last."""


@dataclass(frozen=True)
class Passage:
    topic: Topic
    heading: str
    label: str
    """Our own words before the quotation."""
    text: str
    seq: int = 0


@dataclass(frozen=True)
class Document:
    opening: str
    passages: Sequence[Passage]
    closing: str
    marker: tuple[own_output.Kind, date] | None = None
    """If given, the text is put between the lines by which it is recognised in a transcript."""
    caps: dict[Topic, int] = field(default_factory=dict)
    """The most bytes that a passage of each topic keeps."""
    dropped: dict[Topic, int] = field(default_factory=dict)
    """How many passages of each topic are left out, the earliest first."""

    @cached_property
    def text(self) -> str:
        blocks = [self.opening]
        heading = ""
        for passage in self._kept:
            lines = [f"## {passage.heading}"] if passage.heading != heading else []
            lines += [passage.label] if passage.label else []
            lines += [quoted(self._cut(passage))] if passage.text else []
            blocks.append("\n".join(lines))
            heading = passage.heading
        if self.left_out:
            blocks.append(f"Left out to fit: {'; '.join(self.left_out)}.")
        text = "\n\n".join(filter(None, [*blocks, self.closing]))
        return (marked(*self.marker, text) if self.marker else text) + "\n"

    @cached_property
    def left_out(self) -> list[str]:
        said = []
        for topic, name in NAMES.items():
            every = self._of(topic)
            kept = [passage for passage in self._kept if passage.topic == topic]
            if every and not kept:
                said.append(name)
            elif seqs := [passage.seq for passage in self._dropped(topic)]:
                said.append(f"{len(seqs):,} of {name}, from seq {min(seqs)} to {max(seqs)}")
            elif len(kept) < len(every) or any(size(passage.text) > self._cap(passage) for passage in kept):
                said.append(f"part of {name}")
        if size("; ".join(said)) > size(self.opening) + sum(len(passage.text) for passage in self._kept):
            return ["most of the session"]
        return said

    def fits(self, limit: int) -> bool:
        at_least = sum(min(len(passage.text), self._cap(passage)) for passage in self._kept)
        return at_least <= 4 * limit and size(self.text) <= limit

    def fitted(self, limit: int) -> "Document":
        """Cut no more than is needed. The result can still be too long, if its fixed words are."""
        cleaned = (replace(passage, text=clean(passage.text).strip()) for passage in self.passages)
        document = replace(
            self, passages=[passage for passage in cleaned if passage.text or passage.topic == "status"]
        )
        document = document._capped(tuple(NAMES), limit)
        for topics, least in _CUTS:
            if document.fits(limit):
                break
            if least == "earliest":
                amounts = range(len(document._of(topics[0])))
                document = _first_fit(document, partial(document._dropping, topics[0]), amounts, limit)
            else:
                amounts = range(max(limit, least), least - 1, -1)
                document = _first_fit(document, partial(document._capped, topics), amounts, limit)
        return document

    def _capped(self, topics: Sequence[Topic], cap: int) -> "Document":
        return replace(
            self, caps=self.caps | {topic: min(cap, self.caps.get(topic, cap)) for topic in topics}
        )

    def _dropping(self, topic: Topic, count: int) -> "Document":
        return replace(self, dropped=self.dropped | {topic: count})

    def _cut(self, passage: Passage) -> str:
        if passage.topic in ("summary", "output"):  # These end with the current state.
            return without_middle(passage.text, self._cap(passage), head_share=1 / 4)
        return without_middle(passage.text, self._cap(passage))

    def _cap(self, passage: Passage) -> int:
        return self.caps[passage.topic] if passage.topic in self.caps else size(passage.text)

    def _of(self, topic: Topic) -> list[Passage]:
        return [passage for passage in self.passages if passage.topic == topic]

    def _dropped(self, topic: Topic) -> list[Passage]:
        passages = self._of(topic)
        if topic == "ask":  # A short correction is worth more than a scrap of a long message.
            passages.sort(key=lambda passage: size(passage.text) <= self._cap(passage))
        return passages[: self.dropped.get(topic, 0)]

    @cached_property
    def _kept(self) -> list[Passage]:
        dropped = {id(passage) for topic in self.dropped for passage in self._dropped(topic)}
        return [
            passage
            for passage in self.passages
            if id(passage) not in dropped and self._cap(passage) >= min(MIN_PASSAGE, size(passage.text))
        ]


def marked(kind: own_output.Kind, day: date, text: str) -> str:
    closing = own_output.closing(kind)
    # Quoted text must not end the document early.
    return "\n".join([own_output.opening(kind, day), text.replace(closing, closing[1:-1]), closing])


def _first_fit(whole: Document, cut: Callable[[int], Document], amounts: range, limit: int) -> Document:
    """Apply the mildest of some ever harsher cuts that makes a document fit, or else the harshest."""
    if not amounts:
        return whole
    if not (harshest := cut(amounts[-1])).fits(limit):
        return harshest
    return cut(amounts[bisect_left(amounts, True, hi=len(amounts) - 1, key=lambda n: cut(n).fits(limit))])
