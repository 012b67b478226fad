"""The HTTP connections under the driver: by way of a proxy if need be, and watched for a silent house."""

import os
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from clickhouse_connect.driver.httputil import check_env_proxy, get_pool_manager_options
from urllib3.connection import HTTPConnection

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.client.endpoint import Endpoint

QUIET_SECONDS = 2.0
"""A request that has waited this long makes us ask whether the house is alive at all."""
PROBE_SECONDS = 4.0
PROBES = 2
SEND_SECONDS = 60.0
BLOCK_BYTES = 256 << 10

_current = threading.local()
_found_silent: set[str] = set()


class Watch:
    """One request's socket, which another thread can break off."""

    def __init__(self) -> None:
        self.broken_off = False
        self._socket: socket.socket | None = None

    def attach(self, connection: socket.socket) -> None:
        self._socket = connection
        if self.broken_off:
            self.break_off()

    def break_off(self) -> None:
        self.broken_off = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


@contextmanager
def watched(pool: urllib3.PoolManager, url: str, on_silence: Callable[[Watch], object]) -> Iterator[Watch]:
    """Call `on_silence` if this thread's request is kept waiting and the house answers no other either.

    A timeout alone cannot tell a frozen house from a long statement.
    """
    watch = Watch()
    finished = threading.Event()

    def keep_watch() -> None:
        # A house that was silent a moment ago is not waited for as long again.
        quiet, probes = (0.0, 1) if url in _found_silent else (QUIET_SECONDS, PROBES)
        while not finished.wait(quiet):
            if all(_is_silent(pool, url) for _ in range(probes)) and not finished.is_set():
                _found_silent.add(url)
                on_silence(watch)
                return
            _found_silent.discard(url)
            quiet = QUIET_SECONDS
            probes = PROBES

    threading.Thread(target=keep_watch, name="watch", daemon=True).start()
    _current.watch = watch
    try:
        yield watch
    finally:
        finished.set()
        _current.watch = None


def report_requests(on_request: Callable[[], object]) -> None:
    """Have `on_request` called for each that this thread sends from now on, the driver's own included."""
    _current.on_request = on_request


def _is_silent(pool: urllib3.PoolManager, url: str) -> bool:
    """Any answer is a sign of life, and so is a refusal: the request itself will report that."""
    try:
        pool.request("GET", f"{url}/ping", timeout=PROBE_SECONDS, retries=False)
    except urllib3.exceptions.HTTPError as error:
        return isinstance(error, urllib3.exceptions.ReadTimeoutError)
    return False


class _WatchedConnection(HTTPConnection):
    def request(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        if self.sock is None:
            self.connect()
        # urllib3 would allow each block of an upload only as long as it allows connecting.
        self.timeout = SEND_SECONDS
        if watch := getattr(_current, "watch", None):
            watch.attach(self.sock)
        if on_request := getattr(_current, "on_request", None):
            on_request()
        # The driver has its login's answers held back in a file, for which a full disk has no room.
        super().request(method, url.replace("wait_end_of_query=1", "wait_end_of_query=0"), *args, **kwargs)


class _WatchedTlsConnection(_WatchedConnection, urllib3.connection.HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _WatchedConnection


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _WatchedTlsConnection


def pool_for(endpoint: Endpoint, *, direct: bool) -> urllib3.PoolManager:
    """Return this process's connections to a house. Unless `direct`, the environment's proxy is used."""
    parts = urlsplit(endpoint.url)
    secure = parts.scheme == "https"
    proxy = None
    if not direct:
        proxy = check_env_proxy(parts.scheme, parts.hostname or "", parts.port or (443 if secure else 80))
    if secure:
        return _pool(proxy, endpoint.ca_file, endpoint.fingerprint, os.getpid())
    return _pool(proxy, "", "", os.getpid())


@cache
def _pool(proxy: str | None, ca_file: str, fingerprint: str, _process: int) -> urllib3.PoolManager:
    if ca_file:
        _check_ca_file(ca_file)
    options = get_pool_manager_options(ca_cert=ca_file or None, blocksize=BLOCK_BYTES)
    if fingerprint:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", fingerprint.replace(":", "")):
            remedy = "Give the 64 hexadecimal digits that `memhouse-tui serve` prints on the house's machine."
            raise MemhouseError("The certificate's fingerprint is not usable.", remedy)
        options |= {"cert_reqs": "CERT_NONE", "assert_fingerprint": fingerprint}
    pool = _through_proxy(proxy, options) if proxy else urllib3.PoolManager(**options)
    pool.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
    return pool


def _through_proxy(proxy: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    """The driver would leave out the login in the proxy's URL."""
    try:
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        login, _, address = parts.netloc.rpartition("@")
        headers = urllib3.make_headers(proxy_basic_auth=unquote(login, "latin-1")) if login else None
        return urllib3.ProxyManager(f"{parts.scheme}://{address}", proxy_headers=headers, **options)
    except ValueError:
        remedy = "Write it as http://USER:PASSWORD@HOST:PORT, with any sign in the login percent-encoded."
        raise MemhouseError("The proxy in https_proxy or http_proxy is not usable.", remedy) from None


def _check_ca_file(path: str) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        remedy = "Set MEMHOUSE_CA_FILE to a PEM file that you can read, or unset it."
        raise MemhouseError(f"No certificate can be read from {path}.", remedy) from None
