"""Secrets that a command prints, or that answer a question: nothing in the text itself names them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from memhouse_engine.secrets import names
from memhouse_engine.secrets.classifier import Verdict, found, judge_unlabelled
from memhouse_engine.secrets.excerpt import BARE, Excerpt
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.prose import PASSWORD_WORDS
from memhouse_engine.secrets.rule import Rule, Secret, for_text, linear
from memhouse_engine.secrets.values import Value

MAX_COMMAND_LENGTH = 1000
MAX_OUTPUT_LENGTH = 8000

_ALWAYS = (
    r"auth[ :](?:application-default )?(?:print-(?:access|identity)-)?token|get-login-password"
    r"|get-access-token|create token|token create|secrets versions access|find-(?:generic|internet)-password"
    r"|pass show|bw get password|get-secret-value|--with-decryption|keyvault secret show|keyring get"
    r"|secret-tool lookup|vault print token|get-random-password"
)
"""Commands whose whole output is a secret."""
_BY_NAME = (
    r"""echo (?:-n )?\\*"?\$|printenv |cat |file_path: |terraform output |op read """
    r"""|jsonpath=\\*"?|-fields?[= ]|config[: ]get |configure get |secrets get |jq -r |Get-Content """
)
"""Commands that print what they are given the name of."""
_KEYWORD = r"(?i:pass(?:w(?:or)?d|phrase)?|secret|token|key)"
_TRIGGER = rf"""{_ALWAYS}|(?:{_BY_NAME})(?:-[a-z]+ )?[\w$~{{}}'./:-]*{_KEYWORD}"""
_COMMAND = for_text(rf"""(?:{_ALWAYS})(?![\w-])|(?:{_BY_NAME})(?:-[a-z]+ )?(?P<name>[\w$~{{}}'./:-]+)""")
_PASSES_IT_ON = for_text(
    r"""(?>(?:[^\n|;&>)]|2>\S+|\| ?(?:base64 (?:-[dD]|--decode)|tr |head |tail |cut |jq ))*)(?![|>)])"""
)
_OUTPUT_LINE = for_text(rf"""(?m)^(?: *[0-9]+(?:→|\t)|output: |stdout: )? *"?({BARE})"?%?\r?$""")
_ASKS = for_text(
    rf"(?i)(?:what(?:'s| is)|paste|provide|send|give|share|tell|enter|need)\b[^.?!\n]{{0,60}}"
    rf"(?:(?P<password>{'|'.join(PASSWORD_WORDS)})|token|(?:api|access|secret|license) key)"
)


@cache
def _hint() -> Any:
    return linear(_TRIGGER.encode())


def printed_by(command: str) -> Holds | None:
    """Return what kind of secret a command prints, if any."""
    if len(command) > MAX_COMMAND_LENGTH or not _hint().search(command.encode(errors="replace")):
        return None
    return next(filter(None, map(_prints, _COMMAND.finditer(command))), None)


def _prints(command: re.Match[str]) -> Holds | None:
    if not _PASSES_IT_ON.match(command.string, command.end()):
        return None
    if not command["name"]:
        return Holds.TOKEN if "token" in command[0] else Holds.PASSWORD
    name = re.sub(r"\.txt\Z", "", command["name"].rpartition("/")[2])
    if re.search(r"\w\.[a-z]{1,4}\Z", name) and not name.endswith((".key", ".pass")):
        return None  # A file of code or notes.
    holds = names.holds(name)
    return holds if holds in (Holds.PASSWORD, Holds.SECRET, Holds.TOKEN, Holds.KEY) else None


def asked_for(reply: str) -> Holds | None:
    """Return what kind of secret an agent's reply ends by asking for, if any."""
    ending = reply[-200:]
    question = _ASKS.search(ending) if "?" in ending or ending.endswith(":") or "lease" in ending else None
    return question and (Holds.PASSWORD if question["password"] else Holds.TOKEN)


def secrets_in(output: str, holds: Holds) -> Iterator[str]:
    """Find the secret in such a command's output, or in such a question's answer: it has a line alone."""
    for line in _OUTPUT_LINE.finditer(output if len(output) <= MAX_OUTPUT_LENGTH else ""):
        value = Value(0, line[1].encode(errors="replace"), literal=True)
        if judge_unlabelled(value, holds) is Verdict.SURE:
            yield line[1]
            return


def _read_terminal(data: bytes, at: int) -> Iterator[Secret]:
    """Read a pasted terminal, in which the output is the line after the command."""
    excerpt = Excerpt(data, at, after=MAX_COMMAND_LENGTH)
    command = _COMMAND.match(excerpt.text)
    output = re.match(rf"""(?>(?:[^\n"]+|"[^\s",]*"(?=\s))*)\n({BARE})(?=\r?\n|"|\Z)""", excerpt.text)
    if command and output and (holds := _prints(command)):
        value = excerpt.value(*output.span(1))
        yield from found(value, holds.value, judge_unlabelled(value, holds))


RULES = (Rule(_TRIGGER, _read_terminal),)
