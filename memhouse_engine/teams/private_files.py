"""Keeping a file that holds a password out of a repository."""

from pathlib import Path

from memhouse_engine.base.files import write_private
from memhouse_engine.base.git import Git, GitError
from memhouse_engine.base.text import clean
from memhouse_engine.settings import Settings

FOLDER = "invitations"


def _git_would_add(settings: Settings, file: Path) -> bool:
    """Return whether the file, which need not exist yet, is in a git work tree that does not ignore it."""
    file = file.resolve()
    folder = next(parent for parent in file.parents if parent.is_dir())
    git = Git(folder, settings.env)
    try:
        if not git.work_tree():
            return False
    except GitError:  # A repository that git refuses to read for us may still be read by its owner.
        return True
    return git.optional("check-ignore", "--quiet", "--", file) is None


def outside_git(settings: Settings, wanted: Path) -> tuple[Path, str]:
    """Return the file to write, and why if it is not `wanted`. One that git would add goes in our home."""
    if not _git_would_add(settings, wanted):
        return wanted, ""
    folder = settings.home / FOLDER
    write_private(folder / ".gitignore", "*\n")  # The home may be in a repository of dotfiles.
    return folder / wanted.name, f"It is not in {clean(str(wanted.parent))}, where git would pick it up."
