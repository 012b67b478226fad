"""The stored sessions of the repository around a local folder: what "this repository" means everywhere.

A session belongs if its identity is the clone's, or one of its remotes. One that recorded no origin belongs
on evidence, and takes the other sessions of its machine and folder with it. A name is not evidence.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from xxhash import xxh64_intdigest

from memhouse_engine.base.files import load_state, save_state
from memhouse_engine.base.git import Git, GitError
from memhouse_engine.base.repositories import (
    COMMIT,
    FOLDER,
    folder_identity,
    identities_of,
    is_known,
    repository,
)
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import literal
from memhouse_engine.query.sessions.repository_evidence import Clone, Group, find_evidence, is_project_folder
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.query.sessions.teammates import SHORT_TIMEOUT

VERDICTS_FOLDER = "cache/repositories"
GIT_SECONDS = 10
MAX_GROUPS = 2000
"""Of an owner's folders that recorded no origin, how many are considered, the latest first."""
MAX_IDENTITY_BYTES = 500


@dataclass
class RepositoryScope:
    in_git: bool
    identities: set[str]
    """A session with one of these belongs, whoever's it is."""
    groups: dict[str, set[Group]] = field(default_factory=dict)
    """By owner, the folders that belong."""
    families: dict[str, set[int]] = field(default_factory=dict)
    """By owner, the `xxHash64` of each other top-level session that belongs."""
    trees: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By owner, a host and a folder with a final slash. Any repository's sessions under it belong."""

    def holds(self, session: Session) -> bool:
        tree = self.trees.get(session.owner)
        return (
            session.repository in self.identities
            or Group(session.host, session.repository) in self.groups.get(session.owner, ())
            or _hash(session.family) in self.families.get(session.owner, ())
            or (tree is not None and session.host == tree[0] and f"{session.folder}/".startswith(tree[1]))
        )

    def condition(self, owner: str) -> str:
        """`holds` as SQL, for an owner's table of sessions."""
        terms = []
        if self.identities:
            terms.append(f"repository IN ({', '.join(map(literal, sorted(self.identities)))})")
        if groups := self.groups.get(owner):
            pairs = ", ".join(f"({literal(host)}, {literal(identity)})" for host, identity in sorted(groups))
            terms.append(f"(host, repository) IN [{pairs}]")
        if families := self.families.get(owner):
            terms.append(f"family_hash IN {sorted(families)}")
        if tree := self.trees.get(owner):
            terms.append(f"(host = {literal(tree[0])} AND startsWith(folder || '/', {literal(tree[1])}))")
        return f"({' OR '.join(terms) or 0})"


class _Verdicts(msgspec.Struct):
    """The results for one owner and one clone. They are hashes, so no erased name stays on disk."""

    groups: set[int] = set()
    families: set[int] = set()
    checked: dict[int, int] = {}
    """Each group that does not belong, with its sessions' version and the clone's when it was checked."""


_recent: dict[tuple[object, ...], tuple[float, RepositoryScope]] = {}


def repository_scope(
    house: House,
    folder: str,
    owners: Collection[str] | None = None,
    *,
    subfolders: bool = False,
    max_age: float = 0,
) -> RepositoryScope:
    """Find which sessions belong to the repository around `folder`. `owners` is by default all that are read.

    Outside git they are the member's own in that folder, and with `subfolders` this machine's below it too.
    An answer that this process found within `max_age` seconds is given again.
    """
    owners = house.owners if owners is None else owners
    key = (house.settings.home, folder, subfolders, *owners)
    found_at, scope = _recent.get(key, (0, None))
    if not scope or time.monotonic() - found_at >= max_age:
        scope = _scope(house, folder, owners, subfolders)
        _recent[key] = time.monotonic(), scope
    return scope


