"""What a tool call did: the file changes, checks and commits that it asked for, and how each ended."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec

from memhouse_engine.editors.kit.edits import checks
from memhouse_engine.editors.kit.edits.arguments import decoded
from memhouse_engine.editors.kit.edits.checks import Outcome
from memhouse_engine.editors.kit.edits.diffs import FileChange
from memhouse_engine.editors.kit.edits.pull_requests import CREATE
from memhouse_engine.editors.kit.edits.shell import Check, Effects
from memhouse_engine.editors.kit.edits.tool_format import HEAD_CHARS, Ending, ToolFormat
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house.activity import Change, Command, CommandKind
from memhouse_engine.house.rows import to_time
from memhouse_engine.ingest.locations import Locations

HOOK = "git hook"
"""The `command` of a check that git ran."""
_CHECK_NUMBER = 0
_FIRST_PULL_REQUEST_NUMBER = 1 << 20
"""Commits are numbered from 1."""
_COMMIT = re.compile(r"(?m)^\[([^\]\n]+?)(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.*)")
_NO_COMMIT = re.compile(r"nothing to commit|no changes added to commit")
_GITS_OWN_LINES = re.compile(r"(?m)^(?:\[[^\]\n]+ [0-9a-f]{7,40}\]|error:|fatal:|hint:|remote:).*")
_RAN_TESTS = re.compile(r"(?m)\d (?:passed|failed|passing|failing)|test result|^(?:ok|FAIL)\s|test.*\.\.\.")
_OVERWROTE = re.compile(r"has been updated|overwr[io]te", re.IGNORECASE)
_DID_NOT_FINISH = re.compile(
    r"(?i)command timed out|interrupted by user|command not found|\bcd:.*no such file"
    r"|code:? 1(?:2[467]|3[07]|43)\b"
)
_NO_OUTPUT = re.compile(r"\s*(?:\(.{0,30}no (?:output|content)\))?\s*")
_LAST_NUMBER = re.compile(r"(\d+)\s*$")


@dataclass
class Call:
    """A tool call with its arguments decoded."""

    seq: int
    at: datetime
    id: str = ""
    arguments: Any = None
    effects: Effects = field(default_factory=Effects)
    polls: str = ""
    """The running command that it asks after."""
    folder: str = ""
    """The working folder in which it starts, where the editor records one."""
    commands: dict[int, Command] = field(default_factory=dict)
    """By number, its check, commits and pull requests as far as they are known."""

    @property
    def runs_commands(self) -> bool:
        effects = self.effects
        return bool(effects.check or effects.subjects or effects.runs_hooks or effects.pull_requests)

    @property
    def matters(self) -> bool:
        return bool(self.effects.changes or self.polls) or self.runs_commands

    @property
    def processes(self) -> list[str]:
        return next((command.processes for command in self.commands.values()), [])


def decoded_call(part: Part, ts: int, tools: ToolFormat) -> Call:
    arguments = decoded(part.arguments)
    effects = tools.effects(part.tool, arguments)
    return Call(
        part.seq, to_time(ts), whole(part.call_id), arguments, effects, tools.polled(part.tool, arguments)
    )


def recorded_changes(result: Part) -> list[FileChange]:
    """The editor's own record of what a call changed, which `Transcript.result` keeps."""
    try:
        return msgspec.json.decode(result.arguments, type=list[FileChange]) if result.arguments else []
    except msgspec.MsgspecError:
        return []


def changes(call: Call, ending: Ending | None, locations: Locations, first: int = 0) -> Iterator[Change]:
    """With no `ending`, the call was never answered."""
    overwrote = ending is not None and bool(_OVERWROTE.search(ending.output[:HEAD_CHARS]))
    for index, change in enumerate(call.effects.changes):
        path = locations.absolute(change.path, call.folder)
        identity, relative_path = locations.within_repository(path)
        made_before_failing = (
            ending is not None and ending.status == "failed" and index < call.effects.certain
        )
        yield Change(
            seq=call.seq,
            ts=call.at,
            number=first + index,
            call_id=call.id,
            path=path,
            in_repository=identity,
            relative_path=relative_path,
            old_path=change.old_path and locations.absolute(change.old_path, call.folder),
            kind="edit" if change.kind == "create" and overwrote else change.kind,
            diff=change.diff,
            added=change.added,
            removed=change.removed,
            whole=change.whole,
            fragment=change.fragment,
            by_shell=call.effects.by_shell,
            applied=(ending is not None and ending.worked) or made_before_failing,
        )


def advance_commands(call: Call, ending: Ending, locations: Locations) -> None:
    """Bring `call.commands` up to date with more of its output, which may come in several results."""
    processes = []
    if ending.status in ("running", "unknown"):
        named = filter(None, [*call.processes, ending.process])
        processes = list({name.partition(" ")[0]: name for name in named}.values())
    if call.effects.check:
        _advance_check(call, call.effects.check, ending, locations)
    elif call.effects.runs_hooks:
        _advance_hook(call, ending, locations)
    if call.effects.subjects:
        _advance_commits(call, ending)
    _advance_pull_requests(call, ending)
    for command in call.commands.values():
        command.processes = processes
        command.running = ending.status == "running"


