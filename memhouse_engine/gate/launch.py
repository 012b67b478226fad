"""Opening and closing the gate. `serve` writes down what is wanted, and the house's keeper sees to it."""

import time
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from filelock import FileLock

from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.gate_process import GateFolder, Options
from memhouse_engine.bundled.launch import START_SECONDS, BundledHouse
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.settings import Settings


def open_gate(
    settings: Settings,
    listen: str | None = None,
    tls: tuple[Path, Path | None] | None = None,
    query_seconds: int | None = None,
    plain_http: bool = False,
) -> Options:
    """Return once it is open. What is not given stays as it was, and so does everything after a failure.

    An address beyond this machine gets the gate's own certificate, unless it has another or `plain_http`.
    """
    if settings.url:
        remedy = "Members reach that server directly: give its URL to `memhouse-tui invite`."
        raise MemhouseError("Only the bundled house has a gate, and MEMHOUSE_URL names another.", remedy)
    if settings.team:
        remedy = "Members reach the team's house directly. `memhouse-tui install --bundled` leaves it."
        raise MemhouseError(f"This machine has joined the team's house at {settings.team.url}.", remedy)
    changes: dict[str, object] = {"query_seconds": query_seconds} if query_seconds else {}
    if listen is not None:
        changes["host"], changes["port"] = _address(listen)
    if tls:
        changes["certificate"], changes["key"] = (str(file.absolute()) if file else "" for file in tls)
    elif plain_http:
        changes |= {"certificate": "", "key": ""}
    folder = GateFolder(settings.home)
    BundledHouse(settings).endpoint()
    with FileLock(folder.path / "serve.lock", mode=0o600):
        before = folder.wanted()
        if before and not changes and folder.is_open():
            return before
        options = msgspec.structs.replace(before or Options(), **changes, asked=time.time())
        if listen is not None and not (options.local or options.certificate or plain_http):
            options = msgspec.structs.replace(options, certificate=_own_certificate(folder))
        if options.certificate:
            options.tls()
        if not (before and before.port == options.port):
            with options.listener() as probe:
                options = msgspec.structs.replace(options, port=probe.getsockname()[1])
        folder.want(options)
        wait_until(lambda: folder.is_open() or folder.failure(), START_SECONDS)
        if not folder.is_open():
            cause = folder.failure() or "The gate did not open. Run `memhouse-tui stop`, and try again."
            folder.want(before)
            raise MemhouseError(cause)
    return options


def close_gate(settings: Settings) -> bool:
    """Wait until it is closed, and return whether it was meant to be open."""
    folder = GateFolder(settings.home)
    was_wanted = folder.options_file.exists()
    folder.want(None)
    return folder.role.stop() or was_wanted


def _own_certificate(folder: GateFolder) -> str:
    """Name its file. It is made once, since members have pinned it."""
    from memhouse_engine.bundled import certificate

    if not folder.certificate_file.exists():
        certificate.create(folder.certificate_file)
    return str(folder.certificate_file)


def _address(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text.strip()}")
        if parts.hostname and parts.port is not None and parts.netloc == text.strip() and "@" not in text:
            return parts.hostname, parts.port
    except ValueError:
        pass
    remedy = "Write HOST:PORT, as in 127.0.0.1:8124 for this machine alone or 0.0.0.0:8124 for every network."
    raise UsageError(f"{text!r} is not an address to listen on.", remedy)
