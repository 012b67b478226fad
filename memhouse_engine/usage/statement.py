"""The statement in which the house joins, prices and groups one owner's responses or tool calls.

It sums them by segment, joins those sums to the families that a search chooses, and groups that every way
that is asked for. Python supplies the prices and the local time zone, as steps over time.
"""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, zip_longest
from typing import Any, Generic, NamedTuple

from memhouse_engine.house import resolved, schema
from memhouse_engine.house.rows import to_millis
from memhouse_engine.query.language.parser import Filter
from memhouse_engine.query.search.ranking import JOIN_SETTINGS, Statement, aliased
from memhouse_engine.query.sessions import loader
from memhouse_engine.usage import prices
from memhouse_engine.usage.groupings import PERIODS, Split
from memhouse_engine.usage.tally import T, Tally, ToolTally
from memhouse_engine.usage.tariff import DAY, Rates, Tariff

QUARTER_SECONDS = 900
"""Every local hour and every change of price starts on a quarter of an hour."""
_QUARTER = f"greatest(intDiv(toUnixTimestamp64Milli(ts), {QUARTER_SECONDS * 1000}), 0)"
_QUARTERS = 1 << 24
"""More than a time in the house can reach."""
_LATEST = 10_000_000_000_000
_OF_HEAD = ("editor", "repository", "project", "branch", "host")
_NAMES = {
    "day": "formatDateTime(local, '%F')",
    "week": "formatDateTime(subtractDays(local, toDayOfWeek(local) - 1), '%F')",
    "month": "formatDateTime(local, '%Y-%m')",
    "hour": "formatDateTime(local, '%u %H')",
    "tool": "named",
    "model": "counted_model",
}


class Group(NamedTuple, Generic[T]):
    owner: str
    split: Split
    names: dict[str, str]
    """By grouping. With `project` comes `repository`, and `session` is a ref."""
    ended: int
    tally: T


