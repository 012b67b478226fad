"""Logging in as a house's administrator, and what an install that keeps that login does with it."""

from memhouse_engine.connect import credentials
from memhouse_engine.errors import LoginRefused, MemhouseError
from memhouse_engine.house import hidden_rows, schema
from memhouse_engine.house.client import Client, Endpoint
from memhouse_engine.house.house import House
from memhouse_engine.house.ledger import ReadLogEntry
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.teams.backend import Administrator, backend_class, backend_of, ledger_of
from memhouse_engine.teams.server import ServerAdministrator


class NotAdministrator(MemhouseError):
    pass


def bundled_administrator(settings: Settings, password: str = "") -> Administrator:
    """Administer this install's own house. It keeps the password, so one that is given has to be right."""
    from memhouse_engine.teams.bundled.administrator import BundledAdministrator

    admin = BundledAdministrator(settings)
    if password and password != admin.client.locate().password:
        remedy = "Give none, and unset MEMHOUSE_ADMIN_PASSWORD: this install keeps it."
        raise LoginRefused("That is not the password of the bundled house's administrator.", remedy)
    return admin


def is_same_house(saved_url: str, url: str) -> bool:
    """Return whether `url` is the saved one, or that one moved from plain HTTP to HTTPS."""
    return url in (saved_url, saved_url.replace("http:", "https:", 1))


def known_password(settings: Settings, url: str, user: str, *, admin: bool = False) -> str:
    """Return the variable's password, else the one that this install keeps for this very server and user."""
    name: credentials.Kept = "ADMIN_PASSWORD" if admin else "PASSWORD"
    saved = settings.as_saved()
    is_saved_login = is_same_house(saved.url, url) and saved.get("ADMIN_USER" if admin else "USER") == user
    kept = PREFIX + name
    return settings.env.get(kept) or (credentials.kept_password(saved, name) if is_saved_login else "")


def own_administrator(settings: Settings) -> Administrator | None:
    """Return the administrator that this install can be without asking for anything."""
    if not settings.url:
        return bundled_administrator(settings)
    user = settings.get("ADMIN_USER")
    password = user and known_password(settings, settings.url, user, admin=True)
    return server_administrator(settings, settings.url, user, password) if password else None


def server_administrator(settings: Settings, url: str, user: str, password: str) -> ServerAdministrator:
    client = Client(Endpoint(url, user, password, ca_file=settings.get("CA_FILE")))
    if not backend_class(client).takes_administrator_login:
        cause = f"{url} is a bundled house, which is administered on its own machine."
        raise NotAdministrator(cause, "Ask its owner.")
    return ServerAdministrator(client, schema.checked(settings.database, "database"))


def not_administrator(house: House) -> NotAdministrator:
    backend = backend_of(house)
    cause = f"{house.member} is a member of this house, not its administrator."
    if backend.deputy():
        cause = "Only the house's owner can do this."
    return NotAdministrator(cause, backend.administrator_remedy)


def access_faults(house: House) -> list[MemhouseError]:
    """Find what makes the house unsafe. With an administrator's login, every member is checked."""
    faults = list(backend_of(house).faults())
    if admin := own_administrator(house.settings):
        faults += admin.faults(house.settings)
    return list({fault.cause: fault for fault in faults}.values())


def readings(house: House) -> list[ReadLogEntry]:
    """List who is known to have read the member's shared tables, the latest first."""
    if admin := own_administrator(house.settings):
        admin.update_read_log(house.member)
    return ledger_of(house).readings()


def erase_hidden_rows(house: House) -> list[str]:
    """Erase what the member has hidden, if this install keeps an administrator's login.

    It returns what still holds the rows, in words for a list of such places, or nothing once they are erased.
    """
    if not hidden_rows.waiting(house):
        return []
    if administrator := own_administrator(house.settings):
        hidden_rows.carry_out(administrator.client, house.database, house.member)
        return []
    return ["the server's disk, hidden from every login, until its administrator runs `memhouse-tui tidy`"]
