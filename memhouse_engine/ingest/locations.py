"""The repositories that a source's paths lie in. They are read from the disk once, into its manifest."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from memhouse_engine.base.repositories import (
    by_layout,
    folder_identity,
    identity_of,
    normalized_path,
    repository,
)
from memhouse_engine.editors.kit.edits.arguments import commands_of
from memhouse_engine.editors.kit.edits.diffs import located
from memhouse_engine.house.archive import Checkout, Manifest

_HOME = re.compile(r"/root(?=/|$)|(?:\w:)?/(?:home|Users)/[^/]+")
_INSTALLED = re.compile(r"/(?:usr|opt/homebrew|home/linuxbrew|nix|dev|proc|etc|Library|System|Applications)/")
_TOOLS_IN_HOME = re.compile(r"/(?:\.[^/]+|Library|AppData|go/pkg)(?:/|$)")
_PATH_ARGUMENT = re.compile(r"(?:path|file|filename|dir|directory|folder|cwd|uri)s?$", re.IGNORECASE)
_PATH_IN_COMMAND = re.compile(r"""(?<![^\s"'=(<>])(?:\$HOME|~|\.\.|[A-Za-z]:)?/[^\s"'`;&|<>()*?$:,]+""")
_CD = re.compile(r"\bcd\s")
_MAX_PATH_LENGTH = 4096


class Visit(NamedTuple):
    """A place in which a session has worked."""

    identity: str
    """Its repository's. It is empty within the session's own."""
    folder: str


class Disk:
    """This machine's repositories. It remembers its answers, so each lot of sources needs a new one."""

    def __init__(self) -> None:
        self.checkout = cache(_checkout)
        self._tops: dict[str, str] = {}

    def top(self, path: str) -> str:
        """Find the nearest folder with a `.git`, as the path spells it."""
        passed = []
        while path not in self._tops:
            parent = posixpath.dirname(path)
            if path == parent or not os.path.isabs(path):  # noqa: PTH117
                self._tops[path] = ""
            elif os.path.exists(f"{path}/.git"):  # noqa: PTH110
                self._tops[path] = path
            else:
                passed.append(path)
                path = parent
        self._tops.update(dict.fromkeys(passed, self._tops[path]))
        return self._tops[path]


class Locations:
    """Places the paths of one source, whose session began in `folder`."""

    def __init__(
        self,
        manifest: Manifest,
        folder: str,
        *,
        disk: Disk | None = None,
        admit: Callable[[Visit], None] | None = None,
    ) -> None:
        """With a `disk`, what the manifest lacks is read from there and added to it.

        `admit` is given each visit before it is returned, and raises to keep the source out.
        """
        self._admit = admit
        self.folder = located(folder, "") if folder else ""
        self._main = by_layout(self.folder)
        """For a worktree, the main checkout as far as its path tells."""
        self._manifest = manifest
        self._disk = disk
        self._seen: set[tuple[str, str]] = set()

    def own(self, folder: str, origin: str) -> Checkout:
        """Find the checkout in which the session began. `origin` is the identity that its editor recorded."""
        checkouts = self._manifest.checkouts
        found = self._around(self.folder)
        top, checkout = found or (
            self.folder,
            Checkout(folder_identity(by_layout(folder)), by_layout(folder)),
        )
        # A removed worktree leads to its repository only by its layout.
        is_unplaced = not found or (by_layout(folder) != folder and by_layout(top) == top)
        if self._disk and folder and is_unplaced:
            top = self.folder
            checkout = self._disk.checkout(folder)
        if origin:
            checkout = Checkout(origin, checkout.main)
        if top:
            checkouts[top] = checkout
        return checkout

    def entered_by_folder(self, folder: str) -> Visit:
        """Place a working folder."""
        path = self.absolute(folder)
        if self._is_own(path):
            return self._visit("", path)
        found = self._around(path)
        return self._visit(found[1].identity if found else folder_identity(by_layout(path)), path)

    def entered_by_call(self, arguments: Any, edited: Iterable[str], folder: str) -> Iterator[Visit]:
        """Place a call's paths, each the first time it is named. `folder` is the working folder then."""
        for named in (*edited, *_paths_in(arguments)):
            if len(named) < _MAX_PATH_LENGTH and (named, folder) not in self._seen:
                self._seen.add((named, folder))
                path = self.absolute(named, folder)
                is_own = self._is_own(path)
                identity = "" if is_own else self._entered_by_path(path)
                if identity or is_own:
                    is_file = bool(posixpath.splitext(path)[1]) and path not in self._manifest.checkouts
                    yield self._visit(identity, posixpath.dirname(path) if is_file else path)

    def absolute(self, path: str, folder: str = "") -> str:
        if self._home and path.startswith(("~", "$")):
            path = re.sub(r"^(?:~|\$HOME)(?=[/\\]|$)", lambda _: self._home, path)
        return located(path, folder or self.folder)

    def within_repository(self, path: str) -> tuple[str, str]:
        """Give the identity of a file's repository and its path there. Both are empty if unknown."""
        if found := self._around(path):
            return found[1].identity, path.split("/", found[0].rstrip("/").count("/") + 1)[-1]
        return "", ""

    def _visit(self, identity: str, folder: str) -> Visit:
        if self._admit:
            self._admit(Visit(identity, folder))
            # In a worktree, that is also the same place in the main checkout.
            if found := self._around(folder):
                top, checkout = found
                self._admit(Visit(identity, checkout.main + folder[len(top) :]))
        return Visit(identity, normalized_path(folder))

    def _entered_by_path(self, path: str) -> str:
        if self._is_of_a_tool(path):
            return ""
        if found := self._around(path):
            return found[1].identity
        if (layout := by_layout(path)) != path:
            return folder_identity(layout)
        # Outside git, a neighbour of the session's folder is other work. `/tmp` and a URL's path are not.
        names = path.split("/")
        theirs = normalized_path(path).split("/")
        ours = normalized_path(self.folder).split("/")
        shared = sum(1 for _ in takewhile(bool, map(str.__eq__, theirs, ours)))
        if shared < (1 if names[0] else 2) or shared == len(names):
            return ""
        return folder_identity("/".join(names[: shared + 1]))

    def _is_own(self, path: str) -> bool:
        """Say whether it is under the session's folder, and in no other repository there."""
        if not (_is_under(path, self.folder) or _is_under(path, self._main)):
            return False
        found = self._around(path)
        return not found or _is_under(self.folder, found[0])

    def _is_of_a_tool(self, path: str) -> bool:
        """Say whether it is an installed program's file, a setting or a cache."""
        if by_layout(path) != path:
            return False
        if _INSTALLED.match(path) and not _INSTALLED.match(self.folder):
            return True
        return _is_under(path, self._home) and bool(_TOOLS_IN_HOME.match(path, len(self._home)))

    @cached_property
    def _home(self) -> str:
        """The home folder of the session's user, told from the session's folder or the editor's store."""
        if usual := _HOME.match(self.folder):
            return usual[0]
        home, hidden, _ = located(self._manifest.root, "").rpartition("/.")
        return home if hidden else ""

    def _around(self, path: str) -> tuple[str, Checkout] | None:
        """Find the innermost checkout that holds a path, with its top folder."""
        checkouts = self._manifest.checkouts
        top = self._disk.top(path) if self._disk else ""
        # A repository of dotfiles does not hold everything in the home.
        if self._disk and top and top not in checkouts and (top != self._home or top == self.folder):
            checkouts[top] = self._disk.checkout(top)
        top = max((top for top in checkouts if _is_under(path, top)), key=len, default="")
        return (top, checkouts[top]) if top else None


def _checkout(folder: str) -> Checkout:
    return Checkout(identity_of(folder), repository(folder))


@lru_cache(maxsize=4096)
def _is_under(path: str, folder: str) -> bool:
    return bool(folder) and f"{normalized_path(path)}/".startswith(normalized_path(folder).rstrip("/") + "/")


@lru_cache(maxsize=1024)
def _names_a_path(argument: str) -> bool:
    return bool(_PATH_ARGUMENT.search(argument))


def _paths_in(arguments: Any) -> Iterator[str]:
    """Yield the paths among a call's arguments, and those of its command that may lead elsewhere."""
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        if _names_a_path(name):
            yield from (
                path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str)
            )
    for command in commands_of(arguments):
        script = command.partition("<<")[0]  # A here-document's paths are only text.
        cd = _CD.search(script)
        for path in _PATH_IN_COMMAND.finditer(script) if "/" in script else ():
            is_after_cd = cd is not None and cd.end() < path.start() - 1
            if not (is_after_cd and path[0].startswith("..")):
                yield path[0]
