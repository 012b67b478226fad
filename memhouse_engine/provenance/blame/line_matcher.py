"""Finding the lines of an edit in a text, wherever they now stand and however they are indented."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from memhouse_engine.editors.kit.edits.diffs import GAP, FileChange
from memhouse_engine.provenance.blame.reflow import TokenIndex, Tokens

_TRIVIAL = re.compile(r"\W*(else|end|fi|done|esac|try|finally|pass|break|continue|return|default)?\W*")
_NOT_WORD = re.compile(r"[\W_]+")
_MAX_PAIRS = 400
"""A line that repeats more than this allows is paired in order, and not each with each."""
_MIN_FRAGMENT_WEIGHT = 12
_MAX_HOLDING = 200


def key_of(line: str) -> str:
    """A line without its white space, which is what is compared."""
    return "".join(line.split())


def is_trivial(key: str) -> bool:
    return len(key) < 40 and bool(_TRIVIAL.fullmatch(key))


def weight_of(key: str) -> int:
    """Its letters and digits, in bytes: a measure of how unlikely a chance match is."""
    return len(_NOT_WORD.sub("", key).encode(errors="replace"))


@dataclass(slots=True)
class Line:
    key: str
    changed: bool = True
    """If not, it is only context."""
    partial: bool = False
    """The edit wrote only a part of it."""


class Text:
    """The lines that are not blank of a file, or of one side of a diff. An empty key marks a gap."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.weights = [weight_of(line.key) for line in lines]
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, line in enumerate(lines):
            if line.key and not is_trivial(line.key):
                self.places[line.key].append(place)

    def key_at(self, place: int) -> str:
        return self.lines[place].key if 0 <= place < len(self.lines) else ""

    @cached_property
    def tokens(self) -> TokenIndex:
        return TokenIndex([line.key for line in self.lines])

    @cached_property
    def _keys(self) -> str:
        return "\n".join(["", *self.places, ""])

    def holding(self, piece: str) -> list[str]:
        """The first few keys of which this is a part."""
        keys: list[str] = []
        end = 0
        while len(keys) < _MAX_HOLDING and (at := self._keys.find(piece, end)) >= 0:
            end = self._keys.index("\n", at)
            keys.append(self._keys[self._keys.rindex("\n", 0, at) + 1 : end])
        return keys


@dataclass(slots=True)
class Run:
    """Lines that follow each other both in the text and in the edit."""

    places: range
    """In the text."""
    lines: Sequence[Line]
    """The edit's."""
    start: int
    """In the edit."""
    weight: int


def side(diff: Sequence[str], sign: str) -> list[Line]:
    """The text after a change for `+`, and before it for `-`.

    Where lines only change places, a diff may take any of them for the one that moved. So all count.
    """
    signs = "".join(line[0] for line in diff)
    reordered = range(0)
    if signs.count("+") == signs.count("-") and (changed := re.search(r"[+-].*[+-]", signs)):
        added, removed = (sorted(line[1:] for line in diff if line[0] == each) for each in "+-")
        reordered = range(*changed.span()) if added == removed else reordered
    lines = []
    for index, line in enumerate(diff):
        if line == GAP:
            lines.append(Line("", changed=False))
        elif line[0] in (sign, " ") and (key := key_of(line[1:])):
            lines.append(Line(key, changed=line[0] == sign or index in reordered))
    return lines


def reflowed(lines: list[Line], text: Text) -> list[Line]:
    """An edit's lines, with those that the text has in another layout replaced by the text's own."""
    missing = [bool(line.key) and line.key not in text.places and not is_trivial(line.key) for line in lines]
    if not any(missing):
        return lines
    tokens = Tokens([line.key for line in lines])
    result = []
    index = 0
    while index < len(lines):
        found = text.tokens.find(tokens, index) if any(missing[index : index + 2]) else None
        if not (found and any(missing[index : found[0]])):
            result.append(lines[index])
            index += 1
            continue
        stop, places = found
        starts = text.tokens.starts
        shift = tokens.starts[index] - starts[places.start]
        for place in places:
            sources = tokens.overlapping(
                starts[place] + shift, max(starts[place + 1], starts[place] + 1) + shift
            )
            result.append(Line(text.key_at(place), any(lines[source].changed for source in sources)))
        index = stop
    return result


