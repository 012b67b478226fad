"""The JSON that `recall` and `semantic` promise. Fields may be added, and none removed."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import msgspec

from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.json_output import HitFacts, ListFacts, hit_facts, list_facts
from memhouse_engine.query.recall.model.store import WEIGHTS, ModelStore
from memhouse_engine.query.recall.model.switch import load
from memhouse_engine.query.recall.results import Recalled, RecallHit, Why
from memhouse_engine.query.search.results import Results
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.settings import Settings


class AnswerFacts(msgspec.Struct):
    seq: int | None
    text: str


class FixFacts(msgspec.Struct):
    files: list[str]
    command: str
    commit: str | None


class RecallHitFacts(HitFacts, kw_only=True):
    score: float
    why: Why
    words: list[str]
    passage: str
    turn: int | None
    date: datetime
    ask: str
    answer: AnswerFacts
    fix: FixFacts | None


class RecallFacts(msgspec.Struct, kw_only=True):
    hits: list[RecallHitFacts]
    confident: bool
    only_saw: int
    semantic: float | None
    """1 if the model read the passages, and None if not."""
    missing: list[str]
    corrections: dict[str, str]
    hints: list[str]
    notices: list[str]


class SemanticFacts(msgspec.Struct, kw_only=True):
    on: bool
    model: str
    embedder: None = None
    indexed: int
    total: int
    """The member's own sessions. The model needs no index, so while it is on all count as `indexed`."""
    folder: Path
    problem: str | None
    """What keeps the model from being used, although it is on."""


def semantic_facts(settings: Settings, open_house: Callable[[], CachedHouse]) -> SemanticFacts:
    """Say how things stand. A house that is away is only a `problem`."""
    store = ModelStore(settings)
    facts = SemanticFacts(
        on=store.is_on,
        model=WEIGHTS.model,
        indexed=0,
        total=0,
        folder=store.folder,
        problem=None,
    )
    try:
        cached = open_house()
        facts.total = loader.extent(cached.house, [cached.house.member]).families
        if facts.on:
            load(store)
            facts.indexed = facts.total
    except MemhouseError as error:
        facts.problem = str(error) if facts.on else None
    return facts


class NoMatchFacts(ListFacts, kw_only=True):
    """The JSON of a search with no hits."""

    related: list[RecallHitFacts]
    missing: list[str]


def no_match_facts(results: Results, related: Recalled, missing: list[str]) -> NoMatchFacts:
    hits = [recall_hit_facts(hit) for hit in related.hits]
    return NoMatchFacts(**msgspec.structs.asdict(list_facts(results)), related=hits, missing=missing)


def recall_facts(recalled: Recalled) -> RecallFacts:
    return RecallFacts(
        hits=[recall_hit_facts(hit) for hit in recalled.hits],
        confident=recalled.confident,
        only_saw=recalled.only_saw,
        semantic=1 if recalled.reranked else None,
        missing=recalled.missing,
        corrections=recalled.corrections,
        hints=recalled.hints,
        notices=recalled.notices,
    )


def recall_hit_facts(hit: RecallHit) -> RecallHitFacts:
    return RecallHitFacts(
        **msgspec.structs.asdict(hit_facts(hit)),
        score=round(hit.score, 4),
        why=hit.why,
        words=hit.words,
        passage=hit.passage,
        turn=hit.turn,
        date=hit.date,
        ask=hit.ask,
        answer=AnswerFacts(hit.seq, hit.passage),
        fix=FixFacts(hit.fix.files, hit.fix.command, hit.fix.commit) if hit.fix else None,
    )
