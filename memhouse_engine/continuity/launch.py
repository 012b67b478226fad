"""Starting an agent: as a line for the user's shell, or in place of this process."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from memhouse_engine.base.processes import output
from memhouse_engine.base.text import clean


@dataclass(frozen=True)
class Launch:
    folder: str
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    steps: Sequence[str] = ()
    """Shell commands to run first."""

    @property
    def command(self) -> str:
        words = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        words.append(shlex.join(self.argv))
        move = [f"cd {shlex.quote(self.folder)}"] if self.folder else []
        return " && ".join([*self.steps, *move, " ".join(words)])

    def prepare(self, env: Mapping[str, str]) -> None:
        """Run the steps, stopping at the first that fails."""
        for step in self.steps:
            output(["/bin/sh", "-c", step], env, "The agent was not started.")

    def run(self, env: Mapping[str, str]) -> NoReturn:
        """Do what `command` would. The agent takes this process's place, and so the terminal's signals."""
        self.prepare(env)
        os.chdir(self.folder or ".")
        os.execvpe(self.argv[0], list(self.argv), {**env, "PWD": str(Path.cwd()), **self.env})


def is_printable(text: str) -> bool:
    """Whether a command that holds this text can be shown and pasted as one line."""
    return clean(text) == text and "\n" not in text
