"""The sessions that a query's filters and words leave for blame or a digest to look at."""

from collections.abc import Callable
from typing import TypeVar

from memhouse_engine.query.request import Request
from memhouse_engine.query.search.change_filters import Trace
from memhouse_engine.query.search.searcher import matching_families
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.session import Session

T = TypeVar("T")


def chosen(
    cached: CachedHouse, request: Request, answer: Callable[[Catalog, list[Session]], T], *traces: Trace
) -> T:
    """Call `answer` with the sessions, subagents included, and again if a teammate's cannot be read.

    With `traces`, only the families that may have left each of them are loaded.
    """
    query = request.query()

    def attempt() -> T:
        catalog = matching_families(cached, request, query, *traces, short_refs=True)
        return answer(catalog, list(catalog.sessions.values()))

    return cached.read(attempt)
