"""The variables that locate the stores, with absolute paths, for a process that runs in another folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from memhouse_engine.base.path_lists import variables_in
from memhouse_engine.editors.kit.store import Machine
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.ship.roots import chosen_editors, machine_of, roots_of
from memhouse_engine.ship.stores import scan


class _RecordingEnvironment(Mapping[str, str]):
    """An environment that remembers which of its variables were read."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.read: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        return self.read.setdefault(name, self.env[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.env)

    def __len__(self) -> int:
        return len(self.env)


@dataclass(frozen=True)
class _RecordingMachine(Machine):
    paths: dict[str, str] = field(default_factory=dict)

    def path(self, variable: str) -> Path | None:
        if found := super().path(variable):
            self.paths[variable] = str(found)
        return found


def store_variables(settings: Settings, *, thorough: bool = False) -> dict[str, str]:
    """Return the variables of this environment that the readers use, with every path absolute.

    The readers are watched as they find their stores, so there is no list to keep in step with them.
    `thorough` lists the stores too, which takes longer and finds the variables that are read only then.
    """
    env_reads = _RecordingEnvironment(machine_of(settings).env)
    machine = _RecordingMachine(settings.user_home, env_reads)
    for reader in chosen_editors(settings):
        reader.roots(machine)
        for root in roots_of(reader, settings) if thorough else ():
            scan(reader, root, machine, {})
    variables = env_reads.read | machine.paths | _absolute_settings(settings) | _used_in_paths(settings)
    return {name: value for name, value in variables.items() if settings.env.get(name)}


def _used_in_paths(settings: Settings) -> dict[str, str]:
    """Return the variables that the lists of paths refer to, such as `$WORK`."""
    lists = (
        value
        for name, value in (*settings.env.items(), *settings.saved.items())
        if name.startswith(PREFIX) and name.endswith(("_EXCLUDE", "_ROOTS"))
    )
    return {name: settings.env[name] for name in variables_in(" ".join(lists)) if name in settings.env}


def _absolute_settings(settings: Settings) -> dict[str, str]:
    machine = machine_of(settings)
    return {
        PREFIX + name: os.pathsep.join(str(machine.expand(path)) for path in settings.paths(name))
        for name in settings.names()
        if name.endswith(("_ROOTS", "_FILE"))
    }
