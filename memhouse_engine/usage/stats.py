"""Tokens, cost and tool calls for the sessions that a query chooses, added up every way at once.

The house sums them by segment and quarter of an hour. The catalog knows whose each segment is, and every
local midnight and every change of price falls on a quarter.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache, cached_property
from operator import call
from typing import Any

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.house import resolved
from memhouse_engine.house.rows import to_millis
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.request import Request, Scope
from memhouse_engine.query.search.searcher import matching_families
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.filter_values import no_match_hints
from memhouse_engine.query.sessions.loader import Extent, extent
from memhouse_engine.query.sessions.session import Family, Session
from memhouse_engine.usage import prices
from memhouse_engine.usage.groupings import Cell, Grouping, Names, grouped
from memhouse_engine.usage.tally import FamilyKey, Tally, ToolTally

QUARTER_SECONDS = 900
_QUARTER_OF_ROW = f"intDiv(toUnixTimestamp64Milli(ts), {QUARTER_SECONDS * 1000})"
_LATEST = 10_000_000_000_000
_SETTINGS = {"max_execution_time": 60, "cancel_http_readonly_queries_on_client_close": 1}


@dataclass
class Stats:
    query: Query
    catalog: Catalog
    total: Tally = field(default_factory=Tally)
    by: dict[str, dict[str, Tally]] = field(default_factory=dict)
    """By editor, model, project and host, the costliest first, and by day (`2026-03-01`) in order."""
    sessions: dict[FamilyKey, Tally] = field(default_factory=dict)
    """The costliest first."""
    tools: dict[str, ToolTally] = field(default_factory=dict)
    """The most called first."""
    hours: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Responses by local weekday, from Monday, and hour."""
    spent: list[Cell[Tally]] = field(default_factory=list)
    called: list[Cell[ToolTally]] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    """About filters that were left out, and if nothing is counted about what may be mistyped."""
    stored: Extent = field(default_factory=Extent)
    """If nothing is counted, what the member can read."""
    has_teammates: bool = False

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
                f"no usage is recorded for {len(total.unmetered):,} of {plural(total.sessions, 'session')}"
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
        for names, tally in (self.calls_by(*by) if "tool" in by else self.spent_by(*by)).items():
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
        return {self.catalog.address(head): head for head, _ in self.costliest()}

    def spent_by(self, *by: Grouping) -> dict[Names, Tally]:
        return grouped(self.catalog, self.spent, by, Tally)

    def calls_by(self, *by: Grouping) -> dict[Names, ToolTally]:
        return grouped(self.catalog, self.called, by, ToolTally)

    def costliest(self) -> Iterator[tuple[Session, Tally]]:
        return ((self.catalog.families[key].head, tally) for key, tally in self.sessions.items())


def stats(
    cached: CachedHouse,
    text: str = "",
    scope: Scope = "mine",
    *,
    repo: str = "",
    tools: bool = True,
    now: datetime | None = None,
    lenient: bool = False,
) -> Stats:
    """`text` is a search query. Its period and `model:` choose responses; the rest chooses whole sessions.

    A `user:` filter reaches past the scope `mine`.
    """
    request = Request(text, scope=scope, repo=repo, now=now, lenient=lenient)
    query = request.query()
    if scope == "mine" and any(wanted.key == "user" for wanted in query.filters):
        request = replace(request, scope="all")
    found = cached.read(lambda: _Adder(cached, request, query).run(tools))
    found.hints = list(query.hints)
    found.has_teammates = len(cached.owners()) > 1
    if not found.total.families:
        found.hints += no_match_hints(cached, query)
        found.stored = cached.read(lambda: extent(cached.house, cached.owners()))
    return found


