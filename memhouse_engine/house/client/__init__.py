"""The connection to a ClickHouse, bundled or not. It waits out restarts, and raises only our own errors.

The driver is imported on first use, since it takes longer to load than most commands take to run.
"""

import itertools
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from memhouse_engine.errors import (
    HouseError,
    HouseStuck,
    HouseUnreachable,
    LoginRefused,
    OutcomeUnknown,
    RequestTooLarge,
)
from memhouse_engine.house.client.endpoint import KEY_HEADER as KEY_HEADER
from memhouse_engine.house.client.endpoint import Endpoint as Endpoint
from memhouse_engine.house.client.endpoint import Params as Params
from memhouse_engine.house.client.endpoint import check_url as check_url
from memhouse_engine.house.client.endpoint import is_loopback as is_loopback
from memhouse_engine.house.server_settings import ServerSettings

if TYPE_CHECKING:
    from urllib3 import PoolManager

    from memhouse_engine.house.client.link import Link

T = TypeVar("T")

RESTART_SECONDS = 10.0
"""How long a house that has answered before may refuse connections."""
WAKING_SECONDS = 90.0
"""How long a house may say that it is not ready."""
NOTICE_SECONDS = 2.0
MAX_LOGINS = 5

_IDEMPOTENT = re.compile(
    r"""\s*( SELECT | GRANT | REVOKE | SYSTEM | DELETE\ FROM | ALTER\ TABLE\ \S+\ (DELETE|MODIFY\ COMMENT)
           | CREATE\ [A-Z ]+\ (IF\ NOT\ EXISTS|OR\ REPLACE) | DROP\ [A-Z ]+\ IF\ EXISTS )\b""",
    re.VERBOSE,
)