def runs_of(lines: Sequence[Line], text: Text) -> list[Run]:
    """Where an edit's lines are in a text. One that the text has twice goes to its longest run."""
    runs = sorted(_all_runs(lines, text), key=lambda run: run.weight, reverse=True)
    best: dict[int, int] = {}
    kept = []
    for run in runs:
        within = range(run.start, run.start + len(run.lines))
        # The ends of two runs may overlap by a `}`, so a run is lost only if all of it is taken.
        free = [best.setdefault(index, run.weight) == run.weight for index in within]
        if any(free):
            run.lines = [
                line if is_free else Line(line.key, changed=False)
                for line, is_free in zip(run.lines, free, strict=True)
            ]
            kept.append(run)
    return kept


def _all_runs(lines: Sequence[Line], text: Text) -> Iterator[Run]:
    shared = defaultdict(list)
    for index, line in enumerate(lines):
        if line.key in text.places:
            shared[line.key].append(index)
    seen: set[tuple[int, int]] = set()
    for key, indexes in shared.items():
        places = text.places[key]
        few = len(indexes) * len(places) <= _MAX_PAIRS
        for index, place in product(indexes, places) if few else zip(indexes, places, strict=False):
            shift = place - index
            if (index, shift) in seen:
                continue
            start = index
            while start and lines[start - 1].key and lines[start - 1].key == text.key_at(start - 1 + shift):
                start -= 1
            stop = index + 1
            while stop < len(lines) and lines[stop].key and lines[stop].key == text.key_at(stop + shift):
                stop += 1
            seen.update((inner, shift) for inner in range(start, stop))
            weight = sum(text.weights[start + shift : stop + shift])
            yield Run(range(start + shift, stop + shift), lines[start:stop], start, weight)


def completed(change: FileChange, sign: str, text: Text, earlier: Collection[str]) -> list[Line]:
    """A side of a change, with each piece of a line replaced by the text's line that it is a piece of.

    `earlier` are lines that are known to have been in the file. A piece counts if undoing the change gives
    one of those, or else if it is long and only one line has it.
    """
    lines = side(change.diff, sign)
    if not change.fragment:
        return lines
    stretches = zip(
        _stretches(lines), _stretches(side(change.diff, "-" if sign == "+" else "+")), strict=True
    )
    whole: list[Line] = []
    for stretch, other in stretches:
        if len(stretch) == 1 and len(other) == 1 and stretch[0].changed:
            piece = stretch[0].key
            holding = [key for key in text.holding(piece) if key != piece]
            for key in holding:
                if key.replace(piece, other[0].key) in earlier:
                    whole += [Line(key, partial=True), Line("", changed=False)]
        if stretch:
            stretch[0] = _widened(stretch[0], text, before=True, after=len(stretch) == 1)
            stretch[-1] = _widened(stretch[-1], text, before=False, after=True)
        whole += [*stretch, Line("", changed=False)]
    return whole


def _stretches(lines: list[Line]) -> list[list[Line]]:
    stretches: list[list[Line]] = [[]]
    for line in lines:
        if line.key:
            stretches[-1].append(line)
        else:
            stretches.append([])
    return stretches


def _widened(line: Line, text: Text, *, before: bool, after: bool) -> Line:
    if line.key in text.places or weight_of(line.key) < _MIN_FRAGMENT_WEIGHT:
        return line
    holding = text.holding(line.key)
    if len(holding) != 1:
        return line
    head, _, tail = holding[0].partition(line.key)
    splits_word = (line.key[-1] + tail[:1]).isalnum() and bool(tail)
    if (head and not before) or (tail and not after) or splits_word:
        return line
    return Line(holding[0], line.changed, partial=True)
