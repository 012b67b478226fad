"""The working folder of a Claude Desktop session, whose lines may go on naming a folder that it has left."""

import re
from typing import Any

import msgspec

from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.edits.diffs import located
from memhouse_engine.editors.kit.edits.shell_syntax import UNKNOWN, parse
from memhouse_engine.editors.kit.values import dig, plain

ENTRYPOINT = "claude-desktop"
_CD = re.compile(r"\bcd\s")
_RESET = "Shell cwd was reset"


class Shell(msgspec.Struct):
    """Follows each `cd` within the project, until the recorded folder changes or a prompt starts a shell."""

    recorded: str = ""
    folder: str = ""
    targets: dict[str, str] = {}
    """By id, the folder in which each open call ends, from the one in which it starts."""

    def call(self, block: dict[str, Any]) -> None:
        script = plain(dig(block, "input", "command"))
        is_kept = block.get("name") == "Bash" and not dig(block, "input", "run_in_background")
        if is_kept and _CD.search(script) and (commands := parse(f"{script}\ntrue")):
            self.targets[plain(block.get("id"))] = commands[-1].folder

    def take(self, blocks: list[Any], recorded: str, project: str) -> None:
        """Take a user's line, which holds results or a prompt."""
        results = [block for block in blocks if dig(block, "type") == "tool_result"]
        for result in results:
            target = self.targets.pop(plain(result.get("tool_use_id")), "")
            if target and not result.get("is_error"):
                folder = located(target, self.folder)
                is_inside = UNKNOWN not in folder and f"{folder}/".startswith(f"{located(project, '')}/")
                was_reset = _RESET in flatten(result.get("content"))[-300:]
                self.folder = folder if is_inside and not was_reset else recorded
        if recorded != self.recorded or not results:
            self.folder = recorded
        self.recorded = recorded
