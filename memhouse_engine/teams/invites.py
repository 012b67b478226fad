"""Invitations: a member whose password expires, the file that holds it, and a page to send with it."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from memhouse_engine.base import envfile
from memhouse_engine.base.files import write_private
from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.base.text import clean
from memhouse_engine.base.timespan import local_time
from memhouse_engine.bundled.gate_process import GateFolder
from memhouse_engine.connect import credentials
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import plan, schema
from memhouse_engine.house.client import check_url, is_loopback
from memhouse_engine.house.ledger import server_time
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.teams import members, private_files
from memhouse_engine.teams.administrators import NotAdministrator
from memhouse_engine.teams.backend import Manager
from memhouse_engine.teams.server import statements

DEFAULT_DAYS = 7
GATE_CLOSED = "Nobody else can reach this house until you run `memhouse-tui serve`."

_PAGE = """\
# An invitation to a memhouse

You are invited as `{name}` to the house at {url}, until {until}.

memhouse-tui keeps your coding agents' conversations in that house, where you can search and resume them.
No other member reads yours until you share them. Whoever runs the house can read everything in it.

1. Install memhouse-tui.
2. Get the file `{file}`, which comes apart from this page. It holds a password: do not forward it, and
   do not paste it into a chat with an agent.
3. Run this in the folder where you saved it:

       memhouse-tui install --env {argument}

That changes the password to one that only you have, deletes the file and ships your sessions. Then
`memhouse-tui` opens the app, and `memhouse-tui start` keeps shipping in the background.
"""


@dataclass(frozen=True)
class Login:
    url: str
    user: str
    password: str = field(repr=False)
    database: str
    fingerprint: str = ""
    """Of the house's certificate, if that is pinned."""


@dataclass(frozen=True)
class Offer:
    """An invitation to be made. It is checked when it is built, before anyone is asked for a password."""

    name: str
    url: str
    file: Path
    days: int = DEFAULT_DAYS
    allow_local: bool = False
    adopt: bool = False
    reissue: bool = False

    def __post_init__(self) -> None:
        plan.member_name(self.name)
        plan.expiry(self.days, 0)
        check_url(self.url)
        if (is_loopback(self.url) or "://0.0.0.0" in self.url) and not self.allow_local:
            remedy = (
                "Give the address that they will use, or allow it (--allow-local) if they are on this one."
            )
            raise MemhouseError(f"{self.url} leads to whichever machine it is used on.", remedy)
        if self.file.exists() and not _is_invitation_for(self.file, self.name):
            raise MemhouseError(f"{self.file} already exists.", "Move it, or name another file with --out.")


class Invited(msgspec.Struct):
    name: str
    url: str
    file: Path
    page: Path
    expires: int
    sql: str = ""
    """If a DBA is still to create the member, what they have to run."""
    warning: str = ""
    """Why the file is not where it was asked for."""

    def describe(self) -> list[str]:
        once = ", once the SQL is run" if self.sql else ""
        return [
            f"{self.name} is invited until {local_time(self.expires)}{once}.",
            f"Send this privately, since it holds a password: {clean(str(self.file))}",
            *filter(None, [self.warning]),
            f"This page says what to do with it, and holds none: {clean(str(self.page))}",
        ]


def default_file(name: str, place: Path) -> Path:
    return (place / f"invite-{name}.env" if place.is_dir() else place).absolute()


def public_url(settings: Settings) -> str:
    """Return where others reach this instance's house. It is empty for a bundled house that is not served."""
    served = GateFolder(settings.home).wanted()
    return settings.url or (served.url if served else "")


def check_offer(admin: Manager, offer: Offer) -> None:
    if offer.adopt and not admin.reaches_every_table:
        raise NotAdministrator("Only the house's owner can hand over another's tables.", "Ask them.")
    if not offer.reissue:
        members.check_new(admin, offer.name, adopt=offer.adopt)
    elif members.find_member(admin, offer.name).state == "active":
        remedy = "If they lost their password, remove them and invite them again with --adopt."
        raise MemhouseError(f"{offer.name} has already joined.", remedy)


