"""The Sharing pane: who reads my sessions, and whose I read."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import Static

from memhouse_engine.base.text import plural
from memhouse_engine.base.timespan import local_time
from memhouse_engine.house.scope import as_typed
from memhouse_engine.query.language.parser import as_filter
from memhouse_engine.teams import administrators, shares
from memhouse_engine.teams.backend import backend_of
from memhouse_engine.teams.proposal import Proposal
from memhouse_engine.teams.shares import GivenShare, ReceivedShare
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.messages import OpenSearch, ShareSession
from memhouse_tui.app.panes.access import AccessPane
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.screens.share import ReadersDialog, ShareBuilder, confirmation
from memhouse_tui.app.theme import safe
from memhouse_tui.app.widgets.table import Table


class SharingPane(AccessPane):
    HELP = """
A share lets a member or a @group read some or all of your sessions. The house
enforces it. They can change nothing, and get none of your original files.

Revoking ends their access, but cannot take back what they have copied. Muting
keeps what someone shares with you out of your searches.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("sharing.open", "enter", "Change this share, or read these sessions", "open", priority=True),
        bind("sharing.new", "n", "Share sessions with a member", "share"),
        bind("sharing.revoke", "d,delete", "Revoke this share", "revoke"),
        bind("sharing.mute", "m", "Mute this share, or read it again", "mute"),
        bind("sharing.readers", "w", "Show who has read my sessions", "who read"),
        bind("sharing.other", "tab", "Go to the other list", "other list"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.given = Table[GivenShare]("reader", "sessions", "ends", "scope", right=[1])
        self.received = Table[ReceivedShare]("owner", "sessions", right=[1])
        self.others: list[str] | None = None
        self.is_alone = False

    def lists(self) -> ComposeResult:
        yield Static(id="alone", classes="section")
        yield Static("Who reads mine", classes="heading")
        yield self.given
        yield Static(id="none-given", classes="muted")
        yield Static("Whose I read", classes="heading")
        yield self.received
        yield Static("Nobody shares theirs with you yet.", id="none-received", classes="muted")

    def reload(self) -> None:
        connection = self.connection

        def ask() -> tuple[list[GivenShare], list[ReceivedShare], list[str] | None]:
            house = connection.house().team
            return shares.given(house), shares.received(house), shares.other_members(house)

        self.load(ask, lambda answer: self._show(*answer))

    def _show(self, given: list[GivenShare], received: list[ReceivedShare], others: list[str] | None) -> None:
        self.others = others
        self.given.fill((s, (s.reader, f"{s.sessions:,}", s.ends, s.scope)) for s in given)
        self.received.fill((s, (s.owner, s.extent)) for s in received)
        self.given.display = bool(given)
        self.received.display = bool(received)
        self.is_alone = alone = others == [] and not given and not received
        self.refresh_bindings()
        self.query(".heading").set(display=not alone)
        self.query_one("#none-received").display = not received and not alone
        explanation = self.query_one("#alone", Static)
        explanation.display = alone
        invite = key_for(self.screen, "pane.invites")
        explanation.update(
            safe(f"Only you read your sessions. To share some, first invite a teammate: {invite}.")
        )
        next_step = f"{key_for(self.screen, 'sharing.new')} shares some or all of your sessions."
        hint = self.query_one("#none-given", Static)
        hint.update(safe(f"Nobody. {next_step}"))
        hint.display = not given and not alone
        if any(share.paused for share in given):
            confirm = key_for(self.screen, "sharing.open")
            hint.update(safe(f"A paused share gives nothing until {confirm} confirms it.", "$warning"))
            hint.display = True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        applies = {
            "new": not self.is_alone,
            "open": not self.has_focus,
            "revoke": self.given.has_focus,
            "mute": self.received.has_focus,
            "other": bool(self.given.items and self.received.items),
        }
        return applies.get(action, True)

    def receive(self, message: Message) -> None:
        if isinstance(message, ShareSession):
            sessions = [message.session, *message.others]
            connection = self.connection

            def addresses() -> str:
                catalog = connection.cached_house().catalog()
                heads = (catalog.family(session).head for session in sessions)
                return as_typed(dict.fromkeys(map(catalog.address, heads)))

            self.jobs.run("address", addresses, lambda refs: self._build({"session": refs}, adding=True))

    def action_other(self) -> None:
        self.screen.focus_next()

    def action_new(self) -> None:
        self._build({"reader": self.others[0]} if self.others and len(self.others) == 1 else {})

    def action_open(self) -> None:
        if self.received.has_focus and (theirs := self.received.selected):
            self.post_message(OpenSearch(as_filter("user", theirs.owner)))
        elif (share := self.given.selected) and share.paused:
            self._resume(share.reader)
        elif share:
            left = share.expires and max(
                round((share.expires - self.connection.now().timestamp()) / 86400), 1
            )
            self._build({"reader": share.reader, "days": str(left or ""), **share.scope.typed()})

    def action_revoke(self) -> None:
        if not (share := self.given.selected):
            return
        connection = self.connection
        reader = share.reader
        if share.is_revoked:
            self._lift(reader)
            return

        def revoke() -> str:
            shares.revoke(connection.house().team, reader)
            if groups := shares.groups_that_reach(connection.house().team, reader):
                return f"{reader} now reads only what you share with {', '.join(groups)}."
            return f"{reader} no longer reads your sessions."

        details = f"{reader} now reads {plural(share.sessions, 'session')}: {share.scope}."
        question = Confirm(f"Revoke the share with {reader}?", details, yes="Revoke")
        self.app.push_screen(question, lambda yes: self.change(reader, revoke) if yes else None)

    def _lift(self, reader: str) -> None:
        connection = self.connection

        def lift() -> str:
            shares.lift(connection.house().team, reader)
            return f"The exclusions for {reader} are lifted."

        def ask(details: str) -> None:
            question = Confirm(f"Lift the exclusions for {reader}?", details, yes="Lift")
            self.app.push_screen(question, lambda yes: self.change(reader, lift) if yes else None)

        self.jobs.run("lift", lambda: shares.describe_lifting(connection.house().team, reader), ask)

    def action_mute(self) -> None:
        if not (share := self.received.selected):
            return
        connection = self.connection

        def switch() -> str:
            shares.set_muted(connection.house().team, share.owner, muted=not share.muted)
            return f"{share.owner} is {'no longer muted' if share.muted else 'muted'}."

        self.change(share.owner, switch)

    def action_readers(self) -> None:
        connection = self.connection

        def ask() -> str:
            house = connection.house().team
            lines = [
                f"{read.reader}: last {local_time(read.last)}, on {plural(read.days, 'day')} in all"
                for read in administrators.readings(house)
            ]
            return "\n".join([*(lines or ["No read is on record."]), "", backend_of(house).read_log_note])

        self.jobs.run("readers", ask, lambda text: self.app.push_screen(ReadersDialog(text)))

    def _resume(self, reader: str) -> None:
        connection = self.connection

        def ask(proposal: Proposal) -> None:
            self.app.push_screen(confirmation(proposal), lambda yes: self._grant(proposal if yes else None))

        self.jobs.run("resume", lambda: shares.propose_resuming(connection.house().team, reader), ask)

    def _build(self, values: dict[str, str], *, adding: bool = False) -> None:
        self.app.push_screen(ShareBuilder(values, adding=adding), self._grant)

    def _grant(self, proposal: Proposal | None) -> None:
        if not proposal:
            return
        connection = self.connection

        def grant() -> str:
            shares.grant(connection.house().team, proposal.share)
            return f"{proposal.share.reader} now reads {plural(proposal.sessions, 'session')}."

        self.change(proposal.share.reader, grant)
