"""What the text index says of a question: the most promising sessions, and which words their parts have.

No text is read. Every count comes from the parts table itself, so a share's row filter applies to it.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.text import fold
from memhouse_engine.house import schema
from memhouse_engine.house.rows import to_millis
from memhouse_engine.house.vocabulary import Fragment
from memhouse_engine.query.conditions import Conditions, all_of, any_of, in_places
from memhouse_engine.query.language.parser import PLACES
from memhouse_engine.query.recall.question import Question
from memhouse_engine.query.recall.tokenizer import FRAGMENT, Word
from memhouse_engine.query.search.ranking import JOIN_SETTINGS, Ranking, Statement
from memhouse_engine.query.search.searcher import Eligible
from memhouse_engine.query.sessions.part_keys import SEGMENTS_PER_QUERY, SETTINGS
from memhouse_engine.query.sessions.session import Key

BM25_K1 = 3
BM25_B = 0.75
"""A word's frequency is the number of parts that hold it, and a session's length is its number of parts."""
LABEL_PARTS = 2
"""A word in a title, tag or note counts as this many parts."""
SMOOTHING_PARTS = 50
MIN_TOOL_COVERAGE = 0.35
"""A tool's call or output with less of the question is not listed. Most matches are such."""
BEST_PART = 0.6
"""The weight, beside BM25, of the largest share of the question that one part has."""


class PartKind(IntEnum):
    PROMPT = 0
    REPLY = 1
    THINKING = 2
    CALL = 3
    OUTPUT = 4
    FAILURE = 5


_KIND = (
    f"multiIf(kind = 'tool_result' AND is_error, {PartKind.FAILURE},"
    f" kind = 'tool_result' OR (role = 'system' AND kind = 'text'), {PartKind.OUTPUT},"
    f" kind = 'tool_call', {PartKind.CALL}, kind != 'text', {PartKind.THINKING},"
    f" role = 'user', {PartKind.PROMPT}, {PartKind.REPLY})"
)


def kind_weights(question: Question) -> tuple[float, ...]:
    """Give what a part counts for, by `PartKind`. Most tool output was only seen, and not worked on."""
    return (1, 1, 0.5, 0.3, 0.5, 1) if question.pasted else (1, 1, 0.5, 0.1, 0.02, 0.1)


def idf(holders: float, parts: float) -> float:
    """Give the IDF among parts. In a tiny house, a word is not common because a few parts have it."""
    others = max(parts - holders, 0) + SMOOTHING_PARTS
    return math.log(1 + (others + 0.5) / (holders + 0.5))


def _idf_sql(holders: str, among: str) -> str:
    return f"log(1 + (greatest({among} - {holders}, 0) + 0.5) / ({holders} + 0.5))"


class Shortlisted(msgspec.Struct, gc=False):
    """A family, and the statistics of all its owner's eligible ones."""

    owner: str
    ref: str
    segments: list[int]
    bm25: float
    """From 0 to 1."""
    promise: float
    frequencies: list[float]
    all_parts: float

    @property
    def key(self) -> Key:
        return self.owner, self.ref


@dataclass
class Shortlist:
    families: list[Shortlisted]
    frequencies: list[float]
    """For each word, how many eligible parts hold it."""
    parts: float


class Matches(msgspec.Struct, gc=False):
    """The parts of one segment and kind that have the same words. Bit `i` stands for word `i`."""

    segment: int
    part_kind: PartKind
    whole: int
    partial: int
    """The words that they have whole or inside a longer one."""
    seqs: list[int]


