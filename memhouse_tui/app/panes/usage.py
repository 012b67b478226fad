"""The Usage pane: what a period's sessions used and cost."""

from datetime import timedelta
from itertools import islice
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Static

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.errors import HouseUnreachable, MemhouseError
from memhouse_engine.query.language.parser import as_filter, parse
from memhouse_engine.usage.expenses import Expense, expenses
from memhouse_engine.usage.stats import COSTLIEST, Stats, stats
from memhouse_engine.usage.tally import Tally
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.messages import OpenSearch, OpenSession
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.theme import safe
from memhouse_tui.app.widgets.charts import DayChart, HeatMap, Totals
from memhouse_tui.app.widgets.field import Field
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.ranking import Ranking, Row
from memhouse_tui.text import amounts
from memhouse_tui.text import expenses as wording

PERIODS = (("30 days", 30), ("90 days", 90), ("a year", 365), ("all time", 0), ("today", 1), ("7 days", 7))
_SPENT = ("cached", "tokens", "sessions", "cost")
RANKINGS = {
    "model": ("Models", _SPENT),
    "project": ("Projects", _SPENT),
    "editor": ("Editors", _SPENT),
    "tool": ("Tools", ("sessions", "calls", "errors")),
    "session": ("Sessions", ("started", "tokens", "cost")),
    "host": ("Hosts", _SPENT),
}
RETRY_SECONDS = 5


