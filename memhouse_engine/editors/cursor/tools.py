"""How Cursor reports a command: its exit code, and the folder in which it leaves the chat's one shell."""

import re

from memhouse_engine.editors.kit.edits.tool_format import Ending, ToolFormat

_SHELL_TOOL = re.compile(r"Shell|run_terminal_\w+")
_FAILURE = re.compile(r"(?m)^exitCode(?:V2)?: -?[1-9]\d*$")
_FOLDER = re.compile(
    r"(?m)^resultingWorkingDirectory: (.+)"
    r"|persists for subsequent calls\.\s+Current directory: (.+)"
    r"|the directory of the shell will already be (.+)\.$"
)


class CursorTools(ToolFormat):
    def ending(self, result: str, *, is_error: bool) -> Ending:
        has_failed = result.startswith(("output: ", "exitCode")) and bool(_FAILURE.search(result))
        return super().ending(result, is_error=is_error or has_failed)

    def shell_folder(self, tool: str, result: str) -> str:
        folders = _FOLDER.findall(result) if _SHELL_TOOL.fullmatch(tool) else []
        return "".join(folders[-1]) if folders else ""
