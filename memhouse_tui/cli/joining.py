"""The steps of `install` once the login is known: asking what to send, saving the login, and sending."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import one_line
from memhouse_tui.cli.common import answer, confirm, note, settings, table
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from msgspec import Struct

    from memhouse_engine.house.house import House
    from memhouse_engine.settings import Settings
    from memhouse_engine.sync.machines import Synced
    from memhouse_engine.sync.registry import Policy
    from memhouse_engine.sync.send_scope import Repository
    from memhouse_engine.teams.invites import Login

Save = Callable[["Settings"], "Settings"]
"""Saves the login in the settings that it is given."""


@dataclass
class Joining:
    instance: "Settings"
    only: tuple[str, ...]
    everything: bool
    pull: bool
    asked_direct: bool
    yes: bool
    keep_shares: bool

    @property
    def is_direct(self) -> bool:
        from memhouse_engine.upkeep.joining import has_bundled_house

        return self.asked_direct or not has_bundled_house()

    @property
    def target(self) -> "Settings":
        """The settings to save the login in."""
        return self.instance if self.is_direct else self.instance.as_team()

    def confirm(self, url: str, user: str, *, always: bool = False) -> None:
        from memhouse_engine.teams import setup
        from memhouse_engine.upkeep import leaving

        is_direct = bool(url) and self.is_direct
        if is_direct and (self.only or self.pull):
            raise click.UsageError("With no bundled house here, every session goes to the team's. Use WSL.")
        if unsent := leaving.prepare_move(
            self.instance, url, user, direct=is_direct, keep_shares=self.keep_shares
        ):
            note(unsent)
        for caution in setup.cautions(self.instance, url, user, direct=is_direct):
            note(caution)
        sends_all_unasked = is_direct and not (self.asked_direct or self.everything or self.instance.url)
        if always or sends_all_unasked or setup.replaces_login(self.instance, url, user):
            confirm(setup.question(url, user, direct=is_direct), self.yes)

    def leave(self) -> None:
        from memhouse_engine.teams import setup

        self.confirm("", "")
        left = setup.leave(self.instance)
        _report(left, [], [], setup.restart_shipper(left))

    def run(self, login: "Login", save: Save) -> None:
        (self._ship_directly if self.is_direct else self._add_team)(login, save)

    def _ship_directly(self, _: "Login", save: Save) -> None:
        from memhouse_engine.teams import setup
        from memhouse_tui.cli.ship import ship_once

        joined = save(self.instance)
        try:
            report, lines = ship_once(joined)
        finally:
            is_shipping = setup.restart_shipper(joined)
        _report(joined, [report], lines, is_shipping)

    def _add_team(self, login: "Login", save: Save) -> None:
        from memhouse_engine.errors import MemhouseError
        from memhouse_engine.upkeep import joining
        from memhouse_tui.cli.ship import ship_once

        current = joining.current_choice(self.instance, login)
        if not (current or self.only or self.everything or self.pull or self.yes or sys.stdin.isatty()):
            cause = "Nothing was changed: there is no terminal to ask on what the team's house is sent."
            raise MemhouseError(cause, "Add --only SCOPE, or --yes to send everything.")
        with progress_bar("Bringing your sessions home") as advance:
            home = joining.open_home(self.instance, login, advance)
        report, lines = ship_once(home.settings)
        policy = self._policy(home, current)
        with progress_bar("Sending") as advance:
            joined = joining.join(self.instance, login, save, policy, advance)
        lines.append(joined.describe())
        lines += (f"  {problem}" for problem in joined.synced.problems)
        sending = joining.Sending(
            str(policy), joined.synced.sent, joined.synced.withdrawn, joined.synced.error
        )
        _report(joined.team, [report, sending], lines, joined.is_shipping)
        if _has_failed(joined.synced):
            raise SystemExit(1)

    def _policy(self, home: "House", current: "Policy | None") -> "Policy":
        from memhouse_engine.sync import send_scope
        from memhouse_engine.sync.registry import Policy
        from memhouse_engine.teams.preview import unmatched_terms

        if self.only:
            policy = send_scope.of_scope(home, self.only)
        elif self.everything or self.pull:
            policy = Policy(pull=self.pull)
        elif self.yes or not sys.stdin.isatty():
            policy = current or Policy()
        else:
            return _ask(home, current)
        note("\n".join(_listing(send_scope.repositories(home, policy), "to send")))
        if policy.scope and (unmatched := unmatched_terms(home, policy.scope)):
            note(f"Note: no session has {one_line(', '.join(unmatched), 1000)}. Check the spelling.")
        return policy


def _has_failed(synced: "Synced") -> bool:
    return bool(synced.error or synced.problems)


def _ask(home: "House", current: "Policy | None") -> "Policy":
    from memhouse_engine.sync import send_scope
    from memhouse_engine.sync.registry import Policy

    repositories = send_scope.repositories(home, current or Policy(pull=True))
    note("\n".join([*_listing(repositories, "sent" if current else ""), "", *send_scope.EXPLANATION]))

    def read(text: str) -> Policy:
        word = text.strip().lower()
        if current and word == "keep":
            return current
        if word in ("all", "none"):
            return Policy(pull=word == "none")
        numbers = _numbers(word, len(repositories))
        return send_scope.of_repositories(home, [repositories[number - 1] for number in numbers])

    question = "Send which? Numbers such as 1,3-5, or all, or none"
    policy: Policy = click.prompt(question, "keep" if current else None, value_proc=read, err=True)
    return policy


def _numbers(text: str, highest: int) -> list[int]:
    numbers: list[int] = []
    for word in re.split(r"[\s,]+", text.strip(", ")):
        span = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word)
        if not (span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= highest):
            raise click.UsageError(f"{one_line(word)!r} is not in the list.")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return sorted(set(numbers))


def _listing(repositories: list["Repository"], chosen: str) -> list[str]:
    """`chosen` heads the column of the sessions that a policy takes in. Without it there is none."""
    if not repositories:
        return ["This machine has no sessions yet."]
    columns = 5 if chosen else 4
    rows = [
        (n, each.project, f"{each.sessions:,}", each.location, each.chosen)
        for n, each in enumerate(repositories, 1)
    ]
    header = ("", "project", "sessions", "repository", chosen)
    return table([row[:columns] for row in rows], header[:columns], right=[0, 2, 4])


def _report(instance: "Settings", facts: list["Struct"], lines: list[str], is_shipping: bool) -> None:
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.teams import account, json_output

    me = account.whoami(open_house(instance))
    note(f"You are {me.user} at {me.url if instance.url else 'the bundled house'}. Password: {me.password}.")
    warn_of_overrides()
    if not is_shipping:
        lines.append("`memhouse-tui start` keeps shipping in the background.")
    answer(json_output.joined(me, *facts), lines)


def warn_of_overrides() -> None:
    from memhouse_engine.teams.setup import overridden

    if warning := overridden(settings()):
        note(warning)
