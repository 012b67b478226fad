"""The line of a hit that is shown in a list, for search and recall."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.text import clean
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.query.conditions import Conditions, haystack, needle_of
from memhouse_engine.query.language.parser import Query
from memhouse_engine.query.search.highlighter import Highlighter, Span
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS, PartKey, at_places

LENGTH = 240
LEAD_CHARACTERS = 30
STRETCH = 3000
"""How many characters of a part are read to choose its excerpt. A third lie before the first match."""
# Stars count only as a pair around words, so that `**kwargs` and `2**8` stay.
_MARKDOWN = re.compile(
    r"(?<![\w*(,/])\*\*(?=[^\s*])(?P<bold>[^*]*[^\s*(,/])\*\*(?![\w*])|```\w* ?|`(?P<code>[^`]*)`?"
)


class Snippet(msgspec.Struct):
    segment: int
    seq: int
    role: str
    kind: str
    text: str


def excerpt(text: str, query: Query) -> str:
    """Cut out one clean line that starts just before the best match."""
    text = " ".join(clean(text).split())
    match = _best_match(text, query) or Span(0, 0)
    return around(text, match.start, LEAD_CHARACTERS, LENGTH, at_least=match.end)


def around(text: str, offset: int, lead: int, length: int, *, at_least: int = 0) -> str:
    """Cut out clean text that starts at a word, at most `lead` characters before `offset`."""
    start = 0
    if offset > lead:
        start = text.find(" ", offset - lead, offset) + 1 or offset - lead // 2
    stop = max(start + length, at_least)
    return ("…" if start else "") + clean(text[start:stop]).strip() + ("…" if stop < len(text) else "")


def without_markdown(snippet: str) -> str:
    """Drop Markdown's signs for bold and code, and keep the stars that are part of the text."""
    return _MARKDOWN.sub(lambda found: found["code"] or (found["bold"] or "").replace("`", ""), snippet)


def _best_match(text: str, query: Query) -> Span | None:
    """Find the phrase, or else the word that has the most others within sight after it."""
    if phrase := Highlighter([query.phrase]).first(text):
        return phrase
    matches = [match for word in query.words if (match := Highlighter([word]).first(text))]

    def in_sight(match: Span) -> int:
        return sum(0 <= other.start - match.start < LENGTH // 3 for other in matches)

    return max(matches, key=in_sight, default=None)


def fetch(
    house: House, parts: Iterable[tuple[str, PartKey]], query: Query
) -> dict[tuple[str, PartKey], Snippet]:
    """Read the excerpts of some parts, each named by owner and key. Of a long one, only a stretch is sent."""
    keys = defaultdict(list)
    for owner, key in parts:
        keys[owner].append(key)

    def read(owner: str) -> list[Snippet]:
        return [each for some in groups(keys[owner], 2000) for each in _read(house, owner, some, query)]

    found = in_parallel(read, keys)
    return {(owner, PartKey(each.segment, each.seq)): each for owner in found for each in found[owner]}


def _read(house: House, owner: str, keys: Sequence[PartKey], query: Query) -> list[Snippet]:
    sql = Conditions()
    statement = (
        f"SELECT segment, seq, left(p.role, 40) AS role, left(p.kind, 40) AS kind,"
        f" {_around_words(query, sql)} AS text"
        f" FROM {house.table(schema.PARTS, owner)} AS p WHERE {at_places(keys)}"
    )
    snippets = house.client.rows(Snippet, statement, sql.params, SETTINGS)
    return [msgspec.structs.replace(each, text=excerpt(each.text, query)) for each in snippets]


def _around_words(query: Query, sql: Conditions) -> str:
    """Write the stretch of a part that has the phrase or a word. A look-alike is cut from its folded line."""
    needles = [needle_of(word) for word in (query.phrase, *query.words) if word]
    words = list(map(sql.bind, needles))
    if not words:
        return cut("p.text", STRETCH)
    has_any = (
        f"multiSearchAnyCaseInsensitiveUTF8({haystack('p.text', ''.join(needles))}, [{', '.join(words)}])"
    )
    is_enough = f"length(p.text) <= {STRETCH} OR {has_any}"
    positions = ", ".join(
        f"positionCaseInsensitiveUTF8({haystack('source', needle)}, {sql.bind(needle)})" for needle in needles
    )
    source = f"if({is_enough} OR folded_lines = '', p.text, folded_lines) AS source"
    start = f"greatest(arrayFirst(n -> n > 0, [{positions}]) - {STRETCH // 3}, 1)"
    return f"substringUTF8({source}, {start}, {STRETCH})"
