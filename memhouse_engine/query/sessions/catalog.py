"""The sessions that an answer is about, each with its subagents, its copies and the member's marks."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter
from os.path import commonprefix
from typing import Any, TypeVar

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import both, in_parallel, on_daemon_thread
from memhouse_engine.base.quoting import value
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.errors import AccessDenied, HouseError, HouseUnreachable, LoginRefused, MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import Marks, all_marks
from memhouse_engine.house.vocabulary import Lookup
from memhouse_engine.query.sessions import loader, refs, teammates
from memhouse_engine.query.sessions.loader import SHORT_ID
from memhouse_engine.query.sessions.projects import ProjectNames
from memhouse_engine.query.sessions.refs import AmbiguousRef
from memhouse_engine.query.sessions.session import Family, Key, Session

T = TypeVar("T")

OWNERS_SECONDS = 2
"""A change in who shares with the member is seen after this long."""
OWN_FIRST_SECONDS = 0.25
"""After this long a wait for the team's house, the member's own results are shown first."""
RETRY_SECONDS = 300
"""A teammate whose tables could not be read is tried again after this long."""
SIZE_SECONDS = 60
HEADS_PER_QUERY = 4000

_request: ContextVar[dict[str, Any]] = ContextVar("request")
"""What has been read once for all of `one_request`."""


@dataclass
class Catalog:
    member: str
    host: str
    copies: list[Session]
    """A session's are in order of preference, so the first with a ref is the current one."""
    user_marks: dict[Key, Marks] = field(default_factory=dict)
    similar_ids: dict[Key, str] = field(default_factory=dict)
    """The house's ids that start as these sessions' do. They are read only when `short_refs` is asked for."""
    sessions: dict[Key, Session] = field(init=False, default_factory=dict)
    families: dict[Key, Family] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.copies = [copy for copy in self.copies if not copy.malformed]
        for copy in self.copies:
            self.sessions.setdefault((copy.owner, copy.ref), copy)
        for key in self.user_marks.keys() & self.sessions.keys():
            self.sessions[key] = loader.with_marks(self.sessions[key], self.user_marks[key])
        for session in sorted(self.sessions.values(), key=attrgetter("ended", "ref")):
            head = self.sessions.get((session.owner, session.family), session)
            if not (family := self.families.get(head.key)):
                family = self.families[head.key] = Family(head, [], head.ended)
            family.members.append(session)
            family.ended = session.ended

    @cached_property
    def copies_of(self) -> dict[Key, list[Session]]:
        found = defaultdict(list)
        for copy in self.copies:
            found[copy.key].append(copy)
        return found

    @cached_property
    def projects(self) -> ProjectNames:
        return ProjectNames((copy.repository, copy.project) for copy in self.copies)

    def family(self, session: Session) -> Family:
        return self.families.get((session.owner, session.family)) or self.families[session.key]

    def subagents(self, session: Session) -> list[Session]:
        return [member for member in self.family(session).members if member.parent == session.ref]

    def address(self, session: Session) -> str:
        """Give what to type to name exactly this session."""
        return self._with_owner(session, session.ref)

    def short(self, session: Session) -> str:
        """Give the shortest start of a session's id, of eight characters or more, that names it alone."""
        if session.key not in self.similar_ids:
            return self.address(session)
        id = session.native_id
        ids = self._sorted_ids[session.owner]
        at = bisect_left(ids, id)
        neighbours = ids[max(at - 1, 0) : at] + ids[at + 1 : at + 2]
        in_common = max((len(commonprefix([id, other])) for other in neighbours), default=0)  # noqa: RUF071
        if id in neighbours or session.ref != f"{session.editor}:{id}" or not {":", "@", " "}.isdisjoint(id):
            return self.address(session)
        return self._with_owner(session, id[: max(in_common + 1, SHORT_ID)])

    @cached_property
    def _sorted_ids(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for (owner, _), id in sorted(self.similar_ids.items(), key=itemgetter(1)):
            ids[owner].append(id)
        return ids

    def _with_owner(self, session: Session, name: str) -> str:
        return name if session.owner == self.member else f"{session.owner}@{name}"

    def marks(self, session: Session) -> list[str]:
        """Give words for what sets a session apart from one of the member's own on this machine."""
        if session.owner != self.member:
            return [session.owner]
        if session.origin == "import":
            return ["imported"]
        if self.local_copy(session) is None:
            return ["remote"]
        return ["archived"] if session.gone else []

    def local_copy(self, session: Session) -> Session | None:
        """Find this machine's copy of one of the member's own sessions."""
        if session.owner != self.member:
            return None
        if self._is_local(session):
            return session
        return next(filter(self._is_local, self.copies_of[session.key]), None)

    def _is_local(self, copy: Session) -> bool:
        return copy.host == self.host and copy.origin == "ship"

    def find(self, text: str) -> Session:
        """Find the session named by `[OWNER@][EDITOR:]ID`, where the id may be any unique prefix."""
        matches = refs.named(text, self.sessions.values(), self.member)
        if len(matches) > 1:
            raise AmbiguousRef(text, [self._as_listed(match) for match in matches])
        if not matches:
            remedy = "`memhouse-tui search` and `recent` show refs; `ship` brings in new sessions."
            raise MemhouseError(f"No session's id starts with {text!r}.", remedy)
        return matches[0]

    def _as_listed(self, session: Session) -> tuple[str, str]:
        """Give a session's address and title for a message. A teammate's are quoted, as they are not ours."""
        write = one_line if session.owner == self.member else value
        return write(self.address(session), 400), write(session.name, 60)


class CachedHouse:
    """An open house that remembers whose sessions can be read. Keep one while you read."""

    def __init__(self, house: House) -> None:
        self.house = house
        self._checked = time.monotonic()
        self._sizes: dict[tuple[str, ...], tuple[float, loader.Size]] = {}
        self._failed: dict[str, float] = {}
        """When reading each teammate's tables was last found to fail."""

    def catalog(self) -> Catalog:
        """Load every session. In a large house that takes seconds, so load fewer where you can."""
        return self.read(lambda: self.catalog_where([(owner, "1") for owner in self.owners()]))

    def catalog_for(self, text: str) -> Catalog:
        """Load what `Catalog.find` needs to answer for a typed ref."""
        typed = refs.TypedRef.parse(text.encode(errors="replace").decode())
        named = loader.may_be_named(typed.ref)

        def of(owners: Iterable[str]) -> Catalog:
            asked = (owner for owner in owners if typed.owner in ("", owner))
            return self.catalog_where([(o, loader.with_relatives(self.house, o, named)) for o in asked])

        def load() -> Catalog:
            member = self.house.member
            own = of([member])
            if refs.named(text, own.sessions.values(), member):
                return own  # A teammate's would not count, so the team's house is not waited for.
            if self._is_teammate(typed.owner) and (failure := self.house.team_failure):
                raise MemhouseError(failure.cause, failure.remedy)
            return of(self.owners())

        return self.read(load, naming=typed.owner)

    def catalog_with(self, session: Session) -> Catalog:
        """Load a session's family, if the house still has it."""
        return self.catalog_for(f"{session.owner}@{session.ref}")

    def catalog_of(self, heads: Iterable[Key], *, short_refs: bool = False) -> Catalog:
        """Load the families of some top-level sessions, as part of a `read`."""
        by_owner = refs_by_owner(heads)
        own = [self.house.member]
        owners = self.owners() if by_owner.keys() - own else own
        conditions = [
            (owner, loader.in_families(self.house, owner, some))
            for owner in owners
            for some in groups(by_owner[owner], HEADS_PER_QUERY)
        ]
        return self.catalog_where(conditions, short_refs=short_refs)

    def catalog_where(self, conditions: Sequence[tuple[str, str]], *, short_refs: bool = False) -> Catalog:
        """Load the session rows that meet some conditions, each an owner and SQL, as part of a `read`."""
        house = self.house

        def copies() -> list[Session]:
            found = in_parallel(lambda each: loader.copies(house, *each), conditions)
            return [copy for some in found.values() for copy in some]

        def similar_ids() -> dict[Key, str]:
            found = in_parallel(
                lambda each: loader.similar_ids(house, *each), conditions if short_refs else ()
            )
            return {(owner, ref): id for (owner, _), ids in found.items() for ref, id in ids.items()}

        rows, beside = both(copies, lambda: (self.marks(), similar_ids()))
        return Catalog(house.member, house.settings.host, rows, *beside)

    @contextmanager
    def one_request(self) -> Iterator[None]:
        """Let the searches that serve one request share their first look at the house."""
        token = _request.set(_request.get({}))
        try:
            yield
        finally:
            _request.reset(token)

    def marks(self) -> dict[Key, Marks]:
        return _once_a_request("marks", lambda: all_marks(self.house))

    def own_tokens(self) -> Lookup:
        return _once_a_request("tokens", lambda: self.house.lookup(self.house.member))

    def size(self, owners: Sequence[str]) -> loader.Size:
        """Give a recent size of some owners' tables. It only chooses between two ways to one answer."""
        measured, size = self._sizes.get(tuple(owners), (0, None))
        if not size or time.monotonic() - measured >= SIZE_SECONDS:
            size = loader.size(self.house, owners)
            self._sizes[tuple(owners)] = time.monotonic(), size
        return size

    def owners(self) -> list[str]:
        """List whose sessions are read, the member first."""
        failing = self._failing()
        return [owner for owner in self.house.owners if owner not in failing]

    def notices(self) -> list[str]:
        """Say, in a sentence each, why a read may be missing something."""
        return self.house.notices() + [teammates.notice(owner) for owner in self._failing()]

    def all_notices(self, owners: list[str]) -> list[str]:
        """Add to `notices` the rows of these owners that are left out, which takes a query."""
        return self.notices() + [
            f"Left out as malformed: {plural(count, 'session')} of {owner}'s."
            for owner, count in loader.malformed(self.house, owners[1:]).items()
        ]

    def read(self, ask: Callable[[], T], *, naming: str = "") -> T:
        """Run a read of the owners' tables, and run it again if it failed because of a teammate's.

        A read that is `naming` a teammate waits for the team's house. Any other goes on without it.
        """
        names_teammate = self._is_teammate(naming)
        is_unknown = names_teammate and naming.lower() not in map(str.lower, self.house.team.owners)
        if is_unknown:
            self.refresh_owners()

        def run() -> T:
            with self.one_request():
                return self.house.read(
                    lambda: self._without_unreadable(ask), "long" if names_teammate else "briefly"
                )

        if time.monotonic() - self._checked < OWNERS_SECONDS:
            return run()
        self._checked = time.monotonic()
        return self.house.check_during(run)

    def own_first(self, ask: Callable[["CachedHouse"], T], show: Callable[[T], object]) -> T:
        """Run a read that waits for the team's house. If that is slow, `show` gets the member's own first."""
        house = self.house
        if house.team is house:
            return ask(self)
        if time.monotonic() - self._checked >= OWNERS_SECONDS:
            self.refresh_owners()
        whole = on_daemon_thread(lambda: house.read(lambda: ask(self), "long"))
        while not wait([whole], OWN_FIRST_SECONDS).done:
            if house.is_asking_team:
                show(house.read(lambda: ask(self), "never"))
                break
        return whole.result()

    def _is_teammate(self, name: str) -> bool:
        return name.lower() not in ("", self.house.member.lower())

    def _without_unreadable(self, ask: Callable[[], T]) -> T:
        try:
            return ask()
        except (HouseUnreachable, LoginRefused):
            raise
        except HouseError as error:
            before = self.owners()
            self.refresh_owners()  # A share may have been revoked.
            failing = teammates.unreadable(self.house, self.owners()[1:])
            self._failed |= dict.fromkeys(failing, time.monotonic())
            if self.owners() == before and not isinstance(error, AccessDenied):
                raise
        return ask()

    def renew(self) -> None:
        """Look again at all that opening the house looks at."""
        self._failed.clear()
        self._checked -= OWNERS_SECONDS

    def refresh_owners(self) -> None:
        self.house.check()
        self._checked = time.monotonic()

    def _failing(self) -> list[str]:
        since = time.monotonic() - RETRY_SECONDS
        return [name for name, at in list(self._failed.items()) if at > since and name in self.house.owners]


def _once_a_request(name: str, read: Callable[[], T]) -> T:
    known: dict[str, T] = _request.get({})
    if name not in known:
        known[name] = read()
    return known[name]


def refs_by_owner(keys: Iterable[Key]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for owner, ref in dict.fromkeys(keys):
        found[owner].append(ref)
    return found
