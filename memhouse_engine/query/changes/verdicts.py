"""What a series of checks comes to."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from memhouse_engine.editors.kit.edits.checks import kind_of
from memhouse_engine.house.activity import Command
from memhouse_engine.ingest.activity.calls import HOOK
from memhouse_engine.query.changes.records import CheckRun

Check = CheckRun | Command
Checked = Literal["passed", "failed", "none"]

C = TypeVar("C", bound=Check)


def standing(runs: Sequence[C], *, strict_from: int | None = None) -> list[C]:
    """Of checks in order of time, the last run of each command, without the failures that were put right.

    A later pass of the same kind puts a failure right, so a linter that passes says nothing of failed tests.
    Tests that pass were built. From the `seq` `strict_from`, only a pass that `covers` a failure does.
    """

    def puts_right(passed: C, failed: C) -> bool:
        if failed.command == HOOK or (strict_from is not None and failed.seq >= strict_from):
            return covers(passed, failed)
        kinds = {*passed.kinds, "build"} if "test" in passed.kinds else set(passed.kinds)
        return not kinds.isdisjoint(failed.kinds)

    latest: dict[str, C] = {}
    for run in runs:
        if run.outcome == "passed":
            latest = {
                command: earlier
                for command, earlier in latest.items()
                if earlier.outcome != "failed" or not puts_right(run, earlier)
            }
        if run.outcome != "unknown" or run.command not in latest:
            latest.pop(run.command, None)
            latest[run.command] = run
    return list(latest.values())


def covers(passed: Check, earlier: Check) -> bool:
    """Whether each command of an earlier check was run again, or one of its kind with fewer arguments."""
    if earlier.command == HOOK:
        return True
    runs = [command.split() for command in passed.command.split(" && ") if command.strip()]
    return all(
        any(run == words or (kind_of(run) == kind_of(words) and len(run) < len(words)) for run in runs)
        for words in (command.split() for command in earlier.command.split(" && ") if command.strip())
    )


def verdict(runs: Sequence[CheckRun]) -> Checked:
    """Of checks that are `standing`. One whose result was not seen counts for nothing."""
    outcomes = {run.outcome for run in runs}
    return "failed" if "failed" in outcomes else "passed" if "passed" in outcomes else "none"
