"""Answering a question: shortlist sessions by the index, rank their turns, and quote the best passages."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from memhouse_engine.base.parallel import both, in_parallel
from memhouse_engine.base.text import one_line
from memhouse_engine.base.timespan import Period
from memhouse_engine.house.activity import Turn
from memhouse_engine.query.language.parser import MAX_TERMS, Query, Term
from memhouse_engine.query.recall import fixes, reranker
from memhouse_engine.query.recall.evidence import TurnMatch, matching_turns
from memhouse_engine.query.recall.ordering import SAME_MATTER, best_of_each_session, with_runner_up
from memhouse_engine.query.recall.passages import LENGTH
from memhouse_engine.query.recall.proximity import Matcher
from memhouse_engine.query.recall.question import Question, is_question, read_question, respelled
from memhouse_engine.query.recall.ranker import Passage, Ranker, label_of, only_asked
from memhouse_engine.query.recall.results import Recalled, RecallHit, as_hit
from memhouse_engine.query.recall.shortlist import (
    Shortlist,
    Shortlisted,
    idf,
    matching_parts,
    shortlist,
    word_shares,
)
from memhouse_engine.query.request import Request, Scope
from memhouse_engine.query.search.results import add_states
from memhouse_engine.query.search.searcher import SEE_EARLIER, as_typed, eligible, exists, withheld_hints
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.filter_values import no_match_hints
from memhouse_engine.query.sessions.session import Family, Key, Session
from memhouse_engine.query.sessions.turns import turns_of

SHORTLIST = 20
"""The turns of this many sessions are ranked, or of as many as are asked for."""
SHORTLIST_FOR_ERRORS = 50
MIN_COVERAGE = 0.15
"""Nothing is listed unless some turn has this share of the question, words that occur nowhere included."""
CONFIDENT_COVERAGE = 0.5
LONG_QUESTION = 3.5
"""Words, by weight. A long turn has half of a shorter question by chance."""
CONFIDENT_WORDS = 2.5
"""Fewer words than this, by weight, meet in a passage by chance. They count only if they stand together."""
TOGETHER = 60
"""Characters."""
TOGETHER_COVERAGE = 0.75
MIN_SHARE_OF_BEST = 0.4
"""The list ends where scores fall below this share of the first."""


def recall(cached: CachedHouse, request: Request, *, rerank: bool = True) -> Recalled:
    """Find the passages that answer a question, one for each session. The first session may have a second.

    With `rerank`, the local model reads the best passages if it is on.
    """
    question = _question(cached, request)
    recalled = cached.read(lambda: _answer(cached, request, question, (), once=False, rerank=rerank))
    recalled.hints = list(question.strict.hints)

    def better_answers(strict: Query) -> int:
        other = _answer(cached, request, replace(question, strict=strict), (), once=True, rerank=False)
        return len(other.hits) if other.confident or not recalled.hits else 0

    if not recalled.confident:
        recalled.hints += cached.read(lambda: withheld_hints(cached, question.strict, better_answers))
    if not recalled.hits:
        words = [word.text for word in question.words if word.weight >= 1]
        if earlier := cached.read(lambda: _only_in_earlier_versions(cached, request, words)):
            recalled.missing = [word for word in recalled.missing if word not in earlier]
            named = one_line(", ".join(earlier))
            recalled.hints.append(f"Only in an earlier version: {named}. {SEE_EARLIER}")
        recalled.hints += no_match_hints(cached, question.strict)
    return recalled


def _only_in_earlier_versions(cached: CachedHouse, request: Request, words: list[str]) -> list[str]:
    if not (words and loader.has_earlier_versions(cached.house, cached.owners())):
        return []

    def was_replaced(word: str) -> bool:
        query = Query([Term((word,))])
        return not exists(cached, request, query) and exists(cached, replace(request, earlier=True), query)

    found = in_parallel(was_replaced, words[:MAX_TERMS])
    return [word for word in words if found.get(word)]


def related(cached: CachedHouse, request: Request, listed: Collection[Session]) -> Recalled:
    """Recall other sessions than those that a search has `listed`, each once."""
    question = _question(cached, request)
    excluded = {session.key for session in listed}
    return cached.read(lambda: _answer(cached, request, question, excluded, once=True, rerank=True))


def _question(cached: CachedHouse, request: Request) -> Question:
    def finds(query: Query) -> bool:
        return cached.read(lambda: exists(cached, request, query))

    question = read_question(request.text, request.now, piped=request.piped, finds=finds)
    if not request.lenient:
        question.strict.checked()
    return question


def count_elsewhere(cached: CachedHouse, request: Request) -> int:
    """Count, of the best sessions of the scope `all`, those that a request's scope leaves out."""
    question = _question(cached, request)

    def best(scope: Scope) -> list[Shortlisted]:
        among = eligible(cached, replace(request, scope=scope), question.strict)
        return shortlist(among, question, SHORTLIST, ()).families if question.words else []

    inside, anywhere = cached.read(lambda: both(lambda: best(request.scope), lambda: best("all")))
    relevant = {each.key for each in anywhere if each.promise >= anywhere[0].promise * SAME_MATTER}
    return len(relevant - {each.key for each in inside})


