"""What Cline and its forks showed on the screen, for turns whose messages to the model are lost."""

from typing import Any

from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, plain

_TOOLS = {
    "editedExistingFile": "replace_in_file",
    "appliedDiff": "apply_diff",
    "newFileCreated": "write_to_file",
    "fileDeleted": "delete_file",
    "deleteFile": "delete_file",
    "readFile": "read_file",
    "listFilesTopLevel": "list_files",
    "listFilesRecursive": "list_files",
    "listCodeDefinitionNames": "list_code_definition_names",
    "searchFiles": "search_files",
    "webFetch": "web_fetch",
    "webSearch": "web_search",
    "newTask": "new_task",
}
"""The model's name for each tool, by the screen's."""
_EDITS = ("replace_in_file", "apply_diff", "write_to_file")
_DIFF_STARTS = ("------- SEARCH", "<<<<<<< SEARCH", "*** Begin Patch", "%%bash", "@@ ", "--- ")
_CALLS = ("tool", "command", "use_mcp_server", "browser_action_launch")
_OUTPUTS = ("command_output", "mcp_server_response", "subtask_result")
_FAILURES = ("error", "diff_error", "clineignore_error", "rooignore_error", "command_permission_denied")
_NOT_APPROVED = ("user_feedback", "resume_task")
"""Directly after a call that waited for approval, these mean that it was refused or abandoned."""


class Screen:
    """Adds shown messages to a session. A call's outcome is told only by the messages after it."""

    def __init__(self, session: Transcript) -> None:
        self._session = session
        self._call: dict[str, Any] | None = None
        self._output: list[str] = []

    def add(self, shown: dict[str, Any]) -> None:
        session = self._session
        kind = shown.get("say") or shown.get("ask")
        text = plain(shown.get("text"))
        ts = shown.get("ts")
        if self._call and kind in (*_OUTPUTS, *_FAILURES):
            self._output.append(text)
            if kind in _FAILURES:
                self.finish(failed=True)
            return
        if kind in ("mcp_server_request_started", "checkpoint_created", "checkpoint_saved"):
            return
        was_waiting = bool(self._call and self._call.get("ask") and not any(self._output))
        self.finish(failed=was_waiting and kind in _NOT_APPROVED)
        match kind:
            case "task" | "user_feedback":
                session.prompt(text, ts)
            case "text" | "completion_result" | "followup" | "plan_mode_respond":
                (session.reply if session.facts.parts else session.prompt)(_spoken(text), ts)
            case "reasoning":
                session.reasoning(text, ts)
            case _ if kind in _CALLS and not shown.get("partial"):
                self._start(kind, shown)
            case _ if kind in (*_OUTPUTS, *_FAILURES):
                session.notice(text, ts)

    def finish(self, *, failed: bool = False) -> None:
        """Give the open call its result."""
        if self._call:
            output = "\n".join(filter(None, self._output))
            self._session.result(output, self._call.get("ts"), id=self._call["id"], error=failed)
        self._call = None
        self._output = []

    def _start(self, kind: str, shown: dict[str, Any]) -> None:
        details = maybe_json(shown.get("text"))
        if kind == "command":
            tool = "execute_command"
            arguments = {"command": plain(shown.get("text")).removesuffix("REQ_APP")}
        elif kind == "browser_action_launch":
            tool = "browser_action"
            arguments = {"url": plain(details)}
        elif not isinstance(details, dict):
            self._session.notice(plain(details), shown.get("ts"))
            return
        elif kind == "use_mcp_server":
            tool = "use_mcp_tool"
            arguments = details
        else:
            tool = _TOOLS.get(name := plain(details.get("tool")), name)
            arguments = self._arguments(tool, details)
        self._call = shown | {"id": f"shown-{self._session.facts.parts}"}
        self._session.call(tool, arguments, shown.get("ts"), id=self._call["id"])

    def _arguments(self, tool: str, details: dict[str, Any]) -> dict[str, Any]:
        """`content` is an edit's text, and any other tool's output."""
        arguments = {key: value for key, value in details.items() if key != "tool"}
        arguments.pop("operationIsLocatedInWorkspace", None)
        content = plain(arguments.pop("content", None))
        if batch := arguments.pop("batchDiffs", None):
            arguments["files"] = [
                {"path": file.get("path"), "diff": diff.get("content")}
                for file in batch
                for diff in file.get("diffs") or [file]
            ]
        if tool not in _EDITS:
            self._output.append(content)
        elif content and not arguments.get("diff"):
            arguments["diff" if content.lstrip().startswith(_DIFF_STARTS) else "content"] = content
        return arguments


def _spoken(text: str) -> str:
    """A question or a plan may be JSON, with the options to choose from."""
    details = maybe_json(text)
    return plain(dig(details, "question") or dig(details, "response")) or text
