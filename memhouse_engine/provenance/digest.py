"""What was done in a period, by project and session."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import PureWindowsPath
from typing import TypeVar

import msgspec

from memhouse_engine.base.repositories import FOLDER, is_known
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.provenance.changes import CommitFacts, FileFacts, commit_facts, file_facts
from memhouse_engine.provenance.effort import active_moments, active_seconds
from memhouse_engine.provenance.reasons import headline
from memhouse_engine.query.changes.records import (
    CheckRun,
    Commit,
    Edit,
    read_checks,
    read_commits,
    read_edits,
)
from memhouse_engine.query.changes.summary import Changes, summarise
from memhouse_engine.query.changes.verdicts import Checked, standing, verdict
from memhouse_engine.query.json_output import SessionFacts, session_facts
from memhouse_engine.query.language.parser import parse
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import matching_families
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.repository_scope import repository_scope
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import turns_of
from memhouse_engine.usage import prices
from memhouse_engine.usage.stats import stats
from memhouse_engine.usage.tally import Tally

DEFAULT_PERIOD = timedelta(days=7)
_MAX_QUOTED = 1000
T = TypeVar("T", Edit, Commit, CheckRun)


@dataclass
class Entry:
    """One session, with its subagents, within the period."""

    session: Session
    """It stands also for the earlier sessions whose whole history it repeats."""
    repository: str
    began: datetime
    seq: int
    """Of its first message in the period."""
    first_ask: str
    last_word: str
    outcome: str
    """The first sentence of its last conclusion that says something."""
    state: str
    """How its last turn in the period ended, as in `Turn.outcome`."""
    checked: Checked
    """What the checks after its last edit came to."""
    changes: Changes
    active_seconds: int
    spent: Tally


class EntryFacts(SessionFacts, kw_only=True):
    seq: int
    began: datetime
    first_ask: str
    last_word: str
    outcome: str
    state: str
    checked: str
    files: list[FileFacts]
    commits: list[CommitFacts]
    active_seconds: int
    cost_usd: float | None
    estimated_cost_usd: float | None


class ProjectFacts(msgspec.Struct):
    project: str
    repository: str
    sessions: list[EntryFacts]


class DigestFacts(msgspec.Struct):
    since: datetime
    until: datetime | None
    projects: list[ProjectFacts]
    prices_as_of: date


@dataclass
class Digest:
    catalog: Catalog
    since: datetime
    until: datetime | None
    projects: dict[str, list[Entry]]
    """By name, with a distinction where two have one name. The most active is first."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.projects.values() for entry in entries]

    def facts(self) -> DigestFacts:
        projects = [
            ProjectFacts(entries[0].session.project, entries[0].repository, list(map(_facts, entries)))
            for entries in self.projects.values()
        ]
        return DigestFacts(self.since, self.until, projects, prices.as_of())


def _facts(entry: Entry) -> EntryFacts:
    return EntryFacts(
        **msgspec.structs.asdict(session_facts(entry.session)),
        seq=entry.seq,
        began=entry.began,
        first_ask=entry.first_ask,
        last_word=entry.last_word,
        outcome=entry.outcome,
        state=entry.state,
        checked=entry.checked,
        files=list(map(file_facts, entry.changes.files)),
        commits=list(map(commit_facts, entry.changes.commits)),
        active_seconds=entry.active_seconds,
        cost_usd=entry.spent.cost_usd,
        estimated_cost_usd=entry.spent.estimated_cost_usd,
    )


def digest(cached: CachedHouse, request: Request) -> Digest:
    """Tell what happened between the query's `since:` and `until:`, by default in a week.

    As in `stats`, a `user:` filter reaches past the scope `mine`.
    """
    now = request.now or datetime.now().astimezone()
    query = parse(request.text, now)
    since = query.since or (query.until or now) - DEFAULT_PERIOD
    others = request.scope == "mine" and any(wanted.key == "user" for wanted in query.filters)
    request = replace(
        request,
        text=f"since:{since.isoformat()} {'' if query.asks_for_hidden else '-is:hidden'} {request.text}",
        scope="all" if others else request.scope,
        now=now,
    )
    period = _Period(since, query.until)

    def answer() -> Digest:
        catalog = matching_families(cached, request, request.query(), short_refs=True)
        spent = stats(
            cached,
            request.text,
            request.scope,
            splits=[("session",)],
            costliest=None,
            repo=request.repo,
            now=now,
        ).by["session"]
        entries = _entries(cached.house, catalog, period, spent)
        _join_repositories(cached.house, entries, request.repo)
        return Digest(catalog, since, query.until, _projects(catalog, entries))

    return cached.read(answer)


@dataclass
class _Period:
    since: datetime
    until: datetime | None

    def __contains__(self, moment: datetime) -> bool:
        return self.since <= moment and (self.until is None or moment < self.until)

    def overlaps(self, turn: Turn) -> bool:
        return self.since <= turn.ended and (self.until is None or turn.ts < self.until)

    @property
    def sql(self) -> str:
        start = f"toUnixTimestamp64Milli(ts) >= {round(self.since.timestamp() * 1000)}"
        end = self.until and f"toUnixTimestamp64Milli(ts) < {round(self.until.timestamp() * 1000)}"
        return f"{start} AND {end}" if end else start


