"""Finding and removing the past queries and saved searches that quote what is being erased."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from memhouse_engine.base import past_queries
from memhouse_engine.base.grouping import groups
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.ingest import blocks, stored
from memhouse_engine.ingest.blocks import ERASED_SEARCH, ErasedSearch
from memhouse_engine.ingest.enforcement import saved_search_versions
from memhouse_engine.query.conditions import needle_of
from memhouse_engine.query.language.parser import parse
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.upkeep.erase import selection

SHORTEST_WORD = 4


@dataclass(frozen=True)
class Quoting:
    past: frozenset[str]
    saved: frozenset[str]
    """The names of saved searches."""

    def remove(self, house: House) -> None:
        """Drop the past queries, and record the saved searches as erased."""
        past_queries.drop(house.settings.home, lambda query: query.text in self.past)
        versions = sorted(saved_search_versions(house), key=lambda row: row.written)
        latest = {row.name: row.written for row in versions if row.name in self.saved}
        erased = [ErasedSearch.of(name, written) for name, written in latest.items()]
        blocks.record(house, {ERASED_SEARCH + each.salt: each for each in erased})


def of_sessions(cached: CachedHouse, refs: Collection[str]) -> Quoting:
    """Find the queries with a word that only these sessions have, and the past ones that would find them."""
    house = cached.house
    past = past_queries.past(house.settings.home)
    saved = saved_search_versions(house)
    wanted = {word for query in (*past, *(row.value for row in saved)) for word in _words(query)}
    theirs: set[str] = set()
    for text in _texts(house, refs) if wanted else ():
        folded = needle_of(text)
        theirs.update(word for word in wanted - theirs if word in folded)
    finding = {query for query in past if (words := _words(query)) and words <= theirs}
    others = [*(query for query in past if query not in finding), *(row.value for row in saved)]
    private = {
        word
        for word in theirs.intersection(word for query in others for word in _words(query))
        if len(word) >= SHORTEST_WORD and set(selection.matching(cached, f'"{word}"')) <= set(refs)
    }
    return Quoting(
        frozenset(query for query in past if query in finding or _words(query) & private),
        frozenset(row.name for row in saved if _words(row.value) & private),
    )


def of_texts(house: House, texts: Collection[str]) -> Quoting:
    """Find the queries that have one of the texts in any case, or a distinctive piece of one."""
    quotes = _quoter(texts)
    return Quoting(
        frozenset(filter(quotes, past_queries.past(house.settings.home))),
        # One that has the text as it is keeps its other words, and is rewritten like any row.
        frozenset(
            row.name
            for row in saved_search_versions(house)
            if quotes(row.value) and not _has_any(row.value, texts)
        ),
    )


def _quoter(texts: Collection[str]) -> Callable[[str], bool]:
    folded = [needle_of(text) for text in texts]

    def quotes(query: str) -> bool:
        pieces = [word for word in _words(query) if len(word) >= (8 if word.isalpha() else SHORTEST_WORD + 1)]
        return _has_any(needle_of(query), folded) or any(_has_any(text, pieces) for text in folded)

    return quotes


def _has_any(text: str, pieces: Collection[str]) -> bool:
    return any(piece in text for piece in pieces)


def _words(query: str) -> set[str]:
    terms = parse(query, limited=False).terms
    return {needle_of(text).replace('"', "") for term in terms for text in term.texts} - {""}


def _texts(house: House, refs: Collection[str]) -> Iterator[str]:
    yield from refs
    columns = [(schema.SESSIONS, "title"), (schema.PARTS, "text"), (schema.MARKS, "value")]
    for some in groups(refs):
        for table, column in columns:
            sql = f"SELECT {column} FROM {house.table(table)} WHERE ref IN {{refs:Array(String)}}"
            yield from (text for (text,) in stored.rows(house, tuple[str], sql, {"refs": some}))
