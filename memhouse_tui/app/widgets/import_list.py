"""The conversations that an import would write, each with a tick."""

from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content
from textual.coordinate import Coordinate
from textual.message import Message

from memhouse_engine.imports.importer import Change
from memhouse_tui.app.keys import bind
from memhouse_tui.app.theme import line, safe
from memhouse_tui.app.widgets.table import Table

MAX_LISTED = 5000
_KINDS = {"new": "$success", "newer": "$warning", "differs": "$warning"}


class ImportList(Table[Change]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("import.tick", "space", "Untick the conversation, or tick it again", "tick"),
        bind("import.tick_all", "a", "Untick them all, or tick them all", "all"),
    ]

    class Ticked(Message):
        """What is ticked has changed."""

    def __init__(self, id: str) -> None:
        super().__init__("", "", "Last active", "Parts", "Conversation", right=[3], id=id)
        self.unticked: set[str] = set()
        """Their refs. They outlast `offer`, which is called again when an option changes."""
        self.writable: dict[str, Change] = {}
        self.unlisted = 0

    @property
    def ticked(self) -> list[Change]:
        return [change for ref, change in self.writable.items() if ref not in self.unticked]

    def offer(self, changes: list[Change], *, replacing: bool) -> None:
        """List them, the changed ones first. Only when `replacing` can a changed one be written."""
        self.writable = {change.ref: change for change in changes if replacing or change.kind == "new"}
        listed = sorted(changes, key=lambda change: (change.kind != "new", change.ended), reverse=True)[
            :MAX_LISTED
        ]
        self.unlisted = len(changes) - len(listed)
        self.fill((change, self._cells(change)) for change in listed)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.writable) or action not in ("tick", "tick_all")

    def action_tick(self) -> None:
        if self.selected and self.selected.ref in self.writable:
            self.unticked ^= {self.selected.ref}
            self._redraw(range(self.cursor_row, self.cursor_row + 1))
        self.action_cursor_down()

    def action_tick_all(self) -> None:
        self.unticked = set(self.writable) if len(self.ticked) == len(self.writable) else set()
        self._redraw(range(len(self.items)))

    def _redraw(self, rows: range) -> None:
        for row in rows:
            self.update_cell_at(Coordinate(row, 0), self._box(self.items[row]))
        self.post_message(self.Ticked())

    def _box(self, change: Change) -> Content:
        if change.ref not in self.writable:
            return safe("   ")
        return safe("[ ]" if change.ref in self.unticked else "[x]")

    def _cells(self, change: Change) -> tuple[object, ...]:
        kind = line(change.kind, _KINDS[change.kind])
        day = f"{change.ended.astimezone():%Y-%m-%d}"
        return self._box(change), kind, day, f"{change.parts:,}", change.title or change.ref
