"""The resume dialog: what was checked, the exact command, and a way on if a check failed."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from memhouse_engine.continuity.resume import Plan, plan
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.messages import ExitToAgent, ExportSession
from memhouse_tui.app.screens.dialogs import Confirm, Dialog, Picker
from memhouse_tui.app.screens.handoff import HandoffDialog
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line, safe, tilde
from memhouse_tui.connection import Connection

DETAIL_WIDTH = 58


def plan_for(connection: Connection, session: Session, folder: str | None = None) -> Plan:
    cached = connection.cached_house()
    catalog = cached.catalog_with(session)
    return plan(cached.house, catalog, catalog.find(catalog.address(session)), folder, connection.folder)


class ResumeDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("resume.run", "r", "Quit and run the command", "run"),
        bind("resume.print", "enter", "Quit and print the command", "print"),
        bind("resume.copy", "y,ctrl+y", "Copy the command", "copy"),
        bind("resume.folder", "d", "Choose another folder", "folder"),
        bind("resume.other", "o", "Resume the other of its two copies", "other copy"),
        bind("resume.hand_over", "h", "Hand it over to a new session of any agent", "hand over"),
        bind("resume.export", "e", "Export it as Markdown", "export"),
    ]

    def __init__(self, session: Session, *, copy: bool = False) -> None:
        """With `copy`, a command that is ready is copied and the dialog closes."""
        super().__init__("Resume")
        self.session = session
        self._copy_at_once = copy
        self.plan: Plan | None = None
        self._report = Static(self._titled(safe("Checking…", "dim")))

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._report)

    def on_mount(self) -> None:
        self._check(None)

    def _check(self, folder: str | None) -> None:
        connection = shell(self).connection
        self.jobs.run("plan", lambda: plan_for(connection, self.session, folder), self._show, self._refuse)

    def _titled(self, *rows: Content) -> Content:
        return Content("\n").join([line(self.session.name, "bold", 72), Content(), *rows])

    def _show(self, found: Plan) -> None:
        self.plan = found
        home = shell(self).connection.settings.user_home
        if self._copy_at_once and found.ready and self.is_active:
            self.action_copy()
            return
        self._copy_at_once = False
        rows = []
        for check in found.checks:
            sign = ("✓ ", "$success") if check.ok else ("✗ ", "bold $error")
            detail = tilde(check.detail, home)
            if check.ok and len(detail) > DETAIL_WIDTH:
                detail = f"{detail[: DETAIL_WIDTH // 2]}…{detail[-DETAIL_WIDTH // 2 + 1 :]}"
            rows.append(
                Content.assemble(sign, f"{check.subject:<12}", safe(detail, "dim" if check.ok else ""))
            )
        notes = list(found.notes)
        if found.other_folders:
            notes.append(f"{key_for(self, 'resume.folder')} chooses another folder.")
        if found.newer:
            copy = "this machine's version" if found.side == "here" else f"the copy {found.newer.where}"
            rows += [
                Content(),
                safe(f"This resumes {copy}; {key_for(self, 'resume.other')} takes the other."),
            ]
        rows += [Content(), safe(found.command, "bold $primary")]
        rows += [Content(), *(safe(note, "dim") for note in notes)] if notes else []
        self._report.update(self._titled(*rows))
        self.refresh_bindings()

    def _refuse(self, error: MemhouseError) -> None:
        onward = safe(f"{key_for(self, 'resume.hand_over')} hands it over to a new session.", "$primary")
        self._report.update(
            self._titled(safe(error.cause, "$warning"), safe(error.remedy), Content(), onward)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        found = self.plan
        needs = {
            "run": found and not found.obstacle,
            "print": found,
            "copy": found,
            "folder": found and found.other_folders,
            "other": found and found.newer,
        }
        return bool(needs.get(action, True))

    def action_run(self) -> None:
        assert self.plan
        departure = ExitToAgent(self.plan, run=True)

        def answered(yes: bool | None) -> None:
            if yes:
                self.app.exit(departure)

        if self.plan.restore:
            steps = "\n".join(["These steps run first, and no file is lost by them:", "", *self.plan.restore])
            self.app.push_screen(
                Confirm("Copy its files into the editor's store?", steps, yes="Run"), answered
            )
        else:
            answered(True)

    def action_print(self) -> None:
        assert self.plan
        self.app.exit(ExitToAgent(self.plan, run=False))

    def action_copy(self) -> None:
        assert self.plan
        self.dismiss()
        shell(self).copy(self.plan.command, "the command")

    def action_folder(self) -> None:
        assert self.plan
        home = shell(self).connection.settings.user_home
        picker = Picker("Resume in", ((line(tilde(path, home)), path) for path in self.plan.other_folders))
        self.app.push_screen(picker, lambda folder: self._check(folder) if folder else None)

    def action_other(self) -> None:
        assert self.plan
        self._show(self.plan.other)

    def action_hand_over(self) -> None:
        self.app.switch_screen(HandoffDialog(self.session))

    def action_export(self) -> None:
        self.post_message(ExportSession(self.session))
