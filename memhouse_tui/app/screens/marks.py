"""Dialogs for marks: a session's, a note on a message, tags on several sessions, and naming a search.

Each writes to the house itself, stays open with the reason if that is refused, and then posts `HouseChanged`.
"""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.dom import DOMNode
from textual.widgets import Static

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.continuity import marks, saved_searches
from memhouse_engine.continuity.marks import Change, Marked
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.messages import HouseChanged
from memhouse_tui.app.screens.form import Form
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line


def toggle_star(node: DOMNode, sessions: Sequence[Session]) -> None:
    """Star the sessions, or take their stars off if all have one."""
    connection = shell(node).connection
    app = node.app

    def work() -> bool:
        house = connection.house()
        starred = not all(marks.marks_of(house, session).starred for session in sessions)
        marks.mark(house, sessions, Change(starred=starred))
        return starred

    def done(starred: bool) -> None:
        app.notify(f"{'Starred' if starred else 'Unstarred'} {plural(len(sessions), 'session')}.")
        app.post_message(HouseChanged())

    # Named by the sessions, so that starring the next one at once does not cancel this.
    shell(node).jobs.run(f"star {sessions[0].ref}", work, done)


def toggle_hidden(node: DOMNode, sessions: Sequence[Session]) -> None:
    """Hide the sessions, or list them again if all are hidden."""
    connection = shell(node).connection
    app = node.app
    hidden = not all(session.hidden for session in sessions)
    some = plural(len(sessions), "session")

    def done(_: None) -> None:
        app.notify(f"Hid {some}. Nothing is erased: is:hidden lists them." if hidden else f"Unhid {some}.")
        app.post_message(HouseChanged())

    change = Change(hidden=hidden)
    shell(node).jobs.run(
        f"hide {sessions[0].ref}", lambda: marks.mark(connection.house(), sessions, change), done
    )


def edit_marks(node: DOMNode, sessions: Sequence[Session]) -> None:
    """Open the dialog for all the marks of one session, or for the tags of several."""
    if len(sessions) > 1:
        node.app.push_screen(TagsDialog(sessions))
    else:
        _with_marks(node, sessions[0], lambda marked: MarksDialog(sessions[0], marked))


def edit_message_note(node: DOMNode, session: Session, seq: int) -> None:
    _with_marks(node, session, lambda marked: NoteDialog(session, seq, marked))


def _with_marks(node: DOMNode, session: Session, dialog: Callable[[Marked], "_Saving"]) -> None:
    connection = shell(node).connection
    app = node.app

    def show(marked: Marked) -> None:
        app.push_screen(dialog(marked))

    shell(node).jobs.run("marks", lambda: marks.marked(connection.house(), session), show)


class _Saving(Form[bool]):
    def save(self, write: Callable[[House], None], message: str) -> None:
        connection = shell(self).connection

        def done(_: None) -> None:
            self.app.notify(message, markup=False)
            self.app.post_message(HouseChanged())
            self.close_with(True)

        self.jobs.run("save", lambda: write(connection.house()), done, self.complain)

    def changed(self, id: str, before: str | None) -> str | None:
        """Return a field's text, or None if it is as it was shown: a note may have lines that it cannot."""
        return None if self.text(id) == _shown(before) else self.text(id)

    def tags(self, id: str) -> list[str]:
        return self.text(id).replace(",", " ").split()


class MarksDialog(_Saving):
    def __init__(self, session: Session, marked: Marked) -> None:
        super().__init__("Mark")
        self.session = session
        self.marked = marked

    def fields(self) -> ComposeResult:
        yield Static(line(self.session.name, "bold", 72))
        yield self.field("tags", "Tags", " ".join(self.marked.tags), "words, with spaces between")
        yield self.field("title", "Title", _shown(self.marked.title), "in place of the editor's")
        yield self.field("note", "Note", _shown(self.marked.note), "only you can read it")
        yield self.tick("starred", "Star", "Starred", self.marked.starred)

    def action_submit(self) -> None:
        """Write only what was changed, since another machine may have marked the rest meanwhile."""
        before = self.marked
        tags = self.tags("tags")
        change = Change(
            starred=None if self.is_on("starred") == before.starred else not before.starred,
            add_tags=[tag for tag in tags if tag not in before.tags],
            remove_tags=[tag for tag in before.tags if tag not in tags],
            title=self.changed("title", before.title),
            note=self.changed("note", before.note),
        )
        self.save(lambda house: marks.mark(house, [self.session], change), "Saved the marks.")


class TagsDialog(_Saving):
    def __init__(self, sessions: Sequence[Session]) -> None:
        super().__init__(f"Tag {plural(len(sessions), 'session')}")
        self.sessions = sessions

    def fields(self) -> ComposeResult:
        yield self.field("add", "Add", hint="words, with spaces between")
        yield self.field("remove", "Take off")

    def action_submit(self) -> None:
        change = Change(add_tags=self.tags("add"), remove_tags=self.tags("remove"))
        self.save(lambda house: marks.mark(house, self.sessions, change), "Saved the tags.")


class NoteDialog(_Saving):
    def __init__(self, session: Session, seq: int, marked: Marked) -> None:
        super().__init__("Note on this message")
        self.session = session
        self.seq = seq
        self.before = next((each.note for each in marked.message_notes if each.seq == seq), None)

    def fields(self) -> ComposeResult:
        yield self.field("note", "Note", _shown(self.before), "only you can read it")

    def action_submit(self) -> None:
        change = Change(note=self.changed("note", self.before), seq=self.seq)
        message = "Saved the note." if self.text("note") else "The message has no note."
        self.save(lambda house: marks.mark(house, [self.session], change), message)


class SaveSearchDialog(_Saving):
    """With the name of a saved search, it edits that one, and an emptied query removes it."""

    def __init__(self, query: str, name: str = "") -> None:
        super().__init__("Save this search")
        self._query = query
        self._saved_as = name

    def fields(self) -> ComposeResult:
        yield self.field("name", "Name", self._saved_as, "as the palette will list it")
        yield self.field("query", "Query", self._query, "leave it empty to remove the search of this name")

    def action_submit(self) -> None:
        name = self.text("name")
        query = self.text("query")
        if query:
            self.save(
                lambda house: saved_searches.save_search(house, name, query), f"Saved {one_line(name)}."
            )
        else:
            self.save(lambda house: saved_searches.remove_search(house, name), f"Removed {one_line(name)}.")


def _shown(text: str | None) -> str:
    return one_line(text or "", 2 * marks.NOTE_CHARS)
