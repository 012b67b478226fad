"""Finding this machine's clones of a session's repository."""

import os
from collections.abc import Iterator
from glob import escape
from itertools import islice
from pathlib import Path, PurePosixPath

from memhouse_engine.base.repositories import identities_of, is_known, normalized_path, repository
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.repository_scope import repository_scope
from memhouse_engine.query.sessions.session import Session

GIT_SECONDS = 5
MAX_CANDIDATES = 60
"""How many local repositories are compared with a session's, the likeliest first."""
MAX_SUGGESTIONS = 4


def is_folder(path: str) -> bool:
    return os.path.isabs(path) and os.path.isdir(path)  # noqa: PTH112, PTH117 (`Path` raises on an odd path)


def is_another_repository(house: House, session: Session, folder: str) -> bool:
    """Whether a local folder is known to hold a different repository than the session's."""
    if not is_known(session.repository) or not is_in_git(folder):
        return False
    return not holds(house, session, folder)


def folders_for(house: House, session: Session, here: Path) -> Iterator[str]:
    """Yield this machine's folders that correspond to a session's, the best first. The user is in `here`."""
    own = session.folder.replace("\\", "/")
    is_inside = normalized_path(own).startswith(f"{normalized_path(session.repo)}/")
    inside = PurePosixPath(own[len(session.repo) :].lstrip("/") if is_inside else "")
    seen: set[str] = set()
    for candidate in filter(is_folder, _candidates(house, session, here)):
        if len(seen) == MAX_CANDIDATES:
            return
        if candidate not in seen and holds(house, session, candidate):
            if inside.parts and ".." not in inside.parts and is_folder(f"{candidate}/{inside}"):
                yield f"{candidate}/{inside}"
            yield candidate
        seen.add(candidate)


def suggested_folders(house: House, session: Session, here: Path) -> list[str]:
    """Where a session whose folder is gone could go on: its clones, or else where the user is."""
    if clones := list(islice(folders_for(house, session, here), MAX_SUGGESTIONS)):
        return clones
    # Above the home folder there are no projects.
    is_usable = here not in house.settings.user_home.parents and not is_in_git(str(here))
    return [str(here)] if is_usable else []


def is_in_git(folder: str) -> bool:
    return any(map(is_known, identities_of(folder)))


def holds(house: House, session: Session, folder: str) -> bool:
    if is_known(session.repository) and session.repository in identities_of(folder):
        return True
    return repository_scope(house, folder, [session.owner]).holds(session)


def _candidates(house: House, session: Session, here: Path) -> Iterator[str]:
    """Yield folders that may be a clone. A name only decides which are tried first."""
    settings = house.settings
    above = (folder for folder in Path(session.folder).parents if folder != settings.user_home)
    yield from (str(folder) for folder in above if os.path.exists(folder / ".git"))  # noqa: PTH110
    yield repository(str(here))
    yield session.repo
    worked_in = (
        f"SELECT repo FROM {house.table(schema.SESSIONS)} WHERE host = {{host:String}}"
        " AND repository = {identity:String} GROUP BY repo ORDER BY max(ended) DESC LIMIT 100"
    )
    yield from house.client.column(str, worked_in, {"host": settings.host, "identity": session.repository})
    names = [escape(session.project)] if session.project.strip(".") and "/" not in session.project else []
    for name in [*names, "[!.]*"]:
        for depth in ("", "[!.]*/", "[!.]*/[!.]*/"):
            yield from (
                str(marker.parent) for marker in sorted(settings.user_home.glob(f"{depth}{name}/.git"))
            )
