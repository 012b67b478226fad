"""The help and the palette, both made from the bindings that apply where they were opened."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import Mount
from textual.widgets import Static

from memhouse_engine.continuity.saved_searches import saved_searches
from memhouse_tui.app.keys import Action, bind
from memhouse_tui.app.screens.dialogs import Dialog, Picker
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import joined, line, safe

KEYS_WIDTH = 12


def _row(action: Action) -> Content:
    keys = " ".join(action.keys[:2])
    if len(keys) >= KEYS_WIDTH:
        keys = action.keys[0]
    return Content.assemble((f"{keys:<{KEYS_WIDTH}}", "bold $primary"), action.binding.tooltip)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("help.scroll", "down,j,space", "Scroll", "more", action="scroll(1)"),
        bind("help.back", "up,k,b", "Scroll back", action="scroll(-1)"),
        bind("help.close", "q,f1,question_mark", "Close"),
    ]

    def __init__(self, actions: list[Action], text: str) -> None:
        super().__init__("Help")
        self.actions = actions
        self.text = text

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield from self._keys("Here", [action for action in self.actions if not action.is_global])
            if self.text:
                yield Static(safe(_unwrapped(self.text)), classes="section")
            yield from self._keys("Everywhere", [action for action in self.actions if action.is_global])
            yield Static('To rebind: MEMHOUSE_KEYS="search.resume=ctrl+e"', classes="section muted")

    def _keys(self, heading: str, actions: list[Action]) -> ComposeResult:
        rows = (_row(action) + safe(f"  {action.binding.id}", "dim") for action in actions)
        if actions:
            yield Static(heading, classes="heading")
            yield Static(Content("\n").join(rows))

    def action_scroll(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=direction * 5, animate=False)


def _unwrapped(text: str) -> str:
    """Put each paragraph on one line, for the screen to wrap. One with columns keeps its lines."""
    paragraphs = text.strip("\n").split("\n\n")
    return "\n\n".join(each if "   " in each else each.replace("\n", " ") for each in paragraphs)


class Palette(Picker[Action | str]):
    """Choose an action, or the query of a saved search."""

    def __init__(self, actions: list[Action]) -> None:
        here_first = sorted(actions, key=lambda action: (action.is_global, action.binding.id == "app.quit"))
        super().__init__("Actions", ((_row(a), a) for a in here_first if a.binding.id != "app.palette"))

    @on(Mount)
    def _fetch_saved_searches(self) -> None:
        connection = shell(self).connection

        def add(saved: dict[str, str]) -> None:
            label = Content.styled(f"{'Saved':<{KEYS_WIDTH}}", "dim")
            self.add((label + joined(line(name), query), query) for name, query in saved.items())

        # The actions must be there even when the house is not.
        self.jobs.run("saved", lambda: saved_searches(connection.house()), add, lambda _: None)
