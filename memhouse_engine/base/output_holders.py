"""The files, variables and background jobs that hold memhouse's output, for an agent to read later."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from memhouse_engine.base.own_output import commands_in, is_own_call

Holders = dict[str, str]
"""By the pattern that finds a holder in a later call's arguments, the call to memhouse that filled it."""

MAX_HOLDERS = 100
CALL_CHARACTERS = 1000
SEARCHED_CHARACTERS = 20_000
SPILLED_LENGTH = 4000
"""An editor may have put a longer result in a file."""
_SPILL_FOLDER = r"tool[-_](?:results|outputs?)\b"
_SCANNED_CHARACTERS = 500
"""Characters at each end of a result in which a job is looked for."""

_DESTINATION = re.compile(
    r"""(?:(?<![-=])>>?|\btee(?: -a)? |--out[ =]|Out-File ) {0,8}(?:["']([^"'\n]{1,300})["']"""
    # A bare word with no dot, slash or variable must end the command, or it may be part of a query.
    r"""|((?=[\w~-]{0,300}(?:[./$]| ?(?:[;&|]|2>|--|\Z)))[^\s"'`;&|<>()]{1,300}))"""
)
_CAPTURE = re.compile(r"""\b(\w{1,64}) ?= ?["']?(?:\$?\(|`|memhouse)""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_END_OF_BLOCK = re.compile(r"\s*(?:done\b|[})])")
_JOB_LINE = re.compile(r"(?im)^.*(?:running|background|session_?id).*")
_JOB = re.compile(r"(?i)id\W{1,3}([\w-]*\d[\w-]*|[a-z]{7,9}(?=\.))")
_PRINTED_PATH = re.compile(r"(?m)^/\S.*$")


def follow_call(holders: Holders, tool: str, arguments: str) -> str:
    """Return the call to memhouse whose output this call gets, if any, and note where that is sent on to."""
    searched = arguments[:SEARCHED_CHARACTERS]
    if is_own_call(tool, arguments):
        source, call = "memhouse", f"{tool} {searched}"[:CALL_CHARACTERS]
    else:
        source, call = next((each for each in holders.items() if re.search(each[0], searched)), ("", ""))
    if call:
        _add(holders, _filled_by(tool, searched, source), call)
    return call


def follow_result(holders: Holders, result: str, call: str) -> None:
    """Note where, by its result, more of the output of a call to memhouse is."""
    _add(holders, _named_in(result, call), call)


def _add(holders: Holders, patterns: Iterable[str], call: str) -> None:
    for pattern in patterns:
        holders[pattern] = call
        if len(holders) > MAX_HOLDERS:
            del holders[next(iter(holders))]


def _filled_by(tool: str, arguments: str, source: str) -> Iterator[str]:
    """`source` is the pattern of the program or the holder that gives the output."""
    for command in commands_in(tool, arguments):
        for line in command.replace("\\\n", " ").split("\n"):
            if re.search(source, line) or _END_OF_BLOCK.match(line):
                yield from map(_variable, _CAPTURE.findall(line))
                for quoted, bare in _DESTINATION.findall(line):
                    yield from _destination(quoted or bare, command)


def _named_in(result: str, call: str) -> Iterator[str]:
    if len(result) > SPILLED_LENGTH or "saved to" in result:
        yield _SPILL_FOLDER
    ends = f"{result[:_SCANNED_CHARACTERS]}\n{result[-_SCANNED_CHARACTERS:]}"
    for line in _JOB_LINE.findall(ends):
        for job in _JOB.findall(line):
            yield rf"(?i:id)\W{{1,4}}{job}\b" if job.isdecimal() else _word(job)
    if "--out" in call or "mktemp" in call:
        yield from (_word(posixpath.basename(path)) for path in _PRINTED_PATH.findall(ends))


def _destination(path: str, command: str) -> Iterator[str]:
    if variable := _VARIABLE.fullmatch(path):
        yield _variable(variable[1])
        assigned = re.search(rf"""\b{variable[1]}=["']?([^\s"';&(]+)""", command)
        path = assigned[1] if assigned else ""
    folder, name = posixpath.split(path.rstrip("/"))
    if "$" in name:  # One file for each turn of a loop.
        name = re.split(r"\W", name)[0]
        if name:
            yield rf"(?<![\w.-]){name}"
            return
        folder, name = posixpath.split(folder)
    if re.search(r"[^\W\d]", name) and folder != "/dev":
        # Without its folder, a name such as `out` is an ordinary word.
        is_word = name.isalpha() and "$" not in folder and posixpath.basename(folder).isalnum()
        yield _word(f"{posixpath.basename(folder)}/{name}" if is_word else name)


def _variable(name: str) -> str:
    """A command that sets it anew does not read our output."""
    return rf"(?s:\A(?!.*\b(?:{name}=|for {name} in )).*\$\{{?{name}\b)"


def _word(name: str) -> str:
    return rf"(?<![\w.-]){re.escape(name)}(?![\w-])"
