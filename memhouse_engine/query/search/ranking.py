"""The one statement in which the house filters, ranks and pages an owner's sessions.

It joins each session's current copy to the parts that hold a term, and groups them by family. Where only the
text can settle a term, it first ranks by the index alone, which gives an upper bound. See `finder`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from memhouse_engine.house import resolved, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import Marks
from memhouse_engine.house.rows import to_millis
from memhouse_engine.house.vocabulary import Lookup
from memhouse_engine.query.conditions import (
    IS_TOOL,
    Conditions,
    all_of,
    any_of,
    has_word,
    in_places,
    is_token,
    needs_no_text,
)
from memhouse_engine.query.language import paths
from memhouse_engine.query.language.parser import PLACES, Query, Term
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.change_filters import Trace, left_by
from memhouse_engine.query.search.ranked import Ranked, Tier
from memhouse_engine.query.search.session_conditions import SessionConditions
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.loader import DAY
from memhouse_engine.query.sessions.part_keys import TEXT_SETTINGS
from memhouse_engine.query.sessions.repository_scope import RepositoryScope
from memhouse_engine.query.sessions.session import Key

# The weight of a word, by where it stands. A whole word weighs one more than a fragment.
TOOL = 2
REPLY = 4
PROMPT = 6
TITLE = 8

MAX_REPEATS = 5
"""Each match up to this many counts as a day of recency."""
SAME_REPOSITORY = 14 * DAY
MIN_REPEATED_RUNS = 5
MAX_PHRASE_PARTS = 256
"""Of one family, how many parts are offered for a look for the phrase."""

_PLACE_WEIGHT = f"multiIf({IS_TOOL}, {TOOL}, role = 'user', {PROMPT}, role = 'assistant', {REPLY}, {TOOL})"
JOIN_SETTINGS = TEXT_SETTINGS | {
    "join_use_nulls": 0,
    "join_algorithm": "hash",
    "enable_join_runtime_filters": 0,
    "optimize_read_in_order": 0,
}


def index_settles(term: Term) -> bool:
    return all(map(needs_no_text, term.spellings))


def selectivity(term: Term) -> tuple[bool, int]:
    """Return a key that puts first the terms that are likely to rule out the most sessions."""
    return term.negated, -len(term.text)


@dataclass
class Ranking:
    """One query, which may be asked of each owner."""

    house: House
    request: Request
    query: Query
    marks: dict[Key, Marks]
    repository: RepositoryScope | None
    hide_automated: bool = False
    """Families with no prompt, and all but the latest of a program's repeated runs, are only counted."""
    reads_text: bool = False
    """Pages are ranked by the text at once, which in a small house is quicker than checking them later."""
    is_crowded: bool = False
    """There are so many sessions that it pays to plan subqueries which spare looking at them all."""
    traces: Sequence[Trace] = ()
    """Only the families that left each of these are looked at."""
    own_tokens: Lookup = field(default_factory=Lookup)
    clones: Mapping[str, RepositoryScope] = field(default_factory=dict)
    """By checkout, the sessions of each repository in which a term names a file."""

    def page(self, owner: str, limit: int | None) -> list[Ranked]:
        """Rank by the index alone, unless it `reads_text`. Those that are not listed come last."""
        return Statement(self, owner).run(limit)

    def candidates(self, owner: str) -> int:
        """Count the parts whose text a ranking that `reads_text` would read."""
        return Statement(self, owner).count_parts()

    def checked(self, owner: str, heads: Collection[str]) -> list[Ranked]:
        """Rank some families by their text, and leave out those that do not match."""
        return Statement(self, owner, heads).run(None)

    def lookup(self, owner: str) -> Lookup:
        """Return the vocabulary as it was when the search began, for one statement."""
        return self.own_tokens.renewed() if owner == self.house.member else Lookup()