def _entries(house: House, catalog: Catalog, period: _Period, spent: Mapping[str, Tally]) -> list[Entry]:
    """`spent` is by the address of each top-level session."""
    moments = active_moments(house, catalog, catalog.sessions.values(), period.sql)
    families = [catalog.families[key] for key in moments]
    members = [member for family in families for member in family.members]
    all_turns = turns_of(house, (family.head for family in families), clip=_MAX_QUOTED)
    listed_as = _continuations([family.head for family in families], all_turns)
    seconds_of: dict[Key, set[int]] = defaultdict(set)
    spent_by: dict[Key, Tally] = defaultdict(Tally)
    for key, listed in listed_as.items():
        seconds_of[listed] |= moments[key]
        spent_by[listed].add(spent.get(catalog.address(catalog.sessions[key]), Tally()))

    def by_family(records: Iterable[T]) -> dict[Key, list[T]]:
        found = defaultdict(list)
        for record in records:
            if record.ts in period:
                found[listed_as[catalog.family(record.session).head.key]].append(record)
        return found

    edits = by_family(read_edits(house, members, period.sql))
    commits = by_family(read_commits(house, members, period.sql))
    checks = by_family(read_checks(house, members))
    entries = []
    for key, seconds in seconds_of.items():
        head = catalog.families[key].head
        turns = [turn for turn in all_turns[key] if period.overlaps(turn) and not turn.copied]
        if head.turns and not (turns or edits[key] or commits[key]):
            continue
        conclusions = [turn.conclusion for turn in turns if turn.conclusion and turn.ended in period]
        final = [turn.conclusion for turn in turns if turn.is_final and turn.ended in period]
        last_edit = max((edit.ts for edit in edits[key] if edit.applied), default=None)
        entry = Entry(
            session=head,
            repository=head.repository,
            began=datetime.fromtimestamp(min(seconds)).astimezone(),
            seq=next((turn.seq for turn in turns), 0),
            first_ask=next((turn.ask for turn in turns), ""),
            last_word="".join(conclusions[-1:]),
            outcome=next(filter(None, map(headline, reversed(final))), ""),
            state=turns[-1].outcome if turns else "",
            checked=verdict(standing([run for run in checks[key] if last_edit and run.ts >= last_edit])),
            changes=summarise(edits[key], commits[key], head.folder),
            active_seconds=active_seconds(seconds),
            spent=spent_by[key],
        )
        entries.append(entry)
    return sorted(entries, key=lambda entry: (entry.began, entry.session.ref))


def _continuations(heads: Iterable[Session], turns: Mapping[Key, list[Turn]]) -> dict[Key, Key]:
    """Map each session to the latest one that repeats all its turns, which may be itself."""
    later: dict[Key, list[Key]] = defaultdict(list)
    asked = {key: {turn.ts for turn in some} for key, some in turns.items()}
    found = {}
    for head in sorted(heads, key=lambda head: (head.ended, head.ref), reverse=True):
        copies = later[head.conversation]
        copies.append(head.key)
        found[head.key] = next(key for key in copies if asked.get(head.key, set()) <= asked.get(key, set()))
    return found


def _join_repositories(house: House, entries: list[Entry], here: str) -> None:
    """Assign one identity to the sessions that a clone on this machine shows to be of one repository."""
    if len({entry.repository for entry in entries}) < 2:
        return
    local = (one.session for one in entries if one.session.host == house.settings.host)
    clones = {session.repository: session.repo for session in local if is_known(session.repository)}
    for folder in filter(None, dict.fromkeys([*clones.values(), here])):
        scope = repository_scope(house, folder, {entry.session.owner for entry in entries})
        held = [entry for entry in entries if scope.in_git and scope.holds(entry.session)]
        identity = next(
            filter(is_known, (entry.repository for entry in held)), min(scope.identities, default="")
        )
        for entry in held:
            entry.repository = identity


def _projects(catalog: Catalog, entries: list[Entry]) -> dict[str, list[Entry]]:
    def name_of(group: list[Entry]) -> str:
        session = max(group, key=lambda entry: is_known(entry.session.repository)).session
        return catalog.projects.of(session.repository, session.project)

    by_repository = defaultdict(list)
    for entry in entries:
        by_repository[entry.repository].append(entry)
    busiest = sorted(by_repository.values(), key=lambda group: -sum(entry.active_seconds for entry in group))
    namesakes = defaultdict(list)
    for group in busiest:
        namesakes[name_of(group)].append(group[0].session)
    projects: dict[str, list[Entry]] = {}
    for group in busiest:
        name = name_of(group)
        is_shared = name and len(namesakes[name]) > 1
        label = f"{name} ({_distinction(group[0].session, namesakes[name])})" if is_shared else name
        projects.setdefault(label, []).extend(group)
    return projects


def _distinction(session: Session, namesakes: list[Session]) -> str:
    """Its machine or else its parent folder, since a digest is pasted where whole paths do not belong."""
    if sum(other.host == session.host for other in namesakes) == 1:
        return f"on {session.host}"
    parent = PureWindowsPath(session.repo).parent.name
    is_distinct = sum(PureWindowsPath(other.repo).parent.name == parent for other in namesakes) == 1
    return f"in {parent}" if is_distinct else session.repository.removeprefix(FOLDER)
