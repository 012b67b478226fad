"""The hand-over dialog: choose an agent, see what it will be told, and leave for it."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from memhouse_engine.continuity.budget import BYTES_PER_TOKEN
from memhouse_engine.continuity.handoff import Handoff, Request, hand_over, is_installed, start_commands
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.keys import bind
from memhouse_tui.app.messages import ExitToAgent
from memhouse_tui.app.screens.dialogs import Dialog
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import editor_name, safe


class HandoffDialog(Dialog[None]):
    DEFAULT_CSS = "HandoffDialog #choices, HandoffDialog #outcome { margin-bottom: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("handoff.next", "right,tab", "Next agent", "agent", action="choose(1)", priority=True),
        bind("handoff.previous", "left,shift+tab", "Previous agent", action="choose(-1)", priority=True),
        bind("handoff.run", "r", "Quit and start the agent", "run"),
        bind("handoff.print", "enter", "Quit and print the command", "print"),
        bind("handoff.copy", "y,ctrl+y", "Copy the command", "copy"),
        bind("handoff.copy_text", "t", "Copy the document, to paste into any agent", "copy text"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__("Hand over")
        self.session = session
        self.handoff: Handoff | None = None
        self._editors = list(start_commands())
        self._installed: list[str] = []
        self._chosen = 0
        self._choices = Static(id="choices")
        self._document = Static(safe("Reading…", "dim"))
        self._outcome = Static(id="outcome")

    def body(self) -> ComposeResult:
        yield self._choices
        yield VerticalScroll(self._outcome, self._document)

    def on_mount(self) -> None:
        settings = shell(self).connection.settings
        self._installed = [name for name, start in start_commands().items() if is_installed(settings, start)]
        # Whoever hands over usually wants another agent than the session's own.
        self._editors.sort(key=lambda name: (name not in self._installed, name == self.session.editor))
        self.action_choose(0)

    def action_choose(self, step: int) -> None:
        self._chosen = (self._chosen + step) % len(self._editors)
        self._choices.update(Content(" ").join(map(self._choice, self._editors)))
        self.handoff = None
        connection = shell(self).connection
        request = Request(to=self._editor)

        def work() -> Handoff:
            cached = connection.cached_house()
            catalog = cached.catalog_with(self.session)
            session = catalog.find(catalog.address(self.session))
            return hand_over(cached.house, catalog, session, request, connection.folder)

        self.jobs.run("handoff", work, self._show, self._refuse)

    @property
    def _editor(self) -> str:
        return self._editors[self._chosen]

    def _choice(self, editor: str) -> Content:
        if editor == self._editor:
            return safe(f"[{editor_name(editor)}]", "bold $primary")
        return safe(f" {editor_name(editor)} ", "" if editor in self._installed else "dim")

    def _show(self, made: Handoff) -> None:
        assert made.launch
        self.handoff = made
        self._document.update(safe(made.text.rstrip()))
        size = f"About {len(made.text.encode()) // BYTES_PER_TOKEN:,} tokens"
        size += f". Left out: {'; '.join(made.left_out)}." if made.left_out else ", with nothing left out."
        rows = [safe(size, "dim"), *(safe(note, "$warning") for note in made.notes)]
        self._outcome.update(Content("\n").join([*rows, safe(made.launch.command, "bold $primary")]))
        self.refresh_bindings()

    def _refuse(self, error: MemhouseError) -> None:
        self._document.update(safe(error, "$warning"))
        self._outcome.update("")
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "run" and self._editor not in self._installed:
            return False
        return bool(self.handoff) or action not in ("run", "print", "copy", "copy_text")

    def action_run(self) -> None:
        assert self.handoff
        self.app.exit(ExitToAgent(self.handoff, run=True))

    def action_print(self) -> None:
        assert self.handoff
        self.app.exit(ExitToAgent(self.handoff, run=False))

    def action_copy(self) -> None:
        assert self.handoff and self.handoff.launch
        self.dismiss()
        shell(self).copy(self.handoff.launch.command, "the command")

    def action_copy_text(self) -> None:
        assert self.handoff
        self.dismiss()
        shell(self).copy(self.handoff.text, "the hand-over")
