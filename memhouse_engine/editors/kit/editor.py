"""The one shape that every editor's reader has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.edits.tool_format import ToolFormat
from memhouse_engine.editors.kit.layout import StoreLayout
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store

ProcessState = Literal["running", "waiting", "idle", "gone"]


@dataclass(frozen=True)
class Command:
    """A resume command from a run of the editor or from its maker."""

    argv: tuple[str, ...]
    """`{id}` stands for the native id, and `{path}` for the transcript."""
    note: str = ""
    reaches: tuple[str, ...] = ("*",)
    """For an editor with several stores, globs for the end of the path of a session that it opens."""
    instead: str = ""
    """How to reopen a session that it does not reach, as a sentence. It may hold `{id}`."""
    needs: Literal["archived files", "unarchived state", "server"] = "archived files"
    """What it opens the session from. Only archived files can be put back."""
    own_folder: bool = False
    """It finds a session only from the folder in which that ran."""

    def opens(self, path: str) -> bool:
        # This kind of path takes either separator, and the session may be from another system.
        return any(map(PureWindowsPath(path).match, self.reaches))


@dataclass(frozen=True)
class NoCommand:
    """The editor has no command line that takes a session's id."""

    instead: str
    """How to reopen the session by hand, as a sentence."""


@dataclass(frozen=True)
class Unverified:
    """The editor has a command line, but no resume command was tried, and a wrong one looks like success."""

    program: str


@dataclass(frozen=True)
class StartCommand:
    """How to open a new session on a file, without putting the file's text among the arguments."""

    argv: tuple[str, ...]
    """`{prompt}` stands for the first prompt, `{file}` for the file and `{folder}` for its folder."""
    mention: Callable[[str], str] = str
    """Writes a path for the prompt, in the form that makes the editor attach the file if it has one."""


class Editor(ABC):
    name: str
    """The first half of a ref. It is stored in every row, so it never changes."""
    label: str
    variable: str = ""
    """The editor's own variable that moves its store."""
    records_usage: bool = True
    caveat: str = ""
    """What its store lacks however much is found there, as a sentence."""
    evidence: Literal["recorded", "real files", "description"]
    """What the reader was checked against: stores with known contents, other real files, or no real file."""
    resume: Command | NoCommand | Unverified
    layout: StoreLayout | None = None
    """None if it finds a session by its id alone, whatever the working folder."""
    start: StartCommand | None = None
    """None if it cannot receive a hand-over from the command line."""
    tools: ToolFormat = ToolFormat()
    """How its calls tell of edits and commands."""
    known_tables: tuple[str, ...] = ()
    """Globs for every table of its databases, read or not. Any other that holds text is reported.

    Without them, the tables that a database had when it was first seen count as known.
    """
    shares_root: bool = False
    """Its roots also hold the user's own files, so those that it does not read are no sign of a change."""
    revision: int = 1
    """Raise it when the same bytes would now give other rows, so that sessions are derived again."""

    @abstractmethod
    def roots(self, machine: Machine) -> list[Path]:
        """Every folder where a store may be, existing or not, the one that the editor would use first."""

    @abstractmethod
    def sources(self, store: Store) -> Iterator[Source]:
        """List one root's sessions, reading nothing except through `store.memo`."""

    @abstractmethod
    def derive(self, capture: Capture) -> None:
        """Build `capture.session()` and its subagents from the captured bytes alone."""

    def process_state(self, root: Path, native_id: str) -> ProcessState | None:
        """What the process that has a session open is doing now. None if the store does not tell."""
        return None

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        """The variables that make the editor use the store at `root`."""
        usual = self.roots(Machine(machine.home, platform=machine.platform))[:1]
        unmoved = [root] == usual == self.roots(machine)[:1]
        return {} if unmoved or not self.variable else {self.variable: str(root)}
