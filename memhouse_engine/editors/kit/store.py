"""Looking through an editor's store without ever mistaking "unreadable" for "empty"."""

import errno
import os
import re
import sqlite3
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path
from typing import TypeVar

import msgspec

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.problems import Problem, ProblemKind, SourceError
from memhouse_engine.editors.kit.capture import WRONG_SHAPE
from memhouse_engine.editors.kit.source import File
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.errors import HouseError

T = TypeVar("T")

COMPANION_LIMIT = 64 << 20
BAD_DATA = (*WRONG_SHAPE, EOFError, zstd.ZstdError)
"""What a reader may raise because of what it reads. It trusts the shape of its data."""
_OF_THE_STORE = (SourceError, OSError, sqlite3.Error, *BAD_DATA)


@dataclass(frozen=True)
class Machine:
    """Where things are on one computer. Readers ask this, never `os.environ` or `Path.home`."""

    home: Path
    env: Mapping[str, str] = field(default_factory=dict)
    platform: str = sys.platform
    named_roots: Mapping[str, list[Path]] = field(default_factory=dict)
    """By editor, the stores that the user chose in place of its usual ones."""

    def path(self, variable: str) -> Path | None:
        """Return the path that a variable holds, if it is set."""
        value = self.env.get(variable)
        return self.expand(value) if value else None

    def expand(self, path: str) -> Path:
        return self.home / path[2:] if path == "~" or path.startswith("~/") else Path(path).absolute()

    @property
    def xdg_config(self) -> Path:
        return self.path("XDG_CONFIG_HOME") or self.home / ".config"

    @property
    def xdg_data(self) -> Path:
        return self.path("XDG_DATA_HOME") or self.home / ".local/share"

    @property
    def local_data(self) -> Path:
        """Where applications keep data that stays on this machine."""
        if self.platform == "darwin":
            return self.app_config
        if self.platform == "win32":
            return self.path("LOCALAPPDATA") or self.home / "AppData/Local"
        return self.xdg_data

    @property
    def app_config(self) -> Path:
        """Where desktop applications keep their settings on this system."""
        if self.platform == "darwin":
            return self.home / "Library/Application Support"
        if self.platform == "win32":
            return self.path("APPDATA") or self.home / "AppData/Roaming"
        return self.xdg_config


def signature(*paths: Path) -> str:
    """Return a text that changes whenever one of the files is written, replaced, created or removed."""
    marks = []
    for path in paths:
        try:
            status = path.stat()
            # Run as root, SQLite sets a write-ahead log's owner at every open, even only to read.
            changed = 0 if path.name.endswith("-wal") else status.st_ctime_ns
            marks.append(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{changed}")
        except FileNotFoundError:
            marks.append("-")
    return " ".join(marks)


def refuse_special(path: Path) -> None:
    """Call this before opening a file of a store: a pipe would wait forever, and a device may never end."""
    with suppress(OSError):  # Opening it reports that.
        mode = path.stat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise SourceError(
                "unreadable", f"{path.name} is not an ordinary file.", "Move it out of the store."
            )


def read_inside(folder: Path, path: Path) -> bytes | None:
    """Read a file that a transcript names. That name is untrusted, so only files under `folder` count.

    The folders on the way may be links, as anywhere in a store, but the file may not be a link out of it.
    """
    if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder):
        return None
    real = Path(os.path.realpath(path))
    inside = any(real.is_relative_to(os.path.realpath(each)) for each in (folder, path.parent))
    if not inside or not real.is_file():
        return None
    if real.stat().st_size > COMPANION_LIMIT:
        raise SourceError(
            "too_large", f"{path.name} is over {COMPANION_LIMIT >> 20} MB; its preview is kept."
        )
    return real.read_bytes()


class UnexpectedShape(SourceError):
    """A reader tripped over its data. Either of them may be wrong."""

    def __init__(self, error: Exception) -> None:
        cause = f"It is not laid out as expected ({type(error).__name__}: {str(error)[:200]})."
        remedy = "It is tried again when it changes. If the editor opens it, report this as a bug."
        super().__init__("malformed", cause, remedy)


def explain(editor: str, path: Path | str, error: Exception) -> Problem:
    """Return the problem to report for an exception met while reading `path`."""
    if isinstance(error, SourceError):
        return Problem(editor, str(path), error.kind, error.cause, error.remedy)
    if isinstance(error, OSError):
        reason = f"{error.strerror or error}."
        return Problem(
            editor, str(error.filename or path), "unreadable", reason, "Check that you can read it."
        )
    if isinstance(error, sqlite3.Error):
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Problem(editor, str(path), "busy", "The editor has it locked.", "It will be tried again.")
        return Problem(
            editor, str(path), "unreadable", f"SQLite: {error}.", "Check that the editor opens it."
        )
    return explain(editor, path, UnexpectedShape(error))


