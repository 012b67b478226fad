"""Splitting text into words, in the same way for a question and for what may answer it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix

from memhouse_engine.base.text import fold
from memhouse_engine.house.rows import NOT_ASCII
from memhouse_engine.query.recall.lexicon import STOP_WORDS
from memhouse_engine.query.recall.word_forms import forms, stem
from memhouse_engine.query.search.spelling import unaccented

MAX_WORD_LENGTH = 64
MIN_ROOT_LENGTH = 4
FRAGMENT = 0.4
"""What a word counts for inside a longer one."""
PIECE_WEIGHT = 0.5
"""The weight of a piece of something that was typed as one: `user` in `getUserProfile`."""

# Thai, Lao, Burmese, Khmer, kana, Chinese characters and Hangul, in which spaces do not mark off the words.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
)
# Accents and vowel signs, which Python does not take for letters.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
RUN = re.compile(rf"[^\W_{_UNSPACED}]+(?:[{_MARKS}]+[^\W_{_UNSPACED}]*)*|[{_UNSPACED}]+")
"""Matches letters and digits that stand together."""

_ASCII_RUN = re.compile("[A-Za-z0-9]+")
_HASH = re.compile("[0-9a-f]{6,}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_HIRAGANA = re.compile(r"[\u3041-\u309f]+")


@dataclass(frozen=True)
class Word:
    text: str
    """It is folded."""
    forms: frozenset[str]
    """The whole words that stand for it."""
    root: str
    """What a longer word must hold to count as a fragment. It is empty if none does."""
    weight: float = 1
    is_name: bool = False
    """It was typed with a capital."""
    synonyms: frozenset[str] = frozenset()
    """They count as a fragment does."""

    @property
    def is_wide(self) -> bool:
        """Whether it has no ASCII in it. Then its root is all that its forms have in common."""
        return bool(NOT_ASCII.fullmatch(self.text))


def as_word(typed: str, weight: float = 1) -> Word:
    text = fold(typed)
    if NOT_ASCII.fullmatch(text):
        # With no stemmer for the language, a word's start stands for it.
        return Word(text, frozenset([text]), text[: min(max(len(text) - 2, 4), 6)], weight)
    plain = unaccented(text)
    root = commonprefix([plain, stem(plain)])  # noqa: RUF071
    if len(root) < MIN_ROOT_LENGTH or not _ASCII_RUN.fullmatch(root):
        root = ""
    spellings = forms(plain)
    if not typed.isascii():
        endings = ("", "s", "e", "es", "n", "en")
        spellings |= {spelling + ending for spelling in (text, typed.lower()) for ending in endings}
    return Word(text, spellings, root, weight, is_name=not typed.islower() and typed.isalpha())


def runs_in(text: str) -> list[str]:
    return (_ASCII_RUN if text.isascii() else RUN).findall(text)


def pieces(run: str) -> list[str]:
    """Split a run into an identifier's parts or, in a script without spaces, into overlapping pairs."""
    if run.isascii():
        return [run] if _HASH.fullmatch(run) else _HUMP.findall(run)
    if _IS_UNSPACED.match(run):
        run = fold(run)
        return [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return [run]


def is_stop_word(text: str) -> bool:
    """Say whether a folded word tells nothing of a subject."""
    if text.isascii() or _IS_UNSPACED.match(text):
        return text in STOP_WORDS or bool(_HIRAGANA.fullmatch(text))
    return len(text) < 3


def has_stop_word(words: Sequence[str]) -> bool:
    """Say whether some words were typed as one speaks, and not as things to look for."""
    return any(fold(word) in STOP_WORDS for word in words)


def words_in(text: str) -> list[Word]:
    """List a text's words, each once in whichever form comes first, with the pieces of its identifiers."""
    found: dict[str, Word] = {}
    for run in dict.fromkeys(runs_in(text)):
        weights = {piece: PIECE_WEIGHT for piece in pieces(run) if len(piece) > 2 or not piece.isascii()}
        if len(run) <= 2 or not _IS_UNSPACED.match(run):
            weights[run] = 1
        for typed, weight in weights.items():
            key = stem(fold(typed))
            if len(typed) <= MAX_WORD_LENGTH and (key not in found or found[key].weight < weight):
                word = as_word(typed, weight)
                # Whatever has `GitHub` has `hub`, which must not be taken for the rarer.
                found[key] = replace(word, forms=word.forms | {fold(run)}) if run.isascii() else word
    return list(found.values())
