"""GSD 2, an agent built on pi. The older GSD runs inside other agents, which store its conversations."""

from collections.abc import Iterator
from pathlib import Path

from memhouse_engine.editors.families.pi_sessions import LAYOUT, Tree, session_sources
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store


class Gsd(Editor):
    name = "gsd"
    label = "GSD"
    variable = "GSD_HOME"
    evidence = "recorded"
    revision = 4
    resume = Command(
        ("gsd", "--session", "{path}"),
        note="If `gsd --help` does not list --session, pick it from `gsd sessions` instead.",
        own_folder=True,
    )
    """Its manual offers an id too, but the program takes that for the name of a new file."""
    layout = LAYOUT

    def roots(self, machine: Machine) -> list[Path]:
        homes = (machine.path(self.variable), machine.home / ".gsd")
        return [home / folder for home in homes if home for folder in ("sessions", "agent/sessions")]

    def sources(self, store: Store) -> Iterator[Source]:
        return session_sources(store)

    def derive(self, capture: Capture) -> None:
        Tree(capture).read(*capture.streams)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        return {}


EDITOR = Gsd()
