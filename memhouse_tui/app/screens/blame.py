"""Blame in the app: a file beside its sessions, or the sessions behind a commit."""

from typing import Any, ClassVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import DataTable, Static

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.provenance.blame import targets
from memhouse_engine.provenance.blame.authors import Author, Blame
from memhouse_tui.app import messages
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import FAR, bind
from memhouse_tui.app.screens.dialogs import Ask
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import editor_name, joined, line, tilde
from memhouse_tui.app.widgets.annotated import Annotated
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.hints import Hints
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.table import Table
from memhouse_tui.text import provenance


def ask_what_to_blame(app: App[Any]) -> None:
    def chosen(target: str | None) -> None:
        if target and target.strip():
            app.push_screen(BlameScreen(target.strip()))

    app.push_screen(Ask("Which session wrote…", "PATH, PATH:LINE, a commit or A..B"), chosen)


class BlameScreen(Screen[None]):
    DEFAULT_CSS = """
    BlameScreen {
        Ends { padding: 0 1; }
        #body { height: 1fr; border-top: solid $border-blurred; }
        Annotated, Table { display: none; }
        #why { height: 7; padding: 0 1; border-top: solid $border-blurred; }
        #why { text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("blame.close", "q,escape", "Back", "back", action="dismiss"),
        bind("blame.open", "enter", "Read the session at this edit", "read"),
        bind("blame.next_run", "n", "To the next session's lines", "next", action="run(1)"),
        bind("blame.previous_run", "N", "To the previous session's lines", action="run(-1)"),
        bind("blame.other", "o", "Blame another file or commit", "other file"),
        bind("blame.down", "j,down", "Down a line", action="move(1)"),
        bind("blame.up", "k,up", "Up a line", action="move(-1)"),
        bind("blame.page_down", "space,pagedown", "Down a page", action="pages(1)"),
        bind("blame.page_up", "b,pageup", "Up a page", action="pages(-1)"),
        bind("blame.start", "g,home", "To the start", action=f"move({-FAR})"),
        bind("blame.end", "G,end", "To the end", action=f"move({FAR})"),
    ]

    def __init__(self, target: str) -> None:
        super().__init__()
        self.target = target
        self.jobs = Jobs(self)
        self.found: Blame | None = None
        self.file = Annotated()
        self.sessions = Table[Author]("when", "session", "evidence")
        self.sessions.can_focus = False

    def compose(self) -> ComposeResult:
        yield Ends()
        yield Vertical(Notice(), self.file, self.sessions, id="body")
        yield Static(id="why")
        yield Hints()

    def on_mount(self) -> None:
        connection = shell(self).connection
        self._head(self.target, "looking…")
        self.jobs.run(
            "blame",
            lambda: targets.blame(connection.cached_house(), self.target, connection.folder, annotate=True),
            self._show,
            self._failed,
        )

    def _head(self, target: str, state: str) -> None:
        shown = tilde(target, shell(self).connection.settings.user_home)
        self.query_one(Ends).show(joined(line("Blame", "bold $primary"), line(shown)), line(state, "dim"))

    def _failed(self, error: MemhouseError) -> None:
        self._head(self.target, "")
        self.query_one(Notice).fail(error)

    def _show(self, found: Blame) -> None:
        self.found = found
        is_commit = found.kind in ("commit", "range")
        heads = {found.head(author).key for author in found.authors if author.lines or is_commit}
        self._head(found.target, plural(len(heads), "session"))
        if not is_commit:
            self.file.display = True
            self.file.show(found)
        elif found.authors:
            self.sessions.display = True
            self.sessions.fill(
                (
                    author,
                    (
                        f"{author.ts.astimezone():%d %b %Y}",
                        line(found.head(author).name, limit=40),
                        author.how,
                    ),
                )
                for author in found.authors
            )
        else:
            self.query_one(Notice).tell(found.nobody, "It may have been typed by hand.")

    @property
    def author(self) -> Author | None:
        return self.sessions.selected or self.file.author

    @on(Annotated.Moved)
    @on(DataTable.RowHighlighted)
    def _explain(self) -> None:
        author = self.author
        why = (
            _why(self.found, author) if self.found and author else line("No session wrote this line.", "dim")
        )
        self.query_one("#why", Static).update(why)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool({"open": self.author, "run": self.file.display}.get(action, True))

    def action_move(self, step: int) -> None:
        if self.sessions.items:
            self.sessions.move_cursor(row=max(self.sessions.cursor_row + step, 0))
        elif self.file.display:
            self.file.go(self.file.cursor + step)

    def action_pages(self, count: int) -> None:
        self.action_move(count * max(self.query_one("#body").size.height - 2, 1))

    def action_run(self, direction: int) -> None:
        self.file.go_to_run(direction)

    def action_other(self) -> None:
        ask_what_to_blame(self.app)

    def action_open(self) -> None:
        if author := self.author:
            self.post_message(messages.OpenSession(author.session, author.seq))


def _why(found: Blame, author: Author) -> Content:
    head = found.head(author)
    when = f"{author.ts.astimezone():%d %b %Y %H:%M}"
    facts = (editor_name(head.editor), *found.catalog.marks(head), when, f"turn {author.turn}")
    lines = [joined(line(head.name, "bold", 60), *facts), line(author.how, "dim")]
    for label, text in provenance.conversation(author):
        lines.append(line(f"{label}:", "$primary") + " " + line(text, limit=400))
    return Content("\n").join(lines)
