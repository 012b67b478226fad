"""Codex's own record of a patch, and its commands that outlast their call."""

import re
from typing import Any

from memhouse_engine.editors.codex import scripts
from memhouse_engine.editors.kit.edits.diffs import FileChange, joined, lines_of, signed
from memhouse_engine.editors.kit.edits.patches import from_unified
from memhouse_engine.editors.kit.edits.shell import Effects
from memhouse_engine.editors.kit.edits.tool_format import HEAD_CHARS, Ending, ToolFormat
from memhouse_engine.editors.kit.values import dig

_SCRIPT_RUNNING = re.compile(r"Script running with cell ID (\w+)")
_PROCESS_RUNNING = re.compile(r"(?m)^Process running with session ID (\d+)")
_PROCESS_EXITED = re.compile(r"(?m)^Process exited with code (-?\d+)")
# A script may print these in words of its own.
_PRINTED_PROCESS = re.compile(r"(?im)^\W*session(?:[ _]?id)?\W{1,3}(\d+)\W*$")
_PRINTED_EXIT = re.compile(r"(?im)^\W*exit(?:[ _]?code)?[\"=: ]{1,3}(-?\d+)\W*$")


class CodexTools(ToolFormat):
    def effects(self, tool: str, arguments: Any) -> Effects:
        if tool == "apply_patch" and (changes := applied_changes(arguments)):
            return Effects(changes)
        return super().effects(tool, arguments)

    def first_call(self, tool: str, arguments: Any) -> tuple[str, Any]:
        if tool == "exec" and isinstance(arguments, str) and (calls := scripts.parse(arguments).calls):
            return calls[0].tool, calls[0].arguments
        return tool, arguments

    def polled(self, tool: str, arguments: Any) -> str:
        if tool == "write_stdin":
            return f"process {dig(arguments, 'session_id')}"
        return f"cell {dig(arguments, 'cell_id')}" if tool == "wait" else ""

    def ending(self, result: str, *, is_error: bool) -> Ending:
        head = result[:HEAD_CHARS]
        output = result.partition("Output:\n")[2] if "Output:\n" in head else result
        if cell := _SCRIPT_RUNNING.match(head):
            return Ending("running", output, f"cell {cell[1]}")
        if process := _PROCESS_RUNNING.search(head):
            return Ending("running", output, f"process {process[1]}")
        if is_error or not head.startswith("Script completed"):
            return Ending(super().ending(result, is_error=is_error).status, output)
        tail = result[-HEAD_CHARS:]
        if code := _PROCESS_EXITED.search(head) or _PRINTED_EXIT.search(tail):
            return Ending("failed" if code[1].strip("0") else "succeeded", output)
        if process := _PRINTED_PROCESS.search(tail):
            return Ending("running", output, f"process {process[1]}")
        return Ending("unknown", output)


def applied_changes(record: Any) -> list[FileChange]:
    """Read the `changes` of a `patch_apply_end` event: each path, with what became of it."""
    changes = []
    for path, outcome in record.items() if isinstance(record, dict) else ():
        match outcome:
            case {"type": "add", "content": str(text)} | {"add": {"content": str(text)}}:
                # Codex also adds a file that exists, to replace it.
                changes.append(FileChange(path, "create", signed("+", lines_of(text)), whole=True))
            case {"type": "delete", "content": str(text)} | {"delete": {"content": str(text)}}:
                changes.append(FileChange(path, "delete", signed("-", lines_of(text))))
            case {"unified_diff": str(patch)} | {"update": {"unified_diff": str(patch)}}:
                diff = joined(change.diff for change in from_unified(lines_of(patch), path))
                target = dig(outcome, "move_path") or dig(outcome, "update", "move_path")
                moved = FileChange(str(target), "rename", diff, old_path=path) if target else None
                changes.append(moved or FileChange(path, diff=diff))
    return changes
