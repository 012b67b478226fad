"""What an agent's reply says, without what only leads up to it or is meant for the editor."""

import re

from memhouse_engine.house.activity import Turn

SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=[。！？])|\n+")

_DIRECTIVE = re.compile(r"(?m)^::[\w-]+\{[^\n]*$")
"""A Markdown directive, which an app shows as a button."""
_LEAD_IN = re.compile(
    r"(?i)(?:(?:now|next|first|then|so|good|ok(?:ay)?),? )?(?:let me|let['’]s|i['’]ll|i will|i need to)\b.*"
    r"|.*[:：]",
    re.S,
)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,1000}\)")
_LAYOUT = re.compile(r"(?m)^ *(?:```.*|#+ .*|\|.*|-{3,}$)|^.{0,20}───.*")
_BOLD = re.compile(r"(?<![\w*(,/])\*\*(?=\S)([^*\n]*[^\s*(,/])\*\*")
_PREAMBLE = re.compile(
    r"(?i)(?:(?:all )?(?:perfect|excellent|great|good|done|clean|green|set|passing)\W*)+"
    r"|(?:all|both)\b.{0,40}\bpass(?:es|ed|ing)?(?: now)?\W*|now i (?:have|understand|see)\b.*"
    r"|(?:here['’]s|here (?:is|are)|let me)\b.{0,80}"
)
_MAX_PREAMBLE = 4
"""Sentences."""


def sentences(text: str) -> list[str]:
    """Split prose into sentences and lines."""
    return [sentence.strip() for sentence in SENTENCE_END.split(text) if sentence.strip()]


def without_directives(reply: str) -> str:
    return _DIRECTIVE.sub("", reply).strip()


def without_lead_in(reply: str) -> str:
    """Drop the sentences at the end of a reply that only announce a tool call, as "Now let me commit:"."""
    reply = reply.strip()
    for sentence in reversed(sentences(reply)):
        if not _LEAD_IN.fullmatch(sentence):
            break
        reply = reply.removesuffix(sentence).rstrip()
    return reply


def last_words(turn: Turn) -> str:
    """Give a turn's conclusion, which is empty if it only announced a next step."""
    text = without_directives(turn.conclusion)
    return text if turn.is_final else without_lead_in(text)


def without_links(text: str) -> str:
    """Put each Markdown link's label in its place."""
    return _LINK.sub(r"\1", text)


def gist(reply: str) -> str:
    """Give a reply's sentences, one a line, from the first that says more than "Done! Here's a summary:"."""
    said = sentences(_BOLD.sub(r"\1", _LAYOUT.sub("", without_links(without_directives(reply)))))
    first = next((i for i, each in enumerate(said[:_MAX_PREAMBLE]) if not _PREAMBLE.fullmatch(each)), 0)
    return "\n".join(said[first:]) or reply
