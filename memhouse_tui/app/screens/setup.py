"""Choosing this instance's house: the app's `install`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.widgets import Input, OptionList, Static

from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.connect import credentials
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house.client import check_url
from memhouse_engine.settings import Settings
from memhouse_engine.sync import send_scope
from memhouse_engine.sync.registry import Policy
from memhouse_engine.teams import administrators, invites, setup
from memhouse_engine.teams.invites import Login
from memhouse_engine.teams.server import ServerAdministrator
from memhouse_engine.upkeep import joining, leaving
from memhouse_engine.upkeep.joining import Joined
from memhouse_tui.app.keys import bind
from memhouse_tui.app.messages import SettingsChanged
from memhouse_tui.app.screens.dialogs import Confirm, Dialog
from memhouse_tui.app.screens.form import Form
from memhouse_tui.app.screens.sending import SendingDialog
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import safe

T = TypeVar("T")


class Move(NamedTuple):
    login: Login
    check: Callable[[Settings], object]
    """Refuses a login that would not work, and changes nothing."""
    save: Callable[[Settings], Settings]


class Setup(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("setup.choose", "enter", "Choose", "choose", priority=True),
    ]

    def __init__(self, reason: MemhouseError | None = None) -> None:
        super().__init__("Set up")
        self.reason = reason
        self._ways: dict[str, Callable[[], object]] = {}

    def body(self) -> ComposeResult:
        settings = shell(self).connection.settings
        push = self.app.push_screen
        self._ways = {
            "Take up an invitation": lambda: push(InvitationForm()),
            "Log in to a house as a member": lambda: push(LoginForm()),
            "Create a member on a ClickHouse server, as its administrator": lambda: push(
                LoginForm(administrator=True)
            ),
        }
        if settings.shared.get("USER") and joining.has_bundled_house():
            self._ways["Choose what goes to the team's house"] = self._choose_again
        if settings.shared.url:
            self._ways["Use the bundled house, on this machine alone"] = _Steps(self.app).leave
        now = f"Sessions are now kept {f'at {settings.url}' if settings.url else 'in the bundled house'}."
        if settings.team:
            now += f" Your team's is at {settings.team.url}."
        yield Static(safe(self.reason.cause, "$warning") if self.reason else safe(now))
        yield OptionList(*self._ways)

    @on(OptionList.OptionSelected)
    def action_choose(self) -> None:
        list(self._ways.values())[self.query_one(OptionList).highlighted or 0]()

    def _choose_again(self) -> None:
        known = shell(self).connection.settings.shared

        def move() -> Move:
            login = Login(known.url, known.get("USER"), credentials.member_password(known), known.database)
            return _as_member(known, login)

        self.jobs.run("login", move, _Steps(self.app).prepare)


def _as_member(known: Settings, typed: Login) -> Move:
    login = setup.with_known_fingerprint(known, typed)
    return Move(login, partial(setup.connect, login=login), partial(setup.install, login=login))


class _Steps:
    """The app runs them, so that closing a dialog in the meantime loses no outcome."""

    def __init__(self, app: App[Any], form: Form[None] | None = None) -> None:
        self._app = app
        self._form = form
        self._settings = shell(app).connection.settings
        self._unsent = ""

    def join(self, move: Move) -> None:
        if joining.has_bundled_house():
            self._confirm(move.login.url, move.login.user, lambda: self.prepare(move))
        else:
            self._confirm(move.login.url, move.login.user, lambda: self._switch(move.login, move.save))

    def leave(self) -> None:
        self._confirm("", "", lambda: self._switch(Login("", "", "", ""), setup.leave))

    def prepare(self, move: Move) -> None:
        settings = self._settings

        def work() -> Callable[[], SendingDialog]:
            self._unsent = leaving.prepare_move(settings, move.login.url, move.login.user)
            with joining.even_if_away(settings, move.login):
                move.check(settings.as_team())
            home = joining.open_home(settings, move.login)
            current = joining.current_choice(settings, move.login)
            return partial(
                SendingDialog, home, send_scope.repositories(home, current or Policy(pull=True)), current
            )

        def chosen(policy: Policy | None) -> None:
            if policy is None:
                self._say("Nothing was changed.")
                return
            self._say("Sending…")
            self._run(
                lambda: self._outcome(move.login, joining.join(settings, move.login, move.save, policy)),
                self._done,
            )

        def ask(dialog: Callable[[], SendingDialog]) -> None:
            self._app.push_screen(dialog(), chosen)

        self._say("Checking the login, and listing your repositories…")
        self._run(work, ask)

    def _switch(self, login: Login, change: Callable[[Settings], Settings]) -> None:
        def work() -> tuple[str, str]:
            self._unsent = leaving.prepare_move(self._settings, login.url, login.user)
            setup.restart_shipper(change(self._settings))
            return self._outcome(login)

        self._say("Checking the login and the tables…")
        self._run(work, self._done)

    def _confirm(self, url: str, user: str, go_on: Callable[[], None]) -> None:
        if not shell(self._app).jobs.running("set up"):
            direct = bool(url) and not joining.has_bundled_house()
            details = [
                setup.question(url, user, direct=direct),
                *setup.cautions(self._settings, url, user, direct=direct),
            ]
            question = Confirm("Use this house?", "\n\n".join(details), yes="Use it")
            self._app.push_screen(question, lambda yes: go_on() if yes else None)

    def _outcome(self, login: Login, joined: Joined | None = None) -> tuple[str, str]:
        """Return what to say, and any warning."""
        said = f"You are {login.user} at {login.url}." if login.url else "You are back in the bundled house."
        warning = f"{self._unsent} {setup.overridden(self._settings.reloaded())}".strip()
        if joined and joined.synced.error:
            return said, f"{joined.describe()} {warning}"
        return f"{said} {joined.describe()}" if joined else said, warning

    async def _done(self, outcome: tuple[str, str]) -> None:
        said, warning = outcome
        self._app.post_message(SettingsChanged())
        await shell(self._app).close_dialogs()
        self._app.notify(f"{said} {warning}", severity="warning" if warning else "information")

    def _run(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        shell(self._app).jobs.run("set up", work, done, self._failed)

    def _say(self, text: str) -> None:
        if self._form and self._form.is_attached:
            self._form.say(safe(text, "$warning"))
        else:
            self._app.notify(text)

    def _failed(self, error: MemhouseError) -> None:
        if self._form and self._form.is_attached:
            self._form.complain(error)
        else:
            self._app.notify(str(error), severity="error")


class InvitationForm(Form[None]):
    def __init__(self) -> None:
        super().__init__("Take up an invitation")

    def fields(self) -> ComposeResult:
        yield self.field("file", "File", hint="invite-NAME.env")

    def on_mount(self) -> None:
        folder = shell(self).connection.folder
        entry = self.query_one(Input)

        def offer(found: list[Path]) -> None:
            if len(found) == 1 and not entry.value:
                entry.insert_text_at_cursor(safe(found[0].name).plain)

        self.say(safe("Its password is changed to one that only you have, and the file is deleted.", "dim"))
        self.jobs.run("look", lambda: list(folder.glob("invite-*.env")), offer)

    def action_submit(self) -> None:
        connection = shell(self).connection
        typed = self.text("file")

        def read() -> Move:
            if not typed:
                raise UsageError("Give the path of the file that you were sent.")
            file = connection.folder / Path(typed.strip("'\"")).expanduser()
            login, _ = invites.read_login(file)
            return Move(login, partial(setup.check_invitation, file=file), partial(setup.join, file=file))

        self.jobs.run("read", read, _Steps(self.app, self).join, self.complain)


class LoginForm(Form[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("setup.sql", "ctrl+y", "Copy the SQL with which a DBA creates this member", "SQL for a DBA"),
    ]

    def __init__(self, *, administrator: bool = False) -> None:
        super().__init__("Create a member" if administrator else "Log in")
        self.administrator = administrator

    def fields(self) -> ComposeResult:
        settings = shell(self).connection.settings.shared
        yield self.field("url", "URL", settings.url, "https://HOST:PORT")
        yield self.field("user", "Member", settings.get("USER"))
        yield self.field("password", "Password", hint="made up if left empty" * self.administrator)
        yield self.field("database", "Database", settings.database)
        if not self.administrator:
            yield self.field("fingerprint", "Fingerprint", hint="if `serve` printed one")
        else:
            yield self.field("admin", "Administrator", settings.get("ADMIN_USER"))
            yield self.field("admin-password", "Its password")
            yield self.tick("keep", "Keep", "Save the administrator's login, for invitations")
            yield self.tick("adopt", "Adopt", "Give the member the tables already under that name")

    def action_submit(self) -> None:
        url, user, password, database = map(self.text, ("url", "user", "password", "database"))
        password = password or new_secret() * self.administrator
        fingerprint = "" if self.administrator else self.text("fingerprint")
        login = Login(url.rstrip("/"), user, password, database, fingerprint)
        try:
            check_url(url)
            if not (user and database and (not self.administrator or self.text("admin"))):
                raise UsageError("Fill in each name.")
        except MemhouseError as error:
            self.complain(error)
        else:
            _Steps(self.app, self).join(self._move(login))

    def _move(self, login: Login) -> Move:
        if not self.administrator:
            return _as_member(shell(self).connection.settings.shared, login)
        user = self.text("admin")
        password = self.text("admin-password")
        adopt = self.is_on("adopt")
        keep = self.is_on("keep")

        def admin(settings: Settings) -> ServerAdministrator:
            there = settings.overridden(DB=login.database)
            return administrators.server_administrator(there, login.url, user, password)

        return Move(
            login,
            lambda settings: setup.check_provision(admin(settings), login, adopt=adopt),
            lambda settings: setup.provision(settings, admin(settings), login, adopt=adopt, keep_admin=keep),
        )

    def action_sql(self) -> None:
        try:
            shell(self).copy(
                setup.provision_sql(*map(self.text, ("database", "user", "password"))), "the SQL"
            )
        except MemhouseError as error:
            self.complain(error)
