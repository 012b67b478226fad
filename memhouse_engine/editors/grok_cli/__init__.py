"""xAI's Grok Build: a folder for each session, with a log of the updates that its screen was sent."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.editors.grok_cli.updates import SUMMARY, UPDATES, Conversation, update_of
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.capture import RECORD_LIMIT, WRONG_SHAPE, Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import learned, read_json
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store, read_inside, refuse_special, signature
from memhouse_engine.editors.kit.values import loads, plain

CALLER = "caller.json"
BYTE_FIELDS = ("output", "output_delta", "stdout", "stderr")
CONTINUED = "This session is being continued from a previous conversation"


class GrokCli(Editor):
    name = "grok-cli"
    label = "Grok CLI"
    variable = "GROK_HOME"
    evidence = "recorded"
    resume = Command(("grok", "--resume", "{id}"), needs="unarchived state")

    def roots(self, machine: Machine) -> list[Path]:
        return [machine.path(self.variable) or machine.home / ".grok"]

    def sources(self, store: Store) -> Iterator[Source]:
        callers = {}
        for meta in store.glob("sessions/*/*/subagents/*/meta.json"):
            with store.guard(meta):
                callers[store.memo([meta], partial(_subagent, meta), str)] = meta.parents[2].name
        for log in store.glob(f"sessions/*/*/{UPDATES}"):
            id = log.parent.name
            updates = Extract(UPDATES, log, signature(log), partial(_updates, log))
            summaries = map(store.file, store.glob(SUMMARY, under=log.parent))
            caller = learned(CALLER, log, callers.get(id, ""))
            yield Source(id, (updates, caller, *summaries), companion=partial(_companion, log.parent))

    def derive(self, capture: Capture) -> None:
        summary = next((capture.sidecar(name) for name in capture.streams if name.endswith(SUMMARY)), {})
        Conversation(capture, summary, plain(capture.document(CALLER))).read()


def _subagent(meta: Path) -> str:
    return plain(read_json(meta)["child_session_id"])


def _companion(folder: Path, name: str) -> bytes | None:
    return read_inside(folder, folder / name)


def _updates(log: Path) -> Iterator[bytes]:
    """Return the log's finished lines. Those that cannot be read are left for derive to report."""
    refuse_special(log)
    with log.open("rb") as file:
        for line in file:
            if line.endswith(b"\n"):
                yield _for_archive(log.parent, line) if len(line) <= RECORD_LIMIT else line


def _for_archive(folder: Path, line: bytes) -> bytes:
    """Add a compaction's summary, and make text of output that is a list of bytes, so that it is masked."""
    with suppress(*WRONG_SHAPE):
        record = loads(line)
        update = update_of(record)
        if update["sessionUpdate"] == "compaction_checkpoint":
            update["summary"] = _summary(folder, update["checkpoint_file"])
            return sqlite.line(record)
        output = update["rawOutput"]
        for name in BYTE_FIELDS:
            if isinstance(output.get(name), list) and all(isinstance(item, int) for item in output[name]):
                output[name] = bytes(output[name]).decode(errors="replace")
        return sqlite.line(record)
    return line


def _summary(folder: Path, checkpoint: str) -> str:
    history: list[dict[str, Any]] = loads(_companion(folder, checkpoint) or b"")["compacted_history"]
    texts = (flatten(item.get("content")) for item in reversed(history))
    return next((text for text in texts if CONTINUED in text), "")


EDITOR = GrokCli()
