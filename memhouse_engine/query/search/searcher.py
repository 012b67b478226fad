"""Exact search: from a request to a list of sessions, each with the line that shows why it is there."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import both
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.house.house import House
from memhouse_engine.house.vocabulary import Lookup
from memhouse_engine.query.language.parser import MAX_TERMS, Filter, Query, Term
from memhouse_engine.query.request import Request
from memhouse_engine.query.search import change_filters, snippets
from memhouse_engine.query.search.change_filters import Actions, Trace, left_by, trace_of
from memhouse_engine.query.search.finder import Finder, Top
from memhouse_engine.query.search.ranked import Ranked, Tier
from memhouse_engine.query.search.ranking import Ranking, Statement, index_settles, selectivity
from memhouse_engine.query.search.results import Hit, Results, add_states
from memhouse_engine.query.search.spelling import corrections
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import HEADS_PER_QUERY, CachedHouse, Catalog, refs_by_owner
from memhouse_engine.query.sessions.filter_values import no_match_hints
from memhouse_engine.query.sessions.part_keys import PartKey
from memhouse_engine.query.sessions.repository_scope import RepositoryScope, repository_scope
from memhouse_engine.query.sessions.session import Family, Key
from memhouse_engine.query.sessions.turns import last_turns

PROGRESS_SECONDS = 0.25
"""A search reports its progress no more often than this."""
SMALL_HOUSE_PARTS = 100_000
"""With no more parts, reading all the text that may match is quicker than ranking twice."""
MANY_SESSIONS = 10_000
"""With more, a ranking `is_crowded`."""
SHORT_SESSION_PARTS = 60
"""If the average session is longer, narrowing the sessions by a term costs more than it saves."""
BOOST_SECONDS = 60
"""How old the knowledge of the user's repository may be, where it only affects the order."""
SEE_EARLIER = "`memhouse-tui search --earlier` looks there too."

OnProgress = Callable[[Results], object]


def search(cached: CachedHouse, request: Request, on_progress: OnProgress | None = None) -> Results:
    """Find the sessions that have every word. With no words, list the latest that pass the filters.

    While much text is read, `on_progress` is given the hits so far. It may raise to end the search.
    """
    query = request.query()
    users = (wanted.values[0] for wanted in query.filters if wanted.key == "user" and not wanted.negated)
    return cached.read(lambda: _with_fallbacks(cached, request, query, on_progress), naming=next(users, ""))


def as_typed(
    cached: CachedHouse, request: Request, query: Query, on_progress: OnProgress | None = None
) -> Results:
    """Search with no other spelling or scope to fall back on."""
    return _Search(cached, request, query, on_progress=on_progress).results()


def count(cached: CachedHouse, request: Request, query: Query) -> int:
    """Give the `total` of `as_typed`, which is 0 only if nothing matches, and load no session."""
    return _Search(cached, replace(request, sort="newest"), query).count()


def exists(cached: CachedHouse, request: Request, query: Query) -> bool:
    """Say whether any session matches, hidden or not and in any scope."""
    anywhere = replace(request, sort="newest", scope="all")
    return _Search(cached, anywhere, query, with_hidden=True).count() > 0


def matching_families(
    cached: CachedHouse, request: Request, query: Query, *traces: Trace, short_refs: bool = False
) -> Catalog:
    """Load every family that matches as typed. With `traces`, only those that may have left each of them.

    Unlike a list, it has the hidden ones too.
    """
    newest = replace(request, sort="newest")
    return cached.read(lambda: _Search(cached, newest, query, traces, with_hidden=True).every(short_refs))


def matching_statements(cached: CachedHouse, request: Request, query: Query) -> list[Statement]:
    """Choose what `matching_families` does, without loading them. No two statements have the same family."""
    return _Search(cached, replace(request, sort="newest"), query, with_hidden=True).statements()


class Eligible(NamedTuple):
    """The families that a request may list, in a form that loads none of them."""

    ranking: Ranking
    """It has the scope and the filters, and no terms."""
    owners: list[str]
    among: set[Key] | None
    """Those that match the terms, if there are any."""


