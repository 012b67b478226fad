"""A ranked list with a bar for each row. Only the rows in view are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from textual import events
from textual.binding import BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.keys import FAR, bind
from memhouse_tui.app.theme import line

_NAME_CELLS = 26
_BAR_CELLS = 8
"""Columns of figures are dropped until there are this many cells for the name and the bar."""


@dataclass
class Row:
    name: str
    weight: float
    figures: tuple[str, ...]
    query: str = ""
    """What finds its sessions in Search. Empty if nothing does."""
    place: tuple[Session, int] | None = None
    """The session and `seq` at which it opens, in place of a search."""


class Ranking(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("ranking.open", "enter", "Open this row's place, or its sessions in Search", "open"),
        bind("ranking.down", "down,j", "Next row", action="move(1)"),
        bind("ranking.up", "up,k", "Previous row", action="move(-1)"),
        bind("ranking.page_down", "pagedown", "Next page", action="page(1)"),
        bind("ranking.page_up", "pageup", "Previous page", action="page(-1)"),
        bind("ranking.first", "home,g", "First row", action=f"move({-FAR})"),
        bind("ranking.last", "end,G", "Last row", action=f"move({FAR})"),
    ]

    titled = reactive(True)

    @dataclass
    class Opened(Message):
        row: Row

    def __init__(self, title: str, headings: Sequence[str], *, name_width: int = _NAME_CELLS) -> None:
        """`headings` name the figures, the one that matters least first."""
        super().__init__()
        self.title = title
        self._name_width = name_width
        self.headings = tuple(headings)
        self.rows: list[Row] = []
        self._if_empty = "Adding up…"
        self.cursor = self._top = 0

    def show(self, rows: list[Row], if_empty: str = "None recorded.") -> None:
        """The cursor stays on the row that it was on."""
        held = self.rows[self.cursor] if self.cursor else None
        self._if_empty = if_empty
        self.rows = rows
        same = (n for n, row in enumerate(rows) if held and (row.query, row.name) == (held.query, held.name))
        self.cursor = next(same, 0)
        self._widths = [
            max(map(cell_len, c)) + 2 for c in zip(self.headings, *(r.figures for r in rows), strict=True)
        ]
        self._longest = max((len(row.name) for row in rows), default=0)
        self._peak = max((row.weight for row in rows), default=0)
        self.refresh()

    @property
    def _page(self) -> int:
        return max(self.size.height - 1, 1)

    def render(self) -> Content:
        title = Content.styled(self.title * self.titled, "bold $primary" if self.has_focus else "bold")
        if not self.rows:
            return Content.assemble("  ", title, (f"\n  {self._if_empty}", "dim"))
        if len(self.rows) > self._page:
            title += Content.styled(f"{' ' * self.titled}{self.cursor + 1}/{len(self.rows):,}", "dim")
        widths = self._widths
        room = self.size.width - 2
        wanted = max(self._longest, title.cell_length)
        while len(widths) > 1 and room - sum(widths) < min(wanted, self._name_width) + _BAR_CELLS:
            widths = widths[1:]
        room -= sum(widths)
        name = min(wanted, max(room - max(_BAR_CELLS, room // 5), room * 2 // 3, 1))
        bar = max(room - name - 2, 0)

        def figures(texts: Sequence[str]) -> list[str]:
            return [
                " " * (width - cell_len(text)) + text
                for text, width in zip(texts[-len(widths) :], widths, strict=True)
            ]

        lines = [
            Content.assemble("  ", title.truncate(room, pad=True), ("".join(figures(self.headings)), "dim"))
        ]
        self._top = min(max(self._top, self.cursor - self._page + 1), self.cursor)
        for n, row in enumerate(self.rows[self._top : self._top + self._page], self._top):
            chosen = n == self.cursor and self.has_focus
            label = line(row.name, "bold $primary" if chosen else "").truncate(name, ellipsis=True, pad=True)
            halves = max(round(2 * bar * row.weight / self._peak), 1) if row.weight and bar else 0
            drawn = f"  {'━' * (halves // 2)}{'╸' * (halves % 2)}".ljust(bar + 2)
            *minor, major = figures(row.figures)
            marker = ("› " if chosen else "  ", "bold $primary")
            lines.append(Content.assemble(marker, label, (drawn, "$primary"), ("".join(minor), "dim"), major))
        return Content("\n").join(lines)

    def action_move(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.rows) - 1), 0)
        self.refresh()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._page)

    def action_open(self) -> None:
        if self.rows:
            self.post_message(self.Opened(self.rows[self.cursor]))

    def on_click(self, event: events.Click) -> None:
        if event.y:
            self.action_move(self._top + event.y - 1 - self.cursor)
            if event.chain == 2:
                self.action_open()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
