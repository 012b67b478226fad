"""pi. Its root here is the folder of sessions, which a variable of its own can put anywhere."""

from collections.abc import Iterator
from pathlib import Path

from memhouse_engine.editors.families.pi_sessions import LAYOUT, Tree, session_sources
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, StartCommand
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store

SESSIONS_VARIABLE = "PI_CODING_AGENT_SESSION_DIR"


class Pi(Editor):
    name = "pi"
    label = "pi"
    variable = "PI_CODING_AGENT_DIR"
    evidence = "recorded"
    revision = 4
    resume = Command(("pi", "--session", "{id}"))
    layout = LAYOUT
    start = StartCommand(("pi", "@{file}", "{prompt}"))

    def roots(self, machine: Machine) -> list[Path]:
        agents = (machine.path(self.variable), machine.home / ".pi/agent")
        roots = (machine.path(SESSIONS_VARIABLE), *(agent / "sessions" for agent in agents if agent))
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        return session_sources(store)

    def derive(self, capture: Capture) -> None:
        Tree(capture).read(*capture.streams)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        if (root / "sessions").is_dir():  # The user named the agent's folder.
            root /= "sessions"
        if root.name != "sessions" or root == machine.path(SESSIONS_VARIABLE):
            return {SESSIONS_VARIABLE: str(root)}
        return dict.fromkeys(super().resume_env(root, machine), str(root.parent))


EDITOR = Pi()
