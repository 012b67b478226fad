"""Installing, listing and removing plugins. A config folder is changed only if all of its files can be."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.files import load_state, save_state, write_private
from memhouse_engine.editors import canonical
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.plugins.agents import AGENTS, ConfigFolder, PluginEdits
from memhouse_engine.plugins.config_edits import ConfigEdit
from memhouse_engine.plugins.templates import Templates
from memhouse_engine.settings import Settings
from memhouse_engine.ship import selection
from memhouse_engine.ship.roots import chosen_editors, machine_of, roots_of

State = Literal["installed", "outdated", "not installed", "blocked"]


@dataclass
class Plugin:
    """One agent's config folder."""

    agent: str
    folder: Path
    state: State
    changed: list[Path] = field(default_factory=list)
    message: str = ""
    """Why it is blocked, or what the user should know."""
    brief: bool = False
    """It has the hook that gives each new session a brief."""


class _Record(msgspec.Struct):
    agent: str
    folder: str
    made: set[str] = set()
    """The files, folders and keys that were not there before, which go again once they are empty."""
    version: str = ""
    """The release that last wrote the plugin."""
    home: str = ""
    """Where this instance's data folder was then. What it wrote names that folder."""


class Plugins:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.templates = Templates(settings.home)
        self._file = settings.home / "plugins.json"
        self._records = load_state(self._file, list[_Record]) or []
        former = {Path(record.home) for record in self._records if record.home}
        self._moved_from = [Templates(home) for home in former if not (home / self._file.name).exists()]
        """If the old folder still has its list of plugins, this one is a copy, and they are not its own."""

    def install(self, agent: str, targets: Sequence[Path] = (), *, brief: bool | None = None) -> list[Plugin]:
        """Install into `targets`, or else each config folder that this instance ships or has installed into.

        `brief` adds or takes out the session-start hook. None leaves each folder with or without it.
        """
        agent = agent_named(agent)
        if not (folders := targets or self._folders(agent) or self._roots(agent)[:1]):
            raise MemhouseError(
                f"This instance does not ship {AGENTS[agent].label}: MEMHOUSE_EDITORS leaves it out.",
                "Name its config folder with --target.",
            )
        selection.add_exclusions(self.settings)  # The agent may start the daemon without this shell's.
        return [self._change(self._record(agent, folder), adding=True, brief=brief) for folder in folders]

    def remove(self, agents: Iterable[str] = AGENTS, targets: Sequence[Path] = ()) -> list[Plugin]:
        names = map(agent_named, agents)
        records = [self._record(agent, f) for agent in names for f in targets or self._folders(agent)]
        return [self._change(record, adding=False, brief=False) for record in records]

    def listed(self) -> list[Plugin]:
        return [self._inspect(self._record(agent, f)) for agent in AGENTS for f in self._folders(agent)]

    def upgrade(self) -> None:
        """Rewrite what another release installed. What the user has taken out stays out.

        A folder that cannot be changed is tried again next time, and `plugins list` says why.
        """
        for record in [record for record in self._records if record.version != __version__]:
            with suppress(MemhouseError, OSError):
                edits = self._edits(record, adding=True)
                # A changed hook would stop running until the user trusted it again.
                hooks = [] if AGENTS[record.agent].trust_advice else edits.hooks
                groups = (edits.server, edits.rules, edits.skills, hooks)
                present = [edit for group in groups if _is_present(record, group) for edit in group]
                self._add(record, _new_texts(record, present, []), [])

    def _roots(self, agent: str) -> list[Path]:
        known = AGENTS[agent]
        shipped = [reader for reader in chosen_editors(self.settings) if reader.name == known.editor]
        if known.config_folder:
            return [known.config_folder(machine_of(self.settings))] if shipped else []
        return [root for reader in shipped for root in roots_of(reader, self.settings)]

    def _folders(self, agent: str) -> list[Path]:
        known = [Path(record.folder) for record in self._records if record.agent == agent]
        return list({f.resolve(): f for f in (*self._roots(agent), *known) if f.is_dir()}.values())

    def _record(self, agent: str, folder: Path) -> _Record:
        same = (r for r in self._records if r.agent == agent and Path(r.folder).resolve() == folder.resolve())
        return next(same, _Record(agent, os.path.normpath(folder.absolute())))

    def _edits(self, record: _Record, *, adding: bool) -> PluginEdits:
        folder = ConfigFolder(Path(record.folder), self.templates, machine_of(self.settings), adding)
        return AGENTS[record.agent].edits(folder)

    def _stale_edits(self, record: _Record) -> list[PluginEdits]:
        """List what this instance may have written before its data folder was moved."""
        machine = machine_of(self.settings)
        folders = (ConfigFolder(Path(record.folder), each, machine, False) for each in self._moved_from)
        return list(map(AGENTS[record.agent].edits, folders))

    def _has_hook(self, record: _Record) -> bool:
        written = [self._edits(record, adding=False), *self._stale_edits(record)]
        return any(_is_present(record, edits.hooks) for edits in written)

    def _plan(self, record: _Record, *, adding: bool, brief: bool) -> dict[Path, str | None]:
        edits = self._edits(record, adding=adding)
        stale = [edit for each in self._stale_edits(record) for edit in _to_remove(each)]
        if not adding:
            # Several agents may be linked to one folder of skills.
            others = (self._edits(other, adding=True) for other in self._records if other is not record)
            needed = {skill.path.resolve() for each in others for skill in each.skills}
            own = [edit for edit in _to_remove(edits) if edit.path.resolve() not in needed]
            return _new_texts(record, [], [*stale, *own])
        always = [*edits.server, *edits.rules, *edits.skills]
        if brief:
            return _new_texts(record, [*always, *edits.hooks], stale)
        return _new_texts(record, always, [*stale, *reversed(edits.hooks)])

    def _inspect(self, record: _Record) -> Plugin:
        plugin = Plugin(record.agent, Path(record.folder), "installed")
        try:
            plugin.brief = self._has_hook(record)
            if self._plan(record, adding=True, brief=plugin.brief):
                has_some = self._plan(record, adding=False, brief=False)
                plugin.state = "outdated" if has_some else "not installed"
        except (MemhouseError, OSError) as error:
            plugin.state = "blocked"
            plugin.message = str(error)
        return plugin

    def _change(self, record: _Record, *, adding: bool, brief: bool | None) -> Plugin:
        plugin = Plugin(record.agent, Path(record.folder), "installed" if adding else "not installed")
        try:
            brief = self._has_hook(record) if brief is None else brief
            plan = self._plan(record, adding=adding, brief=brief)
            if adding:
                self._add(record, plan, plugin.changed)
            else:
                self._remove(record, plan, plugin.changed)
        except (MemhouseError, OSError) as error:
            plugin.state = "blocked"
            plugin.message = str(error)
        else:
            plugin.brief = brief
            plugin.message = _advice(plugin) if adding else ""
        return plugin

    def _add(self, record: _Record, plan: dict[Path, str | None], changed: list[Path]) -> None:
        record.made |= {str(p) for path in plan for p in (path, *path.parents) if not p.exists()}
        self._remember(record, keep=True)
        _write_all(plan, changed)
        record.version = __version__
        record.home = str(self.settings.home)
        self._remember(record, keep=True)

    def _remove(self, record: _Record, plan: dict[Path, str | None], changed: list[Path]) -> None:
        _write_all(plan, changed)
        for made in sorted(record.made, reverse=True):
            with suppress(OSError):  # It is not a folder, or something else is in it now.
                Path(made).rmdir()
        self._remember(record, keep=False)

    def _remember(self, record: _Record, *, keep: bool) -> None:
        others = [other for other in self._records if other is not record]
        self._records = sorted([*others, record] if keep else others, key=lambda r: (r.agent, r.folder))
        if self._records != (load_state(self._file, list[_Record]) or []):
            save_state(self._file, self._records)


