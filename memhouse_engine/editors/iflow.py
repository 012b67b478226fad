"""iFlow CLI: lines like Claude Code's, whose tool results have the shape of Gemini's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families import claude_logs, claude_store
from memhouse_engine.editors.families.claude_logs import Line, Message
from memhouse_engine.editors.kit.anthropic import blocks_of, flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, Unverified
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, placeholder, plain


class IFlow(Editor):
    name = "iflow"
    label = "iFlow CLI"
    evidence = "real files"
    resume = Unverified("iflow")

    def roots(self, machine: Machine) -> list[Path]:
        return [machine.home / ".iflow"]

    def sources(self, store: Store) -> Iterator[Source]:
        return claude_store.sources(store, store.root / "projects")

    def derive(self, capture: Capture) -> None:
        claude_logs.derive(capture, _Log)


class _Log(claude_logs.Log):
    def assistant(self, session: Transcript, line: Line, message: Message) -> None:
        """While a reply streams, each line repeats the call that ended the line before."""
        blocks = blocks_of(message.content)
        message.content = [
            b for b in blocks if not (b.get("type") == "tool_use" and self.repeats(b.get("id")))
        ]
        message.id = None  # It is only the time of day, which another session may share.
        if not (dig(message.usage, "input_tokens") or dig(message.usage, "output_tokens")):
            message.usage = None
        session.model(message.model)
        super().assistant(session, line, message)

    def result(self, session: Transcript, block: dict[str, Any], ts: object) -> None:
        outcome = block.get("content")
        if not isinstance(outcome, dict):
            super().result(session, block, ts)
            return
        given = outcome.get("responseParts") or outcome.get("resultDisplay")
        parts = given if isinstance(given, list) else [given]
        failed = any(dig(part, "functionResponse", "response", "error") for part in parts)
        text = "\n".join(filter(None, map(_part_text, parts)))
        session.result(text, ts, id=block.get("tool_use_id"), error=failed or block.get("is_error"))


def _part_text(part: Any) -> str:
    if response := dig(part, "functionResponse", "response"):
        return plain(response.get("error") or response.get("output", response))
    if payload := dig(part, "inlineData"):
        return placeholder(payload.get("mimeType"))
    return flatten([part])


EDITOR = IFlow()
