"""Titles and sentences, shortened to be said aloud."""

import re

from memhouse_engine.base.text import one_line

_MAX_TOPIC = 50
_MAX_OUTCOME = 90
_MIN_CLAUSE = 30
_LONG_ADDRESS = re.compile(r"(?:https?://|(?<!\S)[@~]?/)(?:[^\s/]+/){2,}([^\s/]+)/?")
_UNSPOKEN = re.compile(r"https?://(?:www\.)?|^(?:/[\w:-]+ )+(?=[^\s/]+ \S+ \S)")
_REQUEST = re.compile(
    r"(?i)^(?:(?:ok(?:ay)?|so|hey|please|(?:can|could|would) you|let['’]s|i(?: want|['’]d like) you to),? )+"
    r"(\S+ \S.*?)\??$"
)
_LEAD = re.compile(
    r"^(?:(?:Yes|No|Also)(?:,| [-—–])? (?=the |we |I |\w+ed )|(?:The )?(?:Problem|Fix|Summary|Result): "
    r"|I(?:['’]ve| have)? (?:\w+ly |also |now )*(?=[a-z]+ed |made |set up ))+([a-z]+ )?"
)
_ASIDE = re.compile(r" \([^()]*\)(?=[ .,:]|$)| successfully\b")
_CLAUSE_END = re.compile(
    r"; | [-—–] |, (?:and|but|\w+ing) |,? (?:so|because|which|instead of|rather than|by \w+ing|and \w+ed) "
)
_STEM = re.compile(r"\b\w{4,5}")
_LOOSE_END = re.compile(
    r"(?i)(?: (?:a|an|the|and|or|but|of|to|in|on|for|with|that|is|are|if|at|from))*[ ,.:;-]*$"
)


def repeats(subject: str, title: str) -> bool:
    """Whether a title has at least two thirds of the words of a commit's subject."""
    stems, known = (set(_STEM.findall(text.lower())) for text in (subject, title))
    return len(stems) > 1 and 3 * len(stems & known) >= 2 * len(stems)


def topic(title: str, limit: int = _MAX_TOPIC) -> str:
    """A title that is a first prompt, without its commands, addresses and later sentences."""
    title = _UNSPOKEN.sub("", _LONG_ADDRESS.sub(r"…/\1", re.sub(r"\]\(\S*|[*\[]", "", title)))
    first = re.sub(r"^(.{20,}?\w(?:\?|(?=[.!])))[.!]* [A-Z].*", r"\1", title)
    return cut(_REQUEST.sub(r"\1", first.removeprefix("- ")), limit)


def spoken(sentence: str) -> str:
    """Without "I've successfully" and asides. A long one ends where a clause does, if it can."""
    said = _ASIDE.sub("", one_line(sentence, 1000))
    said = _LEAD.sub(lambda lead: (lead[1] or "").capitalize(), said)
    ends = [end.start() for end in _CLAUSE_END.finditer(said) if said.count("`", 0, end.start()) % 2 == 0]
    if len(said) > _MAX_OUTCOME:
        said = said[: max((end for end in ends if _MIN_CLAUSE <= end < _MAX_OUTCOME), default=None)]
    said = cut(said.rstrip(".!"), _MAX_OUTCOME)
    return said if not said or said.endswith(("…", "。", "！")) else f"{said}."


def cut(text: str, limit: int) -> str:
    """At a word, and not inside inline code or after a word that needs the next."""
    if len(text) <= limit:
        return text
    kept = text[:limit].rpartition(" ")[0]
    kept = _LOOSE_END.sub("", kept.rpartition("`")[0] if kept.count("`") % 2 else kept)
    return (kept.removesuffix("…") if len(kept) >= limit // 3 else text[: limit - 1].replace("`", "")) + "…"