@dataclass
class Totals:
    chosen: Statement
    """It chooses the families."""
    model_filters: Sequence[Filter]

    def __post_init__(self) -> None:
        house = self.chosen.house
        owner = self.chosen.owner
        since = self.chosen.query.since
        until = self.chosen.query.until
        self.since = max(to_millis(since), 0) if since else 0
        stop = min(to_millis(until), _LATEST) if until else _LATEST
        self.period = "1"
        if since or until:
            self.period = f"toUnixTimestamp64Milli(ts) BETWEEN {self.since} AND {stop - 1}"
        sql = (
            f"SELECT model, groupUniqArrayIf({_QUARTER}, {self.period}), max(copied)"
            f" FROM {house.table(schema.USAGE, owner)} GROUP BY model"
        )
        models_used = house.client.rows(tuple[str, list[int], bool], sql, settings=JOIN_SETTINGS)
        self.quarters = {model: quarters for model, quarters, _ in models_used if quarters}
        """By model, the quarters in which it needs a price."""
        self.has_copies = any(copied for _, _, copied in models_used)
        self.wanted = None
        if self.model_filters:
            models = {"", *self.quarters, *loader.known_values(house, [owner], "models")}
            self.wanted = loader.hashes(
                model for model in models if all(f.fits(model) != f.negated for f in self.model_filters)
            )

    def spent(self, splits: Sequence[Split], costliest: int | None) -> list[Group[Tally]]:
        """Of the rows for single sessions, only so many of the `costliest` are returned."""
        house = self.chosen.house
        tariffs = prices.tariffs(house.settings.home, filter(None, self.quarters))
        price, rates = _price_list(tariffs, self.quarters)
        counts = [f"ifNull({name}, 0)" for name in resolved.TOKENS]
        unknown = [f"{name} IS NULL" for name in resolved.TOKENS]
        # In billionths of a dollar, which add up exactly and so in any order.
        rate = [f"{[round(each[kind] * 1000, 6) for each in rates]}[price]" for kind in range(len(counts))]
        cost = " + ".join(f"{count} * {each}" for count, each in zip(counts, rate, strict=True))
        sums = {f"all_{name}": f"sum({name})" for name in resolved.TOKENS} | {
            "answers": "count()",
            "inexact": f"countIf(estimated OR {' OR '.join(unknown)})",
            "unpriced": f"sumIf({' + '.join(counts)}, price = 0)",
            "paid": f"sum(if(price = 0 OR {' AND '.join(unknown)}, NULL, {cost}))",
            "uncounted": f"sum(uncounted_output * {rate[1]})",
        }
        responses = resolved.responses(house, self.chosen.owner, self.period, has_copies=self.has_copies)
        columns = ", ".join(("segment, ts, model, estimated, uncounted_output", *resolved.TOKENS))
        cells = self._cells(f"SELECT {columns}, {price} AS price FROM ({responses})", "model", sums, splits)
        # A family whose editor records no usage is counted under each model that it names.
        unmetered = "if(empty(idle_models), [''], arrayDistinct(idle_models))"
        model = f"if(matched, named, arrayJoin(if(metered, [NULL], {unmetered})))"
        rows = self._joined("LEFT", cells, splits, self._is_wanted("counted_model"), counted_model=model)
        tally = (
            "uniqExact(head)",
            "uniqExactIf(head, NOT metered)",
            "sum(answers)",
            f"[{', '.join(f'sum(all_{name})' for name in resolved.TOKENS)}] AS tokens",
            "sum(paid) / 1e9 AS cost",
            "sum(unpriced)",
            "sum(inexact)",
            "sum(uncounted) / 1e9",
        )
        tail = ""
        if costliest and [split for split in splits if split[:1] == ("session",)] == [("session",)]:
            order = "ifNull(cost, 0) DESC, arraySum(n -> ifNull(n, 0), tokens) DESC, name0"
            one_list = f"if(split = {splits.index(('session',))}, [], names)"
            tail = f"ORDER BY {order} LIMIT {costliest} BY split, {one_list}"
        return self._grouped(Tally, tally, rows, splits, tail)

    def called(self, splits: Sequence[Split]) -> list[Group[ToolTally]]:
        calls = resolved.made_calls(self.chosen.house, self.chosen.owner)
        cells = self._cells(calls, "tool", {"calls": "count()", "errors": "countIf(failed)"}, splits)
        tally = ("uniqExact(head)", "sum(calls)", "sum(errors)")
        return self._grouped(ToolTally, tally, self._joined("INNER", cells, splits), splits)

    def _cells(self, rows: str, name: str, sums: dict[str, str], splits: Sequence[Split]) -> str:
        """Sum the period's rows by segment and name, and by quarter if that is needed."""
        keys = {"named": name} | ({"quarter": _QUARTER} if _is_dated(splits) else {})
        return (
            f"SELECT segment, 1 AS matched, {aliased(keys | sums)} FROM ({rows})"
            f" WHERE {self.period} GROUP BY segment, {', '.join(keys)}"
        )

    def _joined(self, kind: str, cells: str, splits: Sequence[Split], where: str = "1", **more: str) -> str:
        """Give each cell its family's names. A LEFT join also keeps the families that have no cell."""
        if _is_dated(splits):
            # Those are counted on their first day in the period.
            first = f"intDiv(greatest(began, toInt64({self.since})), 1000)"
            more["local"] = _local_time(f"if(matched, quarter * {QUARTER_SECONDS}, {first})")
            where += " QUALIFY matched = max(matched) OVER (PARTITION BY head)"
        families = self._families(_columns(chain(*splits)))
        return (
            f"SELECT *{', ' * bool(more)}{aliased(more)} FROM ({families}) AS f"
            f" LEFT ARRAY JOIN spans AS span {kind} JOIN ({cells}) AS c ON span = segment WHERE {where}"
        )

    def _families(self, names: Collection[str]) -> str:
        """Select each chosen family with its segments, and those of its head's names that are needed."""
        chosen = self.chosen
        facts = {name: loader.fitted(chosen.house, chosen.owner, name) for name in _OF_HEAD if name in names}
        facts |= {"session": "ref"} if "session" in names else {}
        facts["began"] = loader.past_millis("started")
        sessions = chosen.sessions(
            **{f"own_{name}": fact for name, fact in facts.items()},
            own_spans="segments",
            own_models=loader.fitted(chosen.house, chosen.owner, "models"),
            is_metered="responses > 0",
        )
        columns = {name: f"anyIf(own_{name}, is_head)" for name in facts} | {
            "user": f"any('{schema.checked(chosen.owner)}')",
            "ended": "max(ended_at)",
            "metered": "max(is_metered)",
            "spans": "arrayDistinct(groupArrayArray(own_spans))",
            "idle_models": "groupArrayArrayIf(own_models, NOT is_metered)",
        }
        required = chosen.matches()
        if self.wanted is not None:
            has_model = f"max(arrayExists(name -> {self._is_wanted('name')}, own_models))"
            required += f" AND if(max(notEmpty(own_models)), {has_model}, {self._is_wanted(repr(''))})"
        return f"SELECT head, {aliased(columns)} FROM ({sessions}) GROUP BY head HAVING {required}"

    def _is_wanted(self, model: str) -> str:
        return "1" if self.wanted is None else f"has({self.wanted}, xxHash64({model}))"

    def _grouped(
        self, kind: type[T], tally: Sequence[str], rows: str, splits: Sequence[Split], tail: str = ""
    ) -> list[Group[T]]:
        """Repeat each row for each split, under the names that it has there."""
        columns = [_columns(split) for split in splits]
        names = zip_longest(*([_NAMES.get(name, name) for name in each] for each in columns), fillvalue="''")
        arrays = {f"name{n}": f"[{', '.join(of_each)}]" for n, of_each in enumerate(names)}
        sql = (
            f"SELECT split, [{', '.join(arrays)}] AS names, max(ended), ({', '.join(tally)}) FROM ({rows})"
            f" ARRAY JOIN range({len(splits)}) AS split, {aliased(arrays)}"
            f" GROUP BY split, {', '.join(arrays)} {tail}"
        )
        row: Any = tuple[int, list[str | None], int, kind]  # type: ignore[valid-type]
        found = self.chosen.house.client.rows(row, sql, self.chosen.sql.params, JOIN_SETTINGS)
        return [
            Group(self.chosen.owner, splits[n], dict(zip(columns[n], values, strict=False)), ended, sums)
            for n, values, ended, sums in found
            if None not in values  # Sessions that spent nothing in the period have no model.
        ]


