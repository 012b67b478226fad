"""Sessions like a given one: its most distinctive words are asked as a question."""

import math
from collections import Counter
from dataclasses import replace

from memhouse_engine.base.text import fold
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.recall.question import MAX_WORDS, Question, limited
from memhouse_engine.query.recall.results import Recalled, RecallHit
from memhouse_engine.query.recall.shortlist import shortlist
from memhouse_engine.query.recall.tokenizer import Word, is_stop_word, runs_in, words_in
from memhouse_engine.query.recall.word_forms import stem
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import eligible
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.query.sessions.session import Session

MESSAGES = 60
"""This many messages say what a session is about: its prompts first, then its replies."""
MESSAGE_LENGTH = 1000
MIN_SHARE_OF_BEST = 0.55
"""Any two sessions of a project have words in common, so the list is cut higher than for a question."""


def similar(cached: CachedHouse, session: Session, *, limit: int = 20) -> Recalled:
    """Find the sessions that are about the same things as this one."""
    return cached.read(lambda: _similar(cached, session, limit))


def _similar(cached: CachedHouse, session: Session, limit: int) -> Recalled:
    question = Question(Query(), "", limited(_most_used(f"{session.title}\n{_talk(cached.house, session)}")))
    own = {session.key, (session.owner, session.family)}
    among = eligible(cached, Request(), question.strict)
    found = shortlist(among, question, limit, own).families if question.words else []
    catalog = cached.catalog_of((each.key for each in found), short_refs=True)
    hits = [
        RecallHit(family.head, family.ended, 0, family.head, score=each.promise)
        for each in found
        if each.promise >= found[0].promise * MIN_SHARE_OF_BEST and (family := catalog.families.get(each.key))
    ]
    return Recalled(question.strict, catalog, hits, notices=cached.notices())


def _talk(house: House, session: Session) -> str:
    sql = (
        f"SELECT leftUTF8(text, {MESSAGE_LENGTH}) FROM {house.table(schema.PARTS, session.owner)}"
        f" WHERE {live_rows(session.live)} AND kind = 'text' AND role IN ('user', 'assistant')"
        f" ORDER BY role = 'user' DESC, seq LIMIT {MESSAGES}"
    )
    return "\n".join(house.client.column(str, sql))


def _most_used(text: str) -> list[Word]:
    uses = Counter[str]()
    for run, count in Counter(runs_in(text)).items():
        uses[stem(fold(run))] += count
    words = [
        replace(word, weight=word.weight * math.sqrt(uses[stem(word.text)] or 1))
        for word in words_in(text)
        if not is_stop_word(word.text) and not word.text.isdigit()
    ]
    return sorted(words, key=lambda word: word.weight, reverse=True)[:MAX_WORDS]