def _answer(
    cached: CachedHouse,
    request: Request,
    question: Question,
    exclude: Collection[Key],
    *,
    once: bool,
    rerank: bool,
) -> Recalled:
    if question.words:
        recalled = _Retrieval(cached, request, question, exclude).recalled(once=once, rerank=rerank)
    elif question.period:
        recalled = _active_in(cached, request, question, question.period)
    else:
        recalled = Recalled(question.strict, cached.catalog_of([]))
    add_states(cached.house, recalled.hits, request.now)
    recalled.notices += cached.notices()
    return recalled


@dataclass
class _Retrieval:
    cached: CachedHouse
    request: Request
    question: Question
    exclude: Collection[Key]
    corrections: dict[str, str] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.among = eligible(self.cached, self.request, self.question.strict)
        self.found = self._shortlist()
        self.matcher = Matcher(
            self.question.text, self.question.words, word_shares(self.question.words, self.found)
        )
        shares = self.matcher.shares
        sessions, matches = both(
            self._sessions,
            lambda: matching_parts(self.among.ranking, self.found.families, self.question, shares),
        )
        self.catalog, self.families, turns = sessions
        self.turns = matching_turns(self.families, turns, matches, shares)
        pairs = zip(self.question.words, self.found.frequencies, strict=True)
        self.missing = [word for word, frequency in pairs if not frequency]

    def _sessions(self) -> tuple[Catalog, list[Family], dict[Key, list[Turn]]]:
        """Load the shortlisted families, the best first, and their sessions' turns."""
        heads = [each.key for each in self.found.families]
        catalog = self.cached.catalog_of(heads, short_refs=True)
        families = [catalog.families[key] for key in heads if key in catalog.families]
        members = [session for family in families for session in family.members]
        return catalog, families, turns_of(self.cached.house, members, chatter=True)

    def _shortlist(self) -> Shortlist:
        """Ask the index, and ask it again if a word that it lacks has another spelling."""
        question = self.question
        among = self.among
        length = max(self.request.limit, SHORTLIST_FOR_ERRORS if question.pasted else SHORTLIST)
        found = shortlist(among, question, length, self.exclude)
        unknown = [word for word, held in zip(question.words, found.frequencies, strict=True) if not held]
        self.question, self.corrections = respelled(self.cached.house, among.owners, question, unknown)
        if self.question.words == question.words:
            return found
        found = shortlist(among, self.question, length, self.exclude)
        held = {
            word.text for word, count in zip(self.question.words, found.frequencies, strict=True) if count
        }
        self.corrections = {typed: meant for typed, meant in self.corrections.items() if meant in held}
        return found

    def recalled(self, *, once: bool, rerank: bool) -> Recalled:
        house = self.cached.house
        question = self.question
        recalled = Recalled(question.strict, self.catalog, corrections=self.corrections)
        recalled.missing = self._found_nowhere()
        turns = self.turns
        ranker = Ranker(question, self.matcher, {family.key: family.bm25 for family in self.found.families})
        passages = ranker.passages(house, turns, self.request.limit)
        if rerank:
            recalled.reranked = reranker.rescore(house.settings, question.text, passages, recalled.notices)
        best = self._relevant(best_of_each_session(passages, self.matcher))
        if best and not once and not question.pasted and is_question(question.text):
            best = with_runner_up(best, passages)
        matches = Counter[Key]()
        for turn in turns:
            matches[turn.family.head.key] += len(turn.parts)
        hits = [self._hit(passage, matches) for passage in best]
        hits += [self._by_label(family, ranker) for family in self.families if family.head.key not in matches]
        hits = [hit for hit in hits if hit.seq is not None or hit.words]
        recalled.confident = self._is_confident(best[0]) if best else bool(hits) and not self.missing
        if question.pasted or not is_question(question.text):
            seen = fixes.occurrences(house, turns, self.matcher, pasted=question.pasted)
            if fixed := self._fixed(seen, ranker, matches):
                fixers = {hit.session.key for hit in fixed}
                only_saw = {each.source.family.head.key for each in seen} - fixers
                only_saw -= {p.source.family.head.key for p in best if _explains(p)}
                hits = fixed + [hit for hit in hits if hit.session.key not in fixers | only_saw]
                recalled.only_saw = len(only_saw)
                recalled.confident = True
            elif seen and question.pasted:
                saw = {each.source.family.head.key for each in seen}
                hits.sort(key=lambda hit: hit.session.key not in saw)
                recalled.confident = True
        recalled.hits = hits[: self.request.limit]
        return recalled

    def _found_nowhere(self) -> list[str]:
        """List the words that no session has, even one that is hidden or that the filters rule out."""
        words = [word for word in self.missing if word.weight >= 1]
        if words and (self.request.scope != "all" or self.among.ranking.query != Query()):
            anywhere = eligible(self.cached, replace(self.request, scope="all"), Query(), with_hidden=True)
            found = shortlist(anywhere, Question(Query(), "", words), 1, ())
            words = [word for word, held in zip(words, found.frequencies, strict=True) if not held]
        return [word.text for word in words]

    def _relevant(self, ranked: list[Passage]) -> list[Passage]:
        quoted = any(term.quoted for term in self.question.strict.terms)
        if not any(quoted or self._coverage(passage.source) >= MIN_COVERAGE for passage in ranked):
            return []
        return [passage for passage in ranked if passage.score >= ranked[0].score * MIN_SHARE_OF_BEST]

    def _coverage(self, source: TurnMatch) -> float:
        """Give the share of the whole question that a turn's prose, or else one part of it, has."""
        coverage = self.matcher.share(source.in_prose)
        if not (coverage and is_question(self.question.text)):
            coverage = max(coverage, source.parts[0].coverage)
        return coverage * self._known_share

    @cached_property
    def _known_share(self) -> float:
        """The share of the whole question that its words which occur somewhere make up."""
        parts = self.found.parts
        pairs = zip(self.question.words, self.found.frequencies, strict=True)
        known = sum(word.weight * idf(frequency, parts) for word, frequency in pairs if frequency)
        # In pasted text, what is never seen twice is an address, a time or a hash.
        lacking = [word for word in self.missing if word.text.isalpha() or not self.question.pasted]
        unknown = sum(word.weight for word in lacking) * idf(0, parts)
        return known / (known + unknown)

    def _is_confident(self, first: Passage) -> bool:
        """Judge a long question by the whole turn, and any by what is shown: the passage, ask and title."""
        source = first.source
        if only_asked(source):
            return False
        is_in_turn = self._coverage(source) >= CONFIDENT_COVERAGE
        if self.question.pasted:  # The passage explains the error, and need not repeat it.
            return is_in_turn
        if any(word.is_name and word.weight >= 1 for word in self.missing):
            return False
        if is_in_turn and sum(word.weight for word in self.question.words) >= LONG_QUESTION:
            return True
        matcher = self.matcher
        scans = list(map(matcher.scan, (first.text, source.ask.text[:LENGTH], label_of(source.family))))
        stretches = (scan.between(start, start + TOGETHER) for scan in scans for start in scan.offsets)
        if max(map(matcher.coverage, stretches), default=0) * self._known_share >= TOGETHER_COVERAGE:
            return True
        found = [each for scan in scans for each in scan.found]
        coverage = matcher.coverage(found) * self._known_share
        return matcher.weight(found) >= CONFIDENT_WORDS and coverage >= CONFIDENT_COVERAGE

    def _hit(self, passage: Passage, matches: Counter[Key]) -> RecallHit:
        asked = self.matcher.match(passage.source.turn.ask[:LENGTH])
        words = list(dict.fromkeys([*passage.match.spellings, *asked.spellings]))
        return as_hit(passage, words, matches[passage.source.family.head.key])

    def _by_label(self, family: Family, ranker: Ranker) -> RecallHit:
        label = one_line(label_of(family), LENGTH)
        match = ranker.label_match(family)
        hit = RecallHit(family.head, family.ended, 0, family.head, snippet=label, passage=label)
        hit.score = ranker.label_score(family)
        hit.words = match.spellings if match.coverage >= CONFIDENT_COVERAGE else []
        return hit

    def _fixed(self, seen: list[fixes.Occurrence], ranker: Ranker, matches: Counter[Key]) -> list[RecallHit]:
        """Give a hit for each session that fixed the error, quoting the conclusion of the turn that did."""
        hits: dict[Key, RecallHit] = {}
        for fix in fixes.fixes(self.cached.house, seen) if seen else ():
            hit = replace(self._hit(ranker.explanation(fix.source, fix.seq, fix.command), matches), fix=fix)
            hits.setdefault(hit.session.key, hit)
        return sorted(
            hits.values(), key=lambda hit: (bool(hit.fix and hit.fix.files), hit.score), reverse=True
        )


def _explains(passage: Passage) -> bool:
    """Say whether the agent's conclusion speaks of the error, and gives a cause or a remedy."""
    features = passage.features
    is_conclusion = passage.role == "assistant" and not features["narration"]
    return is_conclusion and features["explains"] > 0 and passage.match.coverage >= CONFIDENT_COVERAGE


def _active_in(cached: CachedHouse, request: Request, question: Question, period: Period) -> Recalled:
    """Answer a question that names nothing but a time, such as "what did we do yesterday?"."""
    strict = question.strict
    since = max(period.start, strict.since or period.start)
    until = min(period.end, strict.until or period.end)
    results = as_typed(cached, replace(request, sort="newest"), replace(strict, since=since, until=until))
    hits = [RecallHit(**vars(hit), score=1, passage=hit.snippet) for hit in results.hits]
    return Recalled(strict, results.catalog, hits, confident=bool(hits))
