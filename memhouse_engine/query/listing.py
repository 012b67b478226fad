"""The finished list for a request, with its related sessions and its wording. Front ends only present it.

Recall is imported where it is used, since most lists do not need it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from memhouse_engine.base.parallel import both, in_parallel
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.query.language.parser import MAX_LENGTH, MAX_TERMS, Query
from memhouse_engine.query.request import SCOPE_NAMES, Request
from memhouse_engine.query.search.results import Results
from memhouse_engine.query.search.searcher import eligible, exists, search
from memhouse_engine.query.sessions.catalog import CachedHouse

if TYPE_CHECKING:
    from memhouse_engine.query.recall import Recalled

MAX_RELATED = 10
SHORTEST_SENTENCE = 4
EMPTY_HOUSE = "The house has no sessions yet. `memhouse-tui ship` brings them in."


@dataclass(frozen=True)
class Listing:
    request: Request
    results: Results
    """The exact hits."""
    related: "Recalled | None" = None
    """Sessions that lack some word. None until they have been looked for."""
    missing: list[str] = field(default_factory=list)
    """If there is no exact hit, the words that no session has, whatever the filters."""
    is_answer: bool = False
    """The request is a question, so `related` is the whole list, as `recall` gives it."""

    @property
    def has_room(self) -> bool:
        """Whether related sessions belong in the list: there are words, and every exact hit is listed."""
        return (
            not self.related
            and bool(self.results.query.words)
            and len(self.results.hits) < self.request.limit
        )

    @property
    def count(self) -> str:
        return ("" if self.results.total_is_exact else "up to ") + plural(self.results.total, "session")

    @property
    def notes(self) -> list[str]:
        """What to say with the list, in a sentence each. They quote the user's and teammates' text."""
        results = self.results
        if self.is_answer and self.related:
            return self.related.notes
        notes = []
        excludes = any(term.negated for term in results.query.terms)
        if results.corrections:
            notes.append(f"Nothing matched as typed. These match: {' '.join(results.corrections.values())}")
        elif self.missing:
            notes.append(f"Found nowhere: {one_line(', '.join(self.missing))}")
        elif self.related and self.related.hits and not (results.hits or excludes):
            notes.append("No session has every word.")
        notes += results.hints + results.notices + (self.related.notices if self.related else [])
        return list(dict.fromkeys(notes))

    @property
    def why_empty(self) -> str:
        """Why there is no exact hit."""
        results = self.results
        if self.is_answer and not results.notices:
            return "Nothing answers that."
        if results.notices:
            return "No match in the sessions that could be read."
        if results.house_is_empty:
            return EMPTY_HOUSE
        if results.outside_scope:
            return f"None in the scope “{SCOPE_NAMES[self.request.scope]}”, {results.outside_scope:,} in all."
        if results.automated:
            return f"Only automated sessions: {results.automated:,}. A word searches them."
        return f"No match in {plural(results.searched or 0, 'session')}, tool output included."

    @property
    def elsewhere(self) -> str:
        """How many more the scope `all` has beside these hits. Empty if there are none."""
        if not (self.results.hits and self.results.outside_scope):
            return ""
        bound = "" if self.results.outside_is_exact else "Up to "
        return f"{bound}{self.results.outside_scope:,} more outside this repository."


def find_or_answer(
    cached: CachedHouse, request: Request, on_progress: Callable[[Listing], object] | None = None
) -> Listing:
    """List a question or a paste as `recall` does, and anything else as `search` does."""
    from memhouse_engine.query.recall import recall
    from memhouse_engine.query.recall.question import wants_an_answer

    if len(request.text) <= MAX_LENGTH and not (request.sort == "best" and wants_an_answer(request.text)):
        return find(cached, request, on_progress)
    recalled = recall(cached, replace(request, limit=MAX_RELATED))
    results = Results(recalled.query, recalled.catalog, notices=cached.notices())
    return Listing(request, results, recalled, is_answer=True)


def find(
    cached: CachedHouse, request: Request, on_progress: Callable[[Listing], object] | None = None
) -> Listing:
    """List the sessions that match a request or, if none does, those that come near.

    A slow search gives `on_progress` its hits so far. That may raise to end the search.
    """
    report = (lambda so_far: on_progress(Listing(request, so_far))) if on_progress else None
    with cached.one_request():
        results = _answers_first(cached, request, search(cached, request, report))
        exact = Listing(request, results)
        if results.hits or not results.query.words:
            return exact
        listing, missing = both(lambda: with_related(cached, exact), lambda: _missing(cached, exact))
    if missing is None and listing.related:
        missing = listing.related.missing
    return replace(listing, missing=missing or [])


def with_related(cached: CachedHouse, listing: Listing) -> Listing:
    """Add the related sessions to a list that has room for them."""
    from memhouse_engine.query.recall import related

    if listing.related:
        return listing
    request = replace(listing.request, limit=min(listing.request.limit, MAX_RELATED))
    listed = [hit.session for hit in listing.results.hits]
    return replace(listing, related=related(cached, request, listed))


def _missing(cached: CachedHouse, listing: Listing) -> list[str] | None:
    """List the words that no session has. Give None if they are too many to ask about one by one."""
    query = listing.results.query
    words = list(dict.fromkeys(term for term in query.terms if not term.negated and not term.calls_only))
    if len(words) > MAX_TERMS:
        return None
    if query == Query(words[:1]) and not listing.results.hints:  # That was the search, and none is hidden.
        return [] if listing.results.outside_scope else query.words
    request = (
        replace(listing.request, earlier=True) if listing.results.has_earlier_versions else listing.request
    )
    found = in_parallel(lambda term: exists(cached, request, Query([term])), words)
    return [term.text for term in words if not found[term]]


def _answers_first(cached: CachedHouse, request: Request, results: Results) -> Results:
    """Put first, of the hits that have a sentence's words only here and there, those that answer it.

    Most long sessions have every word of a question somewhere, so being a hit says little.
    """
    words = results.query.words
    scattered = [hit for hit in results.hits if hit.scattered]
    if request.sort != "best" or results.corrections or not scattered or len(words) < SHORTEST_SENTENCE:
        return results
    from memhouse_engine.query.recall import related
    from memhouse_engine.query.recall.tokenizer import has_stop_word

    if not has_stop_word(words):
        return results
    together = [hit for hit in results.hits if not hit.scattered]
    exact = {hit.session.key for hit in scattered}
    if results.total > len(results.hits):
        exact = results.every or eligible(cached, request, results.query).among or set()
    recalled = related(cached, replace(request, limit=MAX_RELATED), [hit.session for hit in together])
    answers = {hit.session.key: hit for hit in recalled.hits if hit.session.key in exact}
    others = [hit for hit in scattered if hit.session.key not in answers]
    hits = [*together, *answers.values(), *others][: request.limit]
    more = [copy for copy in recalled.catalog.copies if copy.key not in results.catalog.sessions]
    return replace(results, hits=hits, catalog=replace(results.catalog, copies=results.catalog.copies + more))
