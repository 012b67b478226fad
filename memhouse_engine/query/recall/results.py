"""What recall gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from memhouse_engine.base.text import clean, one_line, plural
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.recall.fixes import Fix
from memhouse_engine.query.recall.ranker import Passage
from memhouse_engine.query.search.results import Hit
from memhouse_engine.query.search.snippets import LENGTH
from memhouse_engine.query.sessions.catalog import Catalog

Why = Literal["words", "both"]

UNSURE = "No confident answer. These come nearest, and it may never have come up."


@dataclass
class RecallHit(Hit):
    """A session's best passage. `seq` is the part that it is quoted from."""

    score: float = 0
    """The higher the better. Scores compare within one answer, and not between questions."""
    why: Why = "words"
    words: list[str] = field(default_factory=list)
    """The question's words that the ask and the passage have, as they are spelled there."""
    passage: str = ""
    """The answer, word for word. It is clean."""
    turn: int | None = None
    ask: str = ""
    asked_at: datetime | None = None
    fix: Fix | None = None

    @property
    def date(self) -> datetime:
        return self.asked_at or self.ended


@dataclass
class Recalled:
    query: Query
    """The filters, quoted phrases and `-words` that every hit satisfies."""
    catalog: Catalog
    """It has the families of the hits."""
    hits: list[RecallHit] = field(default_factory=list)
    confident: bool = False
    """The first hit is about what was asked, and does not merely share some words with it."""
    only_saw: int = 0
    """Where some session fixed an error, how many others only saw it. They are not listed."""
    missing: list[str] = field(default_factory=list)
    """Words that no session has in any form, whatever the filters."""
    corrections: dict[str, str] = field(default_factory=dict)
    """Words that were taken for typos, each with the word that was looked for instead."""
    notices: list[str] = field(default_factory=list)
    """Why sessions may be missing or the model was not used, in a sentence each."""
    hints: list[str] = field(default_factory=list)
    """About filters that were left out, and if there is no hit about what may be mistyped."""
    reranked: bool = False
    """The local model has read the passages."""

    @property
    def notes(self) -> list[str]:
        """What to say with the list, in a sentence each."""
        notes = [UNSURE] if self.hits and not self.confident else []
        notes += [f"No match for “{typed}”; showing “{meant}”." for typed, meant in self.corrections.items()]
        if self.missing:
            notes.append(f"Found nowhere: {one_line(', '.join(self.missing))}")
        if self.only_saw:
            notes.append(f"{plural(self.only_saw, 'other session')} only saw this error.")
        return notes + self.hints + self.notices


def as_hit(passage: Passage, words: list[str], matches: int) -> RecallHit:
    source = passage.source
    turn = source.turn
    return RecallHit(
        source.family.head,
        source.family.ended,
        matches,
        source.within,
        seq=passage.seq,
        segment=source.within.segment_of(passage.seq),
        role=passage.role,
        kind=passage.kind,
        snippet=one_line(passage.text, LENGTH),
        score=passage.score,
        why="both" if passage.model_agrees else "words",
        words=words,
        passage=clean(passage.text)[: len(passage.text)],
        turn=turn.number,
        ask=source.ask.line,
        asked_at=turn.ts,
    )