def eligible(cached: CachedHouse, request: Request, query: Query, *, with_hidden: bool = False) -> Eligible:
    current = replace(request, sort="newest", earlier=False)
    return _Search(cached, current, query, with_hidden=with_hidden, for_recall=True).eligible()


def withheld_hints(cached: CachedHouse, query: Query, matches: Callable[[Query], int]) -> list[str]:
    """Name what keeps sessions from a list: that they are hidden, or an exclusion that may be a flag.

    `matches` counts the sessions that another query would list.
    """
    hints = []
    only_hidden = replace(query, filters=[*query.filters, Filter("is", ("hidden",))])
    has_hidden = not query.asks_for_hidden and any(marks.hidden for marks in cached.marks().values())
    if has_hidden and (hidden := matches(only_hidden)):
        hints.append(f"It matches {plural(hidden, 'hidden session')}. Add is:hidden to list them.")
    flags = [f"-{term.text}" for term in query.terms if term.may_be_a_flag]
    if flags and matches(replace(query, terms=[term for term in query.terms if not term.may_be_a_flag])):
        quoted = f'"{one_line(flags[0])}"'
        remedy = f"To look for it as text, write {quoted}, or in a shell '{quoted}'."
        hints.append(f"The sessions that match are left out by {one_line(' '.join(flags))}. {remedy}")
    return hints


def _with_fallbacks(
    cached: CachedHouse, request: Request, query: Query, on_progress: OnProgress | None
) -> Results:
    results = as_typed(cached, request, query, on_progress)
    if results.total:
        return results
    if request.scope != "all":
        results.outside_scope = count(cached, replace(request, scope="all"), query)
    withheld = withheld_hints(cached, query, lambda other: count(cached, request, other))
    if not (withheld or results.outside_scope):
        for corrected, changes in _other_readings(cached, query):
            instead = as_typed(cached, request, corrected)
            if instead.total:
                return replace(instead, corrections=changes)
    owners = cached.owners()
    may_be_earlier = bool(query.words) and not request.earlier
    extent, results.has_earlier_versions = both(
        lambda: loader.extent(cached.house, owners),
        lambda: may_be_earlier and loader.has_earlier_versions(cached.house, owners),
    )
    if results.has_earlier_versions and (found := count(cached, replace(request, earlier=True), query)):
        withheld.append(f"It matches an earlier version of {plural(found, 'session')}. {SEE_EARLIER}")
    results.searched = extent.families
    results.hints += withheld + no_match_hints(cached, query)
    return results


def _other_readings(cached: CachedHouse, query: Query) -> Iterable[tuple[Query, dict[str, str]]]:
    """Yield what may have been meant, and the words that each changes."""
    # Git prints only the start of a hash, so the session that made a commit may not have it as typed.
    if len(query.terms) == 1 and (term := query.terms[0]).may_be_a_commit:
        as_commit = replace(query, terms=[], actions=[*query.actions, Filter("commit", term.texts)])
        yield as_commit, {term.text: f"commit:{term.text}"}
    if meant := corrections(cached.house, query, cached.own_tokens()):
        terms = [replace(t, texts=(meant[t.text],)) if t.text in meant else t for t in query.terms]
        yield replace(query, terms=terms), meant


