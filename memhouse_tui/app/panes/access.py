"""What the Sharing and Invites panes have in common."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from memhouse_engine.errors import MemhouseError
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import safe
from memhouse_tui.app.widgets.notice import Notice

T = TypeVar("T")


class AccessPane(Pane):
    """Lists that come from the house, and under them the outcome of the last change."""

    DEFAULT_CSS = """
    AccessPane {
        padding: 0 1;
        #lists { display: none; height: 1fr; }
        #lists > Static { height: auto; padding-left: 1; }
        #outcome { dock: bottom; height: auto; padding: 0 0 1 0; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("access.reload", "ctrl+r", "Reload"),
        bind("access.setup", "s", "Set up: take up an invitation, or use another house"),
    ]

    def lists(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Notice()
        with Vertical(id="lists"):
            yield from self.lists()
        yield Static(id="outcome")

    def on_mount(self) -> None:
        self.query_one(Notice).tell("Asking the house…")

    def action_reload(self) -> None:
        self.reload()

    def action_setup(self) -> None:
        shell(self).open_setup()

    def load(self, work: Callable[[], T], show: Callable[[T], object]) -> None:
        def loaded(answer: T) -> None:
            show(answer)
            self._show_lists(True)

        def failed(error: MemhouseError) -> None:
            again = key_for(self.screen, "access.reload")
            setup = key_for(self.screen, "access.setup")
            self.query_one(Notice).fail(error, f"{again} tries again, and {setup} sets up another login.")
            self._show_lists(False)

        self.jobs.run("load", work, loaded, failed)

    def change(self, subject: str, work: Callable[[], str]) -> None:
        """Make a change to `subject`, such as a member's access. `work` returns what to say of it."""

        def over(outcome: Content) -> None:
            self.query_one("#outcome", Static).update(outcome)
            self.reload()

        self.query_one("#outcome", Static).update(safe("Waiting for the house to apply it…", "$warning"))
        self.jobs.run(
            f"change {subject}",
            work,
            lambda said: over(safe(said, "$success")),
            lambda e: over(safe(e, "$error")),
        )

    def _show_lists(self, shown: bool) -> None:
        self.query_one("#lists").display = shown
        self.query_one(Notice).display = not shown
        if self.display and (self.has_focus or self.screen.focused not in self.screen.focus_chain):
            self.take_focus()
        self.refresh_bindings()
