"""A rollout's tool results, the events that add to them, and the calls that its scripts make."""

import re
from typing import Any

import msgspec

from memhouse_engine.editors.codex import scripts
from memhouse_engine.editors.codex.tools import applied_changes
from memhouse_engine.editors.kit.edits.diffs import FileChange
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, placeholder, plain

FAILED = re.compile(r"Script failed|(?:[^\n]*\n){0,2}(?:Process exited with code|Exit code:) -?[1-9]")
TRUNCATED = re.compile(r"\d+ (?:tokens|chars|bytes) truncated|truncated output|omitted \d+ of \d+ lines")
COMMAND_CHUNK = re.compile(r'(?:Warning: truncated output.*\nTotal output lines: 1\n\n)?(?=\{"chunk_id":)')
SCRIPT_CALL_ID = "exec-"


class Outcome(msgspec.Struct):
    """What an event says of a call that has no result yet."""

    failed: bool = False
    output: str = ""
    """As it was before it was cut for the model."""
    changes: list[FileChange] = []


class CallState(msgspec.Struct):
    outcomes: dict[str, Outcome] = {}
    """By open call."""
    unwrapped: str = ""
    """The id of the latest script, if it was added as the one call that it makes."""
    script_commands: int = 0
    """How many commands of the open script have been added from events."""


class Calls:
    def __init__(self, session: Transcript, state: CallState) -> None:
        self.session = session
        self.state = state

    def start_turn(self) -> None:
        self.state.outcomes.clear()

    def script(self, source: str, ts: object, id: str, *, is_itemised: bool) -> None:
        """Add an `exec` script as what it does. With `is_itemised`, events will list its commands."""
        script = scripts.parse(source)
        self.state.unwrapped = ""
        if script.is_one_call and not (is_itemised and script.calls[0].tool == "exec_command"):
            self.state.unwrapped = id
            self.session.call(script.calls[0].tool, script.calls[0].arguments, ts, id=id)
            return
        commands = [call.arguments for call in script.calls if dig(call.arguments, "cmd") and not is_itemised]
        if not commands:
            self.session.call("exec", source, ts, id=id)
            return
        arguments = {"commands": [plain(command["cmd"]) for command in commands]}
        self.session.call(
            "exec", arguments | {"workdir": commands[0].get("workdir"), "script": source}, ts, id=id
        )

    def event(self, id: str, item: dict[str, Any], ts: object) -> None:
        """Handle the event that ends a call. For a call among others in a script, it is the only record."""
        failed = bool(item.get("exit_code")) or item.get("success") is False
        outcome = Outcome(
            failed=failed or item.get("status") in ("failed", "declined"),
            output=item.get("aggregated_output") or plain(item.get("stdout")) + plain(item.get("stderr")),
            changes=applied_changes(item.get("changes")),
        )
        unwrapped = self.state.unwrapped
        if not id.startswith(SCRIPT_CALL_ID):
            if self.session.awaits(id):
                self.state.outcomes[id] = outcome
        elif unwrapped and self.session.awaits(unwrapped) and not item.get("command"):
            self.state.outcomes[unwrapped] = outcome
        else:
            self._add_from_event(id, item, outcome, ts)

    def _add_from_event(self, id: str, item: dict[str, Any], outcome: Outcome, ts: object) -> None:
        session = self.session
        if command := item.get("command"):
            through_shell = isinstance(command, list) and command[1:-1] in (["-lc"], ["-c"])
            session.call("exec_command", {"cmd": command[-1] if through_shell else command}, ts, id=id)
            self.state.script_commands += 1
        elif item.get("changes"):
            session.call("apply_patch", item["changes"], ts, id=id)
        elif item.get("tool"):
            session.call(f"{item.get('server')}.{item['tool']}", item.get("arguments"), ts, id=id)
            outcome.output = plain(item.get("error")) or content_text(dig(item, "result", "content"))
        else:
            return
        session.result(outcome.output, ts, id=id, error=outcome.failed)

    def result(self, output: Any, ts: object, id: str) -> None:
        outcome = self.state.outcomes.pop(id, Outcome())
        text, failed = self._text_of(output)
        self.state.script_commands = 0
        failed = failed or outcome.failed or bool(FAILED.match(text, 0, 300))
        is_patch_by_script = bool(outcome.changes) and id == self.state.unwrapped
        if is_patch_by_script or (len(outcome.output) > len(text) and TRUNCATED.search(text)):
            text = outcome.output
        self.session.result(text, ts, id=id, error=failed, applied=outcome.changes)

    def _text_of(self, output: Any) -> tuple[str, bool]:
        """An output's text, and whether it says that the call failed."""
        if isinstance(output, list):
            return self._printed(list(map(block_text, output)))
        if isinstance(output, str) and output.startswith('{"output":'):
            match maybe_json(output):
                case {"output": str(text), "metadata": {"exit_code": code}}:
                    return text, bool(code)
        if isinstance(output, dict) and "content" in output:
            return content_text(output["content"]), output.get("success") is False
        return plain(output), False

    def _printed(self, blocks: list[str]) -> tuple[str, bool]:
        """A script mostly prints the results of its commands, which may have parts of their own."""
        own = [block for block in blocks if not COMMAND_CHUNK.match(block)]
        if len(blocks) - len(own) <= self.state.script_commands:
            return "\n".join(own), False
        results = [
            scripts.command_result(block[chunk.end() :])
            if (chunk := COMMAND_CHUNK.match(block))
            else (block, False)
            for block in blocks
        ]
        if (
            len(blocks) == 2
            and blocks[0].startswith("Script completed")
            and results[1][0].startswith("Process ")
        ):
            return results[1]
        return "\n".join(text for text, _ in results), any(failed for _, failed in results)


def content_text(content: Any) -> str:
    if not isinstance(content, list):
        return plain(content)
    return "\n".join(filter(None, map(block_text, content)))


def block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return plain(block)
    if isinstance(text := block.get("text"), str):
        return text
    return placeholder(plain(block.get("type")).removeprefix("input_").replace("_", " "))
