"""The statement in which the house joins, prices and groups one owner's responses or tool calls.

It sums them by segment, joins those sums to the families that a search chooses, and groups that every way
that is asked for. Python supplies the prices and the local time zone, as steps over time.
"""

import time
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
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
"""Every change of price falls on a quarter of an hour."""
_SECOND = "intDiv(toUnixTimestamp64Milli(ts), 1000)"
_QUARTER = f"greatest(intDiv({_SECOND}, {QUARTER_SECONDS}), 0)"
_QUARTERS = 1 << 24
"""More than a time in the house can reach."""
_LATEST = 10_000_000_000_000
_SETTINGS = JOIN_SETTINGS | {"max_execution_time": 60, "cancel_http_readonly_queries_on_client_close": 1}
_OF_HEAD = ("editor", "repository", "project", "branch", "host")
_PERIODS = {
    "day": "toString(date)",
    "week": "toString(date - (toDayOfWeek(date) - 1))",
    "month": "left(toString(date), 7)",
    "hour": "toString((toDayOfWeek(date) - 1) * 24 + positiveModulo(local_hour, 24))",
}


class Group(NamedTuple, Generic[T]):
    owner: str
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
            f"SELECT model, groupUniqArray({_QUARTER}) FROM {house.table(schema.USAGE, owner)}"
            f" WHERE {self.period} GROUP BY model"
        )
        self.quarters = dict(house.client.rows(tuple[str, list[int]], sql, settings=_SETTINGS))
        self.wanted = None
        if self.model_filters:
            models = {"", *self.quarters, *loader.known_values(house, [owner], "models")}
            self.wanted = loader.hashes(
                model for model in models if all(f.fits(model) != f.negated for f in self.model_filters)
            )

    def spent(self, splits: Collection[Split], costliest: int | None) -> list[Group[Tally]]:
        """Of the rows for single sessions, only so many of the `costliest` are returned."""
        house = self.chosen.house
        tariffs = prices.tariffs(house.settings.home, filter(None, self.quarters))
        price, rates = _price_list(tariffs, self.quarters)
        inexact = " OR ".join(f"{name} IS NULL" for name in resolved.TOKENS)
        sums = {"answers": "count()", "inexact": f"countIf(estimated OR {inexact})"}
        sums |= {f"all_{name}": f"sum({name})" for name in (*resolved.TOKENS, "uncounted_output")}
        responses = resolved.responses(house, self.chosen.owner, self.period)
        cells = self._cells(responses, splits, {"named": "model", "price": price}, sums)
        # A family whose editor records no usage is counted under each model that it names.
        unmetered = "if(empty(idle_models), [''], arrayDistinct(idle_models))"
        model = f"if(matched, named, arrayJoin(if(metered, [NULL], {unmetered})))"
        rows = f"SELECT *, {model} AS model FROM ({self._joined('LEFT', cells, splits)})"
        rows += f" WHERE {self._is_wanted('model')}"

        counts = [f"ifNull(all_{name}, 0)" for name in resolved.TOKENS]
        # In billionths of a dollar, which add up exactly and so in any order.
        rate = [f"{[round(each[kind] * 1000, 6) for each in rates]}[price]" for kind in range(len(counts))]
        cost = " + ".join(f"{count} * {each}" for count, each in zip(counts, rate, strict=True))
        is_priced = f"price > 0 AND coalesce({', '.join(f'all_{n}' for n in resolved.TOKENS)}) IS NOT NULL"
        tally = (
            "uniqExact(head)",
            "uniqExactIf(head, NOT metered)",
            "sum(answers)",
            f"[{', '.join(f'sum(all_{name})' for name in resolved.TOKENS)}] AS tokens",
            f"sum(if({is_priced}, {cost}, NULL)) / 1e9 AS cost",
            f"sumIf({' + '.join(counts)}, price = 0)",
            "sum(inexact)",
            f"sumIf(all_uncounted_output * {rate[1]}, {is_priced}) / 1e9",
        )
        tail = ""
        if costliest and ("session",) in splits and sum("session" in split for split in splits) == 1:
            others = ", ".join(["absent", *(name for name in _columns(*splits) if name != "session")])
            order = "ifNull(cost, 0) DESC, arraySum(n -> ifNull(n, 0), tokens) DESC, session"
            tail = f"ORDER BY {order} LIMIT {costliest} BY {others}"
        return self._grouped(Tally, tally, rows, splits, tail)

    def called(self, splits: Collection[Split]) -> list[Group[ToolTally]]:
        calls = resolved.made_calls(self.chosen.house, self.chosen.owner)
        sums = {"calls": "count()", "errors": "countIf(failed)"}
        rows = self._joined("INNER", self._cells(calls, splits, {"named": "tool"}, sums), splits)
        tally = ("uniqExact(head)", "sum(calls)", "sum(errors)")
        return self._grouped(ToolTally, tally, f"SELECT *, named AS tool FROM ({rows})", splits)

    def _cells(self, rows: str, splits: Collection[Split], keys: dict[str, str], sums: dict[str, str]) -> str:
        """Sum the period's rows by segment, and by local hour if that is needed."""
        if _is_dated(splits):
            keys = keys | {"cell_hour": _local_hour(_SECOND)}
        return (
            f"SELECT segment, 1 AS matched, {aliased(keys | sums)} FROM ({rows})"
            f" WHERE {self.period} GROUP BY segment, {', '.join(keys)}"
        )

    def _joined(self, kind: str, cells: str, splits: Collection[Split]) -> str:
        """Give each cell its family's names. A LEFT join also keeps the families that have no cell."""
        rows = (
            f"SELECT * FROM ({self._families(_columns(*splits))}) AS f"
            f" LEFT ARRAY JOIN spans AS span {kind} JOIN ({cells}) AS c ON span = segment"
        )
        if not _is_dated(splits):
            return rows
        # A family with no response to go by is counted on its first day in the period.
        first = _local_hour(f"intDiv(greatest(began, {self.since}), 1000)")
        columns = {
            "local_hour": f"if(matched, cell_hour, {first})",
            "date": "toDate32('1970-01-01') + toInt32(floor(local_hour / 24))",
        }
        return f"SELECT *, {aliased(columns)} FROM ({rows}) QUALIFY matched = max(matched) OVER (PARTITION BY head)"

    def _families(self, names: Collection[str]) -> str:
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
        self, kind: type[T], tally: Sequence[str], rows: str, splits: Collection[Split], tail: str = ""
    ) -> list[Group[T]]:
        columns = _columns(*splits)
        periods = {name: _PERIODS[name] for name in columns if name in PERIODS}
        sets = dict.fromkeys(f"({', '.join(_columns(split))})" for split in splits)
        sql = (
            f"SELECT [{', '.join(columns)}], [{', '.join(f'grouping({name})' for name in columns)}] AS absent,"
            f" max(ended), ({', '.join(tally)}) FROM (SELECT {aliased({'one': '1'} | periods)}, * FROM ({rows}))"
            f" GROUP BY GROUPING SETS ({', '.join(sets)}) {tail}"
        )
        row: Any = tuple[list[str | None], list[int], int, kind]  # type: ignore[valid-type]
        found = []
        for values, absent, ended, sums in self.chosen.house.client.rows(
            row, sql, self.chosen.sql.params, _SETTINGS
        ):
            names = {name: value for name, value, no in zip(columns, values, absent, strict=True) if not no}
            if None not in names.values():  # Sessions that spent nothing in the period have no model.
                found.append(Group(self.chosen.owner, names, ended, sums))
        return found


