"""What every pane starts from."""

from typing import ClassVar

from textual.containers import Vertical
from textual.message import Message

from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.shell import shell
from memhouse_tui.connection import Connection


class Pane(Vertical):
    """One tab of the app.

    To add a pane:
    1. Subclass this in a module of `panes/`, and add a line to `PANES`.
    2. Build it in `compose`, from the shared classes in app.tcss, `widgets.table.Table` and
       `widgets.notice.Notice`. Rules of its own go in `DEFAULT_CSS`. Stored text goes through `look.safe`
       or `look.line`.
    3. Fetch in `reload`: `self.jobs.run("load", lambda: work(self.connection.house()), self.show)`.
    4. Declare keys with `keys.bind`; the footer, the help and the palette pick them up. Ctrl+N, Ctrl+P,
       Ctrl+C, Ctrl+D and the F keys are the app's.
    5. Ask with `screens.dialogs` (`Confirm`, `Picker`, or a `Dialog` of your own), tell with `self.notify`,
       copy with `shell(self).copy`, and reach other panes with `messages`.
    6. Test it with `tests.support.app`, and add a scene to tests/app/scenes.py: that is both its
       snapshot and its screenshot.
    """

    HELP: ClassVar[str] = ""
    """Plain text, shown below the keys in the help."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(self)

    @property
    def connection(self) -> Connection:
        return shell(self).connection

    def reload(self) -> None:
        """Called each time the pane is shown, and while it shows whenever sessions come or go."""

    def receive(self, message: Message) -> None:
        """Called with a message that the app routed here, once the pane shows."""

    def take_focus(self) -> None:
        """Keys reach a pane only through the focus, so a pane with nothing to focus takes it itself."""
        inside = (widget for widget in self.screen.focus_chain if self in widget.ancestors)
        target = next(inside, self)
        self.can_focus = target is self
        self.screen.set_focus(target)
