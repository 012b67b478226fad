"""The dialog that writes sessions as Markdown or web pages, into a folder that the user picks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Static

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.query import export
from memhouse_engine.query.sessions.part_selection import PartSelection, Turns
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.screens.form import Form
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line, tilde


@dataclass
class _Written:
    paths: list[Path] = field(default_factory=list)
    secrets: int = 0


class ExportDialog(Form[None]):
    def __init__(self, sessions: Sequence[Session], *, to_send: bool = False) -> None:
        """`to_send` is for someone who asked to share, and has no teammate."""
        super().__init__(f"Export {plural(len(sessions), 'session')}")
        self.sessions = sessions
        self.to_send = to_send

    def fields(self) -> ComposeResult:
        connection = shell(self).connection
        home = connection.settings.user_home
        folder = connection.export_folder or (home / "Downloads" if (home / "Downloads").is_dir() else home)
        if len(self.sessions) == 1:
            yield Static(line(self.sessions[0].name, "bold", 72))
        if self.to_send:
            yield Static(line("You have no teammates here, so this writes a file to send.", "dim"))
        yield self.field("folder", "Folder", tilde(str(folder), home))
        if len(self.sessions) == 1:
            yield self.field("turns", "Turns", hint="all, or such as 3-7")
        yield self.tick("page", "Web page", "HTML for a browser, in place of Markdown", self.to_send)
        yield self.tick("tools", "Tools", "Add calls, their output and subagents")
        yield self.tick("thinking", "Thinking", "Add the agent's thinking")

    def action_submit(self) -> None:
        connection = shell(self).connection
        form = "html" if self.is_on("page") else "md"
        tools = self.is_on("tools")
        try:
            folder = self._folder()
            turns = self.text("turns") if len(self.sessions) == 1 else ""
            chosen = PartSelection(
                Turns.parse(turns) if turns else None, tools, self.is_on("thinking"), notes=tools
            )
        except MemhouseError as error:
            self.complain(error)
            return

        def save() -> _Written:
            cached = connection.cached_house()
            written = _Written()
            for session in self.sessions:
                catalog = cached.catalog_with(session)
                written.secrets += len(export.likely_secrets(cached.house, catalog, session, form, chosen))
                written.paths += export.save(cached.house, catalog, session, form, folder, chosen)
            return written

        def saved(written: _Written) -> None:
            connection.export_folder = folder
            paths = written.paths
            said = f"Wrote {paths[0]}" if len(paths) == 1 else f"Wrote {len(paths)} files in {folder}"
            if written.secrets:
                found = plural(written.secrets, "likely secret")
                self.app.notify(f"{said}, with {found}. Check before you send it.", severity="warning")
            else:
                self.app.notify(said)
            self.close_with(None)

        if not self.jobs.running("save"):
            self.jobs.run("save", save, saved, self.complain)

    def _folder(self) -> Path:
        connection = shell(self).connection
        typed = self.text("folder")
        at_home = typed == "~" or typed.startswith("~/")
        folder = connection.settings.user_home / typed[2:] if at_home else connection.folder / typed
        if not (typed and folder.is_dir()):
            raise UsageError(f"There is no folder {typed!r}.", "Give the path of one that exists.")
        return folder
