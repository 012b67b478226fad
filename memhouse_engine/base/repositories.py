"""Which repository a folder belongs to. Its worktrees and clones, on every machine, have one identity.

That is the normalised origin, such as `github.com/acme/shop`. With no origin it is `commit:` and the root
commit. Outside git, or where nothing is known, it is `folder:` and the path.
"""

import os
import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from memhouse_engine.base.git import Git

FOLDER = "folder:"
COMMIT = "commit:"

_URL = re.compile(
    r"(?!file:)[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<host>\[[^/]+\]|[^/:]+)(?::\d*)?/(?P<path>[^?#]+).*", re.I
)
_SCP = re.compile(r"(?!file:)(?:[^/]*@)?(?P<host>[^/\\:]{2,}):(?P<path>(?!//).+)")
_IGNORES_CASE = re.compile(r"[A-Za-z]:|//|/(?:Users|Volumes)/|/mnt/[a-z]/")
"""The start of a path on Windows or macOS."""

_SLASH = r"[/\\]"
_NAME = r"[^/\\]+"
_BELOW = rf"{_SLASH}.+"
# Folders named like this hold the worktrees of many repositories, and are not named after one of them.
_NO_REPOSITORY = r"(?:git|my|all|code|dev|src|repos?|projects?|agents?|claude|codex)"

# For a folder that no longer exists, or is on another machine, the usual layouts still tell. Each pattern's
# group is a path whose last name is the repository's. The first to match is taken.
_LAYOUTS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        # ~/.codex/worktrees/1a2b/shop
        rf"(.*{_SLASH}\.codex{_SLASH}worktrees{_SLASH}{_NAME}{_SLASH}{_NAME})(?:{_BELOW})?",
        # ~/.cursor/worktrees/shop/refunds, and so for any tool's folder in a home
        rf"((?:/root|(?:\w:)?{_SLASH}(?:home|Users){_SLASH}{_NAME}){_SLASH}(?:\.{_NAME}{_SLASH})?\.?worktrees"
        rf"{_SLASH}{_NAME}){_BELOW}",
        rf"(.*{_SLASH}\.(?:cursor|windsurf){_SLASH}worktrees{_SLASH}{_NAME}){_BELOW}",
        # ~/.claude-worktrees/shop/refunds, ~/conductor/workspaces/shop/lisbon
        rf"(.*{_SLASH}(?:\.?{_NO_REPOSITORY}[-_]worktrees|conductor{_SLASH}workspaces){_SLASH}{_NAME}){_BELOW}",
        # shop/.claude/worktrees/refunds, shop/.worktrees/refunds
        rf"(.+?){_SLASH}(?:\.{_NAME}{_SLASH}worktrees|\.worktrees?|\.trees|\.conductor){_BELOW}",
        # shop.worktrees/feat/refunds, shop-worktrees/refunds
        rf"(.*?{_SLASH}(?!\.?{_NO_REPOSITORY}[-_]worktrees){_NAME}?)(?:\.|-|__?)worktrees{_BELOW}",
    )
]
_IN_EVERY_LAYOUT = re.compile("tree|conductor")
"""Most paths have neither word, and are spared the slower patterns."""


def repository(folder: str) -> str:
    """Find the main checkout of the git repository around `folder`. A folder in none is its own."""
    likely = by_layout(folder)
    with suppress(OSError, ValueError, RuntimeError):  # The last is a loop of links.
        # Claude Code records a name composed, however it is on the disk.
        if not Path(folder).is_dir() and Path(decomposed := normalize("NFD", folder)).is_dir():
            folder = decomposed
        if Path(folder).is_absolute():
            # A removed worktree has no marker left, and the nearest one above it may be another repository's.
            start = folder if Path(folder).is_dir() else likely
            if checkout := _checkout_around(Path(start).resolve()):
                return str(checkout)
    return likely


@lru_cache(maxsize=4096)
def by_layout(folder: str) -> str:
    """Guess the repository from a worktree's path alone. Any other path is returned as it is."""
    for layout in _LAYOUTS if _IN_EVERY_LAYOUT.search(folder) else ():
        if match := layout.fullmatch(folder):
            return match[1]
    return folder


def _checkout_around(start: Path) -> Path | None:
    home = Path.home().resolve()
    for candidate in (start, *start.parents):
        marker = candidate / ".git"
        if marker.is_file():
            return _main_checkout(marker)
        # A repository of dotfiles in the home folder does not make everything under it one project.
        if marker.is_dir() and (candidate == start or candidate != home):
            return candidate
    return None


def _main_checkout(marker: Path) -> Path:
    git_dir = (marker.parent / marker.read_text().removeprefix("gitdir:").strip()).resolve()
    if git_dir.parent.name != "worktrees":  # A submodule.
        return marker.parent
    common = git_dir.parent.parent
    return common.parent if common.name in (".git", ".bare") else common


def project_name(repo: str) -> str:
    return normalize("NFC", re.split(_SLASH, repo.rstrip("/\\"))[-1].removesuffix(".git"))


def normalized_remote(url: str) -> str:
    """Reduce a remote's URL to its host and path. It is empty for a remote that is a local path."""
    match = _URL.fullmatch(url.strip()) or _SCP.fullmatch(url.strip())
    if not match:
        return ""
    path = unquote(match["path"]).strip("/").lower().removesuffix(".git")
    return f"{match['host'].lower()}/{path}"


@lru_cache(maxsize=4096)
def normalized_path(path: str) -> str:
    """Get the one spelling of a path of any machine, whatever its slashes, Unicode form or ignored case."""
    if not path:
        return ""
    path = posixpath.normpath(normalize("NFC", path).replace("\\", "/"))
    return path.lower() if _IGNORES_CASE.match(path) else path


def folder_identity(folder: str) -> str:
    return FOLDER + normalized_path(folder)


def is_known(identity: str) -> bool:
    """Return whether it names a git repository, and not just a folder."""
    return bool(identity) and not identity.startswith(FOLDER)


def identity_of(folder: str) -> str:
    """Read the identity of the repository around a folder of this machine."""
    checkout = repository(folder)
    if not _is_repository(checkout):
        return folder_identity(checkout)
    return _origin(checkout) or _root_commit(checkout) or folder_identity(checkout)


def identities_of(folder: str) -> set[str]:
    """List the identities that stand for this folder's clone: its own, its remotes' and its folder's."""
    checkout = repository(folder)
    remotes = _remotes(checkout).values() if _is_repository(checkout) else ()
    return {identity_of(folder), folder_identity(checkout), *map(normalized_remote, remotes)} - {""}


def _is_repository(checkout: str) -> bool:
    # `os.path` says no where `pathlib` raises, as for a name that is too long.
    markers = (Path(checkout, ".git"), Path(checkout, "HEAD"))
    return os.path.isabs(checkout) and any(map(os.path.exists, markers))  # noqa: PTH117


def _origin(checkout: str) -> str:
    """A clone of a local repository has that one's origin."""
    url = _remotes(checkout).get("origin", "")
    source = url.removeprefix("file://")
    if _is_repository(source):
        url = _remotes(source).get("origin", "")
    return normalized_remote(url)


def _remotes(checkout: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", _ask(checkout, "remote", "--verbose")))


def _root_commit(checkout: str) -> str:
    root = _ask(checkout, "rev-list", "--max-parents=0", "--first-parent", "HEAD").strip()
    return root and COMMIT + root


def _ask(checkout: str, *arguments: str) -> str:
    """Return what git prints, or nothing if it fails."""
    return Git(checkout, os.environ).optional(*arguments) or ""
