"""Helping a person choose what to import: exports in Downloads, path completion, and part of an export."""

import os
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_downloads_path

from memhouse_engine.errors import MemhouseError
from memhouse_engine.imports.export import Conversation, Export, OnProgress
from memhouse_engine.imports.export_files import CONVERSATIONS, PART, unpack
from memhouse_engine.imports.node_house import NodeHouse
from memhouse_engine.imports.web import WebExport

NEWEST_DOWNLOADS = 200
MAX_COMPLETIONS = 200
_SUFFIXES = (".zip", ".json", ".jsonl", "env")


class Choice(NamedTuple):
    label: str
    text: str
    """What to type for it."""
    modified: float = 0


class FilteredExport:
    """An export without some of its conversations."""

    def __init__(self, export: Export, left_out: Collection[str]) -> None:
        """`left_out` has their refs."""
        self._export = export
        self._left_out = left_out
        self.format = export.format
        self.sources = export.sources
        self.signature = export.signature
        self.passwords = export.passwords
        self.found = export.found
        self.duplicates = export.duplicates
        self.ignored = export.ignored
        self.skipped = export.skipped

    def conversations(self, on_progress: OnProgress) -> Iterator[Conversation]:
        return (each for each in self._export.conversations(on_progress) if each.ref not in self._left_out)


def recognise(sources: Sequence[Path], on_progress: OnProgress) -> Export:
    first = sources[0]
    if len(sources) == 1 and ((first / "env").is_file() or (first.name.endswith("env") and first.is_file())):
        return NodeHouse.from_env(first)
    return WebExport(sources, on_progress=on_progress)


def typed_paths(text: str, home: Path, folder: Path) -> list[Path]:
    """One path as it is, or else several quoted as for a shell, as a terminal pastes dropped files."""
    literal = _path(text.strip(), home, folder)
    with suppress(ValueError):
        paths = [_path(word, home, folder) for word in shlex.split(text)]
        if paths and not literal.exists() and paths[0].exists():
            return paths
    return [literal]


def completions(text: str, home: Path, folder: Path) -> list[Choice]:
    """The folders, and the files that could be an export, whose path starts with `text`."""
    head, slash, start = text.rpartition("/")
    try:
        entries = list(os.scandir(_path(head + slash, home, folder)))
    except (OSError, ValueError):
        return []
    names = sorted(
        f"{entry.name}/" if entry.is_dir() else entry.name
        for entry in entries
        if entry.name.casefold().startswith(start.casefold())
        and (start or not entry.name.startswith("."))
        and (entry.is_dir() or entry.name.lower().endswith(_SUFFIXES))
    )
    return [Choice(name, head + slash + name) for name in names[:MAX_COMPLETIONS]]


def noticed(home: Path) -> list[Choice]:
    """Exports in Downloads, newest first, and the Node memhouse if it is set up. No conversation is read."""
    found: list[Choice] = []
    with suppress(OSError):
        found += _downloaded(user_downloads_path() if home == Path.home() else home / "Downloads", home)
    found.sort(key=lambda choice: choice.modified, reverse=True)
    if (env := home / ".memhouse" / "env").is_file():
        found.append(Choice("The house of the Node memhouse", _short(env, home), env.stat().st_mtime))
    return found


def _downloaded(downloads: Path, home: Path) -> Iterator[Choice]:
    times = {path: path.lstat().st_mtime for path in downloads.iterdir()}
    parts: dict[tuple[str, str], Path] = {}
    for path in sorted(times, key=times.__getitem__, reverse=True)[:NEWEST_DOWNLOADS]:
        if part := PART.fullmatch(path.name):
            parts.setdefault((part[1], part[2]), path)  # Of a part downloaded twice, the later.
        elif _is_export(path):
            yield Choice(_short(path, home), _short(path, home), times[path])
    chats = [path for (kind, _), path in sorted(parts.items()) if kind in ("conversations", "design_chats")]
    if chats:
        label = _short(chats[0], home) + "".join(f" + {path.name}" for path in chats[1:])
        yield Choice(label, " ".join(_short(path, home, shlex.quote) for path in chats), times[chats[0]])


def _is_export(path: Path) -> bool:
    with suppress(OSError, MemhouseError):
        if path.is_dir():
            return any(
                child.name.startswith("conversations-") or _is_chats(child) for child in path.iterdir()
            )
        return _is_chats(path) or (path.suffix == ".zip" and bool(unpack([path])))
    return False


def _is_chats(path: Path) -> bool:
    return bool(CONVERSATIONS.fullmatch(path.name))


def _path(text: str, home: Path, folder: Path) -> Path:
    return home / text[2:] if text == "~" or text.startswith("~/") else folder / text


def _short(path: Path, home: Path, quote: Callable[[str], str] = str) -> str:
    return f"~/{quote(str(path.relative_to(home)))}" if path.is_relative_to(home) else quote(str(path))
