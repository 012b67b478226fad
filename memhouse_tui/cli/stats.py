"""`stats` and `q coverage`."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import QUERY_COMMAND, answer, cached_house, command, note, style, table
from memhouse_tui.cli.filters import period_options, query_text, scope_option
from memhouse_tui.text import amounts
from memhouse_tui.text import expenses as wording

if TYPE_CHECKING:
    from memhouse_engine.query.request import Scope
    from memhouse_engine.usage.expenses import Expense
    from memhouse_engine.usage.groupings import Grouping
    from memhouse_engine.usage.stats import Stats
    from memhouse_engine.usage.tally import Tally

GROUPS = ("editor", "model", "project", "branch", "host", "user", "day", "week", "month", "tool", "session")
COSTLY_SHOWN = 5
"""Of each kind. The JSON has more."""


@command(context_settings=QUERY_COMMAND)
@click.argument("filters", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--by", type=click.Choice(GROUPS), multiple=True, help="Add a row for each; twice, for each pair."
)
@click.option(
    "--costly",
    is_flag=True,
    help="List the costliest turns, expired caches, files read again and commands that kept failing.",
)
@period_options
@scope_option(None, "mine, or all with --by user")
def stats(
    filters: tuple[str, ...],
    by: tuple["Grouping", ...],
    costly: bool,
    scope: "Scope | None",
    **named: str | None,
) -> None:
    """Add up sessions, tokens and estimated cost.

    FILTERS are the words and filters of `search`, such as project:shop or model:opus.
    """
    from memhouse_engine.base.repositories import repository
    from memhouse_engine.usage import prices
    from memhouse_engine.usage.expenses import SESSIONS, expenses
    from memhouse_engine.usage.groupings import check
    from memhouse_engine.usage.stats import stats

    check(by)
    text = query_text(filters, **named)
    opened = cached_house()
    scope = scope or ("all" if "user" in by else "mine")
    found = stats(
        opened,
        text,
        scope,
        splits=[by, ("session",)] if costly else [by],
        costliest=None if "session" in by else SESSIONS,
        repo=repository(str(working_folder())),
    )
    facts = found.facts(*by)
    lines = list(_tool_lines(found, by) if "tool" in by else _lines(found, by))
    if costly:
        costliest = expenses(opened.house, found)
        facts["costly"] = [expense.facts(found.catalog) for expense in costliest]
        lines += _expense_lines(found, costliest)
    answer(facts, lines)
    for hint in (*opened.notices(), *found.hints):
        note(hint)
    if found.total.unpriced:
        note(f"Prices can be added in {prices.own_prices_file(opened.house.settings.home)}.")


def _lines(found: "Stats", by: Sequence["Grouping"]) -> Iterator[str]:
    if not found.total.sessions:
        yield f"Nothing to add up among the house's {plural(found.stored.families, 'session')}."
        return
    groups = found.spent[tuple(by)] if by else {}
    rows = [(*_names(found, by, names), *_amounts(tally)) for names, tally in groups.items()]
    rows.append(("total", *("" for _ in by[1:]), *_amounts(found.total)))
    named: Sequence[str] = by
    header = (*(named or [""]), "sessions", "input", "output", "cache read", "cache write", "cost")
    yield from table(rows, header, range(len(by) or 1, len(header)))
    yield f"\n{'; '.join([amounts.estimate(), *found.gaps])}."


def _names(found: "Stats", by: Sequence["Grouping"], names: Sequence[str]) -> Iterator[str]:
    for grouping, name in zip(by, names, strict=True):
        yield f"{name} {one_line(found.heads[name].name, 40)}" if grouping == "session" else name or "(none)"


def _amounts(tally: "Tally") -> tuple[str, ...]:
    return f"{tally.sessions:,}", *map(amounts.short, tally.usage.values()), amounts.cost(tally)


def _expense_lines(found: "Stats", expenses: Sequence["Expense"]) -> Iterator[str]:
    if found.total.sessions and not expenses:
        yield f"\n{wording.NONE}"
    for kind, heading in wording.HEADINGS.items():
        if some := [expense for expense in expenses if expense.kind == kind][:COSTLY_SHOWN]:
            yield f"\n{style(heading, bold=True)}"
        for expense in some:
            place = f"show {one_line(found.catalog.address(expense.session))} --seq {expense.seq}"
            yield f"{amounts.dollars(expense.cost):>8}  {one_line(wording.described(expense), 100)}"
            yield f"{'':8}  {style(place, dim=True)}"


def _tool_lines(found: "Stats", by: Sequence["Grouping"]) -> list[str]:
    rows = []
    for names, tally in found.called[tuple(by)].items():
        counts = (f"{count:,}" for count in (tally.sessions, tally.calls, tally.errors))
        rows.append((*_names(found, by, names), *counts, amounts.percent(tally.error_rate)))
    if not rows:
        return [f"No tool calls in {plural(found.total.sessions, 'session')}."]
    header = (*by, "sessions", "calls", "errors", "error rate")
    return table(rows, header, range(len(by), len(header)))


@command()
def coverage() -> None:
    """Show the span of time held for each editor and origin."""
    from memhouse_engine.usage.coverage import coverage

    spans = coverage(cached_house())
    rows = [
        (s.owner, s.editor, s.origin, f"{s.sessions:,}", f"{s.with_usage:,}", _day(s.first), _day(s.last))
        for s in spans
    ]
    header = ("owner", "editor", "origin", "sessions", "with usage", "first", "last")
    empty = ["The house has no sessions yet. `memhouse-tui ship` brings them in."]
    answer({"coverage": spans}, table(rows, header, (3, 4)) if spans else empty)


def _day(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d}"
