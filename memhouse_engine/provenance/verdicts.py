"""What a series of checks comes to."""

from collections.abc import Sequence
from typing import Literal

from memhouse_engine.ingest.activity.calls import HOOK
from memhouse_engine.query.changes.records import CheckRun

Checked = Literal["passed", "failed", "none"]


def standing(runs: Sequence[CheckRun]) -> list[CheckRun]:
    """Of checks in order of time, the last run of each command, without the failures that were put right.

    A later pass of the same kind puts a failure right, so a linter that passes says nothing of failed tests.
    Tests that pass were built.
    """
    latest: dict[str, CheckRun] = {}
    for run in runs:
        if run.outcome == "passed":
            kinds = {*run.kinds, "build"} if "test" in run.kinds else set(run.kinds)
            latest = {
                command: earlier
                for command, earlier in latest.items()
                if earlier.outcome != "failed" or not (command == HOOK or kinds.intersection(earlier.kinds))
            }
        if run.outcome != "unknown" or run.command not in latest:
            latest.pop(run.command, None)
            latest[run.command] = run
    return list(latest.values())


def verdict(runs: Sequence[CheckRun]) -> Checked:
    """Of checks that are `standing`. One whose result was not seen counts for nothing."""
    outcomes = {run.outcome for run in runs}
    return "failed" if "failed" in outcomes else "passed" if "passed" in outcomes else "none"