def invite(settings: Settings, admin: Manager, offer: Offer, now: int | None = None) -> Invited:
    """Add or renew the member, for the offer's days from `now`, which by default is the house's time.

    The file comes first, so that no login has a password nobody knows.
    """
    check_offer(admin, offer)
    fingerprint = _fingerprint(settings, admin, offer.url)
    account, invited = _write(settings, offer, admin.database, now or server_time(admin.client), fingerprint)
    (admin.reissue if offer.reissue else admin.add)(account)
    members.audit(settings, admin, "invite", offer.name, expires=account.expires, reissued=offer.reissue)
    return invited


def invite_through_dba(settings: Settings, offer: Offer, now: int, *, replicated: bool = False) -> Invited:
    """Write an invitation that works once a DBA has run its SQL. It connects to nothing."""
    schema.checked(settings.database, "database")
    account, invited = _write(settings, offer, settings.database, now)
    if offer.reissue:
        invited.sql = f"{statements.set_password(account)};"
    else:
        invited.sql = statements.script(
            statements.create_member(settings.database, account, replicated=replicated)
        )
    return invited


def read_login(file: Path) -> tuple[Login, bool]:
    """Read the login in a file, and return whether it is an invitation and not someone's settings."""
    values = {key.removeprefix(PREFIX): value for key, value in envfile.read(file).items()}
    if missing := [PREFIX + name for name in ("URL", "USER", "PASSWORD") if not values.get(name)]:
        raise MemhouseError(f"{file} is not an invitation: it has no {missing[0]}.", "Ask for a new one.")
    url = values["URL"].strip().rstrip("/")
    database = values.get("DB") or "mem"
    login = Login(url, values["USER"], values["PASSWORD"], database, values.get("FINGERPRINT", ""))
    check_url(login.url)
    return login, values.get("INVITE") == "1"


def _is_invitation_for(file: Path, name: str) -> bool:
    try:
        login, invitation = read_login(file)
    except MemhouseError:
        return False
    return invitation and login.user == name


def _fingerprint(settings: Settings, admin: Manager, url: str) -> str:
    """Return the fingerprint to pin: that of this install's gate, or the one that it has pinned."""
    if not admin.administers(settings):
        return ""
    fingerprint = (
        credentials.fingerprint(settings) if settings.url else GateFolder(settings.home).fingerprint()
    )
    if url.startswith("https:"):
        return fingerprint
    if fingerprint and public_url(settings):
        raise MemhouseError(
            f"The house speaks HTTPS, so {url} would not reach it.", "Write https:// instead."
        )
    return ""


def _write(
    settings: Settings, offer: Offer, database: str, now: int, fingerprint: str = ""
) -> tuple[plan.Account, Invited]:
    password = new_secret()
    expires = plan.expiry(offer.days, now)
    file, warning = private_files.outside_git(settings, offer.file)
    url = offer.url.rstrip("/")
    until = local_time(expires, zone=True)
    values = {"URL": url, "USER": offer.name, "PASSWORD": password, "DB": database, "INVITE": "1"}
    if fingerprint:
        values["FINGERPRINT"] = fingerprint
    heading = (
        f"# An invitation for {offer.name}, good until {until}. It holds a password: keep it private.\n"
        "# Use it with: memhouse-tui install --env THIS_FILE\n"
    )
    write_private(file, heading + envfile.render({PREFIX + key: value for key, value in values.items()}))
    page = file.with_name(f"invitation-{offer.name}.md")
    write_private(
        page,
        _PAGE.format(name=offer.name, url=url, until=until, file=file.name, argument=shlex.quote(file.name)),
    )
    account = plan.Account(offer.name, plan.digest_of(password), expires)
    return account, Invited(offer.name, url, file, page, expires, warning=warning)
