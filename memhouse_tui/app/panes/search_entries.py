"""The rows of the Search pane for the engine's `Listing`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from memhouse_engine.base.timespan import age
from memhouse_engine.query.listing import Listing
from memhouse_engine.query.search.results import Hit
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_tui.app.theme import line
from memhouse_tui.app.widgets.sessions import Entry, doing, snippet
from memhouse_tui.text import answers

if TYPE_CHECKING:
    from memhouse_engine.query.recall import RecallHit


@dataclass(frozen=True)
class SearchEntries:
    listing: Listing
    exact: list[Entry]
    related: list[Entry]


def _as_answer(catalog: Catalog, hit: "RecallHit") -> Entry:
    said = dict(answers.labelled(hit))
    ask = said.pop("asked", "")
    text = " · ".join(f"{label}: {text}" for label, text in reversed(said.items()))
    date = f"{hit.date.astimezone():%Y-%m-%d}"
    return Entry(
        hit, date, catalog.marks(hit.session), line(text, "", 1000), hit.words, ask=ask, answer=hit.passage
    )


def as_entries(listing: Listing) -> SearchEntries:
    results = listing.results

    def entry(catalog: Catalog, hit: Hit) -> Entry:
        # A hit that recall chose is marked at the words that tell, and not at every "we" and "the".
        words = list(getattr(hit, "words", results.query.words))
        when = age(hit.ended, listing.request.now)
        detail = doing(hit, listing.request.now) if hit.live and not words else snippet(hit, words)
        return Entry(hit, when, catalog.marks(hit.session), detail, words)

    if listing.is_answer and (recalled := listing.related):
        return SearchEntries(listing, [_as_answer(recalled.catalog, hit) for hit in recalled.hits], [])
    related = []
    if recalled := listing.related:
        catalog = recalled.catalog
        related = [replace(entry(catalog, hit), related=True, catalog=catalog) for hit in recalled.hits]
    return SearchEntries(listing, [entry(results.catalog, hit) for hit in results.hits], related)
