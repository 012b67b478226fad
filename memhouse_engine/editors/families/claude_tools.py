"""Claude Code's own record of an edit, and its commands that run in the background."""

import re
from typing import Any

import msgspec

from memhouse_engine.editors.kit.anthropic import tagged
from memhouse_engine.editors.kit.edits.diffs import FileChange, joined
from memhouse_engine.editors.kit.edits.tool_format import HEAD_CHARS, Ending, Status, ToolFormat
from memhouse_engine.editors.kit.values import dig, plain

_IN_BACKGROUND = re.compile(r"Command .{0,80}?background.{0,20}? ID: (\w+)")
_POLLS = {"TaskOutput": "task_id", "BashOutput": "bash_id"}
_EXIT_CODE = re.compile(r"<exit_code>(-?\d+)|exit code (-?\d+)\)?</summary>")


class ClaudeTools(ToolFormat):
    def polled(self, tool: str, arguments: Any) -> str:
        return f"task {plain(dig(arguments, _POLLS[tool]))}" if tool in _POLLS else ""

    def ending(self, result: str, *, is_error: bool) -> Ending:
        head = result[:HEAD_CHARS]
        if started := _IN_BACKGROUND.match(head):
            return Ending("running", process=f"task {started[1]}")
        if head.startswith(("<retrieval_status>", "<status>")):
            return Ending(_status(head), result)
        return super().ending(result, is_error=is_error)

    def ending_in_notice(self, notice: str) -> Ending | None:
        if not notice.startswith("<task-notification>"):
            return None
        return Ending(_status(notice), process=f"task {tagged(notice, 'task-id')}")


def _status(text: str) -> Status:
    if code := _EXIT_CODE.search(text):
        return "failed" if (code[1] or code[2]).strip("0") else "succeeded"
    return "running"


class _Hunk(msgspec.Struct):
    lines: list[str]


class ToolUseResult(msgspec.Struct, rename="camel", gc=False):
    """Any tool's, so its fields may have any shape."""

    file_path: Any = None
    structured_patch: Any = None


def applied_changes(record: object) -> list[FileChange]:
    """Read a `toolUseResult`, which has whole lines, every replacement, and what a write left as it was."""
    if not (
        isinstance(record, ToolUseResult) and isinstance(record.file_path, str) and record.structured_patch
    ):
        return []
    try:
        hunks = msgspec.convert(record.structured_patch, list[_Hunk])
    except ValueError:
        return []
    diff = joined([_signed(line) for line in hunk.lines if line[:1] != "\\"] for hunk in hunks)
    return [FileChange(record.file_path, diff=diff)] if diff else []


def _signed(line: str) -> str:
    """A mask may have taken a line's sign with its secret."""
    return line.removesuffix("\r") if line[:1] in ("+", "-", " ") else f" {line}"
