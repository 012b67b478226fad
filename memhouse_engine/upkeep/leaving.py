"""What must be done before the saved login is dropped: without it, nobody can erase or revoke there."""

from memhouse_engine.base.text import plural
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import LoginRefused, MemhouseError
from memhouse_engine.house.house import House, NotSetUp
from memhouse_engine.settings import Settings
from memhouse_engine.sync import lag, team
from memhouse_engine.sync.machines import STATEMENT_SECONDS
from memhouse_engine.sync.team_house import known_peer
from memhouse_engine.teams import setup
from memhouse_engine.teams.backend import ledger_of


def prepare_move(
    settings: Settings, url: str, user: str, *, direct: bool = False, keep_shares: bool = False
) -> str:
    """Do as `prepare` before this instance joins `url`, or with none leaves. `direct` keeps no own house."""
    if setup.replaces_login(settings, url, user):
        return prepare(settings, keep_shares=keep_shares)
    if direct:  # The login stays, but the record of what its house is due does not.
        return _send_erasures(settings.without(*setup.LOGIN_SETTINGS), regardless=keep_shares)
    return ""


def prepare(settings: Settings, *, keep_shares: bool = False) -> str:
    """Send pending erasures, and refuse to leave one unsent, or a share in force.

    With `keep_shares`, or a login that is of no use already, it returns a warning of what was not sent.
    """
    settings = settings.without(*setup.LOGIN_SETTINGS)
    warning = _send_erasures(settings, regardless=keep_shares)
    if settings.shared.url and not keep_shares:
        _check_shares_ended(settings.shared)
    return warning


def _send_erasures(settings: Settings, *, regardless: bool) -> str:
    if not settings.team:
        return ""
    pending = "any pending erasure"
    try:
        home = open_house(settings, timeout=STATEMENT_SECONDS)
        if pending := _pending(home):
            team.sync(home)
            if pending := _pending(home):
                raise MemhouseError("The sync left some out.")
    except MemhouseError as error:
        if regardless or isinstance(error, LoginRefused | NotSetUp):
            return f"{error.cause} The team's house will not get {pending}."
        raise _unsettled(settings.team, f"{error.cause} The team's house has yet to get {pending}.") from None
    return ""


def _pending(home: House) -> str:
    """Name what the team's house has yet to delete. It is empty if there is nothing."""
    if not (peer := known_peer(home.settings.home)):
        return ""
    inventory = lag.inventory(home, peer)
    erasures = sum(
        item.key.kind in ("erasure", "batch") and bool(item.version.state) for item in inventory.unsent()
    )
    withdrawals = lag.sessions_in(inventory.withdrawable())
    named = [plural(erasures, "erasure")] if erasures else []
    named += [f"the withdrawal of {plural(withdrawals, 'session')}"] if withdrawals else []
    return " and ".join(named)


def _check_shares_ended(login: Settings) -> None:
    try:
        readers = sorted(ledger_of(open_house(login)).shares_in_force())
    except (LoginRefused, NotSetUp):
        return
    except MemhouseError as error:
        raise _unsettled(login, error.cause) from None
    if readers:
        cause = f"{login.get('USER')} still shares sessions at {login.url} with {', '.join(readers)}."
        revoke = f"End each with `memhouse-tui share {readers[0]} --revoke` first."
        raise MemhouseError(cause, f"{revoke} If another machine has the password, give --keep-shares.")


def _unsettled(login: Settings, cause: str) -> MemhouseError:
    return MemhouseError(
        f"{cause} It is not known whether {login.get('USER')} still shares sessions there.",
        "Try again. If the house has moved or is gone for good, give --keep-shares on the command line.",
    )
