"""How an editor's tool calls tell of edits and commands. An editor that differs subclasses `ToolFormat`."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from memhouse_engine.editors.kit.edits.arguments import effects_of
from memhouse_engine.editors.kit.edits.shell import Effects

Status = Literal["succeeded", "failed", "refused", "running", "unknown"]

HEAD_CHARS = 300
"""Characters at the start of a result that may say how the call ended."""

# Some editors report these only in words.
_ERROR = re.compile(
    r"\W*(error\b|failed\b|(apply_patch|string replacement|patch|edit)\b[\w ]{0,20} (failed|rejected))", re.I
)
_REFUSED = re.compile(
    r"\W*((the )?user (has )?(rejected|denied|declined|cancell?ed|chose to skip|doesn't want)|rejected: true"
    r"|aborted\b|tool_use_error|permission (to use|for this)|request interrupted|PreToolUse"
    r"|the tool call is rejected|tool \S+ was not run because)",
    re.IGNORECASE,
)
_EXIT_CODE = re.compile(r"(?im)^\W*(?:\w+ ){0,3}exit(?:ed with)?(?: exit)?[ _]code:? (-?\d+)\W*$")


@dataclass
class Ending:
    """How a call ended, or that its command is still running."""

    status: Status
    output: str = ""
    process: str = ""
    """How later calls name a command that is still running: a kind and an id, such as `task 7`."""

    @property
    def worked(self) -> bool:
        return self.status not in ("failed", "refused")


@dataclass
class ReportedEffects:
    """What a notice from the editor says was done."""

    effects: Effects
    """The edits are those of the reply before the notice."""
    commit: str = ""
    """The hash of the commit whose subject is in `effects`."""


class ToolFormat:
    """The default knows an edit by the shape of its arguments, and takes every command to run to its end."""

    def __init__(self, *, silent_on_success: bool = False) -> None:
        """With `silent_on_success`, a call that has no result is taken to have worked."""
        self.silent_on_success = silent_on_success

    def effects(self, tool: str, arguments: Any) -> Effects:
        """What a call does if it succeeds."""
        return effects_of(tool, arguments)

    def ending(self, result: str, *, is_error: bool) -> Ending:
        if _REFUSED.match(result[:HEAD_CHARS]):
            return Ending("refused")
        if is_error:
            return Ending("failed", result)
        if code := _EXIT_CODE.search(result[:HEAD_CHARS]) or _EXIT_CODE.search(result[-HEAD_CHARS:]):
            return Ending("failed" if code[1].strip("0") else "succeeded", result)
        return Ending("failed" if _ERROR.match(result[:HEAD_CHARS]) else "succeeded", result)

    def shell_folder(self, tool: str, result: str) -> str:
        """Where a result says the next command will start, if file tools do not move with the shell."""
        return ""

    def first_call(self, tool: str, arguments: Any) -> tuple[str, Any]:
        """The tool and arguments of a call, or of the first call inside it if it is a script."""
        return tool, arguments

    def polled(self, tool: str, arguments: Any) -> str:
        """The running command that a call asks after, if any."""
        return ""

    def ending_in_notice(self, notice: str) -> Ending | None:
        """The end of the running command `Ending.process`, if a notice announces it."""
        return None

    def reported(self, notice: str, reply: str) -> ReportedEffects | None:
        """For an editor with no tools, whose edits are code blocks in a reply."""
        return None