@dataclass
class _Search:
    cached: CachedHouse
    request: Request
    query: Query
    traces: Sequence[Trace] = ()
    on_progress: OnProgress | None = None
    with_hidden: bool = False
    for_recall: bool = False
    """Recall adds words of its own to the statement."""
    _reported: float = field(init=False, default=-PROGRESS_SECONDS)

    def __post_init__(self) -> None:
        own = self.request.scope in ("mine", "host")
        self.owners = [self.cached.house.member] if own else self.cached.owners()
        self.traces = [*self.traces, *(trace_of(each) for each in self.query.actions if not each.negated)]
        self.size = self.cached.size(self.owners)
        read_tokens = self.cached.own_tokens if self.query.terms or self.for_recall else Lookup
        self.marks, self.own_tokens = both(self.cached.marks, read_tokens)
        named: list[Term | Filter] = [*self.query.terms, *self.query.actions]
        checkouts = {path.checkout for each in named for path in each.in_clones}
        self.clones = {each: repository_scope(self.cached.house, each, self.owners) for each in checkouts}

    def results(self) -> Results:
        finder, done = self._list_finder()

        def finished(top: Top) -> Results:
            # A hit opens at what the session did, unless there are other words to show.
            shows_actions = all(term.calls_only or term.negated for term in self.query.terms)
            return self._finished(top, finder.ranking, finder.writes | done if shows_actions else {})

        def report(so_far: Top) -> None:
            if self.on_progress and time.monotonic() - self._reported >= PROGRESS_SECONDS:
                self.on_progress(finished(so_far))
                self._reported = time.monotonic()

        return finished(finder.top(self.request.limit, report))

    def count(self) -> int:
        return self._list_finder()[0].top(1, lambda _: None).totals.listed

    def _list_finder(self) -> tuple[Finder, Actions]:
        # One statement takes only so many terms. The first ones rank, and any others only have to be there.
        terms = sorted(self.query.terms, key=lambda term: term.negated)
        ranked = replace(self.query, terms=terms[:MAX_TERMS])
        among = None
        done: Actions = {}
        if self.query.actions or terms[MAX_TERMS:]:
            among, done = self._matching(terms[MAX_TERMS:])
        return self._finder(ranked, among, hide_automated=not (ranked.words or done)), done

    def eligible(self) -> Eligible:
        query = self.query
        among = self._matching(query.terms)[0] if query.actions or query.terms else None
        return Eligible(self._finder(replace(query, terms=[]), None).ranking, self.owners, among)

    def statements(self) -> list[Statement]:
        query = self.query
        if not (query.actions or query.terms[MAX_TERMS:]):
            ranking = replace(self._finder(query, None).ranking, reads_text=True)
            return [Statement(ranking, owner) for owner in self.owners]
        ranking = self._finder(replace(query, terms=[]), None).ranking
        return [
            Statement(ranking, owner, some)
            for owner, heads in refs_by_owner(self._matching(query.terms)[0]).items()
            for some in groups(heads, HEADS_PER_QUERY)
        ]

    def every(self, short_refs: bool) -> Catalog:
        query = self.query
        cached = self.cached
        if any((query.terms, query.filters, query.actions, query.since, query.until, self._is_scoped)):
            return cached.catalog_of(self._matching(query.terms)[0], short_refs=short_refs)
        everything = [(owner, left_by(cached.house, owner, self.traces)) for owner in self.owners]
        return cached.catalog_where(everything, short_refs=short_refs)

    @property
    def _is_scoped(self) -> bool:
        return self.request.scope in ("host", "repo")

    def _matching(self, terms: Sequence[Term]) -> tuple[set[Key], Actions]:
        """Find the families that pass the scope and filters and have any number of terms, with actions."""
        first, *others = list(groups(sorted(dict.fromkeys(terms), key=selectivity), MAX_TERMS)) or [[]]
        among = self._finder(replace(self.query, terms=first), None).every()
        for some in others:
            among = among and self._finder(replace(self.query, terms=some), among).every()
        done: Actions = {}
        for wanted in self.query.actions:
            found = self._doing(wanted, among)
            among = among - found.keys() if wanted.negated else set(found)
            done |= {key: done.get(key, []) + actions for key, actions in found.items()}
        return among, done

    def _doing(self, wanted: Filter, among: set[Key]) -> Actions:
        house = self.cached.house
        suspects = [(owner, left_by(house, owner, [trace_of(wanted)])) for owner in self.owners]
        families = self.cached.catalog_where(suspects).families
        chosen = [families[key] for key in families if key in among]
        found = change_filters.doing(house, chosen, wanted)
        for checkout, relative in wanted.in_clones:
            theirs = [family for family in chosen if any(map(self.clones[checkout].holds, family.members))]
            found |= change_filters.doing(house, theirs, Filter(wanted.key, (relative,)))
        return found

    def _finder(self, query: Query, among: set[Key] | None, *, hide_automated: bool = False) -> Finder:
        if not (self.with_hidden or query.asks_for_hidden) and any(m.hidden for m in self.marks.values()):
            query = replace(query, filters=[*query.filters, Filter("is", ("hidden",), negated=True)])
        has_short_sessions = self.size.parts < self.size.sessions * SHORT_SESSION_PARTS
        ranking = Ranking(
            self.cached.house,
            self.request,
            query,
            self.marks,
            self._repository(query),
            hide_automated,
            reads_text=self.size.parts <= SMALL_HOUSE_PARTS or all(map(index_settles, query.terms)),
            is_crowded=self.size.sessions > MANY_SESSIONS and (has_short_sessions or not query.terms),
            traces=self.traces,
            own_tokens=self.own_tokens,
            clones=self.clones,
        )
        return Finder(self.cached, ranking, self.owners, among)

    def _repository(self, query: Query) -> RepositoryScope | None:
        """Find the sessions of the user's repository, if the scope or the order needs them."""
        request = self.request
        house = self.cached.house
        if request.repo and request.scope == "repo":
            return repository_scope(house, request.repo, self.owners, subfolders=True)
        if request.repo and request.sort == "best" and query.words:
            return repository_scope(house, request.repo, self.owners, max_age=BOOST_SECONDS)
        return None

    def _finished(self, top: Top, ranking: Ranking, done: Actions) -> Results:
        """Load the listed families, and add their snippets and the notices."""
        cached = self.cached
        ranked = ranking.query
        best = {(row.owner, row.best) for row in top.rows if row.matches and row.best and row.key not in done}
        catalog, read = both(
            lambda: cached.catalog_of(row.key for row in top.rows),
            lambda: snippets.fetch(cached.house, best, ranked),
        )
        hits = [
            _hit(row, catalog.families[row.key], ranked, done.get(row.key, []))
            for row in top.rows
            if row.key in catalog.families
        ]
        if not ranked.words:
            _preview(cached.house, [hit for hit in hits if hit.session.key not in done])
        unread = [hit for hit in hits if not hit.snippet]
        shown = {(h.session.owner, PartKey(h.segment, h.seq)): h for h in unread if h.seq is not None}
        read |= snippets.fetch(cached.house, shown.keys() - best, ranked)
        for key in shown.keys() & read.keys():
            shown[key].snippet = read[key].text
            shown[key].role = read[key].role
            shown[key].kind = read[key].kind
        add_states(cached.house, hits, self.request.now)
        return Results(
            self.query,
            catalog,
            hits,
            total=top.totals.listed,
            total_is_exact=not top.totals.unproven,
            every=top.every,
            automated=top.totals.automated,
            outside_scope=top.totals.outside_scope if self.request.scope == "repo" else 0,
            outside_is_exact=ranking.reads_text,
            hints=list(self.query.hints),
            notices=cached.all_notices(self.owners),
        )


