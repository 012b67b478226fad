"""The daemon: it ships what changes as it changes, and sweeps everything now and then."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from logging.handlers import RotatingFileHandler
from pathlib import Path

from memhouse_engine import __version__
from memhouse_engine.base import faults
from memhouse_engine.base.files import private_folder
from memhouse_engine.base.processes import last_output_line, python_module, spawn, wait_until
from memhouse_engine.base.roles import app_shipper_role, daemon_role, is_shipper_running
from memhouse_engine.base.text import clean, plural
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.editors.kit.store import signature
from memhouse_engine.errors import MemhouseError, OwnFault
from memhouse_engine.settings import Settings
from memhouse_engine.ship import selection
from memhouse_engine.ship.environment import store_variables
from memhouse_engine.ship.shipper import Report, Shipper
from memhouse_engine.ship.state import DaemonInfo, record_failure
from memhouse_engine.ship.sync_timer import SyncTimer
from memhouse_engine.ship.upgrade import Build, Upgraded, UpgradeWatcher
from memhouse_engine.ship.watch import Backlog, LinkFinder, Poller, changes, inodes

MODULE = "memhouse_engine.ship.daemon"
log = logging.getLogger(MODULE)

SWEEP_SECONDS = 300
MAX_LOCAL_SWEEPS = 72
"""The most sweeps in a row that leave a server alone, which makes six hours."""
RECHECK_SECONDS = 3
MAX_BACKOFF_SECONDS = 60
LOG_BYTES = 2 << 20
RESTART_CODE = 75
"""The exit code that asks a supervisor for a restart. A stop exits 0, which asks for none."""


class Daemon:
    def __init__(self, settings: Settings) -> None:
        """Refuses bad settings, but starts nothing."""
        self._use_settings(replace(settings, env=settings.child_env))
        self.supervised = settings.switch("SUPERVISED", False)
        self._logged: set[tuple[str, str]] = set()
        self._failures = 0
        self._syncs = SyncTimer()
        self._upgrades: UpgradeWatcher | None = None

    def take_over(self) -> None:
        """Take over from the app's shipper, and from the last daemon, whose house may still run old code."""
        home = self.settings.home
        self._upgrades = UpgradeWatcher(self.settings)
        app_shipper_role(home).stop()
        before = DaemonInfo.last(home)
        if before and Build(before.version, before.digest) != self._upgrades.own:
            try:
                if BundledHouse(self.settings).restart():
                    log.info("Restarted the bundled house on this version.")
            except MemhouseError as error:
                log.error("%s", error)
        self._save_info(self._upgrades)

    def run(self, has_home: Callable[[], bool] = lambda: True) -> None:
        """Ship until the home is removed. A pass under way may then make another in its place."""
        while has_home():
            fingerprint = self._fingerprint()
            try:
                self._reload()
                self._sweep_and_watch(fingerprint)
            except Exception as error:
                pause = min(2**self._failures, MAX_BACKOFF_SECONDS)
                failure = faults.explained(error, self.settings.home, "in the daemon")
                log.error("%s Trying again in %d s.", failure, pause)
                self._failures += 1
                self._record(error if isinstance(failure, OwnFault) else failure)
                self._rest(pause, fingerprint)
                self._look_for_upgrade()

    def _use_settings(self, settings: Settings) -> None:
        self.sweep_seconds = max(settings.number("SWEEP_SECONDS", SWEEP_SECONDS), 1)
        self.shipper = Shipper(selection.applied(settings))
        self.settings = settings
        self._links = LinkFinder()
        self._poller = Poller()
        self._local_sweeps = 0
        """How many sweeps in a row have left the house alone."""

    def _reload(self) -> None:
        """A new password, house or list of editors needs no restart."""
        settings = self.settings.reloaded()
        if selection.applied(settings) != self.shipper.settings:
            self.shipper.close()
            self._use_settings(settings)
            log.info("The settings changed.")

    def _fingerprint(self) -> object:
        """Get a value that changes once the settings file is saved, or a store or the home comes or goes."""
        home = self.settings.home
        roots = (root for _, root in self.shipper.stores)
        return signature(home / "env", selection.file(home)), inodes([home, *roots])

    def _sweep_and_watch(self, fingerprint: object) -> None:
        shipper = self.shipper
        roots = [root for _, root in shipper.stores]
        with closing(changes([*roots, *self._links.found])) as changed:
            next(changed)  # Watching starts first, so that nothing written during the sweep is missed.
            self._sweep()
            self._syncs.tick(self.settings, shipper.state.last_write)
            if self._links.look(shipper.listings.values()):
                return
            backlog = Backlog(shipper)
            self._poller.follow(shipper.inventory.likely_to_change())
            swept = rechecked = time.time()  # The wall clock, so that a laptop sweeps when it wakes.
            while abs(time.time() - swept) < self.sweep_seconds:
                backlog.note(self._poller.add_polled(next(changed)))
                stores, sources = backlog.work()
                # Always before a pass: an exclusion that was just saved must hold for it.
                if stores or sources or abs(time.time() - rechecked) > RECHECK_SECONDS:
                    if self._fingerprint() != fingerprint:
                        return
                    self._syncs.tick(self.settings, shipper.state.last_write)
                    rechecked = time.time()
                if stores or sources:
                    self._log(shipper.update(stores, sources))
                    backlog.done(stores)
                    self._poller.follow(shipper.inventory.likely_to_change())
                if self._links.look(shipper.listings[store] for store in stores):
                    return
                self._look_for_upgrade()

    def _sweep(self) -> None:
        """A server is left alone while there is nothing to send, so that one which sleeps when idle can."""
        if self.settings.url and self._local_sweeps < MAX_LOCAL_SWEEPS and self.shipper.sweep_locally():
            self._local_sweeps += 1
            return
        self._local_sweeps = 0
        self._log(self.shipper.sweep(patient=True))
        if self._failures:
            log.info("Caught up.")
            if self._upgrades:
                self._save_info(self._upgrades)  # A full disk may have kept it from being saved.
        self._failures = 0

    def _rest(self, seconds: int, fingerprint: object) -> None:
        """Sleep, but not past a change of settings, which may be the cure."""
        for _ in range(seconds):
            time.sleep(1)
            if self._fingerprint() != fingerprint:
                return

    def _record(self, error: Exception) -> None:
        """Make `status` fail, whatever it was that went wrong."""
        self.shipper.state.fail(error, self.settings.home)
        record_failure(self.settings.home, error)

    def _look_for_upgrade(self) -> None:
        if upgrades := self._upgrades:
            said = upgrades.notice
            upgrades.look()
            if upgrades.notice != said:
                log.warning("%s", upgrades.notice or "The installed version is this one again.")
                self._save_info(upgrades)

    def _save_info(self, upgrades: UpgradeWatcher) -> None:
        note = DaemonInfo(os.getpid(), __version__, upgrades.own.digest, self.supervised, upgrades.notice)
        with suppress(OSError):  # A full disk is for the next pass to report.
            note.save(self.settings.home)

    def _log(self, report: Report) -> None:
        if report.sessions or report.gone:
            counts = (plural(report.sessions, "session"), report.seconds, report.masked, report.gone)
            log.info("Shipped %s in %.1f s (%d secrets masked, %d gone).", *counts)
        standing = {(problem.path, problem.reason): problem for problem in report.problems}
        for key in standing.keys() - self._logged:
            log.warning("%s", standing[key])
        self._logged = set(standing)


