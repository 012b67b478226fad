"""The Invites pane's forms for running a house: its gate, a member's groups, and its limits."""

from pathlib import Path

from textual.app import ComposeResult

from memhouse_engine.base.text import plural
from memhouse_engine.bundled.gate_process import Options
from memhouse_engine.errors import UsageError
from memhouse_engine.gate.launch import open_gate
from memhouse_engine.house import quota
from memhouse_engine.house.plan import Limits
from memhouse_engine.teams import groups, limits
from memhouse_engine.teams.backend import Administrator, Manager
from memhouse_engine.teams.groups import Regrouping
from memhouse_engine.teams.members import Member
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.screens.form import Form
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import safe


class GateForm(Form[Options]):
    """It closes once the gate is open."""

    HELP = """
The gate lets invited members reach this house. 127.0.0.1 is for other accounts
on this machine, and 0.0.0.0 for every network, with HTTPS. It stays open after
the app ends.
"""

    def __init__(self) -> None:
        super().__init__("Open the gate")

    def fields(self) -> ComposeResult:
        default = Options()
        yield self.field(
            "listen", "Listen on", f"{default.host}:{default.port}", "0.0.0.0:8124 for every network"
        )
        yield self.field("certificate", "Certificate", hint="a PEM file; or it makes its own")
        yield self.field("key", "Its key", hint="unless that file holds it too")

    def action_submit(self) -> None:
        if self.text("key") and not self.text("certificate"):
            self.complain(UsageError("A key needs its certificate."))
            return
        settings = shell(self).connection.settings
        listen = self.text("listen")
        certificate = self._file("certificate")
        tls = (certificate, self._file("key")) if certificate else None
        self.say(safe("Opening it…", "dim"))
        self.jobs.run("open", lambda: open_gate(settings, listen, tls), self.close_with, self.complain)

    def _file(self, id: str) -> Path | None:
        return shell(self).connection.folder / Path(self.text(id)).expanduser() if self.text(id) else None


class GroupsForm(Form[list[Regrouping]]):
    """It closes with the changes that put a member in the groups that were typed, and in no others."""

    def __init__(self, admin: Manager, member: Member) -> None:
        super().__init__(f"The groups of {member.name}")
        self.admin = admin
        self.member = member

    def fields(self) -> ComposeResult:
        yield self.field(
            "groups", "Groups", ", ".join(self.member.groups), "backend, ops; a new name makes one"
        )

    def action_submit(self) -> None:
        typed = self.text("groups")
        self.jobs.run(
            "check", lambda: groups.propose_for(self.admin, self.member, typed), self._ask, self.complain
        )

    def _ask(self, changes: list[Regrouping]) -> None:
        details = [line for change in changes if change.needs_consent for line in change.describe()]
        if not details:
            self.close_with(changes)
            return
        question = Confirm(f"Change the groups of {self.member.name}?", "\n".join(details), yes="Change")
        self.app.push_screen(question, lambda yes: self.close_with(changes) if yes else None)


class LimitsForm(Form[Limits]):
    """It closes with limits whose effect has been shown and agreed to."""

    def __init__(self, admin: Administrator, held: Limits) -> None:
        super().__init__("The house's limits")
        self.admin = admin
        self.held = held
        self.shown_quota = quota.size(held.quota) if held.quota else ""

    def fields(self) -> ComposeResult:
        yield self.field("quota", "Quota", self.shown_quota, "none; or for each member, such as 20GB")
        yield self.field("retention", "Keep for days", self.held.retention_days or "", "for ever")

    def action_submit(self) -> None:
        settings = shell(self).connection.settings.shared
        # The quota is shown rounded, so one that was not touched is not read back.
        typed_quota = None if self.text("quota") == self.shown_quota else self.text("quota") or "off"
        typed_retention = self.text("retention") or "off"

        def survey() -> limits.LimitsReport:
            return limits.survey(
                settings, self.admin, limits.changed(self.held, typed_quota, typed_retention, None)
            )

        self.jobs.run("check", survey, self._ask, self.complain)

    def _ask(self, survey: limits.LimitsReport) -> None:
        lines = [survey.retention]
        if survey.expired:
            lines.append(f"That erases {plural(survey.expired, 'session')} that old already.")
        lines += (f"{use.member} uses {use.used}; quota: {use.allowed}" for use in survey.members)
        question = Confirm("Set these limits?", "\n".join(lines), yes="Set")
        self.app.push_screen(question, lambda yes: self.close_with(survey.limits) if yes else None)