def shortlist(eligible: Eligible, question: Question, length: int, exclude: Collection[Key]) -> Shortlist:
    """Find the families that are most about a question, the best first."""
    limit = "" if eligible.among is not None else f" LIMIT {length + len(exclude)}"

    def ask(owner: str) -> list[Shortlisted]:
        statement = Statement(eligible.ranking, owner)
        sql = _ranked_families(statement, question) + limit
        return statement.house.client.rows(Shortlisted, sql, statement.sql.params, JOIN_SETTINGS)

    pages = [page for page in in_parallel(ask, eligible.owners).values() if page]
    frequencies = [sum(page[0].frequencies[i] for page in pages) for i in range(len(question.words))]
    parts = sum(page[0].all_parts for page in pages)
    weights = [idf(frequency, parts) * bool(frequency) for frequency in frequencies]
    families = []
    for page in pages:
        # An owner's scores are shares of the words that the owner has.
        share = sum(w for w, held in zip(weights, page[0].frequencies, strict=True) if held) / sum(weights)
        for family in page:
            family.bm25 *= share
            family.promise *= share
            if family.key not in exclude and (eligible.among is None or family.key in eligible.among):
                families.append(family)
    families.sort(key=lambda family: family.promise, reverse=True)
    return Shortlist(families[:length], frequencies, parts)


def matching_parts(
    ranking: Ranking, families: Sequence[Shortlisted], question: Question, shares: Sequence[float]
) -> dict[str, list[Matches]]:
    """List by owner the parts of some families that have any of the words. Some may not be live."""
    house = ranking.house
    share = f"arraySum((share, i) -> share * bitTest(partial, i), {list(shares)}, range({len(shares)}))"
    having = f" HAVING part_kind < {PartKind.CALL} OR {share} >= {MIN_TOOL_COVERAGE}"

    def ask(owner: str) -> list[Matches]:
        table = house.table(schema.PARTS, owner)
        segments = {segment for family in families if family.owner == owner for segment in family.segments}
        found = []
        for some in groups(segments, SEGMENTS_PER_QUERY):
            sql = Conditions(lookup=ranking.lookup(owner))
            parts = _grouped_parts(table, question, sql, "groupUniqArray(seq) AS seqs", f"segment IN {some}")
            found += house.client.rows(Matches, parts + having, sql.params, SETTINGS)
        return found

    return in_parallel(ask, {family.owner for family in families})


def _grouped_parts(table: str, question: Question, sql: Conditions, aggregate: str, where: str = "1") -> str:
    """Select the parts that have any word, grouped as `Matches` are."""
    tests = {}
    for i, word in enumerate(question.words):
        if word.is_wide:
            tests[f"whole{i}"] = f"position(non_ascii, {sql.bind(word.root)}) > 0"
        else:
            # One string is parsed far quicker than an array, and is safe as only letters and digits.
            forms = " ".join(sorted(filter(str.isalnum, word.forms))) or "0x0"
            tests[f"whole{i}"] = f"hasAnyTokens(searched, '{forms}')"
            partly = [sql.in_a_token(Fragment(word.root))] if word.root else []
            partly += (
                [f"hasAnyTokens(searched, '{' '.join(sorted(word.synonyms))}')"] if word.synonyms else []
            )
            if partly:
                tests[f"inside{i}"] = any_of(partly)

    def bits(test: str) -> str:
        names = ((i, f"{test}{i}") for i in range(len(question.words)))
        return f"toUInt64({' + '.join(f'{name} * {1 << i}' for i, name in names if name in tests) or 0})"

    # The index answers a test in place of the text only if that test is also in WHERE.
    return (
        f"WITH {', '.join(f'({test}) AS {name}' for name, test in tests.items())}"
        f" SELECT segment, {_KIND} AS part_kind, {bits('whole')} AS whole,"
        f" bitOr(whole, {bits('inside')}) AS partial, {aggregate} FROM {table}"
        f" WHERE {all_of([any_of(tests), in_places(question.strict.places), where])}"
        " GROUP BY segment, part_kind, whole, partial"
    )


