"""Reading a question: what must hold, which words rank, and what time it speaks of."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import takewhile

from memhouse_engine.base.timespan import Period, split_period
from memhouse_engine.errors import UsageError
from memhouse_engine.house.house import House
from memhouse_engine.query.conditions import in_places
from memhouse_engine.query.language.parser import (
    MAX_TERMS,
    PLACES,
    Query,
    Term,
    Token,
    parse,
    query_of,
    tokenize,
)
from memhouse_engine.query.recall.lexicon import EVERYDAY_STEMS, synonyms
from memhouse_engine.query.recall.tokenizer import Word, as_word, is_stop_word, words_in
from memhouse_engine.query.recall.word_forms import stem
from memhouse_engine.query.search import spelling

MAX_LENGTH = 20_000
MAX_WORDS = 60
"""The most words that are looked up. Of more, long ones are taken, and those with digits last."""
MAX_FRAGMENTS = 16
"""With more words, none is looked for inside longer ones, since each costs a scan of the dictionary."""
MAX_CORRECTIONS = 4
CORRECTED_WEIGHT = 0.7
EVERYDAY_WEIGHT = 0.25
VARIABLE_WEIGHT = 0.3
"""For pasted words with digits. Line numbers, times and addresses differ from run to run."""

_QUESTION = re.compile(
    r"\W*(?:(?:why|what|how|where|when|which|who)\b(?:\s+\S+|['’]s){2}"
    r"|(?:did|do|does|is|are|was|were|have|has|can|should)\s+(?:we|i|you|it|the|there)\s+\S)",
    re.IGNORECASE,
)
_ASKS_WHY = re.compile(r"\b(?:why|cause[ds]?|reason|what (?:made|makes|was (?:wrong|behind|making)))\b", re.I)
_SHORT_WORD = re.compile("[a-z0-9]{3}")
_PRINTED_BY_A_PROGRAM = re.compile(
    r"(?i:error|exception|panic|fatal|warning|fail(ed|ure)?)\S{0,12} ?:|:\d+[:)]|\b(ERROR|FAIL|FAILED)\b"
)


@dataclass
class Question:
    strict: Query
    """What a session must satisfy: the filters, the quoted phrases and the `-words`."""
    text: str
    """What is asked, without filters and `-words`."""
    words: list[Word]
    period: Period | None = None
    pasted: bool = False
    """It looks like a program's output, so it is looked for in tool output as much as in talk."""

    @cached_property
    def asks_why(self) -> bool:
        return bool(_ASKS_WHY.search(self.text))

    @property
    def is_anywhere(self) -> bool:
        """Whether no `in:` narrows it, so that titles count too."""
        return len(self.strict.places) == len(PLACES)


def is_question(text: str) -> bool:
    """Say whether a text is worded as a question, and is not a few words to look for."""
    text = text.strip()
    ends_as_one = text.endswith("？") or (text.endswith("?") and " " in text)
    return ends_as_one or bool(_QUESTION.match(text))


def wants_an_answer(typed: str) -> bool:
    """Say whether what was typed into a search box is a question or a paste, and quotes no exact phrase."""
    if "\n" in typed.strip():
        return True
    terms = parse(typed, limited=False).terms
    words = " ".join(term.text for term in terms if not term.negated and not term.calls_only)
    has_subject = not all(is_stop_word(word.text) for word in words_in(words))
    return not any(term.quoted for term in terms) and is_question(words) and has_subject


def read_question(
    typed: str, now: datetime | None = None, *, piped: str = "", finds: Callable[[Query], bool] | None = None
) -> Question:
    """`finds` says whether any session matches a query. It settles what may be either syntax or text."""
    if len(typed) + len(piped) > MAX_LENGTH:
        raise UsageError(f"The question is over {MAX_LENGTH:,} characters.", "Give the part that matters.")
    now = now or datetime.now().astimezone()
    if "\n" not in piped.strip() and is_question(piped):  # A script's question, which may have filters.
        typed = f"{piped.strip()} {typed}"
        piped = ""
    tokens = [token.as_text for token in tokenize(piped)] + _disambiguated(typed, now, finds)
    query = query_of(tokens, now)
    strict = [term for term in query.terms if term.negated or term.quoted or term.calls_only]
    text = " ".join(term.text for term in query.terms if not term.negated and not term.calls_only)
    pasted = "\n" in piped.strip() or "\n" in typed.strip() or bool(_PRINTED_BY_A_PROGRAM.search(text))
    period, subject = (None, text) if pasted else split_period(text, now)
    words = words_in(subject)
    if pasted:
        words = [word if word.text.isalpha() else replace(word, weight=VARIABLE_WEIGHT) for word in words]
    elif is_question(text):
        words = [_as_spoken(word) for word in words]
    telling = [word for word in words if not is_stop_word(word.text)]
    if telling or period:
        words = telling
    return Question(replace(query, terms=strict), text, limited(words), period, pasted)


