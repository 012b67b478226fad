"""The Usage pane's pictures: the totals, a bar for each day, and the hours of the week."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, timedelta

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from memhouse_engine.usage.stats import Stats
from memhouse_engine.usage.tally import Tally
from memhouse_tui.app.theme import spread
from memhouse_tui.text import amounts

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_SHADES = "·░▒▓█"


class Totals(Static):
    def show(self, total: Tally) -> None:
        figures = [
            (amounts.recorded_cost(total), "cost" if total.cost is None else "estimated cost"),
            (amounts.short(total.total_tokens), "tokens"),
            (f"{total.sessions:,}", "session" if total.sessions == 1 else "sessions"),
        ]
        if total.cache_share is not None:
            figures.append((amounts.percent(total.cache_share), "of input cached"))
        if total.uncounted_cost:
            likely = amounts.dollars(total.estimated_cost_usd)
            figures[0] = (f"at least {amounts.dollars(total.cost)}", f"≈{likely}")
        drawn = (Content.assemble((figure, "bold"), (f" {label}", "dim")) for figure, label in figures)
        self.update(Content("   ").join(drawn))


class DayChart(Widget):
    """Cost, or where none is known tokens, or else sessions. Days are joined when they outnumber columns."""

    _days: dict[date, Tally] | None = None

    def show(self, found: Stats, today: date) -> None:
        self._days = {date.fromisoformat(day): tally for day, tally in found.by["day"].items()}
        since = found.query.since
        until = found.query.until
        end = min((until - timedelta.resolution).astimezone().date(), today) if until else today
        self._first = since.astimezone().date() if since else min(self._days)
        self._last = max(end, *self._days)
        self._measure = amounts.measure(found.total)
        self.refresh()

    def render(self) -> Content:
        margin = 8
        height = self.size.height - 2
        room = self.size.width - margin
        if not self._days or room < 1 or height < 1:
            return Content()
        name, amount, write = self._measure
        length = (self._last - self._first).days + 1
        days = math.ceil(length / room)
        days = days if days < 4 else 7 * math.ceil(days / 7)
        values = self._bars(amount, days, math.ceil(length / days))
        per = {1: "day", 7: "week"}.get(days, f"{days // 7} weeks" if days > 7 else f"{days} days")
        mean = sum(value or 0 for value in values) * days / length
        if name == "Sessions":  # A sum would count a session once for each of its days.
            values = [value and value / days for value in values]
            mean /= days
            per = "day"
        peak = max(value or 0 for value in values)
        lines = [spread(_title(f"{name} per {per}"), _dim(f"average {write(mean)}"), self.size.width)]
        step = min(room // len(values), 10)
        for row in reversed(range(height)):
            bars = "".join((_glyph(v, peak, row, height) * max(step - 1, 1)).ljust(step) for v in values)
            label = write(peak) if row == height - 1 else write(0) if not row else ""
            drawn = Content.styled(bars, "$primary").highlight_regex("[·?]+", style="dim $foreground")
            lines.append(_dim(f"{label:>{margin - 1}} ") + drawn)
        return Content("\n").join(
            [*lines, _dim(" " * margin + self._axis(range(0, len(values) * step, step), days, room))]
        )

    def _bars(self, amount: Callable[[Tally], float | None], days: int, count: int) -> list[float | None]:
        """0 where nothing happened, and None where the amount is not known."""
        joined: dict[int, Tally] = defaultdict(Tally)
        for day, tally in (self._days or {}).items():
            joined[(day - self._first).days // days].add(tally)
        return [amount(joined[n]) if n in joined else 0 for n in range(count)]

    def _axis(self, columns: range, days: int, room: int) -> str:
        axis = ""
        years = (self._last - self._first).days > 365
        for n, column in enumerate(columns):
            day = self._first + timedelta(days=n * days)
            label = f"{day:%b %Y}" if years else f"{day:%b} {day.day}"
            if (not axis or column >= len(axis) + 5) and column + len(label) <= room:
                axis = axis.ljust(column) + label
        return axis


def _glyph(value: float | None, peak: float, row: int, height: int) -> str:
    if not value:
        return " " if row else "?" if value is None else "·"
    return _EIGHTHS[min(max(math.ceil(value / peak * height * 8) - row * 8, 0), 8)]


class HeatMap(Widget):
    """Responses by local weekday and hour."""

    _hours: Counter[tuple[int, int]] | None = None

    def show(self, found: Stats) -> None:
        self._hours = found.hours
        self.refresh()

    def render(self) -> Content:
        if not self._hours:
            return _title("Activity") + _dim("\nNo responses are recorded.")
        wide = max((self.size.width - 4) // 24, 1)
        (weekday, hour), peak = self._hours.most_common(1)[0]
        busiest = _dim(f"busiest {WEEKDAYS[weekday]} {hour:02}:00")
        lines = [spread(_title("Activity"), busiest, 4 + 24 * wide)]
        for day, name in enumerate(WEEKDAYS):
            # By the square root, so that one frantic hour does not flatten the rest.
            levels = (math.ceil(4 * math.sqrt(self._hours[day, hour] / peak)) for hour in range(24))
            cells = "".join(_SHADES[level] * wide if level else _SHADES[0].ljust(wide) for level in levels)
            drawn = Content.styled(cells, "$success").highlight_regex("·", style="dim $foreground")
            lines.append(_dim(f"{name} ") + drawn)
        every = 6 // min(wide, 2)
        axis = "".join(str(hour).ljust(every * wide) for hour in range(0, 24, every))
        return Content("\n").join([*lines, _dim(f"    {axis}")])


def _title(text: str) -> Content:
    return Content.styled(text, "bold")


def _dim(text: str) -> Content:
    return Content.styled(text, "dim")
