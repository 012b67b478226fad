"""`MEMHOUSE_EXCLUDE`: the folders whose sessions are never shipped."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape, iglob
from pathlib import PurePath, PurePosixPath

from memhouse_engine.base.files import real_path
from memhouse_engine.errors import MemhouseError
from memhouse_engine.ingest.locations import Visit
from memhouse_engine.secrets.rule import MARK
from memhouse_engine.settings import PREFIX, Settings

SETTING = PREFIX + "EXCLUDE"
_WINDOWS_DRIVE = re.compile(r"^(?:/\?/)?([a-z]):(?=/|$)")
_WSL_SHARE = re.compile(r"^/wsl(?:\$|\.localhost)/[^/]+")


@dataclass(frozen=True)
class Exclusions:
    """Globs over folders. Case, Unicode form, slashes and links make no difference to a match."""

    globs: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings) -> "Exclusions":
        globs = [glob for typed in entries(settings) for glob in _globs_for(typed)]
        return cls(tuple(dict.fromkeys(globs)))

    def cover(self, folder: str) -> bool:
        """A glob covers the folders it matches and all below them. A relative one may match at any depth."""
        if not (folder and self.globs):
            return False
        head, mask, _ = folder.partition(MARK.rstrip(":"))
        if mask and any(_may_start_with(glob, _normalized(head)) for glob in self.globs):
            return True
        paths = {PurePosixPath(_normalized(path)) for path in (folder, real_path(folder))}
        return any(
            fnmatchcase(str(ancestor), glob) or fnmatchcase(str(ancestor), f"*/{glob}")
            for glob in self.globs
            for path in paths
            for ancestor in (path, *path.parents)
        )

    def cover_visit(self, visit: Visit) -> bool:
        """Within its own project only an absolute glob counts, or `tmp` would drop most sessions."""
        if visit.identity:
            return self.cover(visit.folder)
        return Exclusions(tuple(glob for glob in self.globs if glob.startswith("/"))).cover(visit.folder)


def unmatched(settings: Settings, folders: Iterable[str]) -> list[str]:
    """List the entries that match neither a folder on disk nor one of `folders`."""
    folders = set(folders)
    return [
        typed
        for typed in entries(settings)
        if not (_is_on_disk(typed) or any(map(Exclusions(_globs_for(typed)).cover, folders)))
    ]


def entries(settings: Settings) -> list[str]:
    """The variable adds to the file's list, so that setting it can never ship what the file excludes."""
    misspelt = [PREFIX + name for name in settings.names() if "EXCLU" in name and name != "EXCLUDE"]
    misspelt += [key for key in settings.saved if "EXCLU" in key and not key.startswith(PREFIX)]
    if misspelt:
        raise MemhouseError(f"{misspelt[0]} is not a setting.", f"Write {SETTING}.")
    listed = list(dict.fromkeys([*settings.paths("EXCLUDE"), *settings.without("EXCLUDE").paths("EXCLUDE")]))
    for typed in listed:
        if _normalized(typed).partition("/")[0] in (".", ".."):
            cause = f"{SETTING} has {typed!r}, which depends on where a command is run."
            raise MemhouseError(cause, "Write the folder's whole path.")
        if "#" in typed[:-1] and _is_on_disk(typed.partition("#")[0]) and not _is_on_disk(typed):
            cause = f"{SETTING} has {typed!r}, whose # may start a comment."
            raise MemhouseError(cause, "Put a space before a comment.")
    return listed


def _may_start_with(glob: str, head: str) -> bool:
    """Say whether a glob could match a path of which a mask has left only the start."""
    fixed = re.split(r"[*?\[]", glob)[0]
    return not glob.startswith("/") or fixed.startswith(head) or (fixed != glob and head.startswith(fixed))


def _globs_for(typed: str) -> tuple[str, ...]:
    """Read an entry as a glob, as a plain name that may have brackets, and by the targets of its links."""
    glob = re.sub(r"[/\\]\*\*[/\\]?$", "", typed) or "/"
    globs = [glob, glob.replace("[", "[[]")]
    if PurePath(glob).is_absolute():
        globs.append(real_path(glob))
        globs += [escape(real_path(match)) for match in _matches_on_disk(glob)]
    return tuple(map(_normalized, globs))


def _matches_on_disk(glob: str) -> Iterable[str]:
    if "**" in glob:  # Matching that would walk a whole tree.
        return ()
    return iglob(glob)  # noqa: PTH207 (the pattern is absolute)


def _is_on_disk(typed: str) -> bool:
    return PurePath(typed).is_absolute() and (os.path.lexists(typed) or any(_matches_on_disk(typed)))


def _normalized(path: str) -> str:
    """Give one spelling for all that some system takes as the same path, WSL's names included."""
    path = re.sub(r"[/\\]+", "/", unicodedata.normalize("NFC", path.casefold()))
    path = _WSL_SHARE.sub("", _WINDOWS_DRIVE.sub(r"/mnt/\1", path))
    return posixpath.normpath(path)