def _columns(groupings: Iterable[str]) -> list[str]:
    names = list(groupings)
    return [*names, "repository"] if "project" in names else names


def _is_dated(splits: Sequence[Split]) -> bool:
    return any(name in PERIODS for name in chain(*splits))


def _price_list(tariffs: Mapping[str, Tariff], quarters: Mapping[str, list[int]]) -> tuple[str, list[Rates]]:
    """Write a response's place in the list of rates that is returned, from 1. It is 0 without a price.

    Its model, length of prompt and quarter are packed into one number, over which the place changes in steps.
    """
    lengths = sorted({0} | {above + 1 for tariff in tariffs.values() for above in tariff.thresholds})
    places: dict[Rates, int] = {}
    steps = {0: 0}
    for number, (model, tariff) in enumerate(tariffs.items(), 1):
        moments = sorted(quarter * QUARTER_SECONDS for quarter in quarters[model])
        for run, (_, (moment, *_)) in enumerate(groupby(moments, tariff.price)):
            for tier, length in enumerate(lengths):
                rates = tariff.rates(moment, length)
                start = (number * len(lengths) + tier) * _QUARTERS + (run and moment // QUARTER_SECONDS)
                steps[start] = places.setdefault(rates, len(places) + 1)
    if not places:
        return "toUInt8(0)", [(0,) * len(resolved.TOKENS)]
    prompt = " + ".join(f"ifNull({name}, 0)" for name in resolved.TOKENS if name != "output")
    numbers = f"indexOf({[loader.hashes([model])[0] for model in tariffs]}, xxHash64(model))"
    tiers = _steps(prompt, {length: tier for tier, length in enumerate(lengths)})
    return _steps(f"({numbers} * {len(lengths)} + {tiers}) * {_QUARTERS} + {_QUARTER}", steps), list(places)


def _local_time(second: str) -> str:
    """Write a time as the local clock shows it, since the house may not know the zone."""
    week = 7 * DAY
    offsets = {0: time.localtime(0).tm_gmtoff}
    offset = offsets[0]
    for end in range(week, int(time.time()) + 100 * week, week):
        if (later := time.localtime(end).tm_gmtoff) != offset:
            moments = range(end - week, end + 1)
            change = bisect_left(moments, True, key=lambda at: time.localtime(at).tm_gmtoff == later)
            offsets[moments[change]] = offset = later
    return f"fromUnixTimestamp64Milli(({second} + {_steps(second, offsets)}) * 1000, 'UTC')"


def _steps(number: str, steps: Mapping[int, int]) -> str:
    """Write the value of the last step that a number has reached, or else of the first."""
    starts = sorted(steps)
    values = [steps[start] for start in starts]
    return f"transform(roundDown({number}, {starts}), {starts}, {values}, 0)"
