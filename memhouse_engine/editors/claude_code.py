"""Claude Code: a JSONL transcript per session, in a folder for each project."""

import re
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase, digits

import msgspec

from memhouse_engine.editors.families import claude_logs, claude_store
from memhouse_engine.editors.families.claude_tools import ClaudeTools
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, ProcessState, StartCommand
from memhouse_engine.editors.kit.layout import StoreLayout, dashed_name, utf16_units
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store

MAX_PROJECT_NAME = 200
XCODE_AGENT = "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"


_STATES: dict[str, ProcessState] = {"busy": "running", "waiting": "waiting", "idle": "idle", "shell": "idle"}


class _Process(msgspec.Struct, rename="camel"):
    """What a process keeps in `sessions/PID.json`, until it exits."""

    pid: int
    session_id: str
    cwd: str = ""
    status: str = ""


def project_name(root: Path, folder: str) -> str:
    """A long name is cut, and ends with the folder's Java `hashCode` in base 36."""
    name = dashed_name(root, folder)
    if len(name) <= MAX_PROJECT_NAME:
        return name
    number = 0
    for unit in utf16_units(folder):
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    suffix = ""
    while number:
        number, digit = divmod(number, 36)
        suffix = (digits + ascii_lowercase)[digit] + suffix
    return f"{name[:MAX_PROJECT_NAME]}-{suffix}"


class ClaudeCode(Editor):
    name = "claude-code"
    label = "Claude Code"
    variable = "CLAUDE_CONFIG_DIR"
    evidence = "recorded"
    tools = ClaudeTools()
    revision = 3
    resume = Command(("claude", "--resume", "{id}"))
    layout = StoreLayout(r"(?<=^projects/)[^/]+", project_name)
    start = StartCommand(("claude", "{prompt}"), '@"{}"'.format)

    def roots(self, machine: Machine) -> list[Path]:
        # A service does not inherit the variable, so the usual place is read even when it is set.
        roots = [machine.path(self.variable), machine.home / ".claude", machine.home / ".config/claude"]
        for playbook in sorted(machine.home.glob(".claude-playbooks/[!.]*")):
            roots += [root for root in (playbook, playbook / "playbook") if (root / "projects").is_dir()]
        if (xcode := machine.home / XCODE_AGENT).is_dir():
            roots.append(xcode)
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        return claude_store.sources(store, store.root / "projects")

    def derive(self, capture: Capture) -> None:
        claude_logs.derive(capture, claude_logs.Log)

    def process_state(self, root: Path, native_id: str) -> ProcessState | None:
        import psutil

        try:
            files = [file for file in (root / "sessions").iterdir() if re.fullmatch(r"\d+\.json", file.name)]
            processes = [msgspec.json.decode(file.read_bytes(), type=_Process) for file in files]
            for process in (process for process in processes if process.session_id == native_id):
                if not Path(process.cwd).is_dir():  # It is in a container, whose process ids are not ours.
                    return None
                if psutil.pid_exists(process.pid):
                    return _STATES.get(process.status)
        except (OSError, ValueError, OverflowError):
            return None
        return "gone"


EDITOR = ClaudeCode()
