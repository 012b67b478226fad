"""Cowork, Claude Desktop's local agent. It runs Claude Code with a configuration folder for each task."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from memhouse_engine.editors.families import claude_logs, claude_store
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.extracts import learned, read_json
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import dig, plain

SESSIONS = "Claude/local-agent-mode-sessions"
WINDOWS_PACKAGE = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming"
TASKS = ("*/*/local_*", "*/*/agent/local_*")
"""The first two levels are the organisation and the account."""
ABOUT = "task.json"


class Cowork(Editor):
    name = "cowork"
    label = "Claude Cowork"
    evidence = "description"
    revision = 2
    caveat = "A task that ran in the cloud leaves no transcript here."
    resume = NoCommand("Open Claude Desktop and pick the task in Cowork's sidebar.")

    def roots(self, machine: Machine) -> list[Path]:
        packaged = [machine.local_data / WINDOWS_PACKAGE] if machine.platform == "win32" else []
        return [folder / SESSIONS for folder in (machine.app_config, *packaged)]

    def sources(self, store: Store) -> Iterator[Source]:
        for pattern in TASKS:
            for task in store.glob(pattern):
                if task.suffix != ".json":
                    yield from _task_sources(store, task)

    def derive(self, capture: Capture) -> None:
        claude_logs.derive(capture, claude_logs.Log)
        about = capture.sidecar(ABOUT)
        capture.session().facts.title = plain(about.get("title")) or capture.session().facts.title
        # The transcripts' own folder is a scratch one, or lies inside a virtual machine.
        for facts in capture.progress.sessions.values():
            facts.folder = plain(about.get("folder")) or facts.folder


def _task_sources(store: Store, task: Path) -> Iterator[Source]:
    record = task.with_name(f"{task.name}.json")
    about: dict[str, str] = {}
    with store.guard(record):
        about = store.memo([record], partial(_about, record), dict[str, str])
    for source in claude_store.sources(store, task / ".claude/projects"):
        yield replace(source, streams=(*source.streams, learned(ABOUT, source.path, about)))


def _about(record: Path) -> dict[str, str]:
    """The rest of the app's record is the account and its connectors' settings, which are not archived."""
    task = read_json(record) if record.exists() else {}
    return {"title": plain(task.get("title")), "folder": plain(dig(task, "userSelectedFolders", 0))}


EDITOR = Cowork()
