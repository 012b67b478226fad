"""The file changes that a call asks for, told by the shape of its arguments and not by its editor."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from memhouse_engine.editors.kit.edits import shell
from memhouse_engine.editors.kit.edits.diffs import (
    GAP,
    FileChange,
    compare,
    lines_of,
    located,
    signed,
    written,
)
from memhouse_engine.editors.kit.edits.patches import from_patch
from memhouse_engine.editors.kit.values import loads, maybe_json

# The names of arguments, in lower case and without underscores or hyphens.
_PATH = (
    *("filepath", "path", "targetfile", "notebookpath", "targetnotebook", "relativeworkspacepath"),
    *("absolutepath", "filename", "file", "uri"),
)
_OLD = ("oldstring", "oldstr", "oldtext", "old", "search", "targetcontent", "originalcontent", "oldcontent")
_NEW = (
    *("newstring", "newstr", "newtext", "new", "replace", "replacement", "replacementcontent"),
    *("newcontent", "modifiedcontent", "newsource", "newcode", "inserttext"),
)
_CONTENT = ("content", "contents", "filetext", "filecontent", "codecontent", "text")
_SKETCH = ("codeedit", "code", "changes", "streamingcontent")
"""New lines among old ones, with a comment such as `// ... existing code ...` for what is left out."""
_PATCH = ("patch", "patchtext", "diff", "unifieddiff", "input")
_SEVERAL = (
    *("edits", "edit", "replacements", "replacementchunks", "files"),
    *("strreplaceentries", "insertlineentries"),
)
_NUMBERED = re.compile(r"(oldstr|newstr|insertline)(\d+)")
_SOURCE = ("sourcepath", "source", "oldpath")
_DESTINATION = ("destinationpath", "destination", "newpath")
_COMMAND = ("command", "cmd", "commandline", "commands")
_ACTION = ("command", "mode", "editmode")
_FOLDER = ("workdir", "cwd", "dirpath", "directory", "workingdir", "workingdirectory")

# Where the shape leaves it open, the tool's name settles it, or its `command` or `mode`.
_WRITES = re.compile(r"write|create|save|edit|replace|patch|diff|insert|append|codeaction")
_EDITS_UNSEEN = re.compile(r"editfile\w* \w*")
"""Cursor and Zed may record only which file they edited."""
_ADDS = re.compile(r"insert|append")
_DELETES = re.compile(r"(delete|remove)(file|path)?s?$")
_MOVES = re.compile(r"(move|rename)(file|path)?$")
_ELISION = re.compile(r"\W*\.\.\. ?(existing|rest of|unchanged)\b.*", re.IGNORECASE)
_MAX_DEPTH = 2
_NEVER_EDITS = re.compile(r"mcp|todo|plan|read|view|grep|glob|search$|find|list|fetch|stdin|artifact|memory")
_FILE_NAME = re.compile(r"[^\s:]{1,500}\.[A-Za-z]\w{0,9}")
_PATCH_HEADER = re.compile(r"\*\*\* (?:Update|Add) File: ")


class _Arguments:
    """A call's arguments, whether its editor spells them `old_text`, `oldText` or `OldText`."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.values = {_folded(name): value for name, value in given.items()}

    def first(self, names: tuple[str, ...]) -> Any:
        for name in filter(self.values.__contains__, names):
            if (value := self.values[name]) is not None:
                return value
        return None

    def text(self, names: tuple[str, ...]) -> str | None:
        for name in filter(self.values.__contains__, names):
            if isinstance(value := self.values[name], str):
                return value
        return None

    def listed_edits(self) -> list[Any]:
        """A list of replacements under a name that usually holds text."""
        items = self.first(("changes", "content"))
        return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    def numbered(self) -> list[dict[str, Any]]:
        """The edits that are spelled `old_str_1`, `new_str_1`, `old_str_2` and so on."""
        edits: dict[str, dict[str, Any]] = {}
        for name, value in self.values.items():
            if named := _NUMBERED.fullmatch(name):
                edits.setdefault(named[2], {})[named[1]] = value
        return list(edits.values())


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def decoded(arguments: str) -> Any:
    """A call's stored arguments. A teammate's row may hold anything."""
    try:
        return maybe_json(loads(arguments))
    except (ValueError, RecursionError):
        return None


def effects_of(tool: str, arguments: Any) -> shell.Effects:
    """What a call does if it succeeds. Relative paths are from the working folder."""
    if isinstance(arguments, str):
        return shell.Effects(from_patch(arguments) if "patch" in tool.lower() else [])
    if not isinstance(arguments, dict):
        return shell.Effects()
    given = _Arguments(arguments)
    tool = _folded(tool)
    if _may_change_files(tool, tuple(given.values)) and (changes := _changes(tool, given, "", 0)):
        effects = shell.Effects(changes)
    else:
        effects = shell.effects_of(_script(_commands(given)))
    folder = given.text(_FOLDER) or ""
    for change in effects.changes:
        change.path = located(change.path, folder)
        change.old_path = change.old_path and located(change.old_path, folder)
    if effects.check and effects.check.folder:
        effects.check.folder = located(effects.check.folder, folder)
    return effects


