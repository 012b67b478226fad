"""The rows that are derived from a session's parts: its turns, file changes and commands.

Each stands at the `seq` of the part that began it, and is written again as later parts say how it ended.
"""

from datetime import datetime
from typing import Literal

import msgspec

CommandKind = Literal["check", "commit", "pull_request"]

TurnOutcome = Literal["answered", "interrupted", "waiting", "running", "failed"]


class Turn(msgspec.Struct, kw_only=True, gc=False):
    """A prompt, and every part up to the next."""

    seq: int
    ts: datetime
    number: int
    """Which of the session's prompts it is, from 1. Work before the first prompt is turn 0."""
    ask: str = ""
    conclusion: str = ""
    """The agent's last words. It is empty if it said nothing."""
    conclusion_seq: int = 0
    is_final: bool = False
    """The conclusion ended a reply, and is not narration before a tool call."""
    last_seq: int
    ended: datetime
    outcome: str = "running"
    """A `TurnOutcome`. Only a session's last turn is `waiting`, `running` or `failed`, as of `ended`."""
    pending: str = ""
    """The question that it waits on, or the call that is running."""
    chatter: bool = False
    """It asked for no work, as `/exit` or "thanks" does not. Lists of turns leave it out."""
    copied: bool = False
    """A fork repeats it from the session that it came from."""


class Change(msgspec.Struct, kw_only=True, gc=False):
    """What one call did to one file. See `editors.kit.edits.diffs.FileChange` for the diff."""

    seq: int
    ts: datetime
    number: int
    call_id: str
    path: str
    """Absolute, if the session's folder is known."""
    in_repository: str
    relative_path: str
    """The identity of the file's repository and its path there. Both are empty if that is not known."""
    old_path: str
    kind: str
    diff: list[str]
    added: int
    removed: int
    whole: bool
    fragment: bool
    by_shell: bool
    applied: bool
    """If not, it failed, was refused or was never answered."""


class Command(msgspec.Struct, kw_only=True, gc=False):
    """A check, which tests, lints or builds; a commit; or something done to a pull request."""

    seq: int
    ts: datetime
    number: int
    call_id: str
    kind: CommandKind
    command: str
    outcome: Literal["passed", "failed", "unknown"]
    hash: str = ""
    """A commit's, as short as git printed it. It is empty after `git commit --quiet`."""
    subject: str = ""
    """For pull requests, each as `REPOSITORY#NUMBER`, with spaces between."""
    branch: str = ""
    checks: list[str] = []
    """For a check, which of `test`, `lint` and `build` it did."""
    ran_in: str = ""
    """The folder in which a check ran."""
    running: bool = False
    """It had not ended when it was last heard of, so `outcome` is only what it had printed by then."""
    processes: list[str] = []
    """The names by which later calls may ask after it."""

    @property
    def kinds(self) -> list[str]:
        return self.checks
