"""Choosing the agent's own explanation of a change, from what it said in that turn."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

MAX_REASON = 400
_MIN_HEADLINE = 25
_OPENING_LINES = 3
_HEADLINE_LINES = 8
"""Past a reply's opening only a report of a change is a headline, and past these lines nothing is."""
_MIN_SUBJECT_WORDS = 2
_MIN_PROSE = 20
"""Bytes outside inline code, so that a list of files is no explanation."""
_MIN_SCORE = 1.5
_MIN_RELEVANCE = 1
"""Of a passage that neither comes just before the edit nor concludes the turn."""
_CODE_BLOCK = re.compile(r"(?ms)^ *```.*?(?:^ *```|\Z)")
_PASSAGE = re.compile(r"(?m)^[ \t]*(?:[-*•>] |\d+[.)] |(?![-*•>] |\d+[.)] ))(?![|#])(\S.*)")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) +(?=[^a-z])")
_NARRATION = re.compile(
    r"(?i)\W*(?:(?:now|next|first|then|finally|also|good|great|perfect|ok(?:ay)?|alright)\b\W*)*"
    r"(?:let me|let'?s|i['’]?ll|i['’]m \w+ing|i am \w+ing|i will|i need to|i (?:have|see|can see|understand)"
    r"|here(?:['’]s| is| are)"
    r"|we need to|time to|want me|would you|shall i|should i|(?:add|updat|check|runn|verify|look|read)ing\b)"
    r"|\W*(?:now|next) (?:step|add|update|fix|create|remove|the|for|run|wire|write|i"
    r"|apply|use|make|change|replace|implement|move|rename|handle)\b"
)
_ERRAND = re.compile(
    r"(?i)\b(?:let me|i['’](?:ll|m)|i (?:will|am|need to))(?: (?:also|now|first|just|then|\w+ly|do\w*))*"
    r" (?:(?:re-?)?(?:run|check|verif|test)|look|read|inspect|confirm|push|commit|wait|watch|see|at the|one)"
    r"|\b(?:checkout|worktree|working tree|branch) (?:is|was|has)\b|\bbranch before\b"
    r"|\bpass(?:es|ed) (?:\S+ ){0,4}(?:tests?|checks?|suite)\b"
)
"""The agent's own doings, which explain no code even where they give a cause."""
_OPENER = re.compile(
    r"(?i)(?:(?:done|good|great|perfect|excellent|ok(?:ay)?|fixed|right)(?:[.!,]| [-—–]) +)+"
)
_STATUS = re.compile(
    r"(?i)\b(?:tests?|checks?|lint|build|ci|suite)\b[^.]{0,60}\b(?:pass(?:es|ed|ing)?|green|clean|running)\b"
    r"|\b(?:pushed|committed|rebased|published|pull request|PR|verified with|validation:)(?![a-z])|https?://|^::"
    r"|^the (?:\w+ )?diff (?:is|has|only)\b|^(?:created|filed|opened) (?:issue |ticket )?\W*(?:[a-z]+-|#)\d"
)
_CAUSE = re.compile(
    r"(?i)\b(?:because|so that|so (?:the|it|a|an|we|they|no|any|\S+ (?:can|is|are|does|no))|otherwise|since"
    r"|to (?:avoid|prevent|ensure|keep|stop)|instead of|rather than|root cause|caus(?:es|ed|ing)|prevents?"
    r"|the (?:bug|problem|issue|cause|reason) (?:is|was)|avoids?|ensures?|which means|no longer|previously"
    r"|would (?:have|be|fail|break))\b"
)
_EFFECT = re.compile(
    r"(?i)\b(?:now|fix(?:es|ed)?|add(?:s|ed)|remov(?:es|ed)|chang(?:es|ed)|replac(?:es|ed))\b"
)
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*•>]|\d+[.)]) ")
_REPORT = re.compile(
    r"(?:(?:I|We)(?:['’]ve| have)? (?:\w+ly |also |now )?)?"
    r"(?i:(?!un|mixed|detailed|based|related)[a-z]{2,}[^\We]ed|made|built|wrote|rewrote|split|set up)"
    r" (?![-—–(])"
)
"""The start of a sentence that tells what was done."""
_NO_HEADLINE = re.compile(
    r"(?i)(?:sorry|apolog\w+|thanks?|(?:good|great|nice|fair) (?:catch|point|question|call|idea)"
    r"|i(?:['’]m| am| think| understand| now| apologi[sz]e| was wrong| agree)|my (?:mistake|bad|apologies)"
    r"|(?:option|approach|step|phase|alternative) \w|if|feel free|please|note|it|they|so|but"
    r"|(?:this|that|these|those)(?:['’]s| is| are| was| were| \w+(?:[^\Ws]s|ed)| will| should| way))\b"
)
"""Words for the user, a choice on offer, or a sentence that needs the one before."""
_YOU = re.compile(r"(?i)\byour?\b")
_EMPTY_WORD = re.compile(
    r"(?i)all|and|are|the|was|were|has|have|had|been|now|not|for|with|that|this|both|yes|just|there|what|its"
    r"|every\w*|already|also|still|again|here|should|zero|good|news|great|right|fine|done|ready|clean|green"
    r"|place|\w+ly|(?:add|appl|address|chang|check|complet|fail|finish|fix|focus|implement|lint|look|pass"
    r"|refactor|resolv|success|test|updat|verif|work|expect|compil|build)(?:e?[sd]?|ing|ied|y|er|ation|ful)"
    r"|(?:bug|code|error|file|issue|output|plan|problem|summary|task|warning|comment|unit|integration)s?"
)
"""It could be said at the end of any session."""
_INLINE_CODE = re.compile(r"`[^`]*`|\*\*|\[[^][]*\]\([^()]*\)")
_FILE = re.compile(
    r"(?<![\w.-])[\w-]+\.(?:py|go|rs|[jt]sx?|java|kt|rb|c|h|cpp|cs|swift|php|sh|mdx?|ya?ml|toml)\b"
)
_NAME = re.compile(r"[^\W\d][\w-]{3,}")
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]{4,}")


