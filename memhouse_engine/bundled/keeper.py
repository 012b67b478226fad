"""The keeper's process: it keeps the engine up until it is told to stop or nobody needs it."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil

from memhouse_engine.base.files import save_state, write_private
from memhouse_engine.base.processes import last_output_line, python_module, spawn, wait_until
from memhouse_engine.base.roles import daemon_role, pass_role
from memhouse_engine.bundled import config, data_parts, failed_writes, migration_process
from memhouse_engine.bundled.access_requests import RequestHandler
from memhouse_engine.bundled.config import users_xml
from memhouse_engine.bundled.folder import HouseFolder, Running
from memhouse_engine.bundled.gate_process import GateFolder, tended
from memhouse_engine.bundled.merges import MergePause
from memhouse_engine.bundled.roster import Roster
from memhouse_engine.errors import HouseError, MemhouseError, from_system
from memhouse_engine.house import damage, schema
from memhouse_engine.house.client import Client, Endpoint
from memhouse_engine.house.house import House, outdated_owners, table_formats
from memhouse_engine.settings import Settings

IDLE_SECONDS = 2 * 3600
MEMORY_MB = 1400
FAILED_STARTS = 3
HEARTBEAT_SECONDS = 8
MISSED_HEARTBEATS = 5


class Engine(NamedTuple):
    process: subprocess.Popen[bytes]
    admin: Client
    owner: str


class Keeper:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = HouseFolder(settings.home)
        self.gate = GateFolder(settings.home)
        self.stopping = threading.Event()
        self.idle_seconds = settings.number("IDLE_SECONDS", IDLE_SECONDS)
        self.memory_mb = settings.number("MEMORY_MB", MEMORY_MB)
        self.port = 0
        self.requests = RequestHandler(self.folder, settings.database)
        self._has_announced = False
        self._next_write_check = 0.0

    def run(self) -> None:
        failures = 0
        while not self.stopping.is_set():
            # The roster is read first: a new owner's password is written before the revision that has it.
            roster = Roster.load(self.folder)
            now = time.time()
            try:
                with self.engine(roster, now) as engine:
                    if outdated_owners(table_formats(engine.admin, self.settings.database)):
                        migration_process.run(self.settings, self.port, self.stopping)
                        continue
                    self._announce(engine, roster, now)
                    failures = 0
                    self._tend(engine.process)
            except HouseError:
                failures += 1
                if failures == FAILED_STARTS:
                    raise

    def _tend(self, engine: subprocess.Popen[bytes]) -> None:
        """Return when the engine has ended, or should be ended."""
        pulse = _Heartbeat(self.port)
        merges = MergePause(self.requests.admin, self.settings.database, pass_role(self.settings.home))
        while engine.poll() is None and not self.stopping.wait(0.25):
            merges.tend()
            if not self.needed():
                self.stopping.set()
            elif self._has_lost_a_write() or pulse.has_stopped() or self.requests.wants_restart(time.time()):
                return

    def _has_lost_a_write(self) -> bool:
        if time.monotonic() < self._next_write_check:
            return False
        try:
            return failed_writes.note_failure(self.folder, self.requests.admin.locate())
        except (HouseError, OSError):  # A silent engine is the heartbeat's concern.
            return False
        finally:
            self._next_write_check = time.monotonic() + failed_writes.LOOK_SECONDS

    def _note_damaged_parts(self, admin: Client) -> None:
        """Do this before any client comes, so that its first search knows what the engine could not load."""
        with suppress(MemhouseError):  # The house must start all the same, or it could not be repaired.
            data_parts.note(self.settings, admin, data_parts.damaged(admin, self.settings.database, 0))

    def _note_missing_rows(self, admin: Client, member: str) -> None:
        """A part whose whole folder went while the house was stopped leaves no other trace."""
        with suppress(MemhouseError):
            house = House(self.settings, admin, member)
            damage.note(house, damage.newly_incomplete(house))

    def needed(self) -> bool:
        if not self.folder.used_file.exists():  # The home was removed.
            return False
        idle = time.time() - self.folder.used_file.stat().st_mtime > self.idle_seconds
        return not idle or bool(self.gate.wanted() or daemon_role(self.settings.home).pid())

    @contextmanager
    def engine(self, roster: Roster, now: float) -> Iterator[Engine]:
        """Run an engine that enforces this roster. No client can find it until it is announced."""
        folder = self.folder
        identity = folder.identity()
        folder.running_file.unlink(missing_ok=True)
        folder.used_file.touch()
        self.port = _free_port(self.port)
        write_private(folder.path / "config.xml", config.server_xml(self.port, identity.key, self.memory_mb))
        users = users_xml(identity, self.settings.database, *roster.in_force(now))
        write_private(folder.path / "users.xml", users)
        failed_writes.remove_cut_statements(folder)
        log = folder.path / "engine.log"
        with spawn(python_module("memhouse_engine.bundled.engine"), log, tethered=True) as process:
            try:
                wait_until(lambda: process.poll() is not None or _listens(process.pid, self.port), 100)
                if not _listens(process.pid, self.port):
                    raise HouseError(f"The engine did not come up: {last_output_line(log)}")
                endpoint = failed_writes.checked_endpoint(folder, self.port, admin=True)
                admin = Client(partial(_while_alive, process, endpoint))
                failed_writes.remove_cut_parts(folder, admin)
                yield Engine(process, admin, identity.member)
            finally:
                folder.running_file.unlink(missing_ok=True)
                # All that it has acknowledged is on disk, and a frozen process would outlast SIGTERM.
                process.kill()

    def _announce(self, engine: Engine, roster: Roster, now: float) -> None:
        """Make every member's missing tables, and then tell clients the port."""
        self.requests.open(engine.admin, engine.owner, roster, now)
        self._note_damaged_parts(engine.admin)
        running = Running(self.port, engine.process.pid, roster.revision, format=schema.FORMAT)
        save_state(self.folder.running_file, running)
        if not self._has_announced:
            self._note_missing_rows(engine.admin, engine.owner)
        self._has_announced = True


class _Heartbeat:
    """Asks the engine now and then whether it still answers anything at all."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._next = time.monotonic() + HEARTBEAT_SECONDS
        self._missed = 0

    def has_stopped(self) -> bool:
        """Misses are counted, and not seconds, so that a machine that slept is no reason for a restart."""
        if time.monotonic() > self._next:
            self._missed = 0 if self._answers() else self._missed + 1
            self._next = time.monotonic() + HEARTBEAT_SECONDS
        return self._missed >= MISSED_HEARTBEATS

    def _answers(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self._port), timeout=2) as engine:
                engine.sendall(b"GET /ping HTTP/1.0\r\n\r\n")
                return bool(engine.recv(1))
        except OSError:
            return False


def _while_alive(engine: subprocess.Popen[bytes], endpoint: Endpoint) -> Endpoint:
    """A client would wait for a dead engine to come back, which is the keeper's own job."""
    if engine.poll() is not None:
        raise HouseError("The engine has stopped.")
    return endpoint


def _free_port(preferred: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _listens(pid: int, port: int) -> bool:
    """Ask the system and not the port, which another account may have taken."""
    try:
        sockets = psutil.Process(pid).net_connections("tcp4")
    except psutil.Error:
        return False
    return any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets)


def main() -> None:
    os.umask(0o077)
    try:
        keeper = Keeper(Settings.load())
        signal.signal(signal.SIGTERM, lambda *_: keeper.stopping.set())
        with keeper.folder.keeper.hold(), tended(keeper.gate):
            keeper.run()
    except MemhouseError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(str(from_system(error)))


if __name__ == "__main__":
    main()
