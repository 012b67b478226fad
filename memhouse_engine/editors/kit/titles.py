"""The title that a prompt gives a session which has no name of its own."""

import re

from memhouse_engine.base.text import one_line

LENGTH = 120
_MIN_LENGTH = 12

# What Claude Code and Codex put before a plan that the user has accepted.
_ACCEPTED_PLAN = re.compile(r"\s*(?:please )?implement (?:the following|this) plan\b:?\s*", re.I)
_HEADING = re.compile(r"#{1,6} +([^\n]+?)(?: +#{2,6} |\n|$)")
_PLAN_LABEL = re.compile(r"\A(?:implementation )?plan ?[:–—-] +", re.I)
# Marks of a pasted terminal line or heading, and what stands in for an attachment.
_LEADING_MARKS = re.compile(
    r"\A(?:(?:[❯•➜]|#{1,6}|\[Pasted text #\d+[^\]]*\]|\[\[[^\]]*\]\]|---[^\n]{0,40}---)\s+)+"
)
_MARKDOWN_LINK = re.compile(r"\[([^\]\n]{1,300})\]\([^)\s]*\)")
_GITHUB_ITEM = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:issues|pull|discussions)/(\d+)[^\s,)]*")
_ATTACHMENT = re.compile(r" ?\[(?:Image #\d+|image/\w+)\]")
# A prompt of only these words names no task: it greets, agrees, or points at something said elsewhere.
_FILLER_WORDS = """
    a again ahead all also and approved? bit both can commit continue could do fine first fix for go good
    great hello hey hi it just let lgtm looks make next no now of ok okay on one open other please pr proceed
    push rest resume retry s sounds sure thank thanks that the them then there these thing this those try
    warmup yeah yep yes you
"""
_FILLER = re.compile(rf"(?:(?:{'|'.join(_FILLER_WORDS.split())})\b|[\W\d])*", re.I)
# What an editor or a program put where a prompt goes.
_TAGGED = re.compile(
    r"<(?:local-command-|command-|system-|task-|teammate-|ide_|heartbeat)[\w-]*[ >]"
    r"|\[Image: |Caveat: The messages"
)


def title_of(prompt: str, length: int = LENGTH) -> str:
    """Return the start of the prompt on one line, less any boilerplate."""
    text = prompt.lstrip()[: length * 8]
    if accepted := _ACCEPTED_PLAN.match(text):
        text = text[accepted.end() :]
        if heading := _HEADING.match(text):
            text = _PLAN_LABEL.sub("", heading[1])
    text = _GITHUB_ITEM.sub(r"\1#\2", _MARKDOWN_LINK.sub(r"\1", text))
    return one_line(_LEADING_MARKS.sub("", _ATTACHMENT.sub("", text).lstrip()), length) or one_line(
        prompt, length
    )


def is_filler(title: str) -> bool:
    """Say whether it names no task, as "commit this" does, so that a later prompt should replace it."""
    return bool(_FILLER.fullmatch(title) or _TAGGED.match(title))


def says_enough(title: str) -> bool:
    """Say whether it is worth replacing a filler for."""
    return len(title) >= _MIN_LENGTH and not is_filler(title)