class _Adder:
    def __init__(self, cached: CachedHouse, request: Request, query: Query) -> None:
        self.house = cached.house
        self.query = query
        self.models = [wanted for wanted in query.filters if wanted.key == "model"]
        of_sessions = replace(query, filters=[wanted for wanted in query.filters if wanted.key != "model"])
        catalog = matching_families(cached, request, of_sessions)
        families = catalog.families.values()
        self.stats = Stats(query, catalog)
        self.families = {_key(family): family for family in families if self.has_model(family)}
        self.places: dict[str, dict[int, FamilyKey]] = defaultdict(dict)
        for key, family in self.families.items():
            for session in family.members:
                self.places[session.owner].update(dict.fromkeys(session.segments, key))
        models = {m for family in self.families.values() for s in family.members for m in s.models}
        self.tariffs = prices.tariffs(self.house.settings.home, models)

    def wants(self, model: str) -> bool:
        return all(wanted.fits(model) != wanted.negated for wanted in self.models)

    def has_model(self, family: Family) -> bool:
        return not self.models or any(map(self.wants, _models(family) or ("",)))

    def run(self, tools: bool) -> Stats:
        in_parallel(call, [self.count_usage, self.count_calls] if tools else [self.count_usage])
        return self.stats

    def count_usage(self) -> None:
        spent = in_parallel(self.spent, self.places)
        self.add_up([cell for owner, rows in spent.items() for cell in self.cells(owner, rows)])

    def count_calls(self) -> None:
        for owner, places in self.places.items():
            for segment, tool, quarter, calls, errors in self.called(owner):
                if key := places.get(segment):
                    day = date.fromtimestamp(quarter * QUARTER_SECONDS)
                    self.stats.called.append(Cell(key, tool, day, ToolTally({key}, calls, errors)))
        self.stats.tools = {name: tally for (name,), tally in self.stats.calls_by("tool").items()}

    def period(self) -> str:
        since = self.query.since
        until = self.query.until
        if not (since or until):
            return "1"
        start = max(to_millis(since), 0) if since else 0
        stop = to_millis(until) if until else _LATEST
        return f"toUnixTimestamp64Milli(ts) BETWEEN {start} AND {min(stop, _LATEST) - 1}"

    def spent(self, owner: str) -> list[tuple[Any, ...]]:
        """Prompts are rounded down to the shortest length that has the same price."""
        prompt = " + ".join(f"ifNull({name}, 0)" for name in resolved.TOKENS if name != "output")
        lengths = sorted({0} | {above + 1 for tariff in self.tariffs.values() for above in tariff.thresholds})
        inexact = " OR ".join(f"{name} IS NULL" for name in resolved.TOKENS)
        sql = (
            f"SELECT segment, model, {_QUARTER_OF_ROW} AS quarter,"
            f" roundDown({prompt}, {lengths}) AS prompt, count(), countIf(estimated OR {inexact}),"
            f" sum(uncounted_output), {', '.join(f'sum({name})' for name in resolved.TOKENS)}"
            f" FROM ({resolved.responses(self.house, owner, self.period())}) WHERE {self.period()}"
            " GROUP BY segment, model, quarter, prompt"
        )
        return self.house.client.rows(tuple, sql, settings=_SETTINGS)

    def called(self, owner: str) -> list[tuple[int, str, int, int, int]]:
        sql = (
            f"SELECT segment, tool, {_QUARTER_OF_ROW} AS quarter, count(), countIf(failed)"
            f" FROM ({resolved.made_calls(self.house, owner)})"
            f" WHERE {self.period()} GROUP BY segment, tool, quarter"
        )
        return self.house.client.rows(tuple[int, str, int, int, int], sql, settings=_SETTINGS)

    def cells(self, owner: str, spent: list[tuple[Any, ...]]) -> Iterable[Cell[Tally]]:
        """What each session spent on each model on each day."""
        places = self.places[owner]
        wants = cache(self.wants)
        cells: dict[tuple[int, str, date], Tally] = defaultdict(Tally)
        for segment, model, quarter, prompt, responses, inexact, uncounted, *tokens in spent:
            if segment not in places or not wants(model):
                continue
            local = datetime.fromtimestamp(quarter * QUARTER_SECONDS)
            self.stats.hours[local.weekday(), local.hour] += responses
            tally = cells[segment, model, local.date()]
            cost = None
            unpriced = 0
            if not (tariff := self.tariffs.get(model)):
                unpriced = sum(filter(None, tokens))
            elif tokens.count(None) < len(tokens):
                rates = tariff.rates(quarter * QUARTER_SECONDS, prompt)
                cost = sum([count * rate for count, rate in zip(tokens, rates, strict=True) if count]) / 1e6
                tally.uncounted_cost += uncounted * rates[1] / 1e6
            tally.count(responses, inexact, tokens, cost, unpriced)
        for (segment, model, day), tally in cells.items():
            tally.families.add(places[segment])
            yield Cell(places[segment], model, day, tally)

    def add_up(self, cells: list[Cell[Tally]]) -> None:
        stats = self.stats
        spending = {cell.family for cell in cells}
        for key, family in self.families.items():
            if key not in spending:
                cells += self.idle_cells(key, family)
        stats.spent = cells
        sessions: dict[FamilyKey, Tally] = defaultdict(Tally)
        for cell in cells:
            sessions[cell.family].add(cell.tally)
        stats.sessions = dict(sorted(sessions.items(), key=lambda item: (item[1].order, item[0])))
        for grouping in ("model", "day"):
            stats.by[grouping] = {name: tally for (name,), tally in stats.spent_by(grouping).items()}
        # These depend only on the session, and there are far fewer sessions than cells.
        whole = [Cell(key, "", date.min, tally) for key, tally in sessions.items()]
        for fact in ("editor", "project", "host"):
            stats.by[fact] = {
                name: tally for (name,), tally in grouped(stats.catalog, whole, [fact], Tally).items()
            }
        for tally in stats.by["editor"].values():
            stats.total.add(tally)

    def idle_cells(self, key: FamilyKey, family: Family) -> list[Cell[Tally]]:
        """A session with no response in the period is still counted as a session."""
        day = self.day_of(family)
        if any(session.responses for session in family.members):
            return [] if self.models else [Cell(key, None, day, Tally({key}))]
        models = filter(self.wants, _models(family) or ("",))
        return [Cell(key, model, day, Tally({key}, {key})) for model in models]

    def day_of(self, family: Family) -> date:
        """For a session with no response to go by: its first day in the period."""
        return max(family.head.started, self.query.since or family.head.started).astimezone().date()


def _key(family: Family) -> FamilyKey:
    return family.head.owner, family.head.ref


def _models(family: Family) -> set[str]:
    return {model for session in family.members for model in session.models}


def _share(part: int, whole: int) -> str:
    return "under 1%" if part * 100 < whole else f"{min(round(100 * part / whole), 99 + (part == whole))}%"