def _preview(house: House, hits: Sequence[Hit]) -> None:
    """Show each session at its last real conclusion or, if it has none, at its last ask."""
    turns = last_turns(house, [hit.session for hit in hits], snippets.LENGTH * 2)
    for hit in hits:
        if turn := turns.get(hit.session.key):
            hit.seq = turn.conclusion_seq if turn.conclusion else turn.seq
            hit.segment = hit.session.segment_of(hit.seq)
            hit.snippet = snippets.excerpt(turn.conclusion or turn.ask, Query())
            hit.role = "assistant" if turn.conclusion else "user"
            hit.kind = "text"


def _hit(row: Ranked, family: Family, query: Query, done: Sequence[change_filters.Action]) -> Hit:
    head = family.head
    hit = Hit(head, family.ended, row.matches, head, scattered=row.tier == Tier.SCATTERED)
    if done:
        hit.matches = row.matches or len(done)
        hit.within = done[-1].session
        hit.seq = done[-1].seq
        hit.segment = hit.within.segment_of(hit.seq)
    elif row.matches and row.best:
        hit.segment, hit.seq = row.best
        hit.within = next((member for member in family.members if hit.segment in member.segments), head)
        hit.earlier = hit.within.segment_of(hit.seq) != hit.segment
    elif not query.words and head.parts:
        hit.seq = head.parts - 1
        hit.segment = head.segment_of(hit.seq)
    else:
        hit.snippet = snippets.excerpt(" · ".join(filter(None, _labels(family))), query)
    return hit


def _labels(family: Family) -> Iterable[str]:
    for member in family.members:
        yield from (member.title, member.notes, *member.tags)
    head = family.head
    yield from (head.folder, head.branch, *head.tools, head.ref)