def _scope(house: House, folder: str, owners: Collection[str], subfolders: bool) -> RepositoryScope:
    checkout = repository(folder)
    own = Group(house.settings.host, folder_identity(checkout))
    identities = set(filter(is_known, identities_of(folder)))
    scope = RepositoryScope(bool(identities), identities)
    if not identities:
        if subfolders:
            scope.trees[house.member] = house.settings.host, f"{checkout.rstrip('/')}/"
        scope.groups[house.member] = {
            group
            for group in _unidentified_groups(house, house.member)
            if group.identity == own.identity or (subfolders and own in _enclosing(group, any_folder=True))
        }
        return scope
    git = Git(folder, house.settings.env, GIT_SECONDS)
    clone = Clone(Git(git.optional("rev-parse", "--show-toplevel") or checkout, git.env, GIT_SECONDS))
    for owner in owners:
        _add_by_evidence(house, scope, clone, owner, own)
    return scope


def _add_by_evidence(house: House, scope: RepositoryScope, clone: Clone, owner: str, own: Group) -> None:
    # A clone with no remote has no origin to differ from a session's, so evidence may give it one.
    has_remote = any(not identity.startswith(COMMIT) for identity in scope.identities)
    versions = _unidentified_groups(house, owner, with_origins=not has_remote)
    versions = {
        group: version for group, version in versions.items() if group.identity not in scope.identities
    }
    if not versions:
        return
    name = _hash(house.url, house.database, owner, own.identity, *sorted(scope.identities))
    file = house.settings.home / VERDICTS_FOLDER / f"{name:016x}.json"
    verdicts = load_state(file, _Verdicts) or _Verdicts()
    if owner == house.member:
        verdicts.groups.add(_hash(*own))

    def belongs(group: Group) -> bool:
        return any(_hash(*each) in verdicts.groups for each in _enclosing(group))

    stamps = {group: _hash(version, clone.head) for group, version in versions.items() if not belongs(group)}
    stale = [group for group, stamp in stamps.items() if verdicts.checked.get(_hash(*group)) != stamp]
    if stale:
        with suppress(GitError, OSError):  # They are checked again next time.
            evidence = find_evidence(house, owner, clone, set(stale))
            origins = [group.identity for group in versions if _is_origin(group) and belongs(group)]
            origins += [group.identity for group, _ in evidence.groups.most_common() if _is_origin(group)]
            accepted = (g for g in evidence.groups if not _is_origin(g) or g.identity == origins[0])
            verdicts.groups |= {_hash(*group) for group in accepted}
            verdicts.families |= {
                _hash(ref) for ref, group in evidence.families.items() if not belongs(group)
            }
            verdicts.checked = {_hash(*group): stamp for group, stamp in stamps.items()}
            save_state(file, verdicts)
    groups = set(filter(belongs, versions))
    origins_of_member = {group.identity for group in groups if _is_origin(group) and owner == house.member}
    scope.identities |= origins_of_member
    scope.groups[owner] = groups
    scope.families[owner] = verdicts.families


def _unidentified_groups(house: House, owner: str, *, with_origins: bool = False) -> dict[Group, str]:
    """List the groups that recorded no origin, each with a version that changes with its sessions."""
    kinds = (
        "1" if with_origins else f"startsWith(repository, '{FOLDER}') OR startsWith(repository, '{COMMIT}')"
    )
    sql = (
        f"SELECT host, repository, toString(max(written)) FROM {house.table(schema.SESSIONS, owner)}"
        f" WHERE ({kinds}) AND length(repository) + length(host) <= {MAX_IDENTITY_BYTES}"
        f" GROUP BY host, repository ORDER BY max(ended) DESC LIMIT {MAX_GROUPS}"
    )
    rows = house.client.rows(tuple[str, str, str], sql, settings=SHORT_TIMEOUT)
    return {Group(host, identity): version for host, identity, version in rows}


def _enclosing(group: Group, *, any_folder: bool = False) -> Iterator[Group]:
    """Yield a group, and those of the project folders above its own."""
    yield group
    identity = group.identity
    while not is_known(identity) and "/" in identity:
        identity = identity.rpartition("/")[0]
        if any_folder or is_project_folder(identity):
            yield Group(group.host, identity)


def _is_origin(group: Group) -> bool:
    return is_known(group.identity) and not group.identity.startswith(COMMIT)


def _hash(*words: str) -> int:
    return xxh64_intdigest("\0".join(words).encode(errors="replace"))
