"""Codex: a JSONL rollout per thread, which may be moved or compressed. Titles are kept apart from it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from memhouse_engine.editors.codex.rollout import Line, Rollout
from memhouse_engine.editors.codex.tools import CodexTools
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, StartCommand
from memhouse_engine.editors.kit.extracts import learned
from memhouse_engine.editors.kit.source import Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import loads

TITLE = "title.json"
XCODE_AGENT = "Library/Developer/Xcode/CodingAssistant/codex"
NAME = re.compile(r"rollout-(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?([^_.]+)(?:_([^.]+))?\.jsonl?(?:\.zst)?")


class Codex(Editor):
    name = "codex"
    label = "Codex"
    variable = "CODEX_HOME"
    evidence = "recorded"
    tools = CodexTools()
    revision = 4
    resume = Command(("codex", "resume", "{id}"))
    start = StartCommand(("codex", "{prompt}"))

    def roots(self, machine: Machine) -> list[Path]:
        xcode = machine.home / XCODE_AGENT
        roots = (machine.path(self.variable), machine.home / ".codex", xcode if xcode.is_dir() else None)
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        # A revert starts a further file of the same thread, named with an id that sorts by time.
        threads: dict[str, dict[str, list[Path]]] = {}
        for folder in ("sessions", "archived_sessions"):
            for path in store.glob("**/rollout-*", store.root / folder):
                if named := NAME.fullmatch(path.name):
                    threads.setdefault(named[1], {}).setdefault(named[2] or "", []).append(path)
        titles = _titles(store)
        for thread, rollouts in threads.items():
            with store.guard(next(iter(rollouts.values()))[0]):
                first, *later = (copies for _, copies in sorted(rollouts.items()))
                # Files of other names may be other sessions with this id, which the shipper tells apart.
                for name in dict.fromkeys(map(_plain_name, first)):
                    copies = [path for path in first if _plain_name(path) == name]
                    paths = [_best(copies), *map(_best, later)]
                    streams: list[Stream] = [store.file(path, log=".jsonl" in path.name) for path in paths]
                    if thread in titles:
                        streams.append(learned(TITLE, paths[0], titles[thread]))
                    yield Source(thread, tuple(streams))

    def derive(self, capture: Capture) -> None:
        rollout = Rollout(capture)
        for name in capture.streams:
            if name.endswith(".jsonl"):
                capture.each(capture.records(name, Line), rollout.line)
            elif name != TITLE:
                document = capture.document(name)
                records = [document["session"], *document["items"]]
                capture.each(records, lambda record: rollout.line(msgspec.convert(record, Line)))
        titles = capture.sidecar(TITLE)
        state = rollout.state
        facts = rollout.session.facts
        facts.title = titles.get("name") or state.name or titles.get("title") or state.task


def _plain_name(rollout: Path) -> str:
    return rollout.name.partition(".")[0]


def _best(copies: list[Path]) -> Path:
    """While a file is being moved or compressed there are two of it."""
    if len(copies) == 1:
        return copies[0]
    return max(copies, key=lambda path: (path.suffix == ".jsonl", path.stat().st_size))


def _titles(store: Store) -> dict[str, dict[str, str]]:
    titles: dict[str, dict[str, str]] = {}
    index = store.root / "session_index.jsonl"
    with store.guard(index):
        for thread, name in store.memo([index], partial(_indexed_names, index), dict[str, str]).items():
            titles[thread] = {"name": name}
    folders = [folder for folder in (store.machine.path("CODEX_SQLITE_HOME"), store.root) if folder]
    found = [path for folder in folders for path in store.glob("state_*.sqlite", folder)]
    if found:
        database = max(found, key=lambda path: (len(path.name), path.name))
        with store.guard(database):
            read = partial(_stored_titles, database)
            for thread, column, title in store.memo(sqlite.files(database), read, list[tuple[str, str, str]]):
                titles.setdefault(thread, {})[column] = title
    return titles


def _indexed_names(index: Path) -> dict[str, str]:
    names = {}
    with suppress(FileNotFoundError), index.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError):
                entry = loads(line, dict[str, object])
                names[str(entry["id"])] = str(entry["thread_name"] or "")
    return names


def _stored_titles(database: Path) -> list[tuple[str, str, str]]:
    """`title` starts as a copy of the first prompt, and is a name only once it differs."""
    with sqlite.snapshot(database) as db:
        if not sqlite.columns(db, "threads"):
            return []
        threads = sqlite.select(db, "threads", ("id", "name", "title", "first_user_message"))
        rows = db.execute(
            f"SELECT id, 'name', name FROM ({threads}) WHERE name <> '' UNION ALL "
            f"SELECT id, 'title', title FROM ({threads}) WHERE title <> '' AND title <> first_user_message"
        )
        return [(str(thread), column, str(title)) for thread, column, title in rows]


EDITOR = Codex()
