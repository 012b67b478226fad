"""Upgrading this copy, and only then restarting what was running."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
from packaging.version import Version

from memhouse_engine import __version__
from memhouse_engine.base.git import Git
from memhouse_engine.base.processes import output, python_module
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import Settings
from memhouse_engine.ship.upgrade import startup_error, update_role
from memhouse_engine.upkeep import channels
from memhouse_engine.upkeep.after_update import Aftermath
from memhouse_engine.upkeep.channels import Target
from memhouse_engine.upkeep.installation import Installation

INSTALL_SECONDS = 1800
GIT_SECONDS = 300
UNTOUCHED = "Nothing was restarted."


class Update(msgspec.Struct):
    kind: str
    source: str
    version: str
    available: bool | None
    """None when the source cannot say, as a wheel cannot."""
    updated: bool = False
    previous: str | None = None
    restarted: list[str] = []
    failures: list[str] = []
    """What is wrong now that the new version is in, such as a house in another format."""
    channel: str | None = None
    revision: str | None = None
    """The tag or branch that is followed."""
    commit: str | None = None
    """Where that stands now."""


def check(settings: Settings, copy: Installation) -> Update:
    """Ask the source whether it has anything newer."""
    result = Update(copy.kind, str(copy.folder or copy.source), __version__, None)
    result.channel = settings.get("CHANNEL").strip() or None
    if copy.commit:
        target = _target_at_url(settings, copy, result.channel)
        is_older = target.version is not None and target.version < Version(__version__)
        result.available = target.commit != copy.commit and not is_older
    elif clone := _clone(settings, copy):
        target = _target_of_clone(settings, clone, result.channel)
        behind = _git(settings, clone).run("rev-list", "--count", f"HEAD..{target.commit}") != "0"
        # A clone that was installed from may have been pulled since.
        result.available = behind or (False if copy.kind == "checkout" else None)
    elif result.channel:
        raise channels.refuse_without_git(result.channel, result.source)
    else:
        return result
    result.revision = target.revision
    result.commit = target.commit
    return result


def update(settings: Settings, copy: Installation, say: Callable[[str], object]) -> Update:
    with update_role(settings.home).hold():
        result = check(settings, copy)
        if result.available is False:
            return result
        if copy.commit and result.channel and result.revision:
            copy = replace(copy, revision=result.revision, is_redirected=True)
        _install(settings, copy, result.commit, say)
        # This process still holds the old code, so the rest is left to one that has the new.
        argv = python_module("memhouse_engine.upkeep.after_update")
        said = output(argv, settings.child_env, "It was upgraded. Run `memhouse-tui doctor`.", 600)
    after = msgspec.json.decode(said, type=Aftermath)
    result.updated = True
    result.previous = result.version
    result.version = after.version
    result.restarted = after.restarted
    result.failures = after.failures
    return result


def _install(
    settings: Settings, copy: Installation, commit: str | None, say: Callable[[str], object]
) -> None:
    commands = copy.commands()
    clone = _clone(settings, copy)
    before = clone and _git(settings, clone).run("rev-parse", "HEAD")
    try:
        if clone and commit:
            merge = ("merge", "--ff-only", commit)
            say(shlex.join(["git", "-C", str(clone), *merge]))
            _git(settings, clone).run(*merge)
        for argv in commands:
            say(shlex.join(argv))
            output(argv, settings.child_env | copy.env, UNTOUCHED, INSTALL_SECONDS)
        if reason := startup_error(settings):
            raise MemhouseError(f"The new version cannot start: {reason}", UNTOUCHED)
    except BaseException:
        if clone and before:  # A checkout must not be left ahead of its dependencies.
            _git(settings, clone).optional("reset", "--keep", before)
        raise


def _clone(settings: Settings, copy: Installation) -> Path | None:
    """The git clone to bring up to date first. A checkout has no other way to get anything new."""
    if (folder := copy.folder) and (folder / ".git").exists():
        git = _git(settings, folder)
        if git.work_tree() and git.optional("rev-parse", "@{upstream}"):
            return folder
    if copy.kind == "checkout":
        remedy = "Update it yourself, then run `memhouse-tui stop` and `memhouse-tui start`."
        raise MemhouseError(f"{folder or copy.url} is not on a git branch that follows another.", remedy)
    return None


def _target_at_url(settings: Settings, copy: Installation, channel: str | None) -> Target:
    """Find where the channel stands now or, with none, the revision that was asked for at install."""
    refs = channels.parse_refs(_git(settings, Path()).run("ls-remote", "--", copy.url))
    if channel:
        return channels.target_of(channel, refs, copy.url)
    name = copy.revision or "HEAD"
    for ref in (f"refs/heads/{name}", f"refs/tags/{name}", name):
        if ref in refs:
            return Target(name, refs[ref])
    if copy.commit.startswith(name):
        return Target(name, copy.commit)
    raise MemhouseError(f"{copy.url} no longer has {name}.", "Install it again from a branch that it has.")


def _target_of_clone(settings: Settings, clone: Path, channel: str | None) -> Target:
    """Fetch, and find the commit to move the clone's own branch forward to."""
    _git(settings, clone).run("fetch", "--quiet", "--tags")
    upstream = _git(settings, clone).run("rev-parse", "--abbrev-ref", "@{upstream}")
    if not channel:
        return Target(upstream, _git(settings, clone).run("rev-parse", "@{upstream}"))
    refs = channels.parse_refs(_git(settings, clone).run("ls-remote", "--quiet"))
    target = channels.target_of(channel, refs, f"what {clone} was cloned from")
    if target.version is None and upstream.partition("/")[2] != channel:
        remedy = f"Run `git switch {shlex.quote(channel)}` there first."
        raise MemhouseError(f"MEMHOUSE_CHANNEL is {channel!r}, but {clone} follows {upstream}.", remedy)
    return target


def _git(settings: Settings, folder: Path) -> Git:
    return Git(folder, settings.child_env, GIT_SECONDS, UNTOUCHED)
