"""What a person asked for, with what a short reply such as "do 1 and 3" or "yes" referred to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.titles import title_of
from memhouse_engine.house.activity import Turn
from memhouse_engine.query.sessions.replies import sentences

ASK_LENGTH = 300
LOOK_BACK = 4
"""Turns in which to look for what a reply refers to."""
_MAX_CHOICE = 300
"""Characters. Numbers in a longer prompt are not taken for items."""
_MAX_REPLY = 60
"""Characters. A longer prompt speaks for itself."""
_CLOSING_LINES = 5
"""A reply's question is among so many of its last lines, since choices may follow it."""
_MAX_ITEM = 240
_FILLER = re.compile(
    r"yes|yeah|yep|yup|ok|okay|sure|please|pls|do|it|that|this|these|those|them|go|ahead|on|for|with|continue"
    r"|proceed|carry|keep|going|let'?s|let|us|sounds|looks|good|great|fine|lgtm|all|both|of|the|and|too|also"
    r"|now|fix|apply|implement|address|make|changes?|fixes|plan|issues?|findings?|suggestions?|try|again"
    r"|retry|next|one|option|thanks|you|can|we|agreed?|approved?|so|then|rest|remaining|\d+|\w"
    r"|open|create|submit|draft|pr|pull|request|commit|push|reply|respond|to|discussion|comments?"
)
_AGREES = re.compile(r"(?i)\W*(?:yes|yeah|yep|sure|ok(?:ay)?|go ahead|agreed|sounds good)\b")
_ASKS = re.compile(r"\?[*_]*(?:\s|$)|？")
_LABEL = r"(?:\d{1,2}|(?-i:[A-F]))"
_CHOICE = re.compile(
    r"(?i)(?:^|[,;.] |#|\b(?:do|fix|address|implement|apply|try|take|use|pick|with|for|only|just|also|and"
    r"|options?|items?|points?|issues?|steps?|findings?|numbers?"
    r"|(?P<no>skip|ignore|except|but|not|drop|leave|don't \w+)) )"
    rf"(?P<labels>#?{_LABEL}(?:(?: ?[,&+/-] ?| |,? (?:and|to|through) )#?{_LABEL})*)"
    r"(?=\s*$|[,;.!?:)](?!\w)|\n| (?:[-(]|(?:please|pls|and|but|too|for|first|then|from|only|now|in|as)\b))"
)
_SPAN = re.compile(r"(\d+)(?: ?- ?| to | through )#?(\d+)")
_ITEM = re.compile(
    rf"(?m)^(?: ?(?:#+ |[-*] )?\**(?:(?:Option|Issue|Finding|Step) |#)?({_LABEL})(?:[.):]| [-—–])\** +"
    rf"|\| *\**#?({_LABEL})\** *\| *)(\S.*)"
)


@dataclass
class Ask:
    words: str
    """The prompt that began the turn."""
    chosen: list[str] = field(default_factory=list)
    """The items of the agent's list that it names."""
    offer: str = ""
    """The agent's question that it agrees to."""
    earlier: str = ""
    """If it says too little by itself, the last prompt that said more."""

    @property
    def text(self) -> str:
        """All of it, each piece on a line."""
        notes = {"In reply to": self.offer, "Earlier": "" if self.chosen else self.earlier}
        return "\n".join(
            [self.words, *self.chosen, *(f"{label}: {text}" for label, text in notes.items() if text)]
        )

    @property
    def referent(self) -> str:
        """The agent's words that it answers."""
        return "; ".join(self.chosen) or self.offer

    @property
    def line(self) -> str:
        """The prompt on one line, with the nearest thing that it refers to."""
        words = title_of(self.words, ASK_LENGTH)
        if self.referent:
            return f"{words} (in reply to: {one_line(self.referent, ASK_LENGTH // 2)})"
        return f"{words} (after: {title_of(self.earlier, ASK_LENGTH // 2)})" if self.earlier else words


def ask_of(turns: Sequence[Turn], index: int) -> Ask:
    ask = Ask(re.sub(r"\r\n?", "\n", turns[index].ask))
    if not ask.words or ask.words.startswith(("/", "<")):
        return ask
    before = turns[max(index - LOOK_BACK, 0) : index][::-1]
    if len(ask.words) <= _MAX_CHOICE:
        ask.chosen = next(filter(None, (_chosen(ask.words, turn.conclusion) for turn in before)), [])
    steers = bool(before) and before[0].outcome == "interrupted" and not before[0].is_final
    is_reply = len(ask.words) <= _MAX_REPLY and (steers or _AGREES.match(ask.words))
    if ask.chosen or is_reply or _is_follow_up(ask.words):
        ask.earlier = next(
            (turn.ask for turn in before if not turn.chatter and not _is_follow_up(turn.ask)), ""
        )
    closing = [line for line in before[0].conclusion.splitlines() if line.strip()] if before else []
    closing = closing[-_CLOSING_LINES:]
    if not ask.chosen and (ask.earlier or _AGREES.match(ask.words) or _picks_from(closing, ask.words)):
        questions = [each for each in sentences("\n".join(closing).replace("**", "")) if _ASKS.search(each)]
        ask.offer = one_line(" ".join(questions[-2:]), _MAX_ITEM)
    return ask


def _is_follow_up(words: str) -> bool:
    if len(words) > _MAX_REPLY:
        return False
    return len(words) <= 4 or all(map(_FILLER.fullmatch, re.findall(r"[\w']+", words.lower())))


def _picks_from(lines: list[str], words: str) -> bool:
    """Say whether a prompt is one word, or only repeats words of these lines, as "the Postgres one" does."""
    offered = " ".join(lines).lower()
    said = re.findall(r"[\w']+", words[: _MAX_REPLY + 1].lower())
    is_echo = all(_FILLER.fullmatch(word) or word in offered for word in said)
    return len(words) <= _MAX_REPLY and (is_echo or len(words.split()) == 1)


def _chosen(words: str, reply: str) -> list[str]:
    wanted: list[str] = []
    unwanted: list[str] = []
    for choice in _CHOICE.finditer(words):
        spelled = _SPAN.sub(
            lambda span: " ".join(map(str, range(int(span[1]), int(span[2]) + 1))), choice["labels"]
        )
        (unwanted if choice["no"] else wanted).extend(re.findall(_LABEL, spelled))
    takes_all = bool(re.search(r"(?i)\b(?:all|everything|both)\b", words)) and (
        bool(unwanted) or _is_follow_up(words)
    )
    for items in reversed(_lists(reply)) if wanted or takes_all else ():
        if items.keys() >= {*wanted, *unwanted}:
            labels = [label for label in items if (label in wanted or not wanted) and label not in unwanted]
            return [f"{label}. {items[label]}" for label in labels]
    return []


def _lists(reply: str) -> list[dict[str, str]]:
    """A reply's numbered or lettered lists, each as its items' first lines by label."""
    lists: list[dict[str, str]] = []
    for in_text, in_table, text in _ITEM.findall(reply):
        label = in_text or in_table
        if not lists or label in lists[-1]:
            lists.append({})
        lists[-1][label] = one_line(text.replace("**", "").strip("| ").replace(" | ", ": "), _MAX_ITEM)
    return [items for items in lists if len(items) > 1]
