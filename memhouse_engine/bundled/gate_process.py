"""The gate as the keeper sees it: what `serve` asked for, and the process that serves it."""

import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from memhouse_engine.base.files import load_state, save_state, write_private
from memhouse_engine.base.processes import last_output_line, python_module, spawn
from memhouse_engine.base.roles import Singleton
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.client import is_loopback

RETRY_SECONDS = 3
EVERYWHERE = ("0.0.0.0", "::")


class Options(msgspec.Struct, frozen=True):
    host: str = "127.0.0.1"
    port: int = 8124
    certificate: str = ""
    key: str = ""
    query_seconds: int = 300
    asked: float = 0
    """When `serve` last changed them, so that asking again loads a renewed certificate."""

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.host in EVERYWHERE else self.host
        return f"http{'s' * bool(self.certificate)}://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def local(self) -> bool:
        """Whether only this machine can reach it."""
        return self.host not in EVERYWHERE and is_loopback(self.url)

    def listener(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            return socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
            cause = f"The gate cannot listen on {self.host}, port {self.port}: {reason}."
            raise MemhouseError(cause, "Choose another address with --listen HOST:PORT.") from None

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.certificate, self.key or None, password="")
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            reason = "no certificate with its key" if isinstance(error, ssl.SSLError) else error.strerror
            remedy = "Give --tls-cert and --tls-key as PEM files that belong together, with no passphrase."
            raise MemhouseError(f"The gate cannot use {files}: {reason}.", remedy) from None
        return context


class Outcome(msgspec.Struct, frozen=True):
    """What became of the last attempt to open the gate."""

    options: Options
    pid: int = 0
    failure: str = ""


class GateFolder:
    def __init__(self, home: Path) -> None:
        self.path = HouseFolder(home).path
        self.role = Singleton(self.path, "gate")
        self.options_file = self.path / "gate.json"
        self.outcome_file = self.path / "gate-outcome.json"
        self.log_file = self.path / "gate.log"
        self.certificate_file = self.path / "gate-certificate.pem"

    def fingerprint(self) -> str:
        """Return the fingerprint of the gate's own certificate, or "" if that is not in use."""
        wanted = self.wanted()
        if not self.certificate_file.exists() or (
            wanted and wanted.certificate != str(self.certificate_file)
        ):
            return ""
        from memhouse_engine.bundled import certificate

        return certificate.fingerprint(self.certificate_file)

    def wanted(self) -> Options | None:
        return load_state(self.options_file, Options)

    def want(self, options: Options | None) -> None:
        if options:
            write_private(self.options_file, msgspec.json.encode(options))
        else:
            self.options_file.unlink(missing_ok=True)

    def is_open(self) -> bool:
        outcome = self._outcome()
        return bool(outcome and outcome.pid == self.role.pid())

    def failure(self) -> str:
        """Why a gate that is wanted did not open."""
        return outcome.failure if (outcome := self._outcome()) else ""

    def _outcome(self) -> Outcome | None:
        outcome = load_state(self.outcome_file, Outcome)
        return outcome if outcome and outcome.options == self.wanted() else None


@contextmanager
def tended(folder: GateFolder) -> Iterator[None]:
    """For the keeper: meanwhile, a gate runs whenever one is wanted. Restarts of the engine leave it open."""
    folder.outcome_file.unlink(missing_ok=True)
    done = threading.Event()
    thread = threading.Thread(target=_supervise, args=(folder, done))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _supervise(folder: GateFolder, done: threading.Event) -> None:
    def unchanged() -> bool:
        return not done.wait(0.25) and folder.wanted() == options

    while not done.is_set():
        if not (options := folder.wanted()):
            done.wait(0.25)
            continue
        retry = time.monotonic() + RETRY_SECONDS
        # A full disk ends the gate, and must not end what opens it again.
        with suppress(OSError), _gate_process(folder) as gate:
            while gate.poll() is None and unchanged():
                pass
            if gate.poll() is not None:
                save_state(folder.outcome_file, Outcome(options, failure=last_output_line(folder.log_file)))
        while time.monotonic() < retry and unchanged():
            pass


@contextmanager
def _gate_process(folder: GateFolder) -> Iterator[subprocess.Popen[bytes]]:
    with spawn(python_module("memhouse_engine.gate.server"), folder.log_file, tethered=True) as gate:
        try:
            yield gate
        finally:
            gate.terminate()