@dataclass(frozen=True)
class Reply:
    seq: int
    text: str
    is_conclusion: bool = False
    min_relevance: float = 0
    """How much a passage must share with the code, if the reply may be about something else."""


@dataclass
class _Passage:
    reply: Reply
    text: str
    terms: set[str]
    files: set[str]
    score: float
    """How much it reads like an explanation, whatever it is of."""


def terms_of(text: str) -> set[str]:
    """Identifiers as they are, and the stems of the words in them."""
    names = {name for name in _NAME.findall(text) if "_" in name or not name[1:].islower()}
    return names | {word.lower()[:6] for word in _WORD.findall(text)}


def is_narration(text: str) -> bool:
    """Whether it only announces the next step, as "Now add the test:" does."""
    text = text.strip()
    announces = bool(_NARRATION.match(text)) or text.rstrip("*_").endswith(":")
    return bool(_ERRAND.search(text)) or (announces and not _CAUSE.search(text))


def headline(reply: str) -> str:
    """The first sentence of a reply that tells an outcome to someone who has read nothing else, if any."""
    sentences = []
    lines = islice(_PASSAGE.finditer(_CODE_BLOCK.sub("", reply)), _HEADLINE_LINES)
    for number, line in enumerate(() if reply.lstrip().startswith("{") else lines):
        is_detail = number >= _OPENING_LINES or bool(_LIST_ITEM.match(line[0]))
        for sentence in _SENTENCE_END.split(_without_opener(line[1].replace("**", ""))):
            if _stands_alone(sentence[:MAX_REASON], is_detail=is_detail):
                sentences.append(sentence[:MAX_REASON])
    return next((one for one in sentences if not _STATUS.search(one)), "".join(sentences[:1]))