def _ranked_families(statement: Statement, question: Question) -> str:
    words = question.words
    numbers = f"range({len(words)})"
    weights = kind_weights(question)
    table = statement.house.table(schema.PARTS, statement.owner)
    segments = (
        f"WITH arrayMap(i -> if(bitTest(whole, i), 1, {FRAGMENT} * bitTest(partial, i)), {numbers}) AS has,"
        f" {list(weights)}[part_kind + 1] AS weight"
        " SELECT segment, sumForEach(arrayMap(x -> x * n, has)) AS held,"
        " sumForEach(arrayMap(x -> x * n * weight, has)) AS weighted,"
        " groupUniqArrayIf(partial, weight >= 0.3) AS word_sets"
        f" FROM ({_grouped_parts(table, question, statement.sql, 'count() AS n')}) GROUP BY segment"
    )
    sessions = statement.sessions(
        spans="segments",
        span_parts="parts / greatest(length(segments), 1)",
        in_label=f"[{', '.join(_in_label(statement, word) for word in words)}]",
        timely=_is_timely(question),
    )
    plus_labels = (
        f"arrayMap((x, y) -> x + y * {LABEL_PARTS}, arrayResize(sumForEach({{}}), {len(words)}), labels)"
    )
    families = (
        "SELECT head, anyIf(session_ref, is_head) AS ref, max(ended_at) AS ended, sum(span_parts) AS size,"
        " groupArray(span) AS segments, max(timely) AS is_timely,"
        " maxForEachIf(in_label, is_head) AS labels,"
        f" {plus_labels.format('held')} AS holders, {plus_labels.format('weighted')} AS counts,"
        f" groupArrayArray(word_sets) AS sets FROM ({sessions}) AS s LEFT ARRAY JOIN spans AS span"
        f" LEFT JOIN ({segments}) AS p ON span = segment"
        f" GROUP BY head HAVING {all_of([*statement.filters(), 'max(is_head AND in_scope)'])}"
    )
    with_totals = (
        "SELECT head, ref, segments, ended, size, is_timely, counts, sets,"
        " count() OVER () AS all_sessions, sum(size) OVER () AS all_parts,"
        " sumForEach(holders) OVER () AS frequencies,"
        f" sumForEach(arrayMap(x -> least(x, 1), counts)) OVER () AS session_frequencies FROM ({families})"
    )
    typed = [word.weight for word in words]
    by_session = (
        f"arrayMap((f, w) -> w * (f > 0) * {_idf_sql('f', 'all_sessions')}, session_frequencies, {typed})"
    )
    by_part = f"arrayMap((f, w) -> w * (f > 0) * {_idf_sql('f', 'all_parts')}, frequencies, {typed})"
    saturation = f"{BM25_K1} * ({1 - BM25_B} + {BM25_B} * size * all_sessions / greatest(all_parts, 1))"
    return (
        f"WITH {by_session} AS session_idf, {by_part} AS part_idf,"
        f" arrayMax(bits -> arraySum((w, i) -> w * bitTest(bits, i), part_idf, {numbers}), sets) AS best_part"
        f" SELECT '{schema.checked(statement.owner)}' AS owner, ref, segments, frequencies, all_parts,"
        f" arraySum((w, x) -> w * x / (x + {saturation}), session_idf, counts)"
        " / arraySum(session_idf) AS bm25,"
        f" (bm25 + {BEST_PART} * best_part / arraySum(part_idf)) * (1 + is_timely) AS promise"
        f" FROM ({with_totals}) WHERE arraySum(counts) > 0 ORDER BY promise DESC, ended DESC, ref DESC"
    )


def _in_label(statement: Statement, word: Word) -> str:
    """Write the condition that a session's title, tags or note have a word."""
    if len(statement.query.places) < len(PLACES):
        return "0"
    in_title = statement.session.in_title(word.root or word.text, whole_word=not word.root)
    return f"toUInt8({in_title} OR {statement.session.in_marks(fold(word.root or word.text))})"


def _is_timely(question: Question) -> str:
    if not (period := question.period):
        return "0"
    return (
        f"ended_at >= {to_millis(period.start)} AND toUnixTimestamp64Milli(started) < {to_millis(period.end)}"
    )


def word_shares(words: Sequence[Word], found: Shortlist) -> list[float]:
    """Give each word's share of the question, by IDF. A word that occurs nowhere has none."""
    weights = [
        word.weight * idf(frequency, found.parts) * bool(frequency)
        for word, frequency in zip(words, found.frequencies, strict=True)
    ]
    return [weight / (sum(weights) or 1) for weight in weights]
