"""Getting the top of a list from the house's ranking: merge the owners, then check the rest in the text.

Reading text is what costs. So the house ranks by its index, and text is read from the top down, only until
no unchecked family could get into the list. If the first page does not settle that, all the text is read.
Where the index leaves few parts in doubt, they are all read at once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import NamedTuple

from msgspec.structs import astuple, replace

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.house import schema
from memhouse_engine.query.conditions import Conditions
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.search import change_filters
from memhouse_engine.query.search.ranked import Ranked, Tier, Totals
from memhouse_engine.query.search.ranking import Ranking
from memhouse_engine.query.sessions.catalog import CachedHouse, refs_by_owner
from memhouse_engine.query.sessions.part_keys import TEXT_SETTINGS, PartKey, at_places
from memhouse_engine.query.sessions.session import Key

PHRASE_CHECKS = 800
"""Words without quotes are looked for as a phrase in this many of the best parts that hold them all."""
WRITE_CHECKS = 4000
"""Under `file:`, sessions are asked whether they wrote the file until this many matching parts are read."""
SPARE_FAMILIES = 4000
"""How many families a page has beyond the list, when the text may rule some out."""
FEW_CANDIDATES = 2500
"""The text of this many parts is read in about the time that it takes to rank twice."""
MIN_BATCH_PARTS = 500
"""A statement costs as much as reading this many parts, so a batch is filled up to that."""
MAX_BATCH = 1250
"""The text of at most this many families is read in one go, so that a long search can report in between."""


class Top(NamedTuple):
    """The first families of a list."""

    rows: list[Ranked]
    totals: Totals
    """While any are `unproven`, `listed` is an upper bound."""
    every: set[Key] | None = None
    """All the families that match, if they happen to be known."""


@dataclass
class Finder:
    cached: CachedHouse
    ranking: Ranking
    owners: Sequence[str]
    among: Collection[Key] | None = None
    """The only families that may be listed, where that is known beforehand."""
    writes: change_filters.Actions = field(init=False, default_factory=dict)
    """The edits that `top` found to the files which `file:` names."""
    _phrases: dict[Key, tuple[int, PartKey]] = field(init=False, default_factory=dict)
    """By family, the weight and key of the best part that has the words as a phrase."""

    def every(self) -> set[Key]:
        """Find all the families that match."""
        self.ranking.reads_text = True
        return {row.key for row in self._page(None).rows}

    def top(self, limit: int, on_progress: Callable[[Top], object]) -> Top:
        """Find the best families. Between two reads of text, `on_progress` is given those known so far."""
        ranking = self.ranking
        if not ranking.reads_text:
            ranking.reads_text = sum(in_parallel(ranking.candidates, self.owners).values()) <= FEW_CANDIDATES
        rows, totals, _ = self._page(limit + self._spare())
        is_whole = len(rows) == totals.listed
        if ranking.request.sort == "best":
            rows = self._promoted(rows)
        queue = iter(rows)
        settled: list[Ranked] = []
        first_size = size = limit * 2 if totals.unproven else limit
        while batch := self._contenders(_next_batch(queue, size), settled[limit - 1 : limit]):
            if size > first_size and not all(row.proven for row in batch):
                on_progress(Top(settled[:limit], totals))
            checked = self._checked(batch)
            totals = replace(
                totals,
                listed=totals.listed - len(batch) + len(checked),
                unproven=totals.unproven - sum(not row.proven for row in batch),
            )
            settled = self._in_order(settled + checked)
            size = max(size + 1, min(size * 4, MAX_BATCH))
        if is_whole or not self._contenders(rows[-1:], settled[limit - 1 : limit]):
            every = {row.key for row in rows} if is_whole and ranking.reads_text else None
            return Top(settled[:limit], totals, every)
        on_progress(Top(settled[:limit], totals))
        ranking.reads_text = True
        self.writes = {}
        return self.top(limit, on_progress)

    def _spare(self) -> int:
        """Return how many families beyond the list could yet get into it."""
        ranking = self.ranking
        terms = ranking.query.terms
        to_check = 0 if ranking.reads_text else SPARE_FAMILIES
        if ranking.request.sort != "best":
            return to_check
        names_file = any(term.calls_only for term in terms)
        return max(to_check, WRITE_CHECKS * names_file, PHRASE_CHECKS * bool(ranking.query.phrase))

    def _page(self, length: int | None) -> Top:
        """Merge the owners' pages, as far down as no family is missing from them."""
        if self.among is not None:
            length = None
        pages = in_parallel(lambda owner: self.ranking.page(owner, length), self.owners).values()
        rows = self._in_order(row for page in pages for row in page if row.listed)
        if self.among is not None:
            rows = [row for row in rows if row.key in self.among]
            return Top(rows, Totals(len(rows), unproven=sum(not row.proven for row in rows)))
        if cut := [self._order(page[-1]) for page in pages if page and page[0].totals.listed > len(page)]:
            rows = list(takewhile(lambda row: self._order(row) >= max(cut), rows))
        counts = zip(*(astuple(page[0].totals) for page in pages if page), strict=True)
        return Top(rows, Totals(*map(sum, counts)))

    def _contenders(self, batch: list[Ranked], last: list[Ranked]) -> list[Ranked]:
        """Keep those that could displace the last of a full list."""
        return list(takewhile(lambda row: not last or self._order(row) > self._order(last[0]), batch))

    def _checked(self, batch: Sequence[Ranked]) -> list[Ranked]:
        """Read the text of those that are not proven, and keep the ones that do match."""
        checked = [row for row in batch if row.proven]
        for some in groups((row for row in batch if not row.proven), MAX_BATCH):
            heads = refs_by_owner(row.key for row in some)
            found = in_parallel(lambda owner: self.ranking.checked(owner, heads[owner]), heads)  # noqa: B023
            checked += [self._with_phrase(row) for rows in found.values() for row in rows if row.listed]
        return checked

    def _promoted(self, rows: list[Ranked]) -> list[Ranked]:
        """Move up the families that have the words as a phrase, or changed a file that `file:` names."""
        paths = Query([term for term in self.ranking.query.terms if term.calls_only]).words
        if paths and rows:
            best = next(groups(rows, len(rows), size=lambda row: row.matches, room=WRITE_CHECKS))
            families = list(self.cached.catalog_of(row.key for row in best).families.values())
            self.writes = change_filters.writing(self.ranking.house, families, paths)
        self._find_phrases(rows)
        return self._in_order(map(self._with_phrase, rows))

    def _find_phrases(self, rows: list[Ranked]) -> None:
        candidates = [(weight, part, row) for row in rows for weight, part in row.complete]
        candidates.sort(key=lambda candidate: candidate[0], reverse=True)
        del candidates[PHRASE_CHECKS:]
        parts = defaultdict(list)
        for _, part, row in candidates:
            parts[row.owner].append(part)
        confirmed = in_parallel(lambda owner: self._holding_phrase(owner, parts[owner]), parts)
        for weight, part, row in candidates:
            if part in confirmed[row.owner]:
                self._phrases.setdefault(row.key, (weight, part))

    def _holding_phrase(self, owner: str, parts: list[PartKey]) -> set[tuple[int, int]]:
        house = self.ranking.house
        sql = Conditions()
        where = f"{sql.holds(self.ranking.query.phrase)} AND {at_places(parts)}"
        statement = f"SELECT segment, seq FROM {house.table(schema.PARTS, owner)} WHERE {where}"
        return set(house.client.rows(tuple[int, int], statement, sql.params, TEXT_SETTINGS))

    def _with_phrase(self, row: Ranked) -> Ranked:
        if row.key not in self._phrases:
            return row
        weight, part = self._phrases[row.key]
        tier, weight = max((Tier.PHRASE, weight), (row.tier, row.weight))
        return replace(row, tier=tier, weight=weight, best=part)

    def _order(self, row: Ranked) -> tuple[tuple[int, ...], str]:
        """Get the key by which the house orders a page, the greatest first, with the writers before all."""
        if self.ranking.request.sort == "newest":
            return (row.ended,), row.ref
        return (row.key in self.writes, row.tier, row.weight, row.freshness or row.ended), row.ref

    def _in_order(self, rows: Iterable[Ranked]) -> list[Ranked]:
        return sorted(rows, key=self._order, reverse=True)


def _next_batch(queue: Iterator[Ranked], size: int) -> list[Ranked]:
    batch = list(islice(queue, size))
    parts = sum(row.matches for row in batch)
    if not all(row.proven for row in batch):
        while parts < MIN_BATCH_PARTS and len(batch) < MAX_BATCH and (row := next(queue, None)):
            batch.append(row)
            parts += row.matches
    return batch
