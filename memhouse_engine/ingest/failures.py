"""Whose fault an error is: the source's, ours, or that of the house or this machine."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from memhouse_engine.base import faults
from memhouse_engine.base.problems import Problem, ProblemKind, SourceError
from memhouse_engine.editors.kit.store import BAD_DATA, UnexpectedShape, explain
from memhouse_engine.errors import AccessDenied, MemhouseError, OwnFault
from memhouse_engine.house.house import House
from memhouse_engine.house.quota import check_room

# No source causes these, and the next source would meet them too.
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@contextmanager
def reading_odd_data() -> Iterator[None]:
    """Run a reader's code. Readers trust the shape of their data, so only there may it take the blame."""
    try:
        yield
    except BAD_DATA as error:
        raise UnexpectedShape(error) from error


@contextmanager
def quota_explained(house: House) -> Iterator[None]:
    """Say so if a write is refused because the member is over quota. The house only refuses."""
    try:
        yield
    except AccessDenied:
        check_room(house)
        raise


def stops_the_work(error: Exception) -> bool:
    """Return whether an error is about the house or this machine, and not about the current source."""
    if isinstance(error, OSError):
        return error.errno in _MACHINE_ERRORS
    return isinstance(error, MemhouseError) and not isinstance(error, SourceError)


def source_problem(error: Exception, editor: str, path: Path | str, home: Path) -> Problem:
    """Return the problem to report for an error that stopped one source, so that the others can go on.

    An error that `stops_the_work` is raised again.
    """
    doing = f"reading {path}"
    if stops_the_work(error):
        raise faults.explained(error, home, doing)
    if isinstance(error, SourceError | OSError | sqlite3.Error):
        if isinstance(error, UnexpectedShape):
            faults.own_fault(error, home, doing)  # Only for its traceback, since the reader may be wrong.
        problem = explain(editor, path, error)
        return msgspec.structs.replace(problem, failed=problem.kind != "busy")
    failure = faults.explained(error, home, doing)
    kind: ProblemKind = "bug" if isinstance(failure, OwnFault) else "unreadable"
    return Problem(editor, str(path), kind, failure.cause, failure.remedy, failed=True)
