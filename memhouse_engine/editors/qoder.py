"""Qoder's command line, its IDE and QoderWork, which all write transcripts like Claude Code's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from memhouse_engine.editors.families import claude_logs, claude_store
from memhouse_engine.editors.families.claude_logs import Line, Message
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.store import Machine, Store, read_inside
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import plain

ABOUT = "-session.json"
BOOKKEEPING = ("session_meta", "workspace-directories", "runtime-config", "token-stats", "active-leaf")
UNTITLED = "New Session"


class Qoder(Editor):
    name = "qoder"
    label = "Qoder"
    variable = "QODER_CONFIG_DIR"
    evidence = "description"
    revision = 2
    resume = Command(
        ("qodercli", "--resume", "{id}"),
        reaches=("projects/*/*.jsonl",),
        instead="Open the folder in Qoder's IDE and pick the chat from its history.",
        own_folder=True,
    )

    def roots(self, machine: Machine) -> list[Path]:
        moved = [machine.path(self.variable), machine.home / ".qoder", machine.path("QODERCN_CONFIG_DIR")]
        others = [machine.home / ".qoder-cn", machine.home / ".qoderwork"]
        return [*filter(None, moved), *others, machine.app_config / "Qoder/SharedClientCache/cli"]

    def sources(self, store: Store) -> Iterator[Source]:
        projects = store.root / "projects"
        fetch = partial(_saved_output, store.root)
        for folder in (projects, *store.glob("*", projects), *store.glob("*/transcript", projects)):
            abouts = {path.name.removesuffix(ABOUT): path for path in store.glob(f"*{ABOUT}", folder)}
            for source in claude_store.project_sources(store, projects, folder):
                about = [store.file(abouts[source.id])] if source.id in abouts else []
                yield replace(source, streams=(*source.streams, *about), companion=fetch)

    def derive(self, capture: Capture) -> None:
        claude_logs.derive(capture, _Log)
        facts = capture.session().facts
        about = capture.sidecar(next((name for name in capture.streams if name.endswith(ABOUT)), ""))
        if about.get("title") != UNTITLED:
            facts.title = facts.title or plain(about.get("title"))
        facts.folder = facts.folder or plain(about.get("working_dir"))
        facts.parent = plain(about.get("parent_session_id"))
        facts.forked_from = facts.forked_from or plain(about.get("fork_from"))


def _saved_output(root: Path, name: str) -> bytes | None:
    return read_inside(root / "tmp", root / name)


class _Log(claude_logs.Log):
    def line(self, line: Line) -> None:
        if line.type not in BOOKKEEPING:
            super().line(line)

    def assistant(self, session: Transcript, line: Line, message: Message) -> None:
        session.model(None if message.model == "<synthetic>" else message.model)
        message.usage = _apart_from_cache(message.usage or {})
        super().assistant(session, line, message)

    def spilled(self, path: str) -> str | None:
        """It is `tmp/PROJECT/tool-outputs/SESSION/FILE` under the store."""
        return spilled(self.capture, "/".join(("tmp", *PureWindowsPath(path.strip()).parts[-4:])))


def _apart_from_cache(usage: dict[str, Any]) -> dict[str, Any] | None:
    """Qoder's `input_tokens` is the whole prompt. Where it gives no counts it writes zeros."""
    prompt = usage.get("input_tokens") or 0
    cached = (usage.get("cache_read_input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    if not (prompt or cached or usage.get("output_tokens")):
        return None
    return usage | {"input_tokens": prompt - cached if prompt >= cached else prompt}


EDITOR = Qoder()
