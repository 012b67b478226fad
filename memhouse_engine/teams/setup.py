"""Saving a login to a server. Nothing is saved until the login and the tables are checked.

With `Settings.as_team` it becomes the team's house, beside the bundled one. Otherwise it is the only house.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from memhouse_engine.base.home import PEERS_FOLDER, TEAM_PEER
from memhouse_engine.base.roles import daemon_role
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.connect import credentials, recovery
from memhouse_engine.connect.connection import member_client, open_house
from memhouse_engine.errors import LoginRefused, MemhouseError
from memhouse_engine.house import plan
from memhouse_engine.house.client import check_url, is_loopback
from memhouse_engine.house.house import House
from memhouse_engine.service import control
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.teams import account, members
from memhouse_engine.teams.administrators import is_same_house
from memhouse_engine.teams.invites import Login, read_login
from memhouse_engine.teams.server import ServerAdministrator, statements
from memhouse_engine.teams.server.inspection import check_version

LOGIN_SETTINGS = ("URL", "USER", "PASSWORD", "DB")
COPIES_STAY = "The sessions that you sent stay there, and `forget` and `redact` no longer reach them."
PASSWORD_KEPT = (
    "The invitation's password is now yours for good, so any copy of the invite file still logs in as you."
    " `memhouse-tui passwd --random` ends that."
)


class ShipsAsAdministrator(MemhouseError):
    def __init__(self) -> None:
        super().__init__("The shipper never runs as the administrator.", "Give the member a name of its own.")


def connect(settings: Settings, login: Login) -> House:
    """Log in and check the tables, making those that are missing if this member may. It saves nothing."""
    check_url(login.url)
    if login.user == settings.get("ADMIN_USER"):
        raise ShipsAsAdministrator
    trial = settings.overridden(URL=login.url, USER=login.user, PASSWORD=login.password, DB=login.database)
    if login.fingerprint:
        trial = trial.overridden(FINGERPRINT=login.fingerprint)
    with closing(member_client(trial)) as client:
        check_version(client)
    house = open_house(trial, create=True)
    if (found := house.client.column(str, "SELECT currentUser()")[0]) != login.user:
        raise MemhouseError(f"{login.url} takes this login for {found}, not {login.user}.", "Check the URL.")
    return house


def with_known_fingerprint(settings: Settings, login: Login) -> Login:
    """Keep the certificate that is pinned for this house, unless the login names another."""
    pinned = credentials.fingerprint(settings.overridden(URL=login.url))
    return replace(login, fingerprint=login.fingerprint or pinned)


def install(settings: Settings, login: Login) -> Settings:
    """Save the login, and return settings that lead to the new house whatever the environment says."""
    house = connect(settings, login)
    house.record("install")
    used = house.client.locate()
    if settings.is_team:
        settings = settings.with_login_moved_to_team()
        if not is_saved(settings, login):
            _forget_choice(settings)
    saved = credentials.save_login(
        settings, login.url, login.user, used.password, login.database, used.fingerprint
    )
    if not settings.is_team:
        saved = _forget_team(saved)
    if ca_file := settings.get("CA_FILE"):
        saved = saved.save(CA_FILE=str(Path(ca_file).absolute()))
    if not settings.switch("KEYRING", True):
        saved = saved.save(KEYRING="off")
    return saved.without(*LOGIN_SETTINGS)


def leave(settings: Settings) -> Settings:
    """Go back to the bundled house alone."""
    settings = _forget_team(settings)
    return credentials.forget_login(settings).without(*LOGIN_SETTINGS) if settings.url else settings


def _forget_team(settings: Settings) -> Settings:
    if not settings.as_team().as_saved().url:
        return settings
    _forget_choice(settings)
    credentials.forget_login(settings.as_team())
    return settings.reloaded()


def _forget_choice(settings: Settings) -> None:
    """What was chosen for one team's house must never be sent to another."""
    for path in (settings.home / PEERS_FOLDER).glob(f"{TEAM_PEER}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def saved_login(settings: Settings) -> Settings:
    """Return the settings of the login that is saved, whether it is the team's house or the only one."""
    return settings.as_team() if settings.as_saved().team else settings


def is_saved(settings: Settings, login: Login) -> bool:
    saved = settings.as_saved()
    is_same_member = (saved.get("USER"), saved.database) == (login.user, login.database)
    return bool(saved.url) and is_same_house(saved.url, login.url) and is_same_member


def replaces_login(settings: Settings, url: str, user: str) -> bool:
    saved = saved_login(settings).as_saved()
    return bool(saved.url) and not (is_same_house(saved.url, url) and saved.get("USER") == user)


def cautions(settings: Settings, url: str, user: str, *, direct: bool = False) -> Iterator[str]:
    """Say what to know before this instance joins `url`, or with none leaves. `direct` keeps no own house."""
    saved = saved_login(settings).as_saved()
    if url.startswith("http:") and not is_loopback(url):
        yield "This is plain HTTP: the password and every session cross the network unencrypted."
    if replaces_login(settings, url, user):
        yield f"This forgets the password of {saved.get('USER')} at {saved.url}. {COPIES_STAY}"
    if direct and not settings.as_saved().url and HouseFolder(settings.home).identity_file.exists():
        yield "What the bundled house holds stays in it. `memhouse-tui install --bundled` goes back to it."


def question(url: str, user: str, *, direct: bool = False) -> str:
    if not url:
        return "Keep this machine's sessions in the bundled house alone?"
    return f"Keep every session of this machine at {url}, as {user}?" if direct else f"Join {url} as {user}?"


def overridden(settings: Settings) -> str:
    """Warn if variables hide the login that is saved."""
    if settings.url and settings.as_saved().team:
        return f"Unset {PREFIX}URL: while it is set, every session is shipped straight to that server."
    saved = saved_login(settings).as_saved()
    kept = (saved.url, saved.get("USER"), credentials.member_password(saved), saved.database)
    hiding = [
        PREFIX + name
        for name, value in zip(LOGIN_SETTINGS, kept, strict=True)
        if settings.env.get(PREFIX + name, "") not in ("", value, f"{value}/")
    ]
    return f"Unset {', '.join(hiding)}: a variable wins over what is saved." if hiding else ""


def restart_shipper(settings: Settings) -> bool:
    """Restart the shipper, which would go on shipping to the old house. Return False if none is running."""
    settings = Settings.load(settings.child_env)
    if was_running := bool(daemon_role(settings.home).pid()):
        control.stop_daemon(settings)
        control.start(settings)
    return was_running


def provision(
    settings: Settings,
    admin: ServerAdministrator,
    login: Login,
    *,
    adopt: bool = False,
    keep_admin: bool = False,
) -> Settings:
    """Create the member or, if the login already works, give it its tables and grants. Then install."""
    check_provision(admin, login, adopt=adopt)
    if login.user in admin.users():
        admin.equip(login.user)
    else:
        admin.add(plan.Account(login.user, plan.digest_of(login.password)))
    settings = install(settings, login)
    if keep_admin:
        endpoint = admin.client.locate()
        return credentials.keep(settings, {"ADMIN_PASSWORD": endpoint.password}, ADMIN_USER=endpoint.user)
    return settings


def check_provision(admin: ServerAdministrator, login: Login, *, adopt: bool) -> None:
    endpoint = admin.client.locate()
    if login.user == endpoint.user:
        raise ShipsAsAdministrator
    check_version(admin.client)
    if admin.replicated and admin.formats() and not admin.inspector.is_replicated():
        remedy = "Name another database with --db, and move the sessions with `memhouse-tui relocate`."
        raise MemhouseError(f"The database {admin.database} is there already, and is not replicated.", remedy)
    if login.user not in admin.users():
        members.check_new(admin, login.user, adopt=adopt)
        account.check_strength(login.password)
    elif recovery.accepts(replace(endpoint, user=login.user, password=login.password)):
        members.check_tables(admin, login.user)
    else:
        remedy = "Give their password with --password-file, or choose another name."
        raise MemhouseError(f"The user {login.user} already exists.", remedy)


def provision_sql(database: str, user: str, password: str, *, replicated: bool = False) -> str:
    """Build the SQL that makes a member. With no password, its hash is a blank that a server refuses."""
    digest = plan.digest_of(password) if password else "PUT THE SHA-256 OF THE PASSWORD HERE"
    member = plan.Account(plan.member_name(user), digest)
    return statements.script(statements.create_member(database, member, replicated=replicated))


def join(settings: Settings, file: Path, *, keep_password: bool = False) -> Settings:
    """Accept an invitation. If it is cut short, running it again finishes it."""
    login, is_invitation = read_login(file)
    if not is_invitation:
        return install(settings, login)
    settings = settings.without(*LOGIN_SETTINGS)
    with _as_invitation(login):
        settings = (
            account.finish_change(settings) if _has_begun(settings, login) else install(settings, login)
        )
    if credentials.member_password(settings) == login.password:
        if keep_password:
            account.set_password(open_house(settings), login.password)
        else:
            settings = account.change_password(settings)
    open_house(settings).record("join")
    file.unlink()
    return settings


def check_invitation(settings: Settings, file: Path) -> None:
    """Refuse an invitation that `join` would, and change nothing."""
    login, is_invitation = read_login(file)
    settings = settings.without(*LOGIN_SETTINGS)
    if not is_invitation:
        connect(settings, login)
    elif not _has_begun(settings, login):
        with _as_invitation(login):
            connect(settings, login)


@contextmanager
def _as_invitation(login: Login) -> Iterator[None]:
    try:
        yield
    except LoginRefused:
        cause = f"The invitation for {login.user} has expired, was withdrawn or has been used."
        raise LoginRefused(cause, "Ask for a new one.") from None


def _has_begun(settings: Settings, login: Login) -> bool:
    """Return whether this login is saved already, and works."""
    if (settings.url, settings.get("USER"), settings.database) != (login.url, login.user, login.database):
        return False
    try:
        open_house(settings)
    except (LoginRefused, credentials.KeyringUnusable):
        return False
    return True
