"""Kilo Code: opencode's database since March 2026, and Cline's task folders before."""

from collections.abc import Iterator
from pathlib import Path

from memhouse_engine.editors.families import cline_tasks, opencode_messages, opencode_store
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store


class KiloCode(Editor):
    name = "kilo-code"
    label = "Kilo Code"
    variable = "XDG_DATA_HOME"
    evidence = "recorded"
    known_tables = (*opencode_store.KNOWN_TABLES, "kilo_board", "kilo_board_message")
    revision = 4
    resume = Command(
        ("kilo", "--session", "{id}"),
        reaches=("*.db",),
        instead="Open Kilo Code in your editor and pick the task from its history.",
        needs="unarchived state",
    )

    def roots(self, machine: Machine) -> list[Path]:
        tasks = cline_tasks.extension_folders(machine, "kilocode.kilo-code")
        return opencode_store.data_folders(machine, "kilo") + tasks

    def sources(self, store: Store) -> Iterator[Source]:
        yield from opencode_store.sources(store, "kilo")
        yield from cline_tasks.sources(store, store.root)
        yield from cline_tasks.moved_sources(store, "kilo-code")

    def derive(self, capture: Capture) -> None:
        if f"{capture.id}/{opencode_store.MESSAGES}" in capture.streams:
            opencode_messages.derive(capture)
        else:
            cline_tasks.derive(capture, input_includes_cache=True)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        return opencode_store.resume_env(root, machine, "kilo")


EDITOR = KiloCode()
