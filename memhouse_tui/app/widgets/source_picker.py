"""A line for a path, above the exports that were noticed or the paths that would complete it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from os.path import commonprefix
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static

from memhouse_engine.imports.discovery import Choice, completions, noticed
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import bind
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line
from memhouse_tui.app.widgets.field import Field


class SourcePicker(Vertical):
    DEFAULT_CSS = """
    SourcePicker {
        height: auto;
        Horizontal { height: 1; }
        #prompt { width: 2; color: $primary; text-style: bold; }
        Input { width: 1fr; }
        OptionList { height: auto; max-height: 7; margin: 1 0 0 2; }
        OptionList { text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("import.choose", "enter", "Count what an import would add", "dry run"),
        bind("import.complete", "tab", "Complete the path", "complete"),
        bind("import.down", "down", "Next choice", action="move('cursor_down')"),
        bind("import.up", "up", "Previous choice", action="move('cursor_up')"),
    ]

    @dataclass
    class Chosen(Message):
        text: str

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(self)
        self.choices = list[Choice]()
        self.input = Field(placeholder="Path of an export's zip or folder", select_on_focus=False)
        self.options = OptionList()
        self.options.can_focus = self.options.display = False

    def compose(self) -> ComposeResult:
        yield Horizontal(Static("❯", id="prompt"), self.input)
        yield self.options

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        offered = self.options.display
        applies = {
            "choose": bool(offered or self.input.value),
            "complete": offered and bool(self.input.value),
        }
        return applies.get(action, offered)

    @on(Input.Changed)
    def offer(self) -> None:
        text = self.input.value
        connection = shell(self).connection
        home = connection.settings.user_home
        self.options.highlighted = None
        self.jobs.run(
            "offer", lambda: completions(text, home, connection.folder) if text else noticed(home), self._show
        )

    def _show(self, choices: list[Choice]) -> None:
        self.choices = choices
        self.options.display = bool(choices)
        self.options.set_options(map(_label, choices))
        self.options.highlighted = 0 if choices and not self.input.value else None
        self.refresh_bindings()

    async def action_move(self, action: str) -> None:
        await self.options.run_action(action)

    def action_complete(self) -> None:
        shared = commonprefix([choice.text for choice in self.choices])  # noqa: RUF071
        at = self.options.highlighted
        if at is None and len(shared) <= len(self.input.value):
            self.options.highlighted = 0
        else:
            self.input.value = shared if at is None else self.choices[at].text
            self.input.action_end()

    @on(OptionList.OptionSelected)
    def action_choose(self) -> None:
        at = self.options.highlighted
        text = self.input.value if at is None else self.choices[at].text
        with self.input.prevent(Input.Changed):
            self.input.value = text
        self.jobs.cancel("offer")
        self._show([])
        if text.strip():
            self.post_message(self.Chosen(text))


def _label(choice: Choice) -> Content:
    day = f"{datetime.fromtimestamp(choice.modified, UTC).astimezone():%Y-%m-%d}  " if choice.modified else ""
    return Content.assemble((day, "dim"), line(choice.label))