class Client:
    """Safe to share between threads. Values go in `params` and are named in SQL as `{name:Type}`."""

    def __init__(
        self,
        locate: Endpoint | Callable[[], Endpoint],
        timeout: float = 120,
        recover: Callable[[Endpoint], Endpoint | None] = lambda _: None,
    ) -> None:
        """`locate` is asked before each request, since the bundled house may have to start or have moved.

        `recover` is asked after a refused login for one that works, since the password may have changed.
        """
        self.locate: Callable[[], Endpoint] = (lambda: locate) if isinstance(locate, Endpoint) else locate
        self._recover = recover
        self.timeout = timeout
        self._open: Link | None = None
        self._lock = threading.Lock()
        self._refused_bytes = sys.maxsize
        """The size of the smallest insert that a proxy has refused."""

    def rows(self, kind: type[T], sql: str, params: Params = None, settings: Params = None) -> list[T]:
        """Return each row as a `kind`: a struct or dict by column name, or a tuple by position."""
        positional = getattr(kind, "__origin__", kind) is tuple
        data = self.raw(sql, "JSONCompactEachRow" if positional else "JSONEachRow", params, settings)
        as_asked = not self._open or self._open.writes_json_as_asked
        try:
            rows = msgspec.json.Decoder(kind, strict=as_asked).decode_lines(data)
        except msgspec.DecodeError as error:
            raise HouseError(f"The house gave an answer that cannot be read: {error}.") from error
        return rows if as_asked else list(map(_in_utc, rows))

    def column(self, kind: type[T], sql: str, params: Params = None, settings: Params = None) -> list[T]:
        """Return the values of a query's only column."""
        row: Any = tuple[kind]  # type: ignore[valid-type]
        return [value for (value,) in self.rows(row, sql, params, settings)]

    def raw(self, sql: str, fmt: str, params: Params = None, settings: Params = None) -> bytes:
        """Return a query's whole answer in one of ClickHouse's formats."""
        return self._send(lambda link: b"".join(link.read(link.ask(sql, fmt, params, settings))))

    def stream(self, sql: str, fmt: str, params: Params = None, settings: Params = None) -> Iterator[bytes]:
        """Yield an answer that is too large to hold, in pieces."""
        from urllib3.exceptions import HTTPError

        pieces = self._send(lambda link: link.read(link.ask(sql, fmt, params, settings)))
        try:
            yield from pieces
        except HTTPError as error:
            raise HouseUnreachable("The house stopped answering part of the way.", "Try again.") from error

    def command(self, sql: str, params: Params = None, settings: Params = None) -> None:
        """Run a statement. If its answer is lost, only a kind known to be idempotent is sent again."""
        self._send(lambda link: link.command(sql, params, settings), repeatable=bool(_IDEMPOTENT.match(sql)))

    def insert(
        self,
        table: str,
        columns: Sequence[str],
        data: bytes | Sequence[bytes],
        fmt: str = "JSONCompactEachRow",
        *,
        repeatable: bool = True,
    ) -> None:
        """Return once the rows are stored. They are `repeatable` if a second copy would replace the first.

        If a proxy refuses their size, they go in smaller inserts, cut between the items of a list or else
        between lines of JSON.
        """
        body = [data] if isinstance(data, bytes) else data
        size = sum(map(len, body))
        if size < self._refused_bytes or len(_pieces(data, fmt)) < 2:
            try:
                self._send(lambda link: link.insert(table, columns, body, fmt), repeatable=repeatable)
                return
            except RequestTooLarge:
                if len(_pieces(data, fmt)) < 2:
                    raise
                self._refused_bytes = size
        pieces = _pieces(data, fmt)
        middle = len(pieces) // 2
        for half in (pieces[:middle], pieces[middle:]):
            self.insert(table, columns, half, fmt, repeatable=repeatable)

    def server_settings(self) -> ServerSettings:
        return self._send(lambda link: link.settings)

    def close(self) -> None:
        with self._lock:
            self._open = None

    def _send(self, request: Callable[["Link"], T], *, repeatable: bool = True) -> T:
        """Make a request, waiting out a restart. Unless it is `repeatable`, it arrives at most once."""
        from memhouse_engine.house import failures
        from memhouse_engine.house.client.link import announce_wait, watched

        first_failure = None
        announced = False
        for attempt in itertools.count(1):
            endpoint = self.locate()
            link = None
            try:
                with watched(endpoint) as pool:
                    link = self._link(endpoint, pool)
                    return request(link)
            except Exception as error:
                if not (failure := failures.translate(error, endpoint.url, endpoint.user)):
                    raise
                if isinstance(failure, LoginRefused) and attempt < MAX_LOGINS and self._log_in_anew(endpoint):
                    continue
                if not isinstance(failure, HouseUnreachable) or isinstance(failure, HouseStuck):
                    raise failure from error
                if link and not repeatable and not failures.was_never_sent(error):
                    cause = f"{failure.cause} It is not known whether the last statement took effect."
                    raise OutcomeUnknown(cause, "Run the command again.") from error
                first_failure = first_failure or time.monotonic()
                waited = time.monotonic() - first_failure
                if waited >= self._patience(failure, endpoint):
                    raise failure from error
            if waited > NOTICE_SECONDS and not announced:
                announced = True
                announce_wait(endpoint)
            time.sleep(min(0.1 * attempt, 1))
        raise AssertionError("the count has no end")

    def _patience(self, failure: HouseUnreachable, endpoint: Endpoint) -> float:
        """Return for how many seconds to keep trying. An address that never answered is probably wrong."""
        from memhouse_engine.house.failures import NotReady, TookTooLong

        if isinstance(failure, NotReady):
            return min(self.timeout, WAKING_SECONDS)
        if isinstance(failure, TookTooLong):
            return 0
        return RESTART_SECONDS if self._open or endpoint.key else 0

    def _log_in_anew(self, refused: Endpoint) -> bool:
        if found := self._recover(refused):
            self.locate = lambda: found
        return found is not None

    def _link(self, endpoint: Endpoint, pool: "PoolManager") -> "Link":
        from memhouse_engine.house.client.link import Link

        with self._lock:
            if not self._open or self._open.endpoint != endpoint:
                self._open = Link(endpoint, pool, self.timeout)
            return self._open


def _pieces(data: bytes | Sequence[bytes], fmt: str) -> Sequence[bytes]:
    if not isinstance(data, bytes):
        return data
    return data.splitlines(keepends=True) if fmt.startswith("JSON") else [data]


def _in_utc(value: Any) -> Any:
    """Set each time in a row to UTC, the zone of all our columns."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC)
    if isinstance(value, tuple):
        return tuple(map(_in_utc, value))
    if isinstance(value, msgspec.Struct):
        times = {name: _in_utc(item) for name, item in msgspec.structs.asdict(value).items()}
        return msgspec.structs.replace(value, **times)
    return value
