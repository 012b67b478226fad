"""A dialog of labelled fields."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Checkbox, Input, Label, Static

from memhouse_engine.base.text import clean
from memhouse_engine.errors import MemhouseError
from memhouse_tui.app.keys import bind
from memhouse_tui.app.screens.dialogs import Dialog
from memhouse_tui.app.theme import safe
from memhouse_tui.app.widgets.field import Field

T = TypeVar("T")


class Tick(Checkbox, inherit_bindings=False):
    """Its state is in its text, not only in its colour. It leaves Enter to the form."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "toggle_button", show=False)]
    DEFAULT_CSS = "Tick:focus { text-style: bold; color: $primary; }"

    def render(self) -> Content:
        return safe(f"[{'x' if self.value else ' '}] {self.label.plain}")


class Form(Dialog[T]):
    """Enter in any field calls `submit`. Under the fields it says what is wrong, or what will happen."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = "Form #outcome { height: auto; min-height: 1; margin-top: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("form.submit", "enter", "Go on", "go on"),
        # With priority, or keys that arrive in one burst, as over ssh, would go to the field before.
        bind("form.next", "down,tab", "Next field", "next field", action="app.focus_next", priority=True),
        bind("form.previous", "up,shift+tab", "Previous field", action="app.focus_previous", priority=True),
    ]

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def action_submit(self) -> None:
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield from self.fields()
        yield Static(id="outcome")

    def field(self, id: str, label: str, value: object = "", hint: str = "") -> Horizontal:
        """A field whose id ends in `password` hides what is typed."""
        hidden = id.endswith("password")
        entry = Field(clean(str(value)), hint, password=hidden, id=id, select_on_focus=False)
        return Horizontal(Label(label), entry, classes="field")

    def tick(self, id: str, label: str, about: str, value: bool = False) -> Horizontal:
        return Horizontal(Label(label), Tick(f"{about} (Space)", value, id=id), classes="field")

    def text(self, id: str) -> str:
        entry = self.query_one(f"#{id}", Input)
        return entry.value if entry.password else entry.value.strip()

    def is_on(self, id: str) -> bool:
        return self.query_one(f"#{id}", Tick).value

    def say(self, outcome: Content) -> None:
        self.query_one("#outcome", Static).update(outcome)

    def complain(self, error: MemhouseError) -> None:
        self.say(safe(error, "$error"))

    def close_with(self, result: T) -> None:
        """For a callback, which must not hand Textual the dismissal to wait for."""
        self.dismiss(result)