def _stands_alone(sentence: str, *, is_detail: bool) -> bool:
    """An item of a list or a later line counts only if it tells of a change."""
    if is_narration(sentence) or _NO_HEADLINE.match(sentence) or sentence.endswith(("?", "？")):
        return False
    is_whole = (
        sentence.endswith((".", "!", "。", "！")) and len(sentence.encode(errors="replace")) >= _MIN_HEADLINE
    )
    is_statement = is_whole and (not is_detail or " now " in sentence) and not _YOU.search(sentence)
    if not (_REPORT.match(sentence) or is_statement):
        return False
    words = re.findall(r"[\u3040-\u9fff]{2}|[^\W\d]{3,}", sentence)
    return sum(not _EMPTY_WORD.fullmatch(word) for word in words) >= _MIN_SUBJECT_WORDS


def _without_opener(line: str) -> str:
    return line[opener.end() if (opener := _OPENER.match(line)) else 0 :].strip()


class Reasons:
    """The passages of one turn's replies. Each is quoted as it was stored."""

    def __init__(self, replies: Iterable[Reply]) -> None:
        self._passages = [passage for reply in replies for passage in _passages(reply)]
        self._frequency = Counter(term for passage in self._passages for term in passage.terms)

    def of(self, path: str, lines: Sequence[str], seq: int | None) -> str:
        """The best explanation of the edit at `seq`, which changed these lines. It may be empty.

        With no `path` and `seq`, it is of the whole turn.
        """
        name = path.rpartition("/")[2]
        terms = terms_of("\n".join([name, *lines[:200]])[:20_000])
        replies = (passage.reply.seq for passage in self._passages if passage.reply.seq >= 0)
        just_before = max((said for said in replies if seq is not None and said < seq), default=None)

        def score(passage: _Passage) -> float:
            shared = sum(map(self._weight, passage.terms & terms))
            relevance = min(shared, 4) + 1.5 * bool(name and name in passage.text)
            is_of_another = bool(passage.files) and name not in passage.files
            is_near = passage.reply.seq == just_before and not passage.reply.is_conclusion
            is_aside = _NARRATION.match(passage.text) or not (is_near or passage.reply.is_conclusion)
            if relevance < max(passage.reply.min_relevance, _MIN_RELEVANCE if is_aside else 0):
                return 0
            sums_up = seq is None and passage.reply.is_conclusion
            return passage.score + relevance + is_near + sums_up - 1.5 * is_of_another

        best = max(self._passages, key=score, default=None)
        return best.text if best and score(best) >= _MIN_SCORE else ""

    def _weight(self, term: str) -> float:
        """An identifier counts for more than a word, and either for less if many passages have it."""
        is_word = term.islower() and "_" not in term
        return (0.6 if is_word else 1.5) / math.sqrt(self._frequency[term])


def _passages(reply: Reply) -> Iterator[_Passage]:
    is_first = True
    for line in _PASSAGE.findall(_CODE_BLOCK.sub("", reply.text)):
        for text in _without_narration(_without_opener(line)):
            if len(_INLINE_CODE.sub("", text).encode(errors="replace")) >= _MIN_PROSE:
                score = 2.0 * bool(_CAUSE.search(text)) + 0.5 * bool(_EFFECT.search(text))
                score += reply.is_conclusion * (1.5 if is_first else 0.75) - 2.5 * bool(_STATUS.search(text))
                score -= 1.0 * bool(_NARRATION.match(text))
                is_first = False
                yield _Passage(
                    reply,
                    text,
                    terms_of(text),
                    set(_FILE.findall(text)),
                    score + 0.5 * (not reply.is_conclusion),
                )


def _without_narration(paragraph: str) -> Iterator[str]:
    """Stretches of whole sentences, each short enough to quote."""
    start = 0
    end = 0
    stops = [
        *((stop.start(), stop.end()) for stop in _SENTENCE_END.finditer(paragraph)),
        (len(paragraph),) * 2,
    ]
    at = 0
    for stop, following in stops:
        sentence = paragraph[at:stop]
        is_left_out = is_narration(sentence) or sentence.endswith("?")
        if is_left_out or stop - start > MAX_REASON:
            yield paragraph[start:end][:MAX_REASON]
            start = following if is_left_out else at
        end = start if is_left_out else stop
        at = following
    yield paragraph[start:end][:MAX_REASON]
