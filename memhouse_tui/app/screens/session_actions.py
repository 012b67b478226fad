"""What can be done with sessions from a list or the reader. Each screen is imported when it is first used."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.dom import DOMNode

from memhouse_engine.base.text import plural
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app import messages
from memhouse_tui.app.screens.dialogs import Picker
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line

Sessions = Sequence[Session]


def star(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.marks import toggle_star

    toggle_star(node, sessions)


def hide(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.marks import toggle_hidden

    toggle_hidden(node, sessions)


def mark(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.marks import edit_marks

    edit_marks(node, sessions)


def export(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.export import ExportDialog

    node.app.push_screen(ExportDialog(sessions))


def share(node: DOMNode, sessions: Sessions) -> None:
    """Someone alone in their house is offered the export instead."""
    from memhouse_engine.teams.shares import other_members
    from memhouse_tui.app.screens.export import ExportDialog

    app = node.app
    connection = shell(node).connection

    def offer(others: list[str] | None) -> None:
        if others == []:
            app.push_screen(ExportDialog(sessions, to_send=True))
        else:
            app.post_message(messages.ShareSession(sessions[0], sessions[1:]))

    shell(node).jobs.run("members", lambda: other_members(connection.house().team), offer)


def forget(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.forget import ForgetDialog

    node.app.push_screen(ForgetDialog([f"{session.owner}@{session.family}" for session in sessions]))


def hand_over(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.handoff import HandoffDialog

    node.app.push_screen(HandoffDialog(sessions[0]))


def show_changes(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_tui.app.screens.changes import ChangesScreen

    node.app.push_screen(ChangesScreen(sessions[0]))


def show_similar(node: DOMNode, sessions: Sessions) -> None:
    from memhouse_engine.base.timespan import age
    from memhouse_engine.query.recall import Recalled, RecallHit, similar
    from memhouse_tui.app.theme import joined

    app = node.app
    connection = shell(node).connection

    def read(hit: RecallHit | None) -> None:
        if hit:
            app.post_message(messages.OpenSession(hit.within, hit.seq, list(hit.words)))

    def offer(found: Recalled) -> None:
        if not found.hits:
            app.notify("No other session is much like this one.", severity="warning")
            return
        now = connection.now()
        rows = [
            joined(line(h.session.name, limit=50), h.session.project, age(h.ended, now)) for h in found.hits
        ]
        app.push_screen(Picker("Sessions like this one", zip(rows, found.hits, strict=True)), read)

    shell(node).jobs.run("similar", lambda: similar(connection.cached_house(), sessions[0]), offer)


class SessionAction(NamedTuple):
    label: str
    run: Callable[[DOMNode, Sessions], None]
    takes_several: bool


MENU = (
    SessionAction("Star, or take the star off", star, True),
    SessionAction("Tag, retitle or add a note", mark, True),
    SessionAction("Export as Markdown or a web page", export, True),
    SessionAction("Share", share, True),
    SessionAction("Hand over to another agent", hand_over, False),
    SessionAction("Show its files and commits", show_changes, False),
    SessionAction("List sessions like this one", show_similar, False),
    SessionAction("Hide from lists, briefs and digests, or unhide", hide, True),
    SessionAction("Forget for good", forget, True),
)


def offer_menu(node: DOMNode, sessions: Sessions) -> None:
    """Ask which action to take on these sessions, and take it."""

    def chosen(action: SessionAction | None) -> None:
        if action:
            action.run(node, sessions)

    actions = [action for action in MENU if action.takes_several or len(sessions) == 1]
    heading = sessions[0].name if len(sessions) == 1 else plural(len(sessions), "ticked session")
    node.app.push_screen(Picker(heading, ((line(action.label), action) for action in actions)), chosen)
