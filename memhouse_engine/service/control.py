"""Starting and stopping an instance's background processes, through its service if it has one."""

from contextlib import suppress

from memhouse_engine.base.processes import ProgramFailed, wait_until
from memhouse_engine.base.roles import app_shipper_role, daemon_role, warm_role
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import MemhouseError
from memhouse_engine.service import autostart
from memhouse_engine.service.supervisors import Supervisor, installed_service
from memhouse_engine.settings import Settings
from memhouse_engine.ship import daemon, selection
from memhouse_engine.ship.state import DaemonInfo

START_SECONDS = 30.0


def start(settings: Settings, *, unasked: bool = False) -> tuple[int, bool]:
    """Return the daemon's pid, and whether it was started just now."""
    autostart.uninstalled_marker(settings.home).unlink(missing_ok=True)
    if not unasked:
        with suppress(OSError):  # The daemon waits out a full disk.
            selection.remember(settings)
    supervisor = installed_service(settings)
    if supervisor and not daemon_role(settings.home).pid():
        with suppress(ProgramFailed):  # With the manager out of reach, a detached daemon still ships.
            return start_service(supervisor)
    return daemon.start(settings)


def run_in_foreground(settings: Settings) -> None:
    """Be the daemon. A service runs this, so it also updates the service's file for the next login."""
    autostart.uninstalled_marker(settings.home).unlink(missing_ok=True)
    if supervisor := installed_service(settings):
        supervisor.refresh()
    daemon.run(settings, echo=True)


def start_service(supervisor: Supervisor) -> tuple[int, bool]:
    """It takes over from a daemon that was started by hand."""
    home = supervisor.settings.home
    autostart.uninstalled_marker(home).unlink(missing_ok=True)
    if (note := DaemonInfo.running(home)) and note.supervised:
        return note.pid, False
    supervisor.check()
    daemon_role(home).stop()
    supervisor.start()
    wait_until(lambda: DaemonInfo.running(home), START_SECONDS)
    if not (note := DaemonInfo.running(home)):
        raise MemhouseError("The service's shipper did not come up.", f"See {supervisor.log_hint}")
    return note.pid, True


def stop_daemon(settings: Settings) -> bool:
    """The supervisor is told first, or it would start again a daemon that was failing or had to be killed."""
    autostart.cancel(settings.home)
    role = daemon_role(settings.home)
    was_running = bool(role.pid())
    if supervisor := installed_service(settings):
        with suppress(ProgramFailed):  # SIGTERM is a clean exit, which the supervisor leaves alone.
            supervisor.stop()
    return role.stop() or was_running


def stop(settings: Settings) -> dict[str, bool]:
    """Stop everything, and say what was running. The shippers go first, since they would start the house."""
    shippers = [stop_daemon(settings), app_shipper_role(settings.home).stop()]
    warm_role(settings.home).stop()
    return {"shipper": any(shippers), "house": BundledHouse(settings).stop()}
