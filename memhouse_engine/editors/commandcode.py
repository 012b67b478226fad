"""Command Code. Version 3 is a tree like pi's around Anthropic's blocks; older files are bare messages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families.pi_sessions import Tree
from memhouse_engine.editors.kit.anthropic import add_blocks, flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import dig, millis, plain

COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "cacheWriteTokens1h")


class CommandCode(Editor):
    name = "commandcode"
    label = "Command Code"
    evidence = "description"
    revision = 3
    resume = Command(("command-code", "--resume", "{id}"), own_folder=True)

    def roots(self, machine: Machine) -> list[Path]:
        return [machine.home / ".commandcode"]

    def sources(self, store: Store) -> Iterator[Source]:
        paths = dict.fromkeys(store.glob("projects/*/*.json*"))
        for path in paths:
            if path.suffix == ".jsonl" and "." not in path.stem:
                meta = path.with_suffix(".meta.json")
                sidecars = [store.file(meta)] if meta in paths else []
                yield Source(path.stem, (store.file(path, log=True), *sidecars))

    def derive(self, capture: Capture) -> None:
        log = next(iter(capture.streams))
        meta = capture.sidecar(log.removesuffix(".jsonl") + ".meta.json")
        tree = _Tree(capture, meta)
        tree.read(log)
        facts = tree.session.facts
        facts.title = tree.state.name or plain(meta.get("title"))
        facts.forked_from = plain(meta.get("parentSessionId")) or facts.forked_from


class _Tree(Tree):
    def __init__(self, capture: Capture, meta: dict[str, Any]) -> None:
        super().__init__(capture)
        self.meta = meta

    def entry(self, entry: dict[str, Any]) -> None:
        if "type" not in entry and "role" in entry:
            self.session.facts.branch = plain(entry.get("gitBranch")) or self.session.facts.branch
            self.session.model(self.meta.get("model"))
            self.message({}, entry, entry.get("timestamp"))
            return
        super().entry(entry)
        if self.meta.get("parentSessionId") and entry["type"] == "session":
            self.state.forked_at = millis(entry.get("timestamp")) or 0

    def message(self, entry: dict[str, Any], message: dict[str, Any], ts: object) -> None:
        content = message["content"]
        if dig(message, "meta", "isSummary") or dig(message, "metadata", "isSummary"):
            self.session.summary(flatten(content), ts)
        else:
            blocks = [_anthropic(block) for block in content] if isinstance(content, list) else content
            add_blocks(self.capture, self.session, message["role"], blocks, ts)
        self.spend(entry, ts)

    def counts(self, usage: dict[str, Any]) -> list[int]:
        sent, output, read, written, long_lived = (usage.get(count) or 0 for count in COUNTS)
        return [sent - read - written, output, read, written, long_lived]


def _anthropic(block: dict[str, Any]) -> dict[str, Any]:
    """Version 2 spells its blocks as the Vercel AI SDK does."""
    call = block.get("toolCallId")
    match block["type"]:
        case "reasoning":
            return {"type": "thinking", "thinking": block.get("text")}
        case "tool-call":
            return {
                "type": "tool_use",
                "id": call,
                "name": block.get("toolName"),
                "input": block.get("input"),
            }
        case "tool-result":
            output = block.get("output")
            failed = plain(dig(output, "type")).startswith("error")
            content = output.get("value", output) if isinstance(output, dict) else output
            return {"type": "tool_result", "tool_use_id": call, "content": content, "is_error": failed}
    return block


EDITOR = CommandCode()