def agent_named(name: str) -> str:
    """Map any name of an editor to its key in `AGENTS`."""
    editor = canonical(name).removesuffix("-agent")
    if found := next((short for short, agent in AGENTS.items() if agent.editor == editor), None):
        return found
    remedy = f"Choose from: {', '.join(AGENTS)}. For any other agent, see `memhouse-tui prompt`."
    raise UsageError(f"There is no plugin for {name!r}.", remedy)


def _to_remove(edits: PluginEdits) -> list[ConfigEdit]:
    """Hooks are removed in reverse, so that the one which made their parent key goes last."""
    return [*reversed(edits.hooks), *edits.server, *edits.rules, *edits.skills]


def _is_present(record: _Record, edits: list[ConfigEdit]) -> bool:
    return bool(_new_texts(record, [], edits))


def _new_texts(record: _Record, add: list[ConfigEdit], remove: list[ConfigEdit]) -> dict[Path, str | None]:
    """Compute the new text of each file that would change, or None for one that would go."""
    old = {edit.path: _read(edit.path) for edit in (*add, *remove)}
    new = dict(old)
    for edit in remove:
        if (text := new[edit.path]) is not None:
            new[edit.path] = edit.removed(text, record.made)
    for edit in add:
        new[edit.path] = edit.added(new[edit.path], record.made)
    return {path: text for path, text in new.items() if text != old[path]}


def _advice(plugin: Plugin) -> str:
    said = [AGENTS[plugin.agent].trust_advice] if plugin.brief else []
    override = plugin.folder / "AGENTS.override.md"
    if plugin.agent == "codex" and override.exists():
        said.append(f"Codex reads {override} in place of AGENTS.md; `prompt` prints the block.")
    return " ".join(said)


def _read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise MemhouseError(f"{path} is not UTF-8.", "It was left alone. Save it as UTF-8.") from None


def _write_all(plan: dict[Path, str | None], changed: list[Path]) -> None:
    for path, text in plan.items():
        _write(path, text)
        changed.append(path)


def _write(path: Path, text: str | None) -> None:
    """Follow a link, as dotfile managers make, and keep the file's mode."""
    real = path.resolve()
    if text is None:
        real.unlink()
        return
    mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600
    write_private(real, text)
    real.chmod(mode)
