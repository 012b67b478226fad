"""Random-looking values near a word for a password. They are flagged by `scan`, and never masked."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from memhouse_engine.secrets.classifier import Verdict, judge_unlabelled
from memhouse_engine.secrets.excerpt import Excerpt
from memhouse_engine.secrets.heuristics import UUID, Texture, texture
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.prose import PASSWORD_WORDS, any_of, is_inside_a_word
from memhouse_engine.secrets.rule import Secret, for_text, linear
from memhouse_engine.secrets.values import Value

WINDOW_BYTES = 120
"""In bytes to each side of the word."""

_CANDIDATE = for_text(
    r"(?<![\w!#$%&*+@^~/.\\-])[A-Za-z0-9!#%*+@^][A-Za-z0-9!#$%&*+@^~_/.-]{6,126}[A-Za-z0-9!#$%*+@^]=*"
)
_NEXT_FIELD = for_text(r'"[,}\]]+\s*\{?"\w+":')
_ID = for_text(
    r"[0-9a-f]{7,12}|[0-9a-f]{40}|[a-z]{1,8}[_-][0-9A-Za-z]{17,}|.*/.*[./].*"
    r"|.*[/@.][0-9a-f]{7,}|[A-Z]+[-_].*|[0-9]+m[A-Z][a-z]+|[-dl][rwx-]{9}|[0-9]+x[0-9]+\w*|.*[0-9]{4}-[0-9]{2}.*"
)
"""A commit, a prefixed id, a path, a constant, a colour code, a file's mode, a size or a date."""


@cache
def _words() -> Any:
    others = r" pwd?[ :=]|(?i:cred(?:ential)?s[ :]|(?:api|access|secret)[ _-]?key|secret[ :=])"
    return linear(f"{any_of(PASSWORD_WORDS)}|{others}".encode())


def find(data: bytes) -> Iterator[Secret]:
    covered = 0
    is_suspect = lru_cache(_is_suspect)  # Excerpts overlap.
    for word in _words().finditer(data):
        if word.start() < covered:
            continue
        excerpt = Excerpt(data, word.start(), before=WINDOW_BYTES, after=2 * WINDOW_BYTES)
        if is_inside_a_word(excerpt):
            continue
        covered = word.start() + WINDOW_BYTES // 4
        text = excerpt.text
        # Another field of the record is not near, however few bytes away.
        start = max((field.end() for field in _NEXT_FIELD.finditer(text, 0, excerpt.at)), default=1)
        field = _NEXT_FIELD.search(text, excerpt.at)
        start = 0 if word.start() <= WINDOW_BYTES and start == 1 else start
        for candidate in _CANDIDATE.finditer(text, start, field.start() if field else len(text)):
            between = text[min(candidate.end(), excerpt.at) : max(candidate.start(), excerpt.at)]
            is_in_sentence = "\n" not in between and ". " not in between
            if len(between) <= WINDOW_BYTES and is_suspect(candidate[0], is_in_sentence=is_in_sentence):
                value = excerpt.value(*candidate.span())
                yield Secret(value.start, value.end, "near-password", sure=False)


def _is_suspect(text: str, *, is_in_sentence: bool) -> bool:
    if _ID.fullmatch(text) or UUID.search(text):
        return False
    is_chosen = is_in_sentence and re.fullmatch(r"[A-Za-z]{4,}_?[0-9]+[a-z]?[!@#$%*]*", text)
    is_likely = is_chosen or (texture(text) is Texture.RANDOM and re.search(r"[0-9]|^[A-Za-z]+$", text))
    value = Value(0, text.encode(), literal=True)
    return bool(is_likely) and judge_unlabelled(value, Holds.PASSWORD) is not Verdict.NO
