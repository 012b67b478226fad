"""The spellings of a path that is given to `file:` or `wrote:`."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from memhouse_engine.base.home import working_folder

_FROM_HERE = re.compile(r"(?:\.\.?/+)+(?=[^/])")


class ClonePath(NamedTuple):
    """A path in a local checkout. The repository's other clones and worktrees have it elsewhere."""

    checkout: str
    relative: str


def read_path(typed: str) -> tuple[str, ClonePath | None]:
    """Return the path to look for in any session, and where it lies in a local checkout."""
    path = typed.replace("\\", "/")
    from_here = _FROM_HERE.match(path)
    if "\0" in path or not (from_here or path.startswith(("/", "~/"))):
        return typed, None
    whole = posixpath.normpath(working_folder() / os.path.expanduser(path))  # noqa: PTH111
    in_clone = _in_clone(Path(whole))
    if not from_here:
        return (typed if path.startswith("/") else whole), in_clone
    # A `./` that leads to nothing here was copied from a command that ran elsewhere.
    if in_clone and (path.startswith("..") or os.path.lexists(whole)):
        return whole, in_clone
    return path[from_here.end() :], None


def is_relative_to_user(typed: str) -> bool:
    """Say whether a path starts from the working folder or the home folder."""
    return typed.startswith("~/") or bool(_FROM_HERE.match(typed.replace("\\", "/")))


def spellings(path: str) -> list[str]:
    """List how a tool call may write a path: also with Windows' separators, plain or escaped."""
    names = re.split(r"/|\\+", path)
    written = [path, *(separator.join(names) for separator in ("/", "\\", "\\\\"))]
    if path.startswith(home := f"{Path.home()}/"):
        written.append(f"~/{path.removeprefix(home)}")
    return list(dict.fromkeys(written))


def _in_clone(path: Path) -> ClonePath | None:
    for folder in path.parents:
        # A repository of dotfiles in the home folder does not make everything under it one project.
        if folder != Path.home() and os.path.lexists(folder / ".git"):
            return ClonePath(str(folder), str(path.relative_to(folder)))
    return None