def log_file(settings: Settings) -> Path:
    return settings.home / "shipper.log"


def log_tail(settings: Settings, size: int = 32 << 10) -> list[str]:
    """Return the whole lines among the log's last `size` bytes."""
    try:
        with log_file(settings).open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            lines = file.read().decode(errors="replace").splitlines()
            return lines[1:] if start else lines
    except FileNotFoundError:
        return []


def run(settings: Settings, *, echo: bool = False, alongside: bool = False) -> None:
    """Ship until SIGTERM or Ctrl+C. It may stop at any point, since a pass is safe to kill.

    After an upgrade it does not return: the process becomes the new version, or exits for its supervisor.
    """
    daemon = Daemon(settings)
    role = (app_shipper_role if alongside else daemon_role)(settings.home)
    private_folder(settings.home)
    os.umask(0o077)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with role.hold():
            lock = role.lock_identity()
            # A supervisor may keep stderr in a file that nothing rotates.
            _open_log(settings, echo and not daemon.supervised)
            log.info("memhouse-tui %s is shipping as %s.", __version__, settings.host)
            if not alongside:
                daemon.take_over()
            daemon.run(lambda: role.lock_identity() == lock)
    except KeyboardInterrupt:
        log.info("Stopped.")
    except Upgraded as handover:
        log.info("Another version is installed; restarting.")
        daemon.shipper.close()
        if daemon.supervised:
            raise SystemExit(RESTART_CODE) from None
        env = settings.child_env | {"MEMHOUSE_HANDOVERS": str(handover.in_a_row)}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)


def _open_log(settings: Settings, echo: bool) -> None:
    file = RotatingFileHandler(log_file(settings), maxBytes=LOG_BYTES, backupCount=2, encoding="utf-8")
    logger = logging.getLogger("memhouse_engine")
    logger.setLevel(logging.INFO)
    logging.raiseExceptions = False  # On a full disk, each lost line would print a traceback.
    handlers: list[logging.Handler] = [file, logging.StreamHandler()] if echo else [file]
    for handler in handlers:
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        logger.addHandler(handler)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return clean(super().format(record))


def start(settings: Settings) -> tuple[int, bool]:
    """Run the daemon detached. Return its pid, and whether it was started just now."""
    role = daemon_role(settings.home)
    output = settings.home / "shipper.out"
    if pid := role.pid():
        return pid, False
    process = spawn(python_module(MODULE), output, settings.child_env | store_variables(settings))

    def is_up_or_dead() -> bool:
        if process.poll() is not None or DaemonInfo.running(settings.home):
            return True
        return bool(role.pid()) and not shutil.disk_usage(settings.home).free  # No room for its note.

    wait_until(is_up_or_dead, 60)
    wait_until(lambda: process.poll() is not None, 0.5)
    if not (pid := role.pid()):
        raise MemhouseError(f"The shipper stopped at once: {last_output_line(output)}")
    return pid, pid == process.pid


def ship_alongside(settings: Settings) -> subprocess.Popen[bytes] | None:
    """Ship until the app ends or the result's stdin is closed. If a shipper runs already, return None."""
    if is_shipper_running(settings.home):
        return None
    output = settings.home / "app-shipper.out"
    env = settings.child_env
    with suppress(MemhouseError):  # The shipper itself says what is wrong with its settings.
        env |= store_variables(settings)
    return spawn(python_module(MODULE, "--alongside"), output, env, tethered=True)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    try:
        settings = Settings.load()
        if alongside := "--alongside" in sys.argv:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        run(settings, alongside=alongside)
    except MemhouseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
