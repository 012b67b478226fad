"""Who is calling. The engine judges the password; the gate limits how many may be tried."""

import base64
import hashlib
import math
import threading
import time
from dataclasses import dataclass, field, replace

from starlette.requests import Request

from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.failed_writes import checked_endpoint
from memhouse_engine.bundled.folder import Running
from memhouse_engine.bundled.launch import START_SECONDS, BundledHouse
from memhouse_engine.bundled.roster import Roster
from memhouse_engine.errors import HouseError, HouseUnreachable, LoginRefused
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client, Endpoint
from memhouse_engine.house.plan import RESERVED

WINDOW_SECONDS = 300
GUESSES_AT_A_USER = 10
GUESSES_FROM_AN_ADDRESS = 100


class LockedOut(HouseError):
    """Too many wrong passwords have come from the caller's address."""


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)

    @classmethod
    def of(cls, request: Request) -> "Login":
        """From any of the three places where ClickHouse takes one."""
        headers = request.headers
        query = request.query_params
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if "x-clickhouse-user" in headers:
            return cls(headers["x-clickhouse-user"], headers.get("x-clickhouse-key", ""))
        if scheme.lower() != "basic":
            return cls(query.get("user", ""), query.get("password", ""))
        try:
            user, _, password = base64.b64decode(token).decode().partition(":")
        except ValueError:
            return cls("", "")
        return cls(user, password)


class FailedLogins:
    """Counts different logins, so that a shipper that repeats an old password locks nobody out."""

    def __init__(self) -> None:
        self._expiry: dict[tuple[str, str, bytes], float] = {}
        self._lock = threading.Lock()

    def begin(self, address: str, login: Login, now: float) -> None:
        """A login counts as wrong until it is known to be right, so that many at once gain nothing."""
        guess = _guess(address, login)
        with self._lock:
            self._expiry = {earlier: end for earlier, end in self._expiry.items() if end > now}
            if guess in self._expiry:
                return
            nearby = {earlier: end for earlier, end in self._expiry.items() if earlier[0] == address}
            alike = {earlier: end for earlier, end in nearby.items() if earlier[1] == login.user}
            for ends, most in ((alike, GUESSES_AT_A_USER), (nearby, GUESSES_FROM_AN_ADDRESS)):
                if len(ends) >= most:
                    wait = math.ceil(min(ends.values()) - now)
                    raise LockedOut("Too many logins have failed.", f"Try again in {wait} seconds.")
            self._expiry[guess] = now + WINDOW_SECONDS

    def withdraw(self, address: str, login: Login) -> None:
        with self._lock:
            self._expiry.pop(_guess(address, login), None)


def _guess(address: str, login: Login) -> tuple[str, str, bytes]:
    return address, login.user, hashlib.sha256(login.password.encode()).digest()


class Logins:
    def __init__(self, house: BundledHouse) -> None:
        self._house = house
        self._guesses = FailedLogins()
        self._accepted: dict[Login, tuple[Running, Client]] = {}
        self._addresses: dict[Login, set[str]] = {}

    def admit(self, address: str, login: Login) -> Client:
        """A client of the engine that logs in as the caller."""
        if not schema.is_name(login.user) or login.user.lower() in RESERVED:
            raise LoginRefused("Only members log in here.")
        running = self._running()
        # Others' wrong passwords do not lock out a member who has logged in from this address before.
        if address not in self._addresses.get(login, ()):
            self._guesses.begin(address, login, time.monotonic())
        # The engine reads its users once, so a login stays right for as long as the same one runs.
        since, client = self._accepted.get(login, (None, None))
        if client is None or since != running:
            account = Roster.load(self._house.folder).accounts.get(login.user)
            password = account.engine_password(login.password) if account else login.password
            client = Client(lambda: self._endpoint(login.user, password))
            try:
                client.column(int, "SELECT 1")
            except LoginRefused:
                self._accepted.pop(login, None)
                self._addresses.pop(login, None)
                raise
            self._accepted[login] = (running, client)
        self._guesses.withdraw(address, login)
        self._addresses.setdefault(login, set()).add(address)
        return client

    def _endpoint(self, user: str, password: str) -> Endpoint:
        owners = checked_endpoint(self._house.folder, self._running().port)
        return replace(owners, user=user, password=password)

    def _running(self) -> Running:
        """The gate waits out a restart, and never starts a house that its owner has stopped."""
        wait_until(lambda: self._house.running() or not self._house.folder.keeper.pid(), START_SECONDS)
        if not (running := self._house.running()):
            raise HouseUnreachable("The house is not running.")
        return running
