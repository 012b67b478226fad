"""Whether the path in an edit is a given file, though the edit was made in another checkout or machine."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from memhouse_engine.base.repositories import COMMIT, FOLDER, by_layout, is_known, normalized_path
from memhouse_engine.house.house import House
from memhouse_engine.query.changes.records import Edit, strings
from memhouse_engine.query.sessions.repository_scope import RepositoryScope, repository_scope
from memhouse_engine.query.sessions.session import Session

_SCOPE_SECONDS = 3


class Nearness(IntEnum):
    FOREIGN = -1
    """In a repository that is known to be another."""
    ELSEWHERE = 0
    SAME_REPOSITORY = 1
    """Another file of this repository."""
    SAME_PATH = 2
    """The same path within a folder that is not known to be this repository."""
    SAME_FILE = 3


@dataclass
class Repository:
    root: Path
    """The top of the checkout or, outside git, the file's folder."""
    scope: RepositoryScope
    _known: dict[object, Nearness] = field(default_factory=dict, init=False)

    @classmethod
    def at(cls, house: House, root: Path) -> "Repository":
        return cls(root, repository_scope(house, str(root), max_age=_SCOPE_SECONDS))

    def is_foreign(self, identity: str) -> bool:
        """An origin can be told only from another origin, and a root commit from another root commit."""
        ours = self.scope.identities
        comparable = any(own.startswith(COMMIT) == identity.startswith(COMMIT) for own in ours)
        return is_known(identity) and comparable and identity not in ours

    def foreign_edit(self) -> str:
        """`is_foreign` as SQL over `changes`."""
        ours = self.scope.identities
        groups = {group.identity for some in self.scope.groups.values() for group in some}
        kinds = [int(own.startswith(COMMIT)) for own in ours]
        return (
            f"(in_repository != '' AND NOT startsWith(in_repository, '{FOLDER}')"
            f" AND has({kinds}, startsWith(in_repository, '{COMMIT}'))"
            f" AND NOT has({strings(filter(is_known, ours | groups))}, in_repository))"
        )

    def may_hold(self, session: Session) -> bool:
        return self.scope.holds(session) or not self.is_foreign(session.repository)

    def nearness(self, edit: Edit, names: Collection[str]) -> Nearness:
        """`names` are the file's present and former paths, from the root."""
        key = (edit.session.key, edit.change.path, *names)
        if key not in self._known:
            self._known[key] = self._nearness(edit, names)
        return self._known[key]

    def _nearness(self, edit: Edit, names: Collection[str]) -> Nearness:
        session = edit.session
        identity = edit.repository if is_known(edit.repository) else session.repository
        belongs = identity in self.scope.identities
        belongs |= identity == session.repository and self.scope.holds(session)
        if not belongs and self.is_foreign(identity):
            return Nearness.FOREIGN
        path = normalized_path(edit.change.path)
        ends = [f"/{name}" for name in map(normalized_path, names)]
        ends += [end.lower() for end in ends if path != edit.change.path]
        tops = [path[: -len(end)] for end in ends if f"/{path}".endswith(end)]
        start = self._start_of(edit, path)
        tops = [top for top in tops if not self._is_subfolder(top, start)]
        if any(top == self._top or (belongs and _is_checkout(top, start, session)) for top in tops):
            return Nearness.SAME_FILE
        if tops:
            return Nearness.SAME_PATH
        inside = _is_under(path, self._top) or (belongs and _is_under(path, start))
        return Nearness.SAME_REPOSITORY if inside else Nearness.ELSEWHERE

    @cached_property
    def _top(self) -> str:
        return normalized_path(str(self.root))

    def _start_of(self, edit: Edit, path: str) -> str:
        """The top of the checkout in which the edit was made or, failing that, its session's folder."""
        if is_known(edit.repository) and edit.relative_path:
            return path.rsplit("/", edit.relative_path.count("/") + 1)[0]
        return normalized_path(edit.session.folder)

    def _is_subfolder(self, folder: str, start: str) -> bool:
        """Whether it is a folder within a checkout, since `docs/README.md` is not `README.md`."""
        for top in (self._top, start):
            inner = folder.removeprefix(f"{top}/")
            if top and inner != folder and "worktrees/" not in inner:
                here = f"{self.root}/{inner}"
                is_there = top == self._top or posixpath.isdir(here)
                if is_there and not posixpath.exists(f"{here}/.git"):
                    return True
        return False

    def local_file(self, path: str) -> Path | None:
        """The file of this checkout that has the longest end of `path`."""
        names = [name for name in path.split("/") if name not in ("", "..")]
        ends = (self.root.joinpath(*names[start:]) for start in range(len(names)))
        return next((end for end in ends if posixpath.isfile(end)), None)

    def former_names(self, names: set[str], edits: Sequence[Edit]) -> set[str]:
        """The paths from which sessions renamed the file."""
        found = set(names)
        for edit in reversed(edits):
            change = edit.change
            for name in list(found) if change.kind == "rename" else ():
                if self.nearness(edit, [name]) >= Nearness.SAME_PATH:
                    found.add(change.old_path.removeprefix(change.path.removesuffix(name)))
        return found - names


def _is_checkout(top: str, start: str, session: Session) -> bool:
    """Whether a folder is one in which a session of this repository had it checked out."""
    main = normalized_path(session.repo)
    return top in (start, main) or _is_under(start, top) or by_layout(top) in (main, by_layout(start))


def _is_under(path: str, folder: str) -> bool:
    return bool(folder) and path.startswith(f"{folder}/")
