"""The tasks of Roo Code and of Zoo Code, which imports them by copying their folders.

A task that both have stays Roo Code's, so that it keeps its ref, and is read from the copy that went further.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from memhouse_engine.editors import canonical
from memhouse_engine.editors.families import cline_tasks
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import loads


@dataclass(frozen=True)
class Extension:
    editor: str
    folder: str
    settings: str
    """What the names of its settings start with."""

    def roots(self, machine: Machine) -> list[Path]:
        return cline_tasks.extension_folders(machine, self.folder)

    def tasks(self, store: Store) -> Iterator[Source]:
        yield from cline_tasks.sources(store, store.root)
        yield from cline_tasks.moved_sources(store, self.settings)

    def tasks_beside(self, store: Store) -> dict[str, Source]:
        """Return the tasks it ships, during a scan of the other extension. Its own scan reports problems."""
        machine = store.machine
        chosen = set(map(canonical, machine.env.get("MEMHOUSE_EDITORS", "").replace(",", " ").split()))
        if chosen and chosen.isdisjoint(("all", self.editor)):
            return {}
        roots = filter(os.path.isdir, machine.named_roots.get(self.editor) or self.roots(machine))
        return {
            task.id: task for root in roots for task in self.tasks(replace(store, root=root, problems=[]))
        }


ROO = Extension("roo-code", "rooveterinaryinc.roo-cline", "roo-cline")
ZOO = Extension("zoo-code", "zoocodeorganization.zoo-code", "zoo-code")


def roo_sources(store: Store) -> Iterator[Source]:
    copies = ZOO.tasks_beside(store)
    for task in ROO.tasks(store):
        yield max(task, copies[task.id], key=_size) if task.id in copies else task


def zoo_sources(store: Store) -> Iterator[Source]:
    """Removing Roo Code deletes its tasks, so a copy is left out for as long as it has nothing new."""
    originals = ROO.tasks_beside(store)
    key = f"{store.editor}:shared:{store.root}"
    before = loads(store.memos[key][1], dict[str, int]) if key in store.memos else {}
    shared = dict(before)
    for task in ZOO.tasks(store):
        if task.id in originals:
            shared[task.id] = _size(task)
        elif task.id not in shared or shared[task.id] != _size(task):
            yield task
    if shared != before:
        store.memos[key] = ("", msgspec.json.encode(shared))


def _size(task: Source) -> int:
    """How far a task has gone, in bytes of its conversation."""
    size = 0
    for stream in task.streams:
        if stream.path.name in (*cline_tasks.HISTORIES, cline_tasks.SHOWN):
            with suppress(OSError):  # Reading it reports that.
                size += stream.path.stat().st_size
    return size
