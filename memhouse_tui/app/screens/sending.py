"""Choosing which repositories the team's house is sent."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from memhouse_engine.base.text import plural
from memhouse_engine.house.house import House
from memhouse_engine.sync import send_scope
from memhouse_engine.sync.registry import Policy
from memhouse_engine.sync.send_scope import Repository
from memhouse_tui.app.keys import bind
from memhouse_tui.app.screens.dialogs import Dialog
from memhouse_tui.app.theme import line, safe

EVERYTHING = 0
"""The first row. The repositories follow it."""


class SendingDialog(Dialog[Policy]):
    DEFAULT_CSS = "SendingDialog OptionList { max-height: 10; margin-top: 1; text-wrap: nowrap; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("sending.toggle", "space", "Choose this one, or leave it out", "choose", action="toggle_row"),
        bind("sending.send", "enter", "Send what is chosen", "send", priority=True),
    ]

    def __init__(self, home: House, repositories: list[Repository], current: Policy | None) -> None:
        super().__init__("What goes to the team's house?")
        self._home = home
        self._repositories = repositories
        self._current = current
        self._chosen = {row for row, each in enumerate(repositories, 1) if each.chosen}
        if current and current.is_everything:
            self._chosen.add(EVERYTHING)
        self._at_first = set(self._chosen)

    def body(self) -> ComposeResult:
        yield Static(safe(" ".join(send_scope.EXPLANATION)))
        yield OptionList(*(Option(self._label(row)) for row in range(len(self._repositories) + 1)))

    def _label(self, row: int) -> Content:
        tick = safe("[x] " if self._chosen & {row, EVERYTHING} else "[ ] ")
        if row == EVERYTHING:
            return tick + safe("Everything, later repositories too")
        each = self._repositories[row - 1]
        return (
            tick
            + line(each.project)
            + line(f"{plural(each.sessions, 'session')} · {each.location}", "dim").pad_left(2)
        )

    def action_toggle_row(self) -> None:
        options = self.query_one(OptionList)
        row = options.highlighted or EVERYTHING
        if row != EVERYTHING and EVERYTHING in self._chosen:
            self._chosen = set(range(1, options.option_count))
        self._chosen ^= {row}
        for index in range(options.option_count):
            options.replace_option_prompt_at_index(index, self._label(index))

    def action_send(self) -> None:
        if self._current and self._chosen == self._at_first:
            self.dismiss(self._current)
        elif EVERYTHING in self._chosen:
            self.dismiss(Policy())
        else:
            wanted = [self._repositories[row - 1] for row in sorted(self._chosen)]
            self.jobs.run("pin", lambda: send_scope.of_repositories(self._home, wanted), self._close_with)

    def _close_with(self, policy: Policy) -> None:
        self.dismiss(policy)
