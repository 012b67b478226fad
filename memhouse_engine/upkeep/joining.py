"""Adding a team's house beside the bundled one. The command line and the app take the same steps.

`open_home`, a pass and the user's choice come first, and send nothing. `join` then saves the login.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import msgspec

from memhouse_engine.base.home import TEAM_PEER
from memhouse_engine.base.roles import pass_role
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import HouseError, HouseUnreachable, LoginRefused, MemhouseError
from memhouse_engine.house.house import House, NotSetUp
from memhouse_engine.imports.batches import sole_writer
from memhouse_engine.settings import Settings
from memhouse_engine.sync import team, team_house
from memhouse_engine.sync.machines import STATEMENT_SECONDS, Synced
from memhouse_engine.sync.merge.source import OnProgress
from memhouse_engine.sync.registry import Policy
from memhouse_engine.teams import setup
from memhouse_engine.teams.backend import backend_of
from memhouse_engine.teams.invites import Login
from memhouse_engine.upkeep import relocate


class Sending(msgspec.Struct):
    """What `install --json` says of the team's house."""

    sends: str
    sent: int
    withdrawn: int
    send_error: str


@dataclass
class Joined:
    team: Settings
    policy: Policy
    synced: Synced
    is_shipping: bool

    def describe(self) -> str:
        synced = self.synced
        if synced.error:
            return f"Not all was sent. {one_line(synced.error, 2000)} `memhouse-tui sync` goes on from there."
        counts = {"withdrew": synced.withdrawn, "received": synced.received}
        others = "".join(f", {verb} {count:,}" for verb, count in counts.items() if count)
        chosen = one_line(str(self.policy), 300)
        return f"Sent {plural(synced.sent, 'session')} to the team's house{others}. It gets: {chosen}."


def has_bundled_house() -> bool:
    return sys.platform != "win32"


def current_choice(settings: Settings, login: Login) -> Policy | None:
    """Return what this machine sends, if it has joined with this login already."""
    peer = team_house.known_peer(settings.home)
    return peer.policy if peer and setup.is_saved(settings.as_team(), login) else None


def even_if_away(settings: Settings, login: Login) -> AbstractContextManager[None]:
    """Check a login in this. Whoever has joined with it already can change their choice without its house."""
    return suppress(HouseUnreachable) if current_choice(settings, login) else nullcontext()


def open_home(settings: Settings, login: Login, on_progress: OnProgress = lambda *_: None) -> House:
    """Open the bundled house. If the instance ships straight to a server, copy its sessions from there."""
    home = open_house(settings.as_home(), create=True, timeout=STATEMENT_SECONDS)
    # Even with nothing to copy, so that a first pass has ended before the repositories are listed.
    with pass_role(settings.home).hold(wait=-1, doing="an install"):
        if settings.url and (server := _present_server(settings, login)):
            with sole_writer(server):
                relocate.copy(server, home, on_progress)
    return home


def _present_server(settings: Settings, login: Login) -> House | None:
    """A house that no longer answers can be left, but the one that is being joined must give its sessions."""
    present = (settings.url, settings.get("USER"), settings.database)
    is_same = setup.is_saved(settings, login) or present == (login.url, login.user, login.database)
    try:
        return setup.connect(settings, login) if is_same else open_house(settings)
    except (LoginRefused, NotSetUp):
        return None
    except HouseError:
        if is_same:
            raise
        return None


def join(
    settings: Settings,
    login: Login,
    save_login: Callable[[Settings], Settings],
    policy: Policy,
    on_progress: OnProgress = lambda *_: None,
) -> Joined:
    """Save the login and the choice, and send. If sending fails, the daemon goes on with it."""
    try:
        saved = save_login(settings.as_team())
    except HouseUnreachable as error:
        if current_choice(settings, login) in (None, policy):
            raise
        team.choose(open_house(settings.as_home(), timeout=STATEMENT_SECONDS), policy)
        cause = f"{error.cause} Your choice is saved, and it gets: {one_line(str(policy), 300)}."
        raise HouseUnreachable(cause, "The next sync that reaches it withdraws the rest.") from None
    joined = settings.as_home().reloaded().without("PASSWORD")
    try:
        home = open_house(joined, timeout=STATEMENT_SECONDS)
        team.choose(home, policy, may_sleep=backend_of(open_house(saved)).may_sleep)
    finally:
        is_shipping = setup.restart_shipper(joined)
    try:
        synced = team.sync(home, on_progress)
    except MemhouseError as error:
        synced = Synced(TEAM_PEER, error=str(error))
    return Joined(saved, policy, synced, is_shipping)
