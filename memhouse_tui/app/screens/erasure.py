"""The dialog that forgetting and redacting share: it counts, asks, erases, and says what is out of reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.house import House
from memhouse_tui.app import messages
from memhouse_tui.app.keys import bind
from memhouse_tui.app.screens.dialogs import Dialog
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line, safe
from memhouse_tui.connection import Connection

TIMEOUT_SECONDS = 3600


@dataclass
class Result:
    summary: str
    out_of_reach: list[str]


@dataclass
class ErasurePlan:
    details: Content
    erase: Callable[[], Result]


def patient_house(connection: Connection) -> House:
    """Open the house for statements that may read or rewrite all of it. Call it from a job."""
    return open_house(connection.settings, timeout=TIMEOUT_SECONDS)


class ErasingDialog(Dialog[bool]):
    """Closes with True if anything may have been erased. Enter alone is No."""

    VERB: ClassVar[str]
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("erasing.yes", "y", "Erase it", "yes"),
        bind("erasing.no", "n", "Change nothing", "no"),
        bind("erasing.done", "enter", "Close", action="finish"),
        bind("erasing.other", "left,right", "The other button", action="app.focus_next"),
        bind("erasing.down", "down,pagedown", "Scroll down", action="scroll(1)"),
        bind("erasing.up", "up,pageup", "Scroll up", action="scroll(-1)"),
    ]

    def __init__(self, heading: str) -> None:
        super().__init__(heading)
        self.stage: Literal["counting", "asking", "erasing", "over"] = "counting"
        self._proposal: ErasurePlan | None = None
        self.succeeded = False
        self._started = False
        self._text = Static(safe("Counting…", "dim"))
        self._buttons = Horizontal(Button("No", id="no"), Button(self.VERB, id="yes"), classes="buttons")
        self._buttons.display = False

    def propose(self) -> ErasurePlan:
        """Count what would be erased. It runs in a job."""
        raise NotImplementedError

    def patient_house(self) -> House:
        return patient_house(self._connection)

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._text, can_focus=False)
        yield self._buttons

    def on_mount(self) -> None:
        self._connection = shell(self).connection
        self.jobs.run("erasing", self.propose, self._ask, self._fail)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("yes", "no"):
            return self.stage == "asking"
        if action == "finish":
            return self.stage == "over"
        return action != "close" or self.stage != "erasing"

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "yes":
            self.action_yes()
        else:
            self.action_no()

    def action_yes(self) -> None:
        if self._proposal and not self._started:
            self._started = True
            self._show("erasing", safe("Erasing, and checking that nothing is left…", "dim"))
            self.jobs.run("erasing", self._proposal.erase, self._report, self._fail)

    def action_no(self) -> None:
        self.action_close()

    def action_finish(self) -> None:
        self.action_close()

    def action_close(self) -> None:
        if self._started:
            self.app.post_message(messages.HouseChanged())
        self.dismiss(self._started)

    def action_scroll(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=direction * 5, animate=False)

    def _ask(self, proposal: ErasurePlan) -> None:
        self._proposal = proposal
        self._show("asking", proposal.details)
        self.query_one("#no").focus()

    def _report(self, result: Result) -> None:
        self.succeeded = True
        places = (line(f"- {place}", "dim", 1000) for place in result.out_of_reach)
        lines = [safe(result.summary, "bold $primary"), Content(), safe("This does not reach:"), *places]
        self._show("over", Content("\n").join(lines))

    def _fail(self, error: MemhouseError) -> None:
        self._show("over", Content("\n").join([safe(error.cause, "bold $error"), safe(error.remedy)]))

    def _show(self, stage: Literal["asking", "erasing", "over"], text: Content) -> None:
        self.stage = stage
        self._text.update(text)
        self._buttons.display = stage == "asking"
        self.set_focus(None)
        self.refresh_bindings()
