"""Where Claude Code, and the agents that follow it, keep each session's files.

A session is a JSONL file, with its subagents and spilled results in a folder beside it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from memhouse_engine.editors.families.claude_logs import SIDE_CALLS, SUMMARY_OF, Line
from memhouse_engine.editors.kit.source import File, Source
from memhouse_engine.editors.kit.store import Store, read_inside
from memhouse_engine.editors.kit.values import loads

SESSION_ID = re.compile(rb'"sessionId": ?"([\w-]+)"')


def project_sources(store: Store, projects: Path, project: Path) -> Iterator[Source]:
    """List the sessions in one folder under `projects`, outside which no companion is read."""
    sessions: dict[str, list[File]] = {}
    for path in store.glob("*", project):
        if path.suffix == ".jsonl":
            with store.guard(path):
                streams = sessions.setdefault(owner := _owner(store, path), [])
                streams.insert(0 if owner == path.stem else len(streams), store.file(path, log=True))
            continue
        # A session's folder may outlive its transcript, and its subagents are still worth having.
        for extra in store.glob("**/*", path / "subagents"):
            log = extra.name == SIDE_CALLS or extra.match("agent-*.jsonl")
            if log or extra.match("agent-*.meta.json"):
                sessions.setdefault(path.name, []).append(store.file(extra, log=log))
    for session, streams in sessions.items():
        yield Source(session, tuple(streams), partial(_companion, store.root, projects, project))


def sources(store: Store, projects: Path) -> Iterator[Source]:
    for project in store.glob("*", projects):
        yield from project_sources(store, projects, project)


def _owner(store: Store, path: Path) -> str:
    """2.0 kept subagents beside the sessions, under ids too short to be unique without their parent's."""
    if not path.name.startswith("agent-"):
        return path.stem
    return store.memo([path], partial(_parent, path), str) or path.stem.removeprefix("agent-")


def _parent(agent: Path) -> str:
    with agent.open("rb") as file:
        found = SESSION_ID.search(file.read(1 << 16))
    return found[1].decode() if found else ""


def _companion(root: Path, projects: Path, project: Path, name: str) -> bytes | None:
    if name.startswith(SUMMARY_OF):
        return _summaries(project, project.stat().st_mtime_ns).get(name.removeprefix(SUMMARY_OF))
    return read_inside(projects, root / name)


@lru_cache(maxsize=64)
def _summaries(project: Path, _version: int) -> dict[str, bytes]:
    """Titles by the line they describe. Up to 2.1.22 they head whichever transcript was started next."""
    found = {}
    for path in filter(Path.is_file, project.glob("*.jsonl")):  # Opening a pipe would wait for ever.
        try:
            with path.open("rb", buffering=512) as file:
                while b'"summary"' in (line := file.readline(512)):
                    record = loads(line, Line)
                    found[record.leaf_uuid or ""] = (record.summary or "").encode()
        except (OSError, ValueError):
            continue  # That file's own turn reports it.
    return found
