"""SQL conditions on a part's text, which search, recall and the reader share.

The text index says exactly where a run of ASCII letters and digits occurs, and `non_ascii` where any other
run does. For all other text they say only where it might be, and reading the text settles it.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from memhouse_engine.base.text import fold, straightened
from memhouse_engine.house.client.endpoint import Constants
from memhouse_engine.house.rows import NOT_ASCII
from memhouse_engine.house.vocabulary import Fragment, Lookup
from memhouse_engine.query.language.parser import PLACES

IS_TOOL = "kind IN ('tool_call', 'tool_result')"
FOLDED_TEXT = (
    "arrayStringConcat(arrayMap((line, folded) -> if(folded = '', line, folded), splitByChar('\\n', text),"
    " arrayResize(splitByChar('\\n', folded_lines), countSubstrings(text, '\\n') + 1)), '\\n')"
)
"""A part's text with its folded lines put in, so that only ASCII case is left to ignore."""

_TOKEN = re.compile(r"[a-z0-9]+")
# More clues than these would narrow little, and each costs a scan of the dictionary or of `non_ascii`.
_MAX_SCANS = 4
_MAX_WHOLE_TOKENS = 32
# Given `1`, the server would drop the conditions beside it in an OR. Then it reads the text for those, and
# version 26.3 no longer ignores case.
_ANY_PART = "seq != 4294967295"
_PLACES = {
    "user": "role = 'user'",
    "assistant": "(role = 'assistant' AND kind != 'tool_call')",
    "tool": IS_TOOL,
}


def needle_of(text: str) -> str:
    """Return the form in which a text is looked for."""
    return straightened(fold(text))


def haystack(column: str, needle: str) -> str:
    """Write a column as a needle must see it. Only one with an apostrophe pays for straightening it."""
    return f"replaceAll(replaceAll({column}, '’', char(39)), '‘', char(39))" if "'" in needle else column


def is_token(text: str) -> bool:
    """Return whether a text is one run of ASCII letters and digits, as the index's tokens are."""
    return bool(_TOKEN.fullmatch(fold(text)))


def needs_no_text(text: str) -> bool:
    """Return whether `might_hold` is exact for a text."""
    return is_token(text) or bool(NOT_ASCII.fullmatch(needle_of(text)))


def any_of(conditions: Iterable[str]) -> str:
    """Write OR in a way that the server leaves alone, since the index answers only conditions as written.

    It would join four `ILIKE`s into one search that reads all the text. It would also turn `a OR (a AND b)`
    into `a`, and then fail for want of `b`.
    """
    distinct = list(dict.fromkeys(conditions))
    if len(distinct) == 1:
        return f"({distinct[0]})"
    return f"(NOT {all_of(f'NOT ({condition})' for condition in distinct)})"


def all_of(conditions: Iterable[str]) -> str:
    return f"({' AND '.join(condition for condition in conditions if condition != '1') or '1'})"


def in_places(places: Collection[str]) -> str:
    """Build the condition that a part is where `in:` asks for."""
    return "1" if len(places) == len(PLACES) else any_of(_PLACES[place] for place in sorted(places))


def has_word(token: str) -> str:
    """Build the condition that a part has a token as a whole word. The index answers it."""
    assert is_token(token)
    return f"hasAllTokens(searched, '{fold(token)}')"


def token_array(tokens: Iterable[str]) -> str:
    """Write tokens as SQL. They are too many for parameters, and safe as only letters and digits."""
    return str(sorted(set(filter(str.isalnum, tokens))) or ["_"])


@dataclass
class Conditions:
    """Writes the conditions of one statement. Of what the user typed, only tokens stand outside `params`."""

    params: Constants = field(default_factory=Constants)
    lookup: Lookup = field(default_factory=Lookup)

    def bind(self, value: str) -> str:
        name = next((name for name, bound in self.params.items() if bound == value), f"p{len(self.params)}")
        self.params[name] = value
        return name

    def holds(self, text: str) -> str:
        """Build the condition that a part has a text, in any case and in any spelling that looks the same."""
        text = needle_of(text)
        needle = self.bind(text)
        if NOT_ASCII.fullmatch(text):
            return f"position(non_ascii, {needle}) > 0"
        position = "positionCaseInsensitive" if re.search("[a-z]", text) else "position"
        if "\n" in text:
            in_folded = f"(folded_lines != '' AND {position}({haystack(FOLDED_TEXT, text)}, {needle}) > 0)"
        else:
            in_folded = f"position({haystack('folded_lines', text)}, {needle}) > 0"
        return f"({position}({haystack('text', text)}, {needle}) > 0 OR {in_folded})"

    def might_hold(self, text: str) -> str:
        """Build a condition that is true wherever `holds` is, and reads no text."""
        return all_of(self.clues(text) or [_ANY_PART])

    def clues(self, text: str) -> list[str]:
        """List what the index and the small `non_ascii` column show of each part that has a text."""
        text = needle_of(text)
        if is_token(text):
            return [self.in_a_token(Fragment(text))]
        fragments = set(_fragments(text))
        whole = {each.text for each in fragments if each.at_start and each.at_end}
        others = sorted(each for each in fragments if len(each.text) > 2 and each.text not in whole)
        clues = list(map(self.in_a_token, others[:_MAX_SCANS]))
        if whole:
            clues.append(f"hasAllTokens(searched, '{' '.join(sorted(whole)[:_MAX_WHOLE_TOKENS])}')")
        runs = NOT_ASCII.findall(text)[:_MAX_SCANS]
        return clues + [f"position(non_ascii, {self.bind(run)}) > 0" for run in runs]

    def in_a_token(self, fragment: Fragment) -> str:
        """Build a condition that holds where a part has a fragment, reading no text."""
        if tokens := self.lookup.tokens_holding(fragment):
            return f"hasAnyTokens(searched, {self.bind(tokens)})"
        return f"searched ILIKE '%{fragment.text}%'"


def _fragments(text: str) -> Iterator[Fragment]:
    """Split a folded text into runs of letters and digits. Any other ASCII character ends a token."""
    text = text.replace("'", "’")  # It may be stored curly, and then ends none.
    for run in _TOKEN.finditer(text):
        start, end = run.span()
        at_start = start > 0 and text[start - 1].isascii()
        at_end = end < len(text) and text[end].isascii()
        yield Fragment(run[0], at_start, at_end)
