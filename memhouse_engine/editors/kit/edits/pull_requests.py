"""The pull requests that a shell script opens, merges, checks out or pushes to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memhouse_engine.editors.kit.edits.shell_syntax import ShellCommand

CREATE = "pr create"
MERGE = "pr merge"
CHECKOUT = "pr checkout"
PUSH = "git push"
PROGRAMS = {"gh", "glab"}

_URL = r"https?://[^\s\"]+?/([\w.-]+)/(?:pull|-/merge_requests)/(\d+)"
_URL_ON_ITS_LINE = re.compile(rf"(?m)^\s*{_URL}\s*$")
_NUMBER = re.compile(r"(?<![^\s\"'(])\d+(?![^\s\"');])")
_PRINTED_NUMBER = re.compile(r"(?i)\b(?:PR|MR|pull request|merge request) [#!]?(\d+)\b")
_SWITCHED = re.compile(r"(?:Switched to (?:a new )?branch|Already on) '([^'\n]+)'")


@dataclass
class PullRequestAction:
    command: str
    named: list[str]
    """Each as `REPOSITORY#NUMBER`. The repository's name is empty if the script does not give it."""

    def confirmed(self, output: str) -> list[str]:
        """The pull requests that it acted on, by some of its output."""
        if self.command == CREATE:
            return [f"{repository}#{number}" for repository, number in _URL_ON_ITS_LINE.findall(output)]
        if self.command == PUSH:
            return [f"#{number}" for number in _PRINTED_NUMBER.findall(output) if f"#{number}" in self.named]
        return self.named

    def branch(self, output: str) -> str:
        switched = _SWITCHED.search(output) if self.command == CHECKOUT else None
        return switched[1] if switched else ""


def actions_of(script: str, commands: list[ShellCommand]) -> Iterator[PullRequestAction]:
    for command in commands:
        if command.program not in PROGRAMS or "--disable-auto" in command.words:
            continue
        match command.words[1:]:
            case ["pr" | "mr", "create", *_]:
                yield PullRequestAction(CREATE, [])
            case ["pr" | "mr", "merge" | "checkout" as verb, *arguments] if named := _named(arguments):
                yield PullRequestAction(f"pr {verb}", [named])
    # A push names only a branch. So the script must have the number, and print it as a pull request's.
    if any(command.words[0] == PUSH for command in commands) and (numbers := _NUMBER.findall(script)):
        yield PullRequestAction(PUSH, [f"#{number}" for number in numbers])


def _named(arguments: list[str]) -> str:
    repository = re.search(r"(?:^| )(?:-R ?|--repo[ =])\S*?([\w.-]+)(?: |$)", " ".join(arguments))
    for word in arguments:
        if url := re.match(_URL, word):
            return f"{url[1]}#{url[2]}"
        if number := re.fullmatch(r"#?(\d+)", word):
            return f"{repository[1] if repository else ''}#{number[1]}"
    return ""
