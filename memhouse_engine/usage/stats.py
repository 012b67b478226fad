"""Tokens, cost and tool calls for the sessions that a query chooses, split in the ways that are asked for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from memhouse_engine.base.parallel import both, in_parallel
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.request import Request, Scope
from memhouse_engine.query.search.searcher import matching_statements
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.filter_values import no_match_hints
from memhouse_engine.query.sessions.loader import Extent, extent
from memhouse_engine.query.sessions.projects import ProjectNames
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.usage import prices
from memhouse_engine.usage.groupings import Grouping, Names, Split, check, in_order, with_outer
from memhouse_engine.usage.statement import Group, Totals
from memhouse_engine.usage.tally import T, Tally, ToolTally

OVERVIEW = [(by,) for by in ("editor", "model", "project", "host", "day", "hour", "tool", "session")]
COSTLIEST = 100


@dataclass
class Stats:
    query: Query
    catalog: Catalog
    """It has the sessions that the rows name."""
    spent: dict[Split, dict[Names, Tally]]
    """The rows of each split. The costliest are first, and periods (`2026-03-01`) are in order."""
    called: dict[Split, dict[Names, ToolTally]]
    """The rows of each split by tool, the most called first."""
    hints: list[str] = field(default_factory=list)
    """About filters that were left out, and if nothing is counted about what may be mistyped."""
    stored: Extent = field(default_factory=Extent)
    """If nothing is counted, what the member can read."""
    has_teammates: bool = False

    @property
    def total(self) -> Tally:
        return self.spent[()].get((), Tally())

    @cached_property
    def by(self) -> dict[str, dict[str, Tally]]:
        """The rows of the splits that have one grouping."""
        single = {split[0]: rows for split, rows in self.spent.items() if len(split) == 1}
        return {by: {name: tally for (name,), tally in rows.items()} for by, rows in single.items()}

    @property
    def hours(self) -> Counter[tuple[int, int]]:
        """Responses by local weekday, from Monday, and hour."""
        return +Counter({(int(at[0]) - 1, int(at[2:])): t.responses for at, t in self.by["hour"].items()})

    @property
    def unpriced_models(self) -> list[str]:
        return [model for model, tally in self.by["model"].items() if tally.unpriced]

    @property
    def gaps(self) -> list[str]:
        """What the totals leave out, and how much of the whole that is."""
        total = self.total
        gaps = []
        if total.unpriced:
            names = one_line(", ".join(model or "unnamed model" for model in self.unpriced_models), 120)
            gaps.append(
                f"{_share(total.unpriced, total.total_tokens or 0)} of tokens have no price ({names})"
            )
        if total.unmetered:
            gaps.append(
                f"no usage is recorded for {total.unmetered:,} of {plural(total.sessions, 'session')}"
            )
        if total.inexact:
            flaws = "missing, rounded or placeholder" if total.uncounted_cost else "missing or rounded"
            gaps.append(f"{_share(total.inexact, total.responses)} of responses have {flaws} counts")
        return gaps

    def facts(self, *by: Grouping) -> dict[str, object]:
        """The numbers under their public JSON keys. With two groupings, `by` is a list."""
        facts = self.total.facts() | {"unpriced_models": self.unpriced_models}
        facts |= {"prices_as_of": prices.as_of().isoformat()}
        facts |= {"since": self.query.since, "until": self.query.until}
        if by:
            facts |= {"by": by[0] if len(by) == 1 else list(by), "rows": self.rows(*by)}
        return facts

    def rows(self, *by: Grouping) -> list[dict[str, object]]:
        rows = []
        for names, tally in (self.called[by] if "tool" in by else self.spent[by]).items():
            row: dict[str, object] = {}
            for grouping, name in zip(by, names, strict=True):
                row = self._about(name) | row if grouping == "session" else row | {grouping: name}
            rows.append(row | tally.facts())
        return rows

    def _about(self, address: str) -> dict[str, object]:
        head = self.heads[address]
        day = head.started.astimezone().date().isoformat()
        return {"ref": address, "owner": head.owner, "title": head.title, "project": head.project, "day": day}

    @cached_property
    def heads(self) -> dict[str, Session]:
        """By the name that each has in a grouping by session."""
        return {self.catalog.address(family.head): family.head for family in self.catalog.families.values()}

    def costliest(self) -> Iterator[tuple[Session, Tally]]:
        return ((self.heads[name], tally) for name, tally in self.by["session"].items())


def stats(
    cached: CachedHouse,
    text: str = "",
    scope: Scope = "mine",
    *,
    splits: Collection[Split] = OVERVIEW,
    costliest: int | None = COSTLIEST,
    repo: str = "",
    now: datetime | None = None,
    lenient: bool = False,
) -> Stats:
    """`text` is a search query. Its period and `model:` choose responses; the rest chooses whole sessions.

    A `user:` filter reaches past the scope `mine`. The split by session alone may end after its `costliest`.
    """
    for split in splits:
        check(split)
    request = Request(text, scope=scope, repo=repo, now=now, lenient=lenient)
    query = request.query()
    if scope == "mine" and any(wanted.key == "user" for wanted in query.filters):
        request = replace(request, scope="all")
    found = cached.read(lambda: _added_up(cached, request, query, splits, costliest))
    found.hints = list(query.hints)
    found.has_teammates = len(cached.owners()) > 1
    if not found.total.sessions:
        found.hints += no_match_hints(cached, query)
        found.stored = cached.read(lambda: extent(cached.house, cached.owners()))
    return found


def _added_up(
    cached: CachedHouse, request: Request, query: Query, splits: Collection[Split], costliest: int | None
) -> Stats:
    models = [wanted for wanted in query.filters if wanted.key == "model"]
    of_sessions = replace(query, filters=[wanted for wanted in query.filters if wanted.key != "model"])
    of_calls = with_outer(split for split in splits if "tool" in split)
    of_responses = with_outer([(), ("model",), *(split for split in splits if "tool" not in split)])
    parts = in_parallel(lambda each: Totals(each, models), matching_statements(cached, request, of_sessions))
    spent, called = both(
        lambda: in_parallel(lambda each: parts[each].spent(of_responses, costliest), parts),
        lambda: in_parallel(lambda each: parts[each].called(of_calls), parts if of_calls else ()),
    )
    spending = [group for groups in spent.values() for group in groups]
    calling = [group for groups in called.values() for group in groups]
    every: list[Group[Any]] = [*spending, *calling]
    catalog = cached.catalog_of((g.owner, g.names["session"]) for g in every if "session" in g.names)
    latest_first = sorted((g for g in every if "project" in g.names), key=lambda group: -group.ended)
    projects = ProjectNames((group.names["repository"], group.names["project"]) for group in latest_first)
    return Stats(
        query,
        catalog,
        _rows(spending, of_responses, Tally, catalog, projects),
        _rows(calling, of_calls, ToolTally, catalog, projects),
    )


def _rows(
    groups: Iterable[Group[T]],
    splits: Collection[Split],
    empty: type[T],
    catalog: Catalog,
    projects: ProjectNames,
) -> dict[Split, dict[Names, T]]:
    """Add up the groups that have one name, such as two owners' or two clones'. They share no session."""
    rows: dict[Split, dict[Names, T]] = {split: defaultdict(empty) for split in splits}
    for owner, split, names, _, tally in groups:
        if "project" in names:
            names["project"] = projects.of(names.pop("repository"), names["project"])
        if "session" in names:
            if not (family := catalog.families.get((owner, names["session"]))):
                continue  # It has just been erased.
            names["session"] = catalog.address(family.head)
        rows[split][tuple(names.values())].add(tally)
    return {split: in_order(rows, split) for split in splits}


def _share(part: int, whole: int) -> str:
    return "under 1%" if part * 100 < whole else f"{min(round(100 * part / whole), 99 + (part == whole))}%"