def _columns(*splits: Split) -> list[str]:
    names: set[str] = set(chain(*splits))
    return sorted(names | {"repository"} if "project" in names else names)


def _is_dated(splits: Collection[Split]) -> bool:
    return any(name in PERIODS for name in chain(*splits))


def _price_list(tariffs: Mapping[str, Tariff], quarters: Mapping[str, list[int]]) -> tuple[str, list[Rates]]:
    """Write a response's place in the list of rates that is returned, from 1. It is 0 without a price."""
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


def _local_hour(second: str) -> str:
    """Write the hours since 1970 by the local clock. The house may not know the zone, or be in another."""
    week = 7 * DAY
    offsets = {0: time.localtime(0).tm_gmtoff}
    offset = offsets[0]
    for end in range(week, int(time.time()) + 100 * week, week):
        if (later := time.localtime(end).tm_gmtoff) != offset:
            moments = range(end - week, end + 1)
            change = bisect_left(moments, True, key=lambda at: time.localtime(at).tm_gmtoff == later)  # noqa: B023
            offsets[moments[change]] = offset = later
    return f"toInt32(floor(({second} + {_steps(second, offsets)}) / 3600))"


def _steps(number: str, steps: Mapping[int, int]) -> str:
    """Write the value of the last step that a number has reached, or else of the first."""
    starts = sorted(steps)
    values = [steps[start] for start in starts]
    return f"transform(roundDown(toInt64({number}), {starts}), {starts}, {values}, 0)"
