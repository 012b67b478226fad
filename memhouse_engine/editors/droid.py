"""Factory's Droid: a JSONL transcript, and beside it a settings file with the session's token totals."""

import re
from collections.abc import Iterator
from functools import partial
from operator import sub
from pathlib import Path
from typing import Any

import msgspec

from memhouse_engine.editors.kit.anthropic import add_blocks, flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.running_totals import add_growth
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.spill import TEMPORARY, spilled, temporary_files
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import count, dig, plain

MENTIONED_FILE = re.compile(r"Contents of (?:/|~|[A-Za-z]:[\\/])")
SPILL = re.compile(r"\nFull command output saved to: .*[\\/](droid-terminal-\w+)[\\/]([\w-]+\.log) \(.*\)")
BOOKKEEPING = ("todo_state", "session_end", "agent_turn_outcome")
COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")


class State(msgspec.Struct):
    totals: list[int] = msgspec.field(default_factory=lambda: [0] * len(COUNTS))
    last_copied: str = ""
    """The id of the last message that a fork repeats, until it has come."""


class Droid(Editor):
    name = "droid"
    label = "Droid"
    evidence = "recorded"
    revision = 2
    resume = Command(("droid", "--resume", "{id}"))

    def roots(self, machine: Machine) -> list[Path]:
        return [machine.home / ".factory"]

    def sources(self, store: Store) -> Iterator[Source]:
        paths = dict.fromkeys(store.glob("sessions/**/*.json*"))
        companion = temporary_files(store.machine)
        for path in paths:
            if path.suffix == ".jsonl":
                settings = path.with_suffix(".settings.json")
                sidecars = [store.file(settings)] if settings in paths else []
                yield Source(path.stem, (store.file(path, log=True), *sidecars), companion)

    def derive(self, capture: Capture) -> None:
        session, state, (log, *sidecars) = capture.session(), capture.state(State), capture.streams
        capture.each(capture.records(log), partial(_line, capture, state))
        session.copying = False
        for settings in map(capture.sidecar, sidecars):
            session.model(settings.get("model"))
            session.facts.automated = {"name": "exec"} in (settings.get("tags") or ())
            totals = [count(dig(settings, "tokenUsage", name)) or 0 for name in COUNTS]
            if session.facts.parts:
                totals = list(map(max, totals, state.totals))
                add_growth(session, settings.get("model"), list(map(sub, totals, state.totals)))
                state.totals = totals


def _line(capture: Capture, state: State, line: dict[str, Any]) -> None:
    session = capture.session()
    ts = line.get("timestamp")
    session.copying = bool(state.last_copied)
    if line.get("id") == state.last_copied:
        state.last_copied = ""
    match line["type"]:
        case "session_start":
            facts = session.facts
            title = plain(line.get("sessionTitle"))
            facts.title = "" if title == "New Session" else title
            facts.folder = plain(line.get("cwd"))
            facts.parent = plain(line.get("callingSessionId"))
            facts.forked_from = "" if facts.parent else plain(line.get("parent"))
            state.last_copied = plain(line.get("forkedAtMessageId"))
        case "message":
            message = line["message"]
            role = message["role"]
            blocks = message["content"]
            if "llm_only" in (line.get("visibility"), message.get("visibility")):
                blocks = [b for b in blocks if isinstance(b, dict) and b.get("type") == "tool_result"]
            for block in blocks:
                _restore_output(capture, block)
            files = [b for b in blocks[1:] if role == "user" and _is_mentioned_file(b)]
            add_blocks(capture, session, role, [b for b in blocks if b not in files] if files else blocks, ts)
            session.notice(flatten(files), ts)
        case "compaction_state":
            session.summary(line.get("summaryText"), ts)
        case other if other not in BOOKKEEPING:
            capture.unknown(other)


def _restore_output(capture: Capture, block: Any) -> None:
    preview = dig(block, "content")
    spill = isinstance(preview, str) and SPILL.search(preview)
    if spill and (output := spilled(capture, f"{TEMPORARY}{spill[1]}/{spill[2]}")):
        block["content"] = output + preview[spill.end() :]


def _is_mentioned_file(block: object) -> bool:
    return isinstance(block, dict) and bool(MENTIONED_FILE.match(block.get("text") or ""))


EDITOR = Droid()