def _advance_check(call: Call, check: Check, ending: Ending, locations: Locations) -> None:
    row = call.commands.setdefault(_CHECK_NUMBER, _check_row(call, check.command))
    row.checks = check.kinds
    row.ran_in = row.ran_in or locations.absolute(check.folder or ".", call.folder)
    row.outcome = _outcome(check, ending, row.outcome)


def _outcome(check: Check, ending: Ending, so_far: Outcome) -> Outcome:
    """The exit status counts where it is the check's own. Otherwise its output must tell."""
    output = _COMMIT.sub("", ending.output) if "] " in ending.output[-2000:] else ending.output
    if ending.status == "refused":
        return "unknown"
    if ending.status == "succeeded" and check.sets_status:
        return "failed" if checks.ends_in_failure(output) else "passed"
    if ending.status == "failed" and _DID_NOT_FINISH.search(output[:HEAD_CHARS] + output[-HEAD_CHARS:]):
        return "unknown"
    if ending.status == "failed" and check.explains_status:
        return "failed"
    if check.prints_status and ending.status != "running" and (code := _LAST_NUMBER.search(output[-20:])):
        return "failed" if code[1].strip("0") else "passed"
    said = _said(output, so_far)
    if ending.status == "failed":
        # One of several may have passed before another failed.
        return "unknown" if said == "passed" and " && " in check.command else said
    is_whole_output = ending.status == "succeeded" and check.shows_errors and not ending.process
    is_silent = is_whole_output and _NO_OUTPUT.fullmatch(output[:HEAD_CHARS])
    # Compilers and linters print nothing when all is well.
    return "passed" if said == "unknown" and is_silent and "test" not in check.kinds else said


def _said(output: str, so_far: Outcome) -> Outcome:
    said = checks.reported(output)
    return so_far if so_far == "failed" or said == "unknown" else said


def _advance_hook(call: Call, ending: Ending, locations: Locations) -> None:
    row = call.commands.get(_CHECK_NUMBER) or _check_row(call, HOOK)
    output = _GITS_OWN_LINES.sub("", ending.output)
    row.outcome = _said(output, row.outcome)
    row.ran_in = row.ran_in or locations.absolute(".", call.folder)
    if _RAN_TESTS.search(output) or not row.checks:
        row.checks = ["test" if _RAN_TESTS.search(output) else "lint"]
    if row.outcome != "unknown" or ending.process:
        call.commands[_CHECK_NUMBER] = row


def _advance_commits(call: Call, ending: Ending) -> None:
    """A command may commit and then fail to push, so git's own words come first."""
    printed = sum(bool(command.hash) for command in call.commands.values())
    for branch, hash, subject in _COMMIT.findall(whole(ending.output)):
        printed += 1
        call.commands[printed] = commit_row(call, printed, hash, subject.strip(), branch)
    outcome: Outcome = "passed" if ending.status == "succeeded" else "unknown"
    if not ending.worked or _NO_COMMIT.search(ending.output):
        outcome = "failed"
    for number, subject in enumerate(call.effects.subjects, 1):
        row = call.commands.get(number)
        if number > printed and (subject or row or ending.process):
            call.commands[number] = commit_row(call, number, "", subject)
            has_failed = row is not None and row.outcome == "failed"
            call.commands[number].outcome = "failed" if has_failed else outcome


def _advance_pull_requests(call: Call, ending: Ending) -> None:
    """A script may open a pull request and then fail, so the address that it printed is enough."""
    for number, action in enumerate(call.effects.pull_requests, _FIRST_PULL_REQUEST_NUMBER):
        row = call.commands.get(number) or _row(call, number, "pull_request", action.command)
        named = row.subject.split()
        if ending.worked or (action.command == CREATE and "already exists" not in ending.output):
            named += action.confirmed(ending.output)
        elif action.command != CREATE:
            named = []
        row.subject = " ".join(dict.fromkeys(named))
        row.branch = row.branch or whole(action.branch(ending.output))
        if row.subject or ending.process:
            call.commands[number] = row


def _check_row(call: Call, command: str) -> Command:
    return _row(call, _CHECK_NUMBER, "check", command)


def _row(call: Call, number: int, kind: CommandKind, command: str) -> Command:
    return Command(
        seq=call.seq,
        ts=call.at,
        number=number,
        call_id=call.id,
        kind=kind,
        command=command,
        outcome="unknown",
    )


def commit_row(call: Call, number: int, hash: str, subject: str, branch: str = "") -> Command:
    row = _row(call, number, "commit", "git commit")
    return msgspec.structs.replace(row, outcome="passed", hash=hash, subject=subject, branch=branch)