def _follow(link: os.DirEntry[str], followed: set[str]) -> bool:
    """Whether a walk should go through a link: not to a folder around it, and not to one folder twice."""
    target = os.path.realpath(link.path)
    if target in followed or Path(os.path.realpath(Path(link.path).parent)).is_relative_to(target):
        return False
    followed.add(target)
    return True


@dataclass
class Store:
    """One root of one editor, during one scan. Nothing under a reported path is taken to be gone."""

    editor: str
    root: Path
    machine: Machine
    memos: MutableMapping[str, tuple[str, bytes]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    consulted: set[Path] = field(default_factory=set)
    """The files behind memos: when one changes, the store must be listed again."""
    folders: set[str] = field(default_factory=set)
    matched: set[str] = field(default_factory=set)
    """The folders that `glob` has listed, and the paths that it picked by their names."""
    steps: int = 0
    """Folders and memos looked at so far, which shows that a slow scan is not stuck."""
    on_bug: Callable[[Exception, Path], Problem] | None = None
    """Logs and words an error that no store can cause."""

    def glob(self, pattern: str, under: Path | None = None) -> Iterator[Path]:
        """Work like `Path.glob`, sorted, but report a folder that cannot be listed, and follow links."""
        for path in self._match(str(under or self.root), pattern.split("/"), set()):
            if pattern.rpartition("/")[2] != "*":
                self.matched.add(path)
            yield Path(path)

    def _match(self, folder: str, pattern: list[str], followed: set[str]) -> Iterator[str]:
        """`followed` has the real folders that `**` has reached through a link."""
        deep = pattern[0] == "**"
        name, *rest = pattern[1:] if deep else pattern
        matches = re.compile(translate(name)).match
        for entry in self._entries(folder):
            if matches(entry.name):
                yield from self._match(entry.path, rest, followed) if rest else (entry.path,)
            if not deep:
                continue
            if entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and _follow(entry, followed)):
                yield from self._match(entry.path, pattern, followed)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        self.steps += 1
        try:
            with os.scandir(folder) as listing:
                self.folders.add(folder)
                return sorted(listing, key=lambda entry: entry.name)
        except FileNotFoundError:
            if Path(folder).is_symlink():
                reason = f"It is a link to {Path(folder).readlink()}, which does not exist."
                self.report(Path(whole(folder)), "vanished", whole(reason), "Mend the link, or remove it.")
        except NotADirectoryError:
            pass
        except OSError as error:
            if error.errno != errno.ELOOP:  # Nothing lies behind links that only lead to each other.
                self.problems.append(explain(self.editor, folder, error))
        return []

    def file(self, path: Path, *, log: bool = False) -> File:
        name = str(path).removeprefix(str(self.root)).lstrip(os.sep).replace(os.sep, "/")
        return File(name.removesuffix(".zst") or path.name, path, log)

    def memo(self, paths: Sequence[Path], compute: Callable[[], T], kind: type[T], label: str = "") -> T:
        """Return `compute()`, remembered between passes until one of `paths` changes.

        Whatever a scan has to read goes through here, so that an unchanged store costs only `stat` calls.
        The result is kept on this machine, unmasked, as JSON of type `kind`.
        """
        key = f"{self.editor}:{label}:{paths[0]}"
        self.steps += 1
        current = signature(*paths)
        self.consulted.update(paths)
        known = self.memos.get(key)
        if known and known[0] == current:
            with suppress(ValueError):  # A damaged memo is made again.
                return msgspec.json.decode(known[1], type=kind)
        for path in paths:
            refuse_special(path)
        value = compute()
        self.memos[key] = (current, msgspec.json.encode(value))
        return value

    def report(self, path: Path, kind: ProblemKind, reason: str, remedy: str = "", count: int = 1) -> None:
        self.problems.append(Problem(self.editor, str(path), kind, reason, remedy, count))

    @contextmanager
    def guard(self, path: Path) -> Iterator[None]:
        """Report a failure inside the block against `path`, and carry on after it."""
        try:
            yield
        except HouseError:
            raise
        except _OF_THE_STORE as error:
            self.problems.append(explain(self.editor, path, error))
        except Exception as error:
            self.problems.append(
                self.on_bug(error, path) if self.on_bug else explain(self.editor, path, error)
            )
