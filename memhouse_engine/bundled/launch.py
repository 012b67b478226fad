"""Finding the bundled house, starting it if need be, and stopping it."""

import subprocess
import sys
import time
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from memhouse_engine.base.files import load_state, private_folder
from memhouse_engine.base.processes import last_output_line, python_module, spawn, wait_until
from memhouse_engine.bundled import migration_process
from memhouse_engine.bundled.failed_writes import checked_endpoint
from memhouse_engine.bundled.folder import HouseFolder, Running
from memhouse_engine.bundled.migration_process import MigrationWatch
from memhouse_engine.errors import HouseError, MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client, Endpoint
from memhouse_engine.settings import Settings

START_SECONDS = 120


@dataclass
class BundledHouse:
    settings: Settings
    folder: HouseFolder = field(init=False)

    def __post_init__(self) -> None:
        self.folder = HouseFolder(self.settings.home)

    def running(self) -> Running | None:
        """Find our own engine, if it holds the port. No password may go to whoever took the port since."""
        running = load_state(self.folder.running_file, Running)
        return running if running and running.engine == self.folder.engine.pid() else None

    def endpoint(self, *, admin: bool = False) -> Endpoint:
        running = self._current() or self._start()
        self.folder.used_file.touch()
        return checked_endpoint(self.folder, running.port, admin=admin)

    def admin_client(self, timeout: float = 120) -> Client:
        return Client(lambda: self.endpoint(admin=True), timeout)

    def stop(self) -> bool:
        """Stop the house, and say whether it was running."""
        return any([self.folder.keeper.stop(), self.folder.engine.stop()])

    def restart(self) -> bool:
        """Restart a running house on the code now installed, and say whether it was running."""
        # One that is still starting or migrating was started by this code.
        if stopped := bool(self.running()) and self.stop():
            self.endpoint()
        return stopped

    def _current(self) -> Running | None:
        """Find our engine, unless a keeper of an older format runs it."""
        running = self.running()
        return running if running and running.format >= schema.FORMAT else None

    def _start(self) -> Running:
        """Wait for the house to start, and for as long as it is being migrated."""
        if sys.platform == "win32":
            raise MemhouseError("There is no bundled house for Windows.", "Use WSL, or set MEMHOUSE_URL.")
        private_folder(self.settings.home)
        private_folder(self.folder.path).chmod(0o700)
        migration = MigrationWatch(self.folder)
        keeper = None
        deadline = time.monotonic() + START_SECONDS
        while not (running := self._current()):
            if migration.is_under_way():
                deadline = time.monotonic() + START_SECONDS
                time.sleep(0.2)
            elif keeper is None and (self.running() or not self.folder.keeper.pid()):
                keeper = self._spawn_keeper()
                import_module("clickhouse_connect")  # It is needed next, and the engine is still starting.
            elif keeper and keeper.poll() == 0:  # It was told to stop, as for a restart.
                keeper = None
            elif (keeper and keeper.poll() is not None) or time.monotonic() > deadline:
                self.folder.check_room()
                cause = f"The bundled house did not start: {last_output_line(self._log)}"
                raise migration_process.failure(self.folder) or HouseError(cause, f"See {self._log}.")
            time.sleep(0.02)
        migration.end()
        return running

    def _spawn_keeper(self) -> subprocess.Popen[bytes] | None:
        """Start a keeper, in place of one of an older format. Return None if another client has done so."""
        with FileLock(self.folder.path / "start.lock", mode=0o600):
            if (running := self.running()) and running.format < schema.FORMAT:
                self.stop()
            if self.folder.keeper.pid():
                return None
            self.folder.create_identity()
            self.folder.migration_file.unlink(missing_ok=True)
            argv = python_module("memhouse_engine.bundled.keeper")
            keeper = spawn(argv, self._log, self.settings.child_env)
            wait_until(lambda: keeper.poll() is not None or self.folder.keeper.pid(), START_SECONDS)
            return keeper

    @property
    def _log(self) -> Path:
        return self.folder.path / "keeper.log"
