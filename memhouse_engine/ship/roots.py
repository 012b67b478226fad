"""Which editors this instance ships, and where their stores are."""

import os
import re
from dataclasses import replace
from pathlib import Path

from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.editor import Editor
from memhouse_engine.editors.kit.store import Machine
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import PREFIX, Settings

StoreId = tuple[str, Path]
"""An editor's name and a root."""

# Windows puts this folder on every user's PATH, and WSL passes PATH on with its own names for the drives.
_WINDOWS_APPS = re.compile(r"([^:]+)/AppData/Local/Microsoft/WindowsApps", re.IGNORECASE)


def planned_stores(settings: Settings) -> list[StoreId]:
    readers = chosen_editors(settings)
    machine = machine_of(settings)
    return [(reader.name, root) for reader in readers for root in _all_roots(reader, settings, machine)]


def machine_of(settings: Settings) -> Machine:
    machine = Machine(settings.user_home, {**settings.saved, **settings.env})
    named = {
        name: [machine.expand(path) for path in settings.paths(setting)]
        for name in REGISTRY
        if (setting := _roots_setting_in_use(name, settings))
    }
    return replace(machine, named_roots=named)


def _roots_setting_in_use(name: str, settings: Settings) -> str:
    return next(filter(settings.paths, map(roots_setting, (name, *REGISTRY[name]))), "")


def roots_setting(name: str) -> str:
    return f"{name.upper().replace('-', '_')}_ROOTS"


def chosen_editors(settings: Settings) -> list[Editor]:
    """List the editors to ship. An unknown name is refused, since the default may ship what should stay."""
    known = {roots_setting(alias) for name, aliases in REGISTRY.items() for alias in (name, *aliases)}
    for name in sorted(settings.names() - known):
        if name.endswith("_ROOTS"):
            raise MemhouseError(
                f"{PREFIX}{name} names no editor.", "`memhouse-tui discover` lists the names."
            )
    names = settings.get("EDITORS").replace(",", " ").split()
    try:
        return list(dict.fromkeys(map(editor, REGISTRY if names in ([], ["all"]) else names)))
    except MemhouseError as error:
        raise MemhouseError(f"{PREFIX}EDITORS: {error.cause}", error.remedy) from None


def roots_of(reader: Editor, settings: Settings) -> list[Path]:
    """List the roots that the user named, which must exist, or else every usual place, which need not."""
    return _roots(reader, settings, machine_of(settings))


def _roots(reader: Editor, settings: Settings, machine: Machine) -> list[Path]:
    named = machine.named_roots.get(reader.name, [])
    for root in named:
        if not os.path.exists(root):  # noqa: PTH110 (`Path.exists` raises on a locked parent)
            setting = _roots_setting_in_use(reader.name, settings)
            remedy = "Correct it, or unset it to use the usual places."
            raise MemhouseError(f"{PREFIX}{setting} names {root}, which does not exist.", remedy)
    return _distinct(named or reader.roots(machine))


def all_roots(reader: Editor, settings: Settings) -> list[Path]:
    """List the roots to ship: this system's, and under WSL the Windows side's too."""
    return _all_roots(reader, settings, machine_of(settings))


def _all_roots(reader: Editor, settings: Settings, machine: Machine) -> list[Path]:
    roots = _roots(reader, settings, machine)
    home = windows_home(settings)
    if home and not _roots_setting_in_use(reader.name, settings):
        return _distinct([*roots, *reader.roots(Machine(home, platform="win32"))])
    return roots


def windows_home(settings: Settings) -> Path | None:
    """Under WSL, find the user's profile folder on the Windows side."""
    if named := settings.get("WINDOWS_HOME"):
        return None if named == "off" else Path(named)
    found = _WINDOWS_APPS.search(settings.env.get("PATH", ""))
    return Path(found[1]) if found and settings.env.get("WSL_DISTRO_NAME") else None


def _distinct(roots: list[Path]) -> list[Path]:
    by_target: dict[str, Path] = {}
    for root in roots:
        # Most do not exist, and following links costs a system call for each folder of the path.
        by_target.setdefault(os.path.realpath(root) if os.path.lexists(root) else str(root), root)
    return list(by_target.values())
