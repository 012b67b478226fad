"""Small screens that ask one thing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.events import Mount
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import bind
from memhouse_tui.app.theme import line, safe
from memhouse_tui.app.widgets.field import Field
from memhouse_tui.app.widgets.hints import Hints

T = TypeVar("T")


@dataclass
class _Dimmed:
    behind: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        segments = console.render(self.behind, options)
        return Segment.apply_style(segments, post_style=Style(dim=True, bold=False))


class Dialog(ModalScreen[T | None]):
    """A titled box around `body`, with its own hints. Esc closes it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("dialog.close", "escape", "Close", "close")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading
        self.jobs = Jobs(self)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = line(self.heading, "bold")
            yield from self.body()
            yield Hints()

    def render(self) -> RenderableType:
        return _Dimmed(super().render())

    def on_screen_suspend(self) -> None:
        """Under another dialog, its border would show around the edges."""
        self.query(".dialog").set_styles(offset=(0, -1000))

    def on_screen_resume(self) -> None:
        self.query(".dialog").set_styles(offset=(0, 0))

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def action_close(self) -> None:
        self.dismiss(None)


class Confirm(Dialog[bool]):
    """`app.push_screen(Confirm("Share 3 sessions?", details, yes="Share"), callback)`. Enter alone is No."""

    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("confirm.yes", "y", "Go ahead", "yes", action="dismiss(True)"),
        bind("confirm.no", "n", "Change nothing", "no", action="dismiss(False)"),
        bind("confirm.other", "left,right", "The other button", action="app.focus_next"),
        bind("confirm.down", "down,pagedown", "Scroll down", action="scroll(1)"),
        bind("confirm.up", "up,pageup", "Scroll up", action="scroll(-1)"),
    ]

    def __init__(self, question: str, details: str | Content = "", *, yes: str = "Yes") -> None:
        super().__init__(question)
        self.details = safe(details) if isinstance(details, str) else details
        self.yes = yes

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self.details), can_focus=False)
        with Horizontal(classes="buttons"):
            yield Button("No", id="no")
            yield Button(line(self.yes), id="yes")

    def action_scroll(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=direction * 5, animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


class Ask(Dialog[str]):
    """One line of text."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("ask.answer", "enter", "Go ahead", "go")]

    def __init__(self, heading: str, placeholder: str = "") -> None:
        super().__init__(heading)
        self.box = Field(placeholder=placeholder)

    def body(self) -> ComposeResult:
        yield self.box

    def action_answer(self) -> None:
        self.dismiss(self.box.value)


class Picker(Dialog[T]):
    """Choose one of a list, narrowed by typing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("picker.choose", "enter", "Choose", "choose"),
        bind("picker.down", "down", "Next", action="move('cursor_down')"),
        bind("picker.up", "up", "Previous", action="move('cursor_up')"),
        bind("picker.page_down", "pagedown", "Next page", action="move('page_down')"),
        bind("picker.page_up", "pageup", "Previous page", action="move('page_up')"),
    ]

    def __init__(self, heading: str, choices: Iterable[tuple[Content, T]]) -> None:
        super().__init__(heading)
        self.choices = self.shown = list(choices)
        self._words: list[str] | None = None

    def body(self) -> ComposeResult:
        yield Field(placeholder="Type to narrow the list")
        options = OptionList()
        options.can_focus = False
        yield options

    @on(Mount)
    @on(Input.Changed)
    def _narrow(self) -> None:
        words = self.query_one(Input).value.casefold().split()
        if words == self._words:
            return
        self._words = words
        self.shown = [c for c in self.choices if all(word in c[0].plain.casefold() for word in words)]
        options = self.query_one(OptionList).set_options(label for label, _ in self.shown)
        options.highlighted = 0 if self.shown else None

    def add(self, choices: Iterable[tuple[Content, T]]) -> None:
        """Offer more, after the others. The highlighted choice stays so."""
        options = self.query_one(OptionList)
        highlighted = options.highlighted
        self.choices = [*self.choices, *choices]
        self._words = None
        self._narrow()
        if highlighted is not None:
            options.highlighted = highlighted

    async def action_move(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)

    @on(OptionList.OptionSelected)
    def action_choose(self) -> None:
        self._narrow()
        if (index := self.query_one(OptionList).highlighted) is not None:
            self.dismiss(self.shown[index][1])
