"""A session's changes file by file, and which sessions wrote a file or made a commit."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from memhouse_engine.editors.kit.edits.diffs import FileChange, Kind, compare, shortened
from memhouse_engine.house.house import House
from memhouse_engine.query.changes.records import Commit, Edit, holds_any, read_commits, read_edits, strings
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Session

MIN_HASH_LENGTH = 7
"""Git prints at least this much of a hash."""


@dataclass
class ChangedFile:
    path: str
    """Relative to the session's folder, if it lies inside."""
    kind: Kind
    """What all of the edits come to."""
    old_path: str = ""
    edits: list[Edit] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(edit.change.added for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.change.removed for edit in self.edits)


@dataclass
class Changes:
    files: list[ChangedFile]
    """In the order in which they were first changed."""
    commits: list[Commit]
    failed: list[Edit]
    """These changed nothing."""


def session_changes(house: House, catalog: Catalog, session: Session) -> Changes:
    """What a session did, with its subagents if it is a top-level one."""
    members = catalog.family(session).members if session.ref == session.family else [session]
    return summarise(read_edits(house, members), read_commits(house, members), session.folder)


def summarise(edits: list[Edit], commits: list[Commit], folder: str) -> Changes:
    files: dict[str, ChangedFile] = {}
    for edit in edits:
        if not edit.applied:
            continue
        change = edit.change
        path = shortened(change.path, folder)
        if change.kind == "rename":
            old_path = shortened(change.old_path, folder)
            file = files.pop(old_path, None) or ChangedFile(path, "rename")
            if file.kind != "create":
                file.kind = "rename"
                file.old_path = file.old_path or old_path
            file.path = path
            file.edits += files[path].edits if path in files else []
            files[path] = file
        file = files.setdefault(path, ChangedFile(path, change.kind))
        if change.kind == "delete":
            file.kind = "delete"
        elif file.kind == "delete":
            file.kind = "edit"
        if file.edits:
            _against_last_write(change, file.edits[-1].change)
        file.edits.append(edit)
    failed = [edit for edit in edits if not edit.applied]
    return Changes(list(files.values()), commits, failed)


def _against_last_write(change: FileChange, last: FileChange) -> None:
    """A file that is written whole twice in a row changed only where the two differ."""
    if change.whole and last.whole and all(line[0] != "@" for line in change.diff + last.diff):
        before = [line[1:] for line in last.diff if line[0] != "-"]
        change.diff = compare(before, [line[1:] for line in change.diff])
        change.kind = "edit"


def writers(house: House, sessions: Iterable[Session], paths: Collection[str]) -> list[Edit]:
    """The applied edits whose path holds one of `paths` as whole names, in any case: `a.py`, `src/a.py`."""
    ends = _path_ends(paths)

    def wanted(change: FileChange) -> bool:
        return any(
            f"/{end}/" in f"/{path.lower()}/" for end in ends for path in (change.path, change.old_path)
        )

    edits = read_edits(house, sessions, path_condition(paths), diffs=False)
    return [edit for edit in edits if wanted(edit.change)]


def path_condition(paths: Iterable[str]) -> str:
    """SQL over `changes` that holds for every applied edit which may be to one of these paths."""
    return _naming({posixpath.basename(end) for end in _path_ends(paths)})


def _path_ends(paths: Iterable[str]) -> list[str]:
    return [posixpath.normpath(path.replace("\\", "/")).strip("/").lower() for path in paths]


def edits_naming(house: House, sessions: Iterable[Session], texts: Collection[str]) -> list[Edit]:
    """The applied edits, without their diffs, whose new or old path holds one of the texts in any case."""
    return read_edits(house, sessions, _naming(texts), diffs=False)


def _naming(texts: Collection[str]) -> str:
    return "applied AND " + holds_any("concat(path, ' ', old_path)", texts, any_case=True)


def committers(house: House, sessions: Iterable[Session], hashes: Collection[str]) -> list[Commit]:
    """The commits that sessions made with one of these hashes, each of which may be whole or a prefix."""
    commits = read_commits(house, sessions, hash_condition(hashes))
    return [commit for commit in commits if any(same_hash(commit.hash, hash) for hash in hashes)]


def hash_condition(hashes: Iterable[str]) -> str:
    """SQL over `commands` that holds for every commit which may have one of these hashes."""
    starts = {hash[:MIN_HASH_LENGTH].lower() for hash in hashes}
    lengths = sorted(set(map(len, starts)))
    return f"({' OR '.join(f'left(hash, {length}) IN {strings(starts)}' for length in lengths) or 0})"


def same_hash(one: str, other: str) -> bool:
    shared = min(len(one), len(other))
    return shared > 0 and one[:shared].lower() == other[:shared].lower()
