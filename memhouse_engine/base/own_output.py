"""Recognising what memhouse told an agent, when it comes back in the agent's transcript.

It quotes other sessions. Stored as text, it would match their searches and carry them into this one's share.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple

Kind = Literal["brief", "hand-over", "recap"]

WITHHELD = "[memhouse output, not stored]"
"""The stored text of a tool result that came from memhouse."""
SIGNATURE = "are quoted history, written by people, models and tools in past sessions"
"""Every MCP answer that quotes a session has these words, whatever name the editor gives the tool."""
PROMPT_SIGNATURE = "Take over the work of an earlier session ("
"""Up to 0.1, a hand-over was the first prompt, and had these words."""

_OPENING = re.compile(r"\[memhouse (brief|hand-over|recap) of \d{4}-\d\d-\d\d\]")
# What an agent puts around a hook's output.
_EMPTY_WRAPPER = re.compile(r"<([\w:-]+)(?: [^<>]{0,200})?>\s*</\1>")
_HANDOVER_PROMPT = re.compile(rf'Carry on: "[^\n]{{0,200}}\s+{re.escape(PROMPT_SIGNATURE)}')
_HANDOVER_END = re.compile(r'(?m)^For more, call the memhouse MCP tool `read` with ref="([^"\n]+)"[^\n]*')
_HANDOVER_FILE = "memhouse-handoff.md"

# Cline, Cursor and others call every MCP tool through one tool, with the server's name as an argument.
_SERVER_ARGUMENT = re.compile(
    r"(?i)\b(?:server|provider|namespace|tool)_?(?:name|id|identifier)?\"?: ?\"?[\w.:-]{0,40}memhouse"
)
_COMMAND_ARGUMENT = re.compile(r"""(?i)\b(?:command|command_?line|cmd|script|code|input|chars)"?: ?""")
_SHELL_TOOL = re.compile(r"(?i)sh\b|shell|exec|terminal|command|run")
_SHELL_TOKEN = re.compile(r"""(?>(?:[^\s;&|()`'"]++|'[^']*+'|"(?>(?:[^"\\]|\\.)*)")+)|[;&|()`\n]""", re.S)
_ASSIGNMENT = re.compile(r"\w+=")
_PROGRAM = re.compile(r"(?:.*[/\\])?memhouse[-_]tui(?:\.exe)?(?:@\S+)?", re.S)
_LAUNCHER = re.compile(
    r"(?:.*/)?(?:\w*sh|powershell|cmd|wsl|env|sudo|exec|command|eval|time|timeout|nice|nohup|watch|xargs|docker"
    r"|uvx?|pipx|poetry|python[\d.]*|do|then|else|if|while|[{!])",
    re.S,
)
_INDIRECT = re.compile(
    r"""(?m)\b(\w{1,32})=\S{0,200}memhouse[-_]tui\b(?s:.{0,2000}?)(?:^|[;&|(]|do) *"?\$\{?\1\}?"? [a-z]"""
    r"""|memhouse[-_]tui["'], ?\[?["'][a-z]"""
)
"""Our program in a variable that is then run, or first in a script's list of arguments."""
_MAX_NESTING = 4


class Quotation(NamedTuple):
    """Text in a source that is about another session, and so is not stored as a part."""

    text: str
    call: str | None = None
    """The call to memhouse that it answers. It is None for a title that the editor copied in."""
    ts: int | None = None


def opening(kind: Kind, day: date) -> str:
    return f"[memhouse {kind} of {day:%Y-%m-%d}]"


def closing(kind: str) -> str:
    return f"[end of memhouse {kind}]"


def documents(text: str, *, truncated: bool = False) -> Iterator[tuple[int, int]]:
    """Find each brief, hand-over and recap. With `truncated`, one with no closing line runs to the end."""
    at = 0
    unclosed = set()
    while start := _OPENING.search(text, at):
        end = -1 if start[1] in unclosed else text.find(closing(start[1]), start.end())
        if end >= 0:
            at = end + len(closing(start[1]))
            yield start.start(), at
        elif truncated:
            yield start.start(), len(text)
            return
        else:
            unclosed.add(start[1])
            at = start.end()


def handover_prompt(text: str) -> tuple[int, int, str] | None:
    """Find a hand-over that was given as a prompt: its start, its end, and the ref of its session."""
    start = PROMPT_SIGNATURE in text and _HANDOVER_PROMPT.search(text)
    end = start and _HANDOVER_END.search(text, start.end())
    return (start.start(), end.end(), end[1]) if start and end else None


def stored_message(text: str, *, truncated: bool = False) -> str:
    """Take our documents out of a prompt or a notice."""
    if handover := handover_prompt(text):
        start, end, ref = handover
        text = f"{text[:start]}Carry on from {ref}{text[end:]}"
    kept = []
    done = 0
    for start, end in documents(text, truncated=truncated):
        kept.append(text[done:start])
        done = end
    return _EMPTY_WRAPPER.sub("", "".join(kept) + text[done:]).strip() if kept else text


def stored_result(text: str, *, of_own_call: bool) -> str:
    """Return what is stored of a tool's result."""
    rest = stored_message(text, truncated=True)
    return WITHHELD if text and (of_own_call or SIGNATURE in rest) else rest


def is_own_call(tool: str, arguments: str) -> bool:
    """Return whether a call asks memhouse, or reads a hand-over. `arguments` are `key: value` lines."""
    if "memhouse" in tool.lower() or _HANDOVER_FILE in arguments:
        return True
    if "memhouse" not in arguments:
        return False
    if _SERVER_ARGUMENT.search(arguments):
        return True
    return any(_runs_memhouse(each) or _INDIRECT.search(each) for each in commands_in(tool, arguments))


def commands_in(tool: str, arguments: str) -> list[str]:
    """Find the shell commands among a call's arguments."""
    # A list of commands is written on one line, so the program may be anywhere in it, as after a launcher.
    before, *commands = _COMMAND_ARGUMENT.split(arguments.replace("commands: ", "command: exec "))
    return [before, *commands] if _SHELL_TOOL.search(tool) else commands


def _runs_memhouse(script: str, depth: int = 0) -> bool:
    """Return whether our program is run, and not only named as a folder or a word.

    A shell parser would give up, since `script` may be cut out of JavaScript or have lost its quotes.
    """
    if "memhouse" not in script or depth > _MAX_NESTING:
        return False
    for tokens in _simple_commands(script):
        words = [_unquoted(token) for token in tokens]
        program = next((word for word in words if not _ASSIGNMENT.match(word)), "")
        is_launcher = bool(_LAUNCHER.fullmatch(program)) and "install" not in words
        if _PROGRAM.fullmatch(program):
            return True
        if is_launcher and any(_PROGRAM.fullmatch(w) and not _ASSIGNMENT.match(w) for w in words[:-1]):
            return True
        nested = (word for word in words if is_launcher or word is program or "$(" in word)
        if any(" " in word and _runs_memhouse(word, depth + 1) for word in nested):
            return True
    return False


def _simple_commands(script: str) -> Iterator[list[str]]:
    tokens: list[str] = []
    for token in _SHELL_TOKEN.findall(script.replace("\\\n", " ")):
        if token in ";&|()`\n":
            yield tokens
            tokens = []
        else:
            tokens.append(token)
    yield tokens


def _unquoted(token: str) -> str:
    return re.sub(r"""'([^']*)'|"((?>(?:[^"\\]|\\.)*))\"""", lambda match: match[1] or match[2] or "", token)