def _disambiguated(typed: str, now: datetime, finds: Callable[[Query], bool] | None) -> list[Token]:
    """Turn into text what only looks like syntax: a command's flag, or `host:port` in a paste.

    People put their own syntax before or after a paste or a sentence, so position settles most of it.
    """
    tokens = tokenize(typed)
    several_lines = "\n" in typed.strip()
    unquoted = " ".join(token.typed for token in tokens if not (token.is_phrase or token.key))
    pasted = several_lines or bool(_PRINTED_BY_A_PROGRAM.search(unquoted))
    in_sentence = is_question(unquoted)
    inside = range(_leading_syntax(tokens), len(tokens) - _leading_syntax(tokens[::-1]))
    if len(tokens) - len(inside) > MAX_TERMS:  # Too many to ask about, one by one.
        finds = None

    def is_text(at: int, token: Token) -> bool:
        if not _is_syntax(token):
            return False
        if pasted and (at in inside or (several_lines and not token.key)):
            return True
        if token.key:
            alone = query_of([token], now)
            return pasted and (bool(alone.hints) or bool(finds and not finds(alone)))
        if token.is_phrase or not at:
            return False
        if in_sentence and (at in inside or token.typed.endswith("?")):
            return True
        command = Term((f"{tokens[at - 1].typed} {token.typed}",))
        return bool(finds and finds(Query([command])))

    return [token.as_text if is_text(at, token) else token for at, token in enumerate(tokens)]


def _is_syntax(token: Token) -> bool:
    return bool(token.key) or token.negated or token.is_phrase


def _leading_syntax(tokens: Sequence[Token]) -> int:
    return len(list(takewhile(_is_syntax, tokens)))


def _as_spoken(word: Word) -> Word:
    if stem(word.text) in EVERYDAY_STEMS:
        return replace(word, weight=EVERYDAY_WEIGHT)
    return replace(word, synonyms=synonyms(word.text))


def limited(words: list[Word]) -> list[Word]:
    """Keep what one statement can look up."""
    if len(words) > MAX_WORDS:
        words = sorted(
            words, key=lambda word: (word.text.isalpha(), word.weight, len(word.text)), reverse=True
        )
    if len(words) > MAX_FRAGMENTS:
        words = [word if word.is_wide else replace(word, root="", synonyms=frozenset()) for word in words]
    return words[:MAX_WORDS]


def respelled(
    house: House, owners: Sequence[str], question: Question, unknown: Sequence[Word]
) -> tuple[Question, dict[str, str]]:
    """Try words that occur nowhere as typos, and short ones inside others, as `url` is in `parseUrl`.

    The corrections come with the question.
    """
    if question.pasted or len(question.words) > MAX_FRAGMENTS:
        return question, {}
    others = {word: replace(word, root=word.text) for word in unknown if _SHORT_WORD.fullmatch(word.text)}
    corrections = {}
    correctable = [word for word in unknown if word.weight >= 1 and spelling.CORRECTABLE.fullmatch(word.text)]
    where = dict.fromkeys(owners, in_places(question.strict.places))
    for word in correctable[:MAX_CORRECTIONS]:
        root = stem(word.text)
        typos = spelling.typos(word.text) | (spelling.typos(root) if len(root) > 5 else frozenset())
        meant = spelling.commonest(house, typos, where)
        if not meant and len(word.text) >= spelling.TWO_TYPOS:  # Only the member's own dictionary can say.
            meant = spelling.nearest(house, word.text)
        if meant and spelling.may_correct(word.text, meant):
            corrections[word.text] = meant
            others[word] = as_word(meant, word.weight * CORRECTED_WEIGHT)
    text = " ".join(corrections.get(typed.lower(), typed) for typed in question.text.split())
    return replace(question, text=text, words=[others.get(w, w) for w in question.words]), corrections
