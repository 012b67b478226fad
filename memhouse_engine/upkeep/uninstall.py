"""Taking an instance off this machine. Memory is deleted only when it is asked for by name."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from memhouse_engine.base.home import PEERS_FOLDER, WARM_FOLDER
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.connect import credentials
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.gate.launch import close_gate
from memhouse_engine.house.house import table_owners
from memhouse_engine.house.team_link import SLOW_FILE
from memhouse_engine.plugins.install import Plugins
from memhouse_engine.query.recall.model.store import GRAPH, ModelStore
from memhouse_engine.service import autostart, control, installer
from memhouse_engine.settings import DATABASE, PREFIX, Settings
from memhouse_engine.teams import private_files
from memhouse_engine.teams.administrators import bundled_administrator
from memhouse_engine.teams.setup import leave, saved_login
from memhouse_engine.upkeep import leaving

_ROLES = ("daemon", "app-shipper", "pass", "update", "import", "indexer", "launcher", "sync")
# MEMHOUSE_HOME may be any folder, and a backup may lie in it, so only these are ever removed.
_OURS = (
    *("env", "env.lock", "host", "host.lock", "prices.toml", "secrets.conf", "queries.json", "plugins.json"),
    *(
        "checkpoints.db*",
        "cache/list-prices.json",
        "cache/repositories",
        "restore",
        "relocating",
        SLOW_FILE,
        private_files.FOLDER,
    ),
    *("shipper.json", "shipper.log", "shipper.log.[12]", "shipper.out", "app-shipper.out", "daemon.json"),
    *(
        "faults.log",
        "faults.log.1",
        "indexer.log",
        "recent-paths.json",
        "autostart.out",
        "selection.json",
        "service-offered",
    ),
    *(PEERS_FOLDER, "peers.lock", "ledgers.lock", "sync.out"),
    *(f"{WARM_FOLDER}/{name}" for name in ("socket", "log", "warm.pid", "warm.lock")),
    *(f"{role}.{kind}" for role in _ROLES for kind in ("pid", "lock", "doing")),
)
_ERASURES = ("erasures.json", "erasures.lock")
"""What has been erased must stay so for as long as the memory is kept."""


class Uninstalled(msgspec.Struct):
    service: bool
    """Whether there was one to remove."""
    stopped: list[str]
    forgotten: str | None = None
    """The server whose login was dropped."""
    removed: list[str] = []
    kept: list[str] = []
    """What is still in the home after a full removal."""
    warning: str = ""
    """The erasures that the team's house did not get."""


def bundled_memory(settings: Settings) -> Path | None:
    """The bundled house's folder, if it holds a database."""
    folder = HouseFolder(settings.home).path
    return folder if (folder / "member").is_file() and (folder / "data").is_dir() else None


def uninstall(
    settings: Settings,
    *,
    login: bool = False,
    home: bool = False,
    memory: bool = False,
    keep_shares: bool = False,
) -> Uninstalled:
    """Stop everything and remove the service; then the saved `login`, the `home`, the bundled `memory`."""
    if memory and not home:
        raise UsageError("Memory is deleted only along with everything else.", "Add --full-removal.")
    if memory:
        _check_no_other_members(settings)
    warning = leaving.prepare(settings, keep_shares=keep_shares) if login or home else ""
    marker = autostart.uninstalled_marker(settings.home)
    if settings.home.exists():  # First, or an agent's hook could start it all again meanwhile.
        marker.touch(mode=0o600)
        close_gate(settings)
    stopped = [name for name, was_running in control.stop(settings).items() if was_running]
    done = Uninstalled(installer.uninstall(settings), stopped, warning=warning)
    if home and (settings.home / "plugins.json").exists():  # Or an agent's next search would make a new home.
        for plugin in Plugins(settings).remove():
            if plugin.state == "blocked":
                raise MemhouseError(plugin.message, "Put that right, then run this again.")
    if (login or home) and settings.saved:
        done.forgotten = saved_login(settings).saved.get(f"{PREFIX}URL")
        credentials.forget_login(leave(settings))
    if home:
        doomed = [path for pattern in _OURS for path in sorted(settings.home.glob(pattern))]
        if (models := ModelStore(settings).folder).joinpath(GRAPH).is_file():
            doomed.append(models)
        doomed += filter(None, [bundled_memory(settings) if memory else None])
        doomed += [path for name in _ERASURES if memory for path in settings.home.glob(name)]
        for path in doomed:
            _remove(path)
        if not bundled_memory(settings):
            marker.unlink(missing_ok=True)
        for folder in (settings.home / "cache", settings.home / WARM_FOLDER, settings.home):
            with suppress(OSError):
                folder.rmdir()
        done.removed = list(map(str, doomed))
        done.kept = sorted(str(path) for path in settings.home.glob("*") if path != marker)
    return done


def _check_no_other_members(settings: Settings) -> None:
    """Refuse to delete a bundled house that holds the sessions of others, removed members included."""
    if not (bundled_memory(settings) and HouseFolder(settings.home).roster_file.exists()):
        return
    admin = bundled_administrator(settings.overridden(DB=DATABASE) if settings.url else settings)
    if others := sorted({*admin.users(), *table_owners(admin.formats())} - {admin.owner}):
        cause = f"This house is also the memory of {', '.join(others)}, and may hold their only copy."
        remedy = (
            "Nothing was removed. Once they have run `backup` or `relocate`, erase each with"
            f" `memhouse-tui members --remove {others[0]} --purge`."
        )
        raise MemhouseError(cause, remedy)


def _remove(path: Path) -> None:
    """A link is removed, never followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
