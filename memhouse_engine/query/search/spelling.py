"""Spelling correction for search and recall, from the tokens of the text index."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from string import ascii_lowercase
from typing import TYPE_CHECKING
from unicodedata import combining, normalize

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.text import fold
from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.vocabulary import Lookup
from memhouse_engine.query.conditions import token_array
from memhouse_engine.query.language.parser import MAX_TERMS, Query
from memhouse_engine.query.sessions.part_keys import SETTINGS

if TYPE_CHECKING:
    from spellchecker import SpellChecker

CORRECTABLE = re.compile("[a-z]{4,40}")
TWO_TYPOS = 9
"""A word of this many letters may have two typos in it."""

_SHORT_WORD_LENGTH = 5
_SAMPLE_PARTS = 20
_LATIN = "".join(map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))))
_COMMON_ACCENTS = "àáâãäåçèéêëìíîïñòóôõöùúûüý"
_NEAREST = """
WITH {{word:String}} AS word, position(token, word) > 0 AS holds,
    length(token) > length(word) AND match(token, {{accented:String}}) AS accented
SELECT token FROM mergeTreeTextIndex('{}', '{}', 'words')
WHERE holds OR accented OR (abs(length(token) - length(word)) <= {{typos:UInt8}} AND match(token, '^[a-z]+$')
    AND damerauLevenshteinDistance(token, word) <= {{typos:UInt8}})
GROUP BY token
ORDER BY holds DESC, accented DESC, damerauLevenshteinDistance(token, word), sum(cardinality) DESC, token
LIMIT 1"""


def corrections(house: House, query: Query, tokens: Lookup) -> dict[str, str]:
    """Find the nearest spelling of each word of a search that none of the member's sessions has."""
    if len(query.terms) > MAX_TERMS:
        return {}
    words = [term.text for term in query.terms if not term.negated and not term.calls_only]
    correctable = [word for word in words if CORRECTABLE.fullmatch(fold(word))]
    unknown = [word for word in correctable if not tokens.has(fold(word))]
    found = in_parallel(lambda word: nearest(house, fold(word)), unknown)
    return {word: meant for word, meant in found.items() if meant and may_correct(fold(word), meant)}


def may_correct(typed: str, meant: str) -> bool:
    """Return whether a word may be a typo for another. An English word is taken as typed, but for accents."""
    return unaccented(meant) == typed or typed not in _english()


@cache
def _english() -> "SpellChecker":
    from spellchecker import SpellChecker  # It is slow to load.

    return SpellChecker(language="en")


def nearest(house: House, word: str) -> str | None:
    """Find in the member's dictionary the commonest token that differs from a word by accents or typos."""
    sql = _NEAREST.format(*schema.place(house.database, house.home.member, schema.PARTS))
    params = {"word": word, "typos": 1 if len(word) < TWO_TYPOS else 2, "accented": _with_accents(word)}
    try:
        found = house.client.column(str, sql, params)
    except AccessDenied:  # The dictionary is closed while a row policy hides some of the member's rows.
        return None
    return found[0] if found and word not in fold(found[0]) else None


def commonest(house: House, spellings: Collection[str], where: Mapping[str, str]) -> str | None:
    """Find which of some tokens is used the most, in the first few parts that have any.

    `where` has a condition on each owner's parts. It needs no dictionary, which a scoped share closes.
    """
    tokens = token_array(spellings)

    def ask(owner: str) -> list[list[str]]:
        table = house.table(schema.PARTS, owner)
        having = f"SELECT segment, seq FROM {table} WHERE hasAnyTokens(searched, {tokens}) AND {where[owner]}"
        statement = (
            f"SELECT arrayIntersect(tokens(lower(searched)), {tokens}) FROM {table}"
            f" WHERE (segment, seq) IN ({having} ORDER BY segment, seq LIMIT {_SAMPLE_PARTS})"
        )
        return house.client.column(list[str], statement, None, SETTINGS)

    uses = Counter(sorted(t for parts in in_parallel(ask, where).values() for part in parts for t in part))
    return uses.most_common(1)[0][0] if uses else None


def typos(word: str) -> frozenset[str]:
    """Return the spellings that are one accent, swap, or dropped, added or changed letter away from the word.

    Only the first two apply to a short word or to a first letter, where the others mostly give another word.
    """
    found = set()
    for at, letter in enumerate(word):
        head = word[:at]
        rest = word[at + 1 :]
        found.add(head + rest[:1] + letter + rest[1:])
        found.update(head + accented + rest for accented in _COMMON_ACCENTS if unaccented(accented) == letter)
        if len(word) < _SHORT_WORD_LENGTH:
            continue
        found.update(head + letter + other + rest for other in ascii_lowercase)
        if head:
            found.add(head + rest)
            found.update(head + other + rest for other in ascii_lowercase)
    return frozenset(found - {word})


def unaccented(word: str) -> str:
    return "".join(letter for letter in normalize("NFD", word) if not combining(letter))


def _with_accents(word: str) -> str:
    """Build a regular expression for a word with any accents on its letters."""
    forms = ("".join(other for other in _LATIN if unaccented(other) == letter) for letter in word)
    return f"^{''.join(f'[{letter}{accented}]' for letter, accented in zip(word, forms, strict=True))}$"
