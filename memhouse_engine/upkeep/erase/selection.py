"""Choosing among the member's own sessions by a query, for `scan` and `forget`."""

from memhouse_engine.errors import UsageError
from memhouse_engine.query.language.parser import parse, parse_strict
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import matching_families
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.query.sessions.filter_values import misspelt_exclusions


def matching(cached: CachedHouse, text: str) -> list[str]:
    """List the refs of the top-level sessions that match as typed in any version, the latest first."""
    query = parse_strict(text)
    if query == parse(""):
        raise UsageError("The query is empty.", "Give words or filters, as for `memhouse-tui search`.")
    if "-" in query.words:
        raise UsageError("A lone - leaves nothing out.", "If a shell variable follows it, that may be unset.")
    if cause := next(misspelt_exclusions(cached, query), ""):
        raise UsageError(cause, "Correct it, or leave it out.")
    families = matching_families(cached, Request(text, scope="mine", earlier=True), query).families.values()
    return [family.head.ref for family in sorted(families, key=lambda family: family.ended, reverse=True)]
