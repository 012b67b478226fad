"""From settings to an open house. The bundled one is started if need be."""

from functools import cache, partial

from memhouse_engine.connect import recovery
from memhouse_engine.connect.credentials import fingerprint, member_password
from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client, Endpoint
from memhouse_engine.house.house import House, NotSetUp
from memhouse_engine.house.joined import JoinedHouse
from memhouse_engine.settings import Settings


def member_client(settings: Settings, timeout: float = 120) -> Client:
    """Make a client that logs in as this instance's member. The bundled house starts on its first use."""
    if not settings.url:
        from memhouse_engine.bundled.launch import BundledHouse

        return Client(BundledHouse(settings).endpoint, timeout)
    if not (user := settings.get("USER")):
        raise NotSetUp("MEMHOUSE_URL is set but MEMHOUSE_USER is not.", "Run `memhouse-tui install`.")

    @cache
    def login() -> Endpoint:
        """The keyring is asked only once a request needs it."""
        password = member_password(settings)
        ca_file = settings.get("CA_FILE")
        return Endpoint(settings.url, user, password, ca_file=ca_file, fingerprint=fingerprint(settings))

    return Client(login, timeout, partial(recovery.recover, settings))


def has_moved(settings: Settings) -> bool:
    """Return whether another house or member has been saved since these settings were read.

    Whoever keeps a house open should then open it again. A client follows a new password by itself.
    """
    now = settings.reloaded()
    names = ("URL", "USER", "DB", "CA_FILE", "TEAM_URL", "TEAM_USER", "TEAM_DB", "TEAM_FINGERPRINT")
    return any(now.get(name) != settings.get(name) for name in names)


def open_house(settings: Settings, *, create: bool = False, timeout: float = 120) -> House:
    """Open the member's house. With `create`, missing tables are made if the server allows it."""
    client = member_client(settings, timeout)
    house = House(settings, client, schema.checked(client.locate().user))
    try:
        house.check()
    except NotSetUp:
        if not (create and _create_missing(house)):
            raise
    return house


def with_teammates(home: House) -> House:
    """Add the teammates of the team's house, if the instance has one. It does not wait for that house."""
    if not (team := home.settings.team):
        return home
    client = member_client(team, home.client.timeout)
    return JoinedHouse(home, House(team, client, schema.checked(team.get("USER"))))


def open_for_many_searches(settings: Settings, *, timeout: float = 120) -> House:
    """Open the member's house with their teammates and cache its vocabulary.

    A search then names stored tokens, so a house that may log statements gets no cache.
    """
    house = with_teammates(open_house(settings, timeout=timeout))
    if not house.client.server_settings().may_log_statements:
        house.keep_vocabulary()
    return house


def _create_missing(house: House) -> bool:
    """Make the member's missing tables. Return False if the server does not let this member."""
    try:
        for statement in schema.create_all(house.database, house.member):
            house.client.command(statement)
    except AccessDenied:
        return False
    house.check()
    return True