def resembles_edit(tool: str, arguments: Any) -> bool:
    """Guess whether a call edits a file, whatever its arguments are called."""
    tool = _folded(tool)
    if _NEVER_EDITS.search(tool) or commands_of(arguments):
        return False
    texts = _texts(arguments)
    if any(map(_PATCH_HEADER.search, texts)):
        return True
    has_new_text = len(texts) > 2 or any("\n" in text for text in texts)
    return any(map(_FILE_NAME.fullmatch, texts)) and (has_new_text or bool(_WRITES.search(tool)))


def _texts(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, dict | list) and depth <= _MAX_DEPTH:
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item, depth + 1)]
    return [value] if isinstance(value, str) else []


def commands_of(arguments: Any) -> list[str]:
    """The shell commands that a call runs."""
    return _commands(_Arguments(arguments)) if isinstance(arguments, dict) else []


def _script(commands: list[str]) -> str:
    """Each of several commands starts in the same folder."""
    return commands[0] if len(commands) == 1 else "\n".join(f"(\n{command}\n)" for command in commands)


def _commands(given: _Arguments) -> list[str]:
    command = given.first(_COMMAND)
    if isinstance(command, str):
        return [] if given.text(_PATH) else [command]
    if not isinstance(command, list):
        return []
    words = [word for word in command if isinstance(word, str)]
    return words if "commands" in given.values else [shell.script_of(words)]


@lru_cache(maxsize=1024)
def _may_change_files(tool: str, names: tuple[str, ...]) -> bool:
    """Rule out most calls by the names of their tool and arguments."""
    if any(verbs.search(tool) for verbs in (_WRITES, _DELETES, _MOVES)):
        return True
    return not (set(names).isdisjoint(_PATH) or set(names).isdisjoint(_OLD + _ACTION))


def _changes(tool: str, given: _Arguments, outer_path: str, depth: int) -> list[FileChange]:
    path = given.text(_PATH) or outer_path
    action = _folded(given.text(_ACTION) or "") if path else ""
    if given.values.get("dryrun") or "REJECT" in (given.text(("acknowledgementtype",)) or ""):
        return []
    if _MOVES.search(tool) and (source := given.text(_SOURCE)) and (target := given.text(_DESTINATION)):
        return [FileChange(target, "rename", old_path=source)]
    if path and (_DELETES.search(tool) or (depth and given.text(("mode",)) == "delete")):
        return [FileChange(path, "delete")]
    if _DELETES.search(tool) and isinstance(paths := given.first(("filepaths",)), list):
        return [FileChange(each, "delete") for each in paths if isinstance(each, str)]
    if (patch := given.text(_PATCH)) and _WRITES.search(tool):
        return from_patch(patch, path)
    if "searchreplace" in tool and (blocks := from_patch(given.text(_CONTENT) or "", path)):
        return blocks
    several = maybe_json(given.first(_SEVERAL)) or given.numbered() or given.listed_edits()
    if depth < _MAX_DEPTH and several and _WRITES.search(tool):
        return _several(tool, several, path, depth)
    change = _single(f"{tool} {action}", given, path) if path else None
    return [change] if change else []


def _single(verbs: str, given: _Arguments, path: str) -> FileChange | None:
    old = given.text(_OLD)
    new = given.text(_NEW)
    if old is None and new is None and _WRITES.search(verbs):  # A search may have these too.
        old = given.text(("before",))
        new = given.text(("after",))
    if old and new is not None:
        return FileChange(path, diff=compare(lines_of(old), lines_of(new)), fragment=True)
    if not _WRITES.search(verbs) or "todo" in verbs:
        return None
    text = new if new is not None else given.text(_CONTENT + _SKETCH)
    if text is None:
        return FileChange(path) if _EDITS_UNSEEN.fullmatch(verbs) else None
    lines = lines_of(text)
    if any(map(_ELISION.fullmatch, lines)) or given.text(_SKETCH) is not None:
        diff = [GAP if _ELISION.fullmatch(line) else f"+{line}" for line in lines]
        return FileChange(path, diff=diff, whole=True)
    inserts = _ADDS.search(verbs) or given.first(("insertline",)) is not None
    if inserts or (path.endswith(".ipynb") and new is not None):
        return FileChange(path, diff=signed("+", lines), whole=not inserts)
    return written(path, text)


def _several(tool: str, several: Any, path: str, depth: int) -> list[FileChange]:
    """Edits that follow each other in one file make one change."""
    changes: list[FileChange] = []
    for item in several if isinstance(several, list) else [several]:
        if isinstance(item, dict):
            found = _changes(tool, _Arguments(item), path, depth + 1)
        elif isinstance(item, str) and path:
            found = [FileChange(path, diff=signed("+", lines_of(item)), whole=True)]
        else:
            continue
        for change in found:
            if changes and changes[-1].path == change.path:
                changes[-1].diff += [GAP, *change.diff] if change.diff else []
            else:
                changes.append(change)
    return changes