class Statement:
    """Writes the statement: it joins `sessions` to `_parts`, groups them by family, and ranks the groups.

    Planning takes longer than running it in most houses, so it has only the expressions that a query needs.
    An alias is planned again wherever it is used, so each step is a subquery.
    """

    def __init__(self, ranking: Ranking, owner: str, checked_heads: Collection[str] = ()) -> None:
        self.ranking = ranking
        self.house = ranking.house
        self.request = ranking.request
        self.query = ranking.query
        self.owner = owner
        self.checked_heads = checked_heads
        self.reads_text = bool(checked_heads) or ranking.reads_text
        self.chosen = left_by(self.house, owner, ranking.traces)
        if checked_heads:
            self.chosen = loader.in_families(self.house, owner, checked_heads)
        self.sql = Conditions(lookup=ranking.lookup(owner))
        self.session = SessionConditions(self.house, owner, ranking.marks, self.sql, self.request.now)
        self.terms = dict(enumerate(self.query.terms))
        self.wanted = [i for i, term in self.terms.items() if not term.negated]
        self.doubtful = [i for i, term in self.terms.items() if not (self.reads_text or index_settles(term))]

    def run(self, limit: int | None) -> list[Ranked]:
        columns = {"owner": f"'{schema.checked(self.owner)}'"}
        order = "ended DESC"
        if self.terms:
            columns |= self._rank()
        if self.terms and self.request.sort == "best":
            order = "tier DESC, weight DESC, freshness DESC"
        counted = {
            "listed": True,
            "automated": self.ranking.hide_automated,
            "outside_scope": self.request.scope in ("host", "repo"),
            "listed AND NOT proven": bool(self.doubtful),
        }
        totals = (f"countIf({what}) OVER ()" if may_occur else "0" for what, may_occur in counted.items())
        columns["totals"] = f"[{', '.join(totals)}]"
        statement = (
            f"SELECT *, {aliased(columns)} FROM ({self._families()}) WHERE {self._has_terms()}"
            f" ORDER BY listed DESC, {order}, ref DESC{'' if limit is None else f' LIMIT {limit}'}"
        )
        return self.house.client.rows(Ranked, statement, self.sql.params, JOIN_SETTINGS)

    def count_parts(self) -> int:
        table = self.house.table(schema.PARTS, self.owner)
        where = any_of(self._has(term, reading=False) for term in self.terms.values())
        statement = f"SELECT count() FROM {table} WHERE {where}"
        return self.house.client.column(int, statement, self.sql.params, TEXT_SETTINGS)[0]

    def matches(self) -> str:
        """Write what a family must pass, for a statement that groups `sessions` by `head` and has `ended`."""
        required = ["max(is_head AND in_scope)", *self.filters()]
        if self.terms:
            required.append(
                f"head IN (SELECT head FROM ({self._families(head='head')}) WHERE {self._has_terms()})"
            )
        return all_of(required)

    def _has_terms(self) -> str:
        has_all = all_of(f"weight{i} {'=' if term.negated else '>'} 0" for i, term in self.terms.items())
        return f"by_id OR {has_all}" if self.terms else "1"

    def filters(self) -> list[str]:
        """Write what a family must pass, whatever its text."""
        query = self.query
        required = [f"max(filter{i}) != {int(wanted.negated)}" for i, wanted in enumerate(query.filters)]
        if query.since:
            required.append(f"ended >= {to_millis(query.since)}")
        if query.until:
            required.append(f"maxIf(started_at, is_head) < {to_millis(query.until)}")
        return required

    def _rank(self) -> dict[str, str]:
        """Write a family's tier, its weight within that tier, and its freshness."""
        is_own = self.owner == self.house.member
        tiers = []
        # A teammate chooses their own ids, so one that is also a word, or the start of mine, must not win.
        if is_own or not any(word.isalpha() for word in self.query.words):
            tiers.append(("by_id", Tier.BY_ID, str(int(is_own))))
        if self.query.phrase:
            tiers.append(("title_phrase > 0", Tier.PHRASE, "title_phrase"))
        tiers.append(("together > 0", Tier.TOGETHER, "together"))
        scattered = " + ".join(f"weight{i}" for i in self.wanted) or "0"
        return {
            "tier": f"multiIf({', '.join(f'{test}, {tier}' for test, tier, _ in tiers)}, {Tier.SCATTERED})",
            "weight": f"multiIf({', '.join(f'{test}, {weight}' for test, _, weight in tiers)}, {scattered})",
            "freshness": f"ended + least(matches, {MAX_REPEATS}) * {DAY} + is_nearby * {SAME_REPOSITORY}",
        }

    def _families(self, **more: str) -> str:
        """Select each family that passes the filters, with the best that it has of the terms."""
        columns = {
            "ref": "anyIf(session_ref, is_head)",
            "ended": "max(ended_at)",
            "listed": "toBool(max(is_head AND in_scope AND prompted))",
        }
        if self.ranking.hide_automated:
            columns["automated"] = "max(is_head AND in_scope > prompted)"
        if self.request.scope in ("host", "repo"):
            columns["outside_scope"] = "max(is_head AND prompted > in_scope)"
        rows = self.sessions()
        if self.terms:
            rows = self._weighed(rows)
            columns |= self._matches()
        return f"SELECT {aliased(columns | more)} FROM ({rows}) GROUP BY head HAVING {all_of(self.filters())}"

    def _matches(self) -> dict[str, str]:
        """Write the best that a family's labels and live parts have of each term, and of all together."""
        columns = {
            "by_id": "max(has_id)",
            "is_nearby": "maxIf(nearby, is_head)",
            "matches": "uniqExactIf(segment + seq, is_match)",
            "best": "[argMax(segment, merit), argMax(seq, merit)]",
            "together": "max(greatest(part_weight * has_all, title_weight))",
        }
        columns |= {f"weight{i}": f"max(term{i})" for i in self.terms}
        if self.query.phrase:
            columns["title_phrase"] = "max(has_phrase * title_weight)"
        if self.query.phrase and self.request.sort == "best" and not self.checked_heads:
            best = f"groupArraySortedIf({MAX_PHRASE_PARTS})((-part_weight, seq, segment), has_all)"
            columns["complete"] = f"arrayMap(part -> (-part.1, (part.3, part.2)), {best})"
        if self.doubtful:
            columns["proven"] = f"toBool(max({' + '.join(f'has{i}' for i in self.doubtful)}) = 0)"
        return columns

    def _weighed(self, sessions: str) -> str:
        """Select each session with each of its live parts that holds a term, and weigh the terms there."""
        whole = {i: f"whole{i}" for i, term in self.terms.items() if _may_be_a_whole_word(term)}
        columns = {
            "found": " + ".join(f"has{i}" for i in self.wanted) or "0",
            "is_match": "found > 0",
            "has_all": f"found = {max(len(self.wanted), 1)}",
            "part_weight": f"place_weight + {all_of(whole.values()) if whole else 0}",
            "title_weight": f"is_head * least({', '.join(f'in_title{i}' for i in self.wanted) or 0})",
            # The most words, then the weight, then not a subagent's, then the earliest.
            "merit": "(found * 32 + part_weight * 2 + is_head) * 1e10 - seq",
        }
        for i, term in self.terms.items():
            in_part = f"has{i} * (place_weight + {whole.get(i, 0)})"
            if term.negated and i in self.doubtful:
                in_part = "0"
            columns[f"term{i}"] = f"greatest({in_part}, is_head * in_title{i}, in_labels{i} * {TOOL})"
        return (
            f"SELECT *, {aliased(columns)} FROM ({sessions}) AS s"
            " LEFT ARRAY JOIN spans AS span_segment, span_ends AS span_end"
            f" LEFT JOIN ({self._parts()}) AS p ON span_segment = segment AND seq < span_end"
        )

    def sessions(self, **more: str) -> str:
        """Select each session's current copy, with what its own row has of the query, and `more` columns."""
        table = self.house.table(schema.SESSIONS, self.owner)
        columns = {
            "session_ref": "ref",
            "is_head": f"ref_hash = family_hash OR family_hash NOT IN (SELECT ref_hash FROM {table})",
            "head": "if(is_head, ref_hash, family_hash)",
            "ended_at": loader.past_millis("ended"),
            "in_scope": self.session.in_scope(self.request.scope, self.ranking.repository),
            "prompted": _is_prompted(table) if self.ranking.hide_automated else "1",
        }
        columns |= {f"filter{i}": self.session.passes(wanted) for i, wanted in enumerate(self.query.filters)}
        if self.query.until:
            columns["started_at"] = loader.past_millis("started")
        if self.terms:
            columns |= self._spans() | self._labels()
        well_formed = "1" if self.owner == self.house.member else f"NOT ({loader.MALFORMED})"
        where = all_of([self.chosen, self._candidates(), well_formed])
        copies = f"SELECT {aliased(columns | more)} FROM {table} FINAL WHERE {where}"
        if self.ranking.is_crowded and self.chosen == "1" and not self.terms:
            return f"{copies} AND {resolved.is_current(table, well_formed)}"
        return f"{copies} ORDER BY ref, {resolved.PREFERENCE} LIMIT 1 BY ref"

    def _candidates(self) -> str:
        """Build the condition that a session's family may have the term that is likely to be the rarest."""
        if self.chosen != "1" or not (self.ranking.is_crowded and self.wanted):
            return "1"
        term = min(self.terms.values(), key=selectivity)
        in_parts = loader.with_rows(self.house, self.owner, schema.PARTS, self._has(term, reading=False))
        session = self.session
        anywhere = (
            in_parts,
            session.in_labels(term.text),
            session.in_title(term.text),
            session.has_id(self.query),
        )
        return loader.with_relatives(self.house, self.owner, " OR ".join(anywhere))

    def _spans(self) -> dict[str, str]:
        """Write the segments that are searched, and the `seq` at which each stops counting."""
        if self.request.earlier:
            of_every_copy = "arrayDistinct(groupArrayArray(segments) OVER (PARTITION BY ref))"
            return {"spans": of_every_copy, "span_ends": "arrayMap(each -> 4294967295, spans)"}
        return {"spans": "segments", "span_ends": "arrayResize(part_ends, length(segments))"}

    def _labels(self) -> dict[str, str]:
        query = self.query
        session = self.session
        repository = self.ranking.repository
        columns = {
            "has_id": session.has_id(query),
            "nearby": repository.condition(self.owner) if repository and self.wanted else "0",
        }
        if query.phrase:
            columns["has_phrase"] = session.in_title(query.phrase)
        for i, term in self.terms.items():
            columns[f"in_title{i}"] = columns[f"in_labels{i}"] = "0"
            if not term.calls_only and (term.negated or len(query.places) == len(PLACES)):
                weight = f"{TITLE} + {session.in_title(term.text, whole_word=True)}"
                columns[f"in_title{i}"] = f"if({session.in_title(term.text)}, {weight}, 0)"
                columns[f"in_labels{i}"] = session.in_labels(term.text)
        return columns

    def _parts(self) -> str:
        """Select each part that holds a term, with which terms it has, and which as whole words."""
        clues = {i: self._has(term, reading=False) for i, term in self.terms.items()}
        whole = {i: has_word(term.text) for i, term in self.terms.items() if _may_be_a_whole_word(term)}
        columns = {"place_weight": _PLACE_WEIGHT} | {f"whole{i}": test for i, test in whole.items()}
        for i, term in self.terms.items():
            is_read = self.reads_text and not index_settles(term)
            columns[f"has{i}"] = self._has(term, reading=True) if is_read else clues[i]
        # The index answers a condition in place of the text only if that condition is also in WHERE.
        where = any_of([*clues.values(), *whole.values()])
        if self.checked_heads:
            segments = loader.of_families(self.house, self.owner, self.checked_heads, "arrayJoin(segments)")
            where += f" AND segment IN ({segments})"
        elif self.chosen != "1":
            sessions = self.house.table(schema.SESSIONS, self.owner)
            where += f" AND segment IN (SELECT arrayJoin(segments) FROM {sessions} WHERE {self.chosen})"
        table = self.house.table(schema.PARTS, self.owner)
        return f"SELECT segment, seq, {aliased(columns)} FROM {table} WHERE {where}"

    def _has(self, term: Term, *, reading: bool) -> str:
        """Build the condition that a part has a term where the query wants it, or by the index may have."""
        holds = self.sql.holds if reading else self.sql.might_hold
        ways = list(map(holds, term.spellings))
        for checkout, relative in term.in_clones:
            sessions = self.house.table(schema.SESSIONS, self.owner)
            theirs = self.ranking.clones[checkout].condition(self.owner)
            within = f"segment IN (SELECT arrayJoin(segments) FROM {sessions} WHERE {theirs})"
            ways.append(all_of([any_of(map(holds, paths.spellings(relative))), within if reading else "1"]))
        needs = [any_of(ways)]
        if term.calls_only:
            needs.append("kind = 'tool_call'")
        elif not term.negated:
            needs.append(in_places(self.query.places))
        return all_of(needs)


def _is_prompted(table: str) -> str:
    """Build the condition that a session has a prompt, and is no earlier run of a repeated job."""
    earlier_runs = (
        f"SELECT arrayJoin(arrayRemove(groupUniqArray(ref), argMax(ref, ended))) FROM {table} FINAL"
        " WHERE automated AND turns = 1 AND ref = family"
        " GROUP BY project, left(replaceRegexpAll(title, '[0-9]+', ''), 24)"
        f" HAVING uniqExact(ref) >= {MIN_REPEATED_RUNS}"
    )
    return f"turns > 0 AND ref NOT IN ({earlier_runs})"


def _may_be_a_whole_word(term: Term) -> bool:
    return len(term.texts) == 1 and is_token(term.text) and not term.negated


def aliased(expressions: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())
