"""The Invites pane: the house's members, and bringing in new ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from memhouse_engine.bundled.gate_process import Options
from memhouse_engine.gate.launch import close_gate
from memhouse_engine.house.plan import Limits
from memhouse_engine.teams import administrators, groups, invites, limits, members
from memhouse_engine.teams.backend import Administrator, Backend, Manager, backend_of
from memhouse_engine.teams.groups import Regrouping
from memhouse_engine.teams.invites import Invited, Offer
from memhouse_engine.teams.members import Member
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.panes.access import AccessPane
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.screens.house_forms import GateForm, GroupsForm, LimitsForm
from memhouse_tui.app.screens.invite import AdministratorForm, InviteForm
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line, safe
from memhouse_tui.app.widgets.table import Table

_TONES = {"invited": "$warning", "expired": "$error", "removed": "dim", "unknown": "dim"}


@dataclass
class Overview:
    members: list[Member]
    manager: Manager | None
    """It may invite, group and remove members."""
    admin: Administrator | None
    """It may do the rest as well."""
    backend: Backend
    url: str
    """Where others reach the house. It is empty while a bundled house's gate is closed."""


class InvitesPane(AccessPane):
    HELP = """
An invitation is a file with a password that expires. Send it privately; the
invitee runs `memhouse-tui install --env FILE`, which changes the password.

A new member reads nobody's sessions until someone shares them. Removing a
member ends their login and their shares, and keeps their sessions until
you remove them a second time.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("invites.new", "n", "Invite a new member", "invite"),
        bind("invites.reissue", "r", "Issue this invitation again", "re-issue"),
        bind("invites.remove", "d,delete", "Remove this member", "remove"),
        bind("invites.gate", "g", "Open or close the gate", "gate"),
        bind("invites.groups", "e", "Edit this member's groups", "groups"),
        bind("invites.promote", "p", "Make this member an administrator, or undo that"),
        bind("invites.limits", "l", "Set a quota, and how long sessions are kept"),
        bind("invites.administer", "a", "Log in as the administrator", "administrator"),
        bind("access.setup", "s", "Take up an invitation, or use another house", "join"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table = Table[Member]("member", "state", "reads")
        self.overview: Overview | None = None
        self._logged_in: Administrator | None = None

    def lists(self) -> ComposeResult:
        yield Static("Members", classes="heading")
        yield self.table
        yield Static(id="standing", classes="section")

    def reload(self) -> None:
        connection = self.connection
        logged_in = self._logged_in
        settings = connection.settings.shared

        def ask() -> Overview:
            house = connection.house().team
            here = logged_in and logged_in.client.locate().url == settings.url
            admin = logged_in if here else administrators.own_administrator(settings)
            backend = backend_of(house)
            manager = admin or backend.deputy()
            listed = members.list_members(manager) if manager else members.members_known_to(house)
            return Overview(listed, manager, admin, backend, invites.public_url(settings))

        self.load(ask, self._show)

    def _show(self, overview: Overview) -> None:
        self.overview = overview
        self.table.fill(
            (m, (m.label, line(m.status, _TONES.get(m.state, "")), m.reach)) for m in overview.members
        )
        self.call_after_refresh(self._explain, overview)

    def _explain(self, overview: Overview) -> None:
        new = key_for(self.screen, "invites.new")
        administer = key_for(self.screen, "invites.administer")
        if overview.manager:
            gate = key_for(self.screen, "invites.gate")
            closed = f"Nobody else can reach this house until {gate} opens its gate."
            reached = f"Members reach this house at {overview.url}." if overview.url else closed
            said = safe(f"{reached} {new} invites someone.", "dim")
        elif not overview.backend.takes_administrator_login:
            said = safe("You are not this house's administrator.", "$warning")
            said += " Its owner invites and removes members, on the machine that runs it."
        else:
            said = safe("You are not this house's administrator.", "$warning")
            said += f" {new} writes an invitation and the SQL for a DBA to run; {administer} logs in as one."
        self.query_one("#standing", Static).update(said)

    def on_data_table_row_highlighted(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        overview = self.overview
        member = self.table.selected
        manager = overview and overview.manager
        admin = overview and overview.admin
        can_log_in = overview and overview.backend.takes_administrator_login
        state = member.state if member else None
        is_another = member and manager and member.name != manager.owner
        applies = {
            "new": manager or can_log_in,
            "reissue": manager and state in ("invited", "expired"),
            "remove": is_another and (admin or state != "removed"),
            "gate": admin and overview and overview.backend.has_gate,
            "groups": manager and state not in (None, "removed"),
            "promote": admin and is_another and state == "active",
            "limits": admin,
            "administer": can_log_in and not admin,
        }
        return bool(applies.get(action, True))

    def action_new(self) -> None:
        self._invite()

    def action_reissue(self) -> None:
        if member := self.table.selected:
            self._invite(member.name)

    def _invite(self, again: str = "") -> None:
        if not (overview := self.overview):
            return
        settings = self.connection.settings.shared
        admin = overview.manager

        def agreed(offer: Offer | None) -> None:
            if offer and admin:
                self.change(offer.name, lambda: "\n".join(invites.invite(settings, admin, offer).describe()))
            elif offer:
                now = int(self.connection.now().timestamp())
                self.jobs.run(
                    "sql", lambda: invites.invite_through_dba(settings, offer, now), self._offer_sql
                )

        self.app.push_screen(InviteForm(admin, overview.url, self.connection.folder, again), agreed)

    def _offer_sql(self, invited: Invited) -> None:
        self.query_one("#outcome", Static).update(safe("\n".join(invited.describe()), "$success"))
        question = Confirm("Copy the SQL, for a DBA to run?", invited.sql, yes="Copy")
        self.app.push_screen(question, lambda yes: shell(self).copy(invited.sql, "the SQL") if yes else None)

    def _change_if_agreed(self, question: Confirm, what: str, work: Callable[[], str]) -> None:
        self.app.push_screen(question, lambda yes: self.change(what, work) if yes else None)

    def action_remove(self) -> None:
        if not (self.overview and (manager := self.overview.manager) and (member := self.table.selected)):
            return
        if member.state == "removed" and self.overview.admin:
            self._purge(self.overview.admin, member.name)
            return
        settings = self.connection.settings.shared

        def remove() -> str:
            members.remove_member(settings, manager, member.name)
            return f"{member.name} can no longer log in. Their sessions are kept."

        details = "Their login ends, and so does every share to or from them. Their sessions are kept."
        self._change_if_agreed(Confirm(f"Remove {member.name}?", details, yes="Remove"), member.name, remove)

    def _purge(self, admin: Administrator, name: str) -> None:
        settings = self.connection.settings.shared

        def purge() -> str:
            members.purge_member(settings, admin, name)
            return f"{name} is gone, with every session."

        details = "Their tables are dropped. Only a backup can bring them back."
        self._change_if_agreed(Confirm(f"Erase every session of {name}?", details, yes="Erase"), name, purge)

    def action_gate(self) -> None:
        settings = self.connection.settings.shared

        def close() -> str:
            close_gate(settings)
            return "The gate is closed."

        def opened(gate: Options | None) -> None:
            if gate:
                self.change("gate", lambda: f"The gate is open at {gate.url}.")

        if self.overview and self.overview.url:
            details = "No other member can ship or read until it is opened again."
            self._change_if_agreed(Confirm("Close the gate?", details, yes="Close"), "gate", close)
        else:
            self.app.push_screen(GateForm(), opened)

    def action_groups(self) -> None:
        if not (self.overview and (manager := self.overview.manager) and (member := self.table.selected)):
            return
        settings = self.connection.settings.shared

        def regroup(changes: list[Regrouping]) -> str:
            for change in changes:
                groups.regroup(settings, manager, change)
            return " ".join(change.outcome for change in changes)

        def agreed(changes: list[Regrouping] | None) -> None:
            if changes:
                self.change(member.name, lambda: regroup(changes))

        self.app.push_screen(GroupsForm(manager, member), agreed)

    def action_promote(self) -> None:
        if not (
            (overview := self.overview) and (admin := overview.admin) and (member := self.table.selected)
        ):
            return
        settings = self.connection.settings.shared
        folder = self.connection.folder
        name = member.name

        def promote() -> str:
            return "\n".join(members.promote(settings, admin, name, folder).describe())

        def demote() -> str:
            members.demote(settings, admin, name)
            return f"{name} is no longer an administrator."

        if member.administrator:
            self._change_if_agreed(Confirm(f"Make {name} a plain member again?"), name, demote)
        else:
            self._change_if_agreed(
                Confirm(f"Make {name} an administrator?", admin.promotion_warning), name, promote
            )

    def action_limits(self) -> None:
        if not (self.overview and (admin := self.overview.admin)):
            return
        settings = self.connection.settings.shared

        def set_limits(wanted: Limits) -> str:
            limits.set_limits(settings, admin, wanted)
            return f"The limits are set. {admin.limits_note}".strip()

        def agreed(wanted: Limits | None) -> None:
            if wanted is not None:
                self.change("limits", lambda: set_limits(wanted))

        self.jobs.run(
            "limits", admin.limits, lambda held: self.app.push_screen(LimitsForm(admin, held), agreed)
        )

    def action_administer(self) -> None:
        def logged_in(admin: Administrator | None) -> None:
            self._logged_in = admin
            self.reload()

        self.app.push_screen(AdministratorForm("Log in as the administrator"), logged_in)
