"""How closely a text follows a question: which of its words it has, how often, and in what order."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import NamedTuple

from memhouse_engine.base.text import fold
from memhouse_engine.query.recall.tokenizer import FRAGMENT, RUN, Word, pieces, runs_in

OTHER_FORM = 0.8
"""What a word counts for in another form than the one typed."""
TF_SATURATION = 1.5

_SPLIT_AT_RUNS = re.compile(f"({RUN.pattern})")


class WordMatch(NamedTuple):
    """One of the words that rank, as a text spells it."""

    word: int
    """Its index among them."""
    strength: float
    spelling: str


@dataclass
class TextMatch:
    """What a text has of a question. The shares go from 0 to 1."""

    found: list[WordMatch] = field(default_factory=list)
    coverage: float = 0
    """The share of the question that the text holds, by IDF."""
    frequency: float = 0
    """The same, with each word counting for more the more often it occurs."""
    order: float = 0
    """The share of the question's pairs of neighbouring words, common ones too, that it repeats."""

    @property
    def spellings(self) -> list[str]:
        """The words that it has, each as it first spells it."""
        first = {found.word: found.spelling for found in reversed(self.found)}
        return list(dict.fromkeys(first[found.word] for found in self.found))


@dataclass
class Scan:
    """Where a text has a question's words, so that any stretch of it is measured without reading it again."""

    matcher: "Matcher"
    offsets: list[int] = field(default_factory=list)
    found: list[WordMatch] = field(default_factory=list)
    pairs: list[tuple[int, tuple[str, str]]] = field(default_factory=list)
    """The question's pairs that it repeats, each with its offset."""

    def between(self, start: int, stop: int) -> list[WordMatch]:
        return self.found[bisect_left(self.offsets, start) : bisect_left(self.offsets, stop)]

    def match(self, start: int, stop: int) -> TextMatch:
        matcher = self.matcher
        if not (found := self.between(start, stop)):
            return TextMatch()
        counts = Counter([each.word for each in found])
        frequency = matcher.share({word: n / (n + TF_SATURATION) for word, n in counts.items()})
        pairs = {pair for offset, pair in self.pairs if start <= offset < stop}
        return TextMatch(found, matcher.coverage(found), frequency, len(pairs) / (len(matcher.pairs) or 1))


class _Run(NamedTuple):
    pieces: list[str]
    """Each as the question spells it, if it is a form of one of its words."""
    found: list[WordMatch]


class Matcher:
    """Finds a question's words in texts. Each different run of letters is worked out once."""

    def __init__(self, question: str, words: Sequence[Word], shares: Sequence[float]) -> None:
        """`shares` has each word's share of the question."""
        self.shares = shares
        by_share = sorted(zip(shares, words, strict=True), key=lambda pair: pair[0], reverse=True)
        self.rarest_first = [word.root or word.text for share, word in by_share if share]
        self._words = words
        self._by_form = {form: i for i, word in reversed(list(enumerate(words))) for form in word.forms}
        self._by_form |= {word.text: i for i, word in enumerate(words)}
        self._by_synonym = {other: i for i, word in enumerate(words) for other in word.synonyms}
        self._roots = [(i, word.root) for i, word in enumerate(words) if word.root]
        asked = [piece for run in runs_in(question) for piece in self._split(run).pieces]
        self.pairs = set(pairwise(asked))
        self._asked = {*asked, *self._by_synonym}
        self._markers = re.compile("|".join(re.escape(marker) for word in words for marker in _markers(word)))
        self._runs: dict[str, _Run | None] = {}

    def match(self, text: str) -> TextMatch:
        return self.scan(text).match(0, len(text))

    def scan(self, text: str) -> Scan:
        stretches = _SPLIT_AT_RUNS.split(text)
        runs = stretches[1::2]
        offsets = list(accumulate(map(len, stretches)))[::2]
        for unseen in set(runs).difference(self._runs):
            folded = fold(unseen)
            is_relevant = folded in self._asked or self._markers.search(folded)
            self._runs[unseen] = self._split(unseen) if is_relevant else None
        scan = Scan(self)
        chain: list[str] = []
        last = -1
        for position, run in [(at, run) for at, run in enumerate(map(self._runs.get, runs)) if run]:
            chain = chain[-1:] + run.pieces if position == last + 1 else run.pieces
            last = position
            if len(chain) > 1:
                scan.pairs += [(offsets[position], pair) for pair in pairwise(chain) if pair in self.pairs]
            scan.found += run.found
            scan.offsets += [offsets[position]] * len(run.found)
        return scan

    def share(self, strengths: dict[int, float]) -> float:
        return sum([self.shares[word] * strength for word, strength in strengths.items()])

    def coverage(self, found: Iterable[WordMatch]) -> float:
        return self.share(_strongest(found))

    def weight(self, found: Iterable[WordMatch]) -> float:
        """Count the different words, each by its weight and strength, however rare it is."""
        return sum(self._words[word].weight * strength for word, strength in _strongest(found).items())

    def _split(self, run: str) -> _Run:
        split = _Run([], [])
        for piece in pieces(run):
            found = self._find(piece)
            is_form = found and found.strength > FRAGMENT
            split.pieces.append(self._words[found.word].text if found and is_form else fold(piece))
            split.found.extend([found] if found else [])
        # The question may have an identifier whole, as well as in pieces.
        whole = self._find(run) if len(split.pieces) > 1 and run.isascii() else None
        if whole and all(found.word != whole.word for found in split.found):
            split.found.insert(0, whole)
        return split

    def _find(self, spelling: str) -> WordMatch | None:
        text = fold(spelling)
        if (i := self._by_form.get(text)) is not None:
            return WordMatch(i, 1 if text == self._words[i].text else OTHER_FORM, spelling)
        for i, root in self._roots:
            if root in text:
                return WordMatch(i, OTHER_FORM if self._words[i].is_wide else FRAGMENT, spelling)
        return WordMatch(self._by_synonym[text], FRAGMENT, spelling) if text in self._by_synonym else None


def _strongest(found: Iterable[WordMatch]) -> dict[int, float]:
    # Of a word's matches, the strongest is sorted last.
    return {word: strength for word, strength, _ in sorted(found)}


def _markers(word: Word) -> set[str]:
    """Give a few texts of which every form or fragment of a word holds one."""
    by_start: dict[str, list[str]] = {}
    for form in (*word.forms, word.root or word.text):
        by_start.setdefault(form[:3], []).append(form)
    return {commonprefix(forms) for forms in by_start.values()}  # noqa: RUF071