class UsagePane(Pane):
    HELP = """
The filter takes the words and filters of Search, such as project:shop or
model:opus. With since: or until: it sets the period too. Days are local days.

Costly lists the costliest turns of the 50 costliest sessions, and what could have
been saved: a cache that expired over a pause, a file read again unchanged, and
a command that failed three times or more in a row. Enter opens the place.

Cost is an estimate at list prices, whatever your plan charges. A + marks a sum
that lacks some usage or prices, and a ? a day whose cost is unknown. Where an
editor left placeholders for counts, ≥ is the least cost and ≈ an estimate. Add or
change prices in prices.toml in memhouse's home.
"""
    DEFAULT_CSS = """
    UsagePane {
        padding: 0 1;
        #top { height: 1; }
        #prompt { width: 2; color: $primary; text-style: bold; }
        #top > Input { width: 1fr; }
        #choices { width: auto; padding-left: 2; }
        #board { display: none; height: 1fr; }
        #footnote { height: auto; max-height: 3; padding-left: 2; }
        Totals { height: 1; padding-left: 2; }
        #charts { height: 9; margin-top: 1; padding-left: 2; }
        DayChart { width: 1fr; margin-right: 3; }
        HeatMap { width: 28; }
        #names { height: 1; margin-top: 1; padding-left: 2; }
        #rankings { height: 1fr; }
        Ranking { display: none; height: 1fr; }
        Ranking.-current { display: block; }
        Ranking, DayChart, HeatMap, Totals, #names { text-wrap: nowrap; text-overflow: clip; }
        &.-wide HeatMap { width: 52; }
        &.-short #charts { display: none; }
        &.-wide.-tall {
            #names { display: none; }
            #rankings { layout: grid; grid-size: 3 3; grid-rows: 5 1fr 1fr; grid-gutter: 1 1; margin-top: 1; }
            Ranking { display: block; }
            Ranking:first-of-type { column-span: 3; }
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("usage.next", "tab,right,l", "Next ranking", "ranking", action="turn(1)"),
        bind("usage.previous", "shift+tab,left,h", "Previous ranking", action="turn(-1)"),
        bind("usage.period", "p", "Next period", "period", action="period(1)"),
        bind("usage.period_back", "P", "Previous period", action="period(-1)"),
        bind("usage.filter", "slash", "Filter by words, project, model or dates", "filter"),
        bind("usage.done", "enter,down", "Leave the filter", "done"),
        bind("usage.clear", "escape", "Clear the filter", "clear"),
        bind("usage.scope", "ctrl+t", "Count my own sessions, or also those shared with me", "scope"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.input = Field(placeholder="Filter: words, project:, model:, since:…", select_on_focus=False)
        self.costly = Ranking("Costly", ("session", "day", "cost"), name_width=56)
        self.rankings = {"costly": self.costly} | {by: Ranking(*how) for by, how in RANKINGS.items()}
        self.current = self.costly
        self._asked = ""
        """The query that the figures answer, as Search would take it."""
        self._period = 0
        self._everyone = False

    def compose(self) -> ComposeResult:
        yield Horizontal(Static("❯", id="prompt"), self.input, Static(id="choices"), id="top")
        yield Notice()
        with Vertical(id="board"):
            yield Totals()
            yield Horizontal(DayChart(), HeatMap(), id="charts")
            yield Static(id="names")
            yield Container(*self.rankings.values(), id="rankings")
            yield Static(id="footnote")

    def on_mount(self) -> None:
        self._turn_to(self.current)
        self.query_one(Notice).tell("Adding up…")

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= 120, "-wide")
        self.set_class(event.size.height >= 30, "-tall")
        self.set_class(event.size.height < 18, "-short")
        for ranking in self.rankings.values():
            ranking.titled = self.has_class("-wide", "-tall")

    def take_focus(self) -> None:
        self.can_focus = not self.query_one("#board").display
        self.screen.set_focus(self if self.can_focus else self.current)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        typing = self.input.has_focus
        applies = {
            "done": typing,
            "clear": typing or bool(self.input.value),
            "turn": not typing and self.query_one("#board").display,
        }
        return applies.get(action, True)

    def reload(self, delay: float = 0) -> None:
        connection = self.connection
        everyone = self._everyone
        typed = self.input.value.strip()
        now, (period, days) = connection.now(), PERIODS[self._period]

        def add_up() -> tuple[Stats, str, str]:
            query = parse(typed, now)
            dated = bool(query.since or query.until)
            since = f"since:{now.date() - timedelta(days=days - 1)}" if days and not dated else ""
            text = f"{since} {typed}".strip()
            found = stats(
                connection.cached_house(), text, "all" if everyone else "mine", now=now, lenient=True
            )
            return found, text, "as typed" if dated else period

        self.jobs.run("load", add_up, lambda answer: self._show(*answer), self._fail, delay=delay)

    def _show(self, found: Stats, text: str, period: str) -> None:
        catalog = found.catalog
        named = any(wanted.key == "user" for wanted in found.query.filters)
        # Search lists teammates' sessions too, unless it is told not to.
        mine = (
            as_filter("user", catalog.member) if found.has_teammates and not (self._everyone or named) else ""
        )
        self._asked = f"{mine} {text}".strip()
        scope = "all" if self._everyone or named else "mine"
        choices = Content.assemble(("period: ", "dim"), period, ("   scope: ", "dim"), scope)
        self.query_one("#choices", Static).update(choices)
        if not found.total.sessions:
            self._explain_empty(found, shared=bool(mine))
            self._show_board(False)
            return
        self.query_one(Totals).show(found.total)
        self.query_one(DayChart).show(found, self.connection.now().date())
        self.query_one(HeatMap).show(found)
        for by in RANKINGS:
            self.rankings[by].show(_rows(found, by))
        self.jobs.run("costly", lambda: expenses(self.connection.house(), found), self._show_expenses)
        footnote = safe(f"{'; '.join([amounts.estimate(), *found.gaps])}.", "dim")
        self.query_one("#footnote", Static).update(
            safe(" ".join(found.hints), "$warning") if found.hints else footnote
        )
        self._show_board(True)

    def _show_expenses(self, found: list[Expense]) -> None:
        self.costly.show(list(map(_expense_row, found)), wording.NONE)

    def _show_board(self, shown: bool) -> None:
        self.query_one("#board").display = shown
        self.query_one(Notice).display = not shown
        if self.display and not self.input.has_focus and self.screen.is_active:
            self.take_focus()

    def _explain_empty(self, found: Stats, *, shared: bool) -> None:
        notice = self.query_one(Notice)
        families, latest = found.stored
        if not latest:
            notice.tell("No sessions yet", "`memhouse-tui ship` brings them in, and they are added up here.")
            return
        held = f"The house has {plural(families, 'session')}, the latest from {latest.astimezone():%Y-%m-%d}."
        ways = [("usage.period", "changes the period")]
        ways += [("usage.clear", "clears the filter")] * bool(self.input.value)
        ways += [("usage.scope", "adds what teammates share")] * shared
        if self.input.has_focus:
            del ways[0]
        keys = ", ".join(f"{key_for(self.screen, id)} {does}" for id, does in ways)
        notice.tell("Nothing to add up here", *found.hints, held, f"{keys}." if keys else "", tone="warning")

    def _fail(self, error: MemhouseError) -> None:
        if passing := isinstance(error, HouseUnreachable):
            self.set_timer(RETRY_SECONDS, self._retry)
        if passing and self.query_one("#board").display:
            self.query_one("#footnote", Static).update(
                safe(f"Stale, and trying again. {error}", "bold $error")
            )
        else:
            self.query_one(Notice).fail(error, "Trying again." * passing)
            self._show_board(False)

    def _retry(self) -> None:
        if self.display and not self.jobs.running():
            self.reload()

    def _turn_to(self, ranking: Ranking) -> None:
        self.current = ranking
        names = []
        for other in self.rankings.values():
            other.set_class(other is ranking, "-current")
            names.append(
                Content.styled(other.title, "bold underline $primary" if other is ranking else "dim")
            )
        self.query_one("#names", Static).update(Content("  ").join(names))

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Ranking) and event.widget.has_focus:
            self._turn_to(event.widget)

    @on(Input.Changed)
    def _typed(self) -> None:
        self.reload(delay=0.2)

    @on(Ranking.Opened)
    def _open(self, event: Ranking.Opened) -> None:
        if event.row.place:
            self.post_message(OpenSession(*event.row.place))
        elif not event.row.query:
            self.notify("These sessions record no name to search by.", severity="warning")
        elif self.current is self.rankings["session"]:
            self.post_message(OpenSearch(event.row.query))
        else:
            self.post_message(OpenSearch(f"{event.row.query} {self._asked}".strip()))

    def action_turn(self, step: int) -> None:
        rankings = list(self.rankings.values())
        self._turn_to(rankings[(rankings.index(self.current) + step) % len(rankings)])
        self.take_focus()

    def action_period(self, step: int) -> None:
        self._period = (self._period + step) % len(PERIODS)
        self.reload()

    def action_scope(self) -> None:
        self._everyone = not self._everyone
        self.reload()

    def action_filter(self) -> None:
        self.screen.set_focus(self.input)

    def action_done(self) -> None:
        self.take_focus()

    def action_clear(self) -> None:
        self.input.clear()
        self.take_focus()


def _expense_row(expense: Expense) -> Row:
    day = f"{expense.at.astimezone():%d %b}"
    figures = (one_line(expense.session.name, 32), day, amounts.dollars(expense.cost))
    return Row(wording.described(expense), expense.cost, figures, place=(expense.session, expense.seq))


def _rows(found: Stats, by: str) -> list[Row]:
    weigh = amounts.measure(found.total).of

    def named(name: str, weight: float | None, *figures: str) -> Row:
        return Row(name or "(none)", weight or 0, figures, as_filter(by, name) if name else "")

    def spent(tally: Tally) -> tuple[str, ...]:
        cached = amounts.percent(tally.cache_share)
        tokens = amounts.short(tally.total_tokens)
        return cached, tokens, f"{tally.sessions:,}", amounts.cost(tally, narrow=True)

    if by == "tool":
        return [
            named(name, t.calls, f"{t.sessions:,}", f"{t.calls:,}", amounts.percent(t.error_rate))
            for (name,), t in found.called[("tool",)].items()
        ]
    if by == "session":
        return [
            Row(
                s.name,
                weigh(t) or 0,
                (
                    f"{s.started.astimezone():%Y-%m-%d}",
                    amounts.short(t.total_tokens),
                    amounts.cost(t, narrow=True),
                ),
                s.ref,
            )
            for s, t in islice(found.costliest(), COSTLIEST)
        ]
    return [named(name, weigh(tally), *spent(tally)) for name, tally in found.by[by].items()]
