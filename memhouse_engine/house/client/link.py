"""One attempt at a request, through the driver."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import cast
from urllib.parse import urlsplit

import clickhouse_connect
import msgspec
from clickhouse_connect.driver import Client as Driver
from urllib3 import HTTPResponse, PoolManager, make_headers
from urllib3.exceptions import HTTPError, ProtocolError

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.locks import waiting
from memhouse_engine.errors import HouseStuck
from memhouse_engine.house.client import transport
from memhouse_engine.house.client.endpoint import (
    KEY_HEADER,
    Constants,
    Endpoint,
    Params,
    check_url,
    is_loopback,
)
from memhouse_engine.house.failures import error_at_end
from memhouse_engine.house.server_settings import (
    FOR_INSERTS,
    FOR_READS,
    LIMITS_SQL,
    Limit,
    ServerSettings,
)

PIECE_BYTES = 1 << 20
ERROR_BYTES = 32 << 10
"""Room for the error at the end of a failed answer, which ClickHouse cuts to 16 KB."""
_WRITES = re.compile(r"\s*(ALTER|CREATE|INSERT|OPTIMIZE)\b")

# The driver logs its failures as well as raising them, which would print over the app.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())


class Link:
    """The driver, logged in to one endpoint. It sends only the settings that the login may set."""

    def __init__(self, endpoint: Endpoint, pool: PoolManager, timeout: float) -> None:
        self.endpoint = endpoint
        self._driver = _connect(endpoint, pool, timeout)
        self.settings = ServerSettings(self._driver.server_settings)
        self._remote = not is_loopback(endpoint.url)
        self._standalone = not (endpoint.key or self.settings.is_bundled)
        if self._standalone:
            answer = b"".join(self.read(self.ask(LIMITS_SQL, "JSONEachRow", None, None)))
            self.settings.limits = {
                limit.name: limit for limit in msgspec.json.Decoder(Limit).decode_lines(answer)
            }
            for name, value in self.settings.for_every_statement().items():
                self._driver.set_client_setting(name, value)
        self.writes_json_as_asked = all(self.settings.value(n, v) == str(v) for n, v in FOR_READS.items())
        """If an administrator has fixed these settings, numbers may come quoted, and times with no zone."""

    def ask(self, sql: str, fmt: str, params: Params, settings: Params) -> HTTPResponse:
        if params and isinstance(params, Constants):
            sql = params.declared_in(sql)
        wanted = {**FOR_READS, **(settings or {})}
        headers = {}
        if self._remote:
            wanted["enable_http_compression"] = 1
            headers = make_headers(accept_encoding=True)
        allowed = self.settings.allowed(wanted)
        stream = self._driver.raw_stream(sql, dict(params or {}), allowed, fmt, transport_settings=headers)
        answer = cast(HTTPResponse, stream)
        # An engine that is killed between its headers would seem to have answered with no rows.
        if all(name.lower().startswith("x-clickhouse-") for name in answer.headers):
            answer.close()
            raise ProtocolError("The connection closed before the answer began.")
        return answer

    def read(self, answer: HTTPResponse) -> Iterator[bytes]:
        """Yield an answer's pieces. A server that fails part of the way says why, and then hangs up."""
        held = b""  # The end is kept back, so that an error's text is never passed on as rows.
        try:
            with answer:
                for piece in answer.stream(PIECE_BYTES):
                    held += piece
                    if len(held) > PIECE_BYTES:
                        yield held[:-ERROR_BYTES]
                        held = held[-ERROR_BYTES:]
        except HTTPError as error:
            if failure := error_at_end(held, self.endpoint.url, self.endpoint.user):
                raise failure from error
            raise
        yield held

    def command(self, sql: str, params: Params, settings: Params) -> None:
        with self.endpoint.writing() if _WRITES.match(sql) else nullcontext():
            self._driver.command(sql, dict(params or {}), settings=self.settings.allowed(settings or {}))

    def insert(self, table: str, columns: Sequence[str], data: Sequence[bytes], fmt: str) -> None:
        compression = None
        if self._remote and self._standalone:  # A gate takes no compressed request.
            compression = "zstd"
            data = [zstd.compress(b"".join(data), 1)]
        # Unlike bytes, the driver cannot send these a second time behind our back.
        pieces = (b"".join(some) for some in groups(data, len(data), size=len, room=PIECE_BYTES))
        with self.endpoint.writing():
            self._driver.raw_insert(
                table,
                columns,
                pieces,
                self.settings.allowed(FOR_INSERTS),
                fmt,
                compression,
                transport_settings={"Content-Length": str(sum(map(len, data)))},
            )


@contextmanager
def watched(endpoint: Endpoint) -> Iterator[PoolManager]:
    """Give up on a bundled engine that has frozen. A silent server may be waking, and is waited for."""

    def on_silence(watch: transport.Watch) -> None:
        if endpoint.key:
            watch.break_off()
        else:
            announce_wait(endpoint)

    check_url(endpoint.url)
    # A proxy must never see the bundled engine's key.
    pool = transport.pool_for(endpoint, direct=is_loopback(endpoint.url))
    with transport.watched(pool, endpoint.url, on_silence) as watch:
        try:
            yield pool
        except Exception as error:
            if not watch.broken_off:
                raise
            remedy = "It is restarted within a minute, or at once after `memhouse-tui stop`. Nothing is lost."
            raise HouseStuck("The bundled house's engine has stopped answering.", remedy) from error


def announce_wait(endpoint: Endpoint) -> None:
    waiting.warning("Waiting for the house at %s, which may be restarting or waking.", endpoint.url)


def _connect(endpoint: Endpoint, pool: PoolManager, timeout: float) -> Driver:
    clickhouse_connect.common.set_setting("use_protocol_version", False)
    url = urlsplit(endpoint.url)
    return clickhouse_connect.get_client(
        interface=url.scheme,
        host=url.hostname,
        port=url.port or (443 if url.scheme == "https" else 80),
        proxy_path=url.path,
        username=endpoint.user,
        password=endpoint.password,
        headers={KEY_HEADER: endpoint.key} if endpoint.key else None,
        pool_mgr=pool,
        compress=False,
        connect_timeout=5,
        send_receive_timeout=int(timeout),
        query_retries=0,
        autogenerate_session_id=False,
    )
