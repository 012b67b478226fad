"""The Cursor IDE: every chat is rows of one large key-value database, which also holds the user's login."""

from collections.abc import Iterator
from pathlib import Path

from memhouse_engine.editors.cursor import bubbles, database
from memhouse_engine.editors.cursor.tools import CursorTools
from memhouse_engine.editors.families.vscode_hosts import user_folders
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store


class Cursor(Editor):
    name = "cursor"
    label = "Cursor"
    evidence = "real files"
    known_tables = ("ItemTable", "cursorDiskKV", "composerHeaders")
    tools = CursorTools()
    revision = 2
    resume = NoCommand("Open the folder in Cursor and pick the chat from its history.")

    def roots(self, machine: Machine) -> list[Path]:
        return user_folders(machine, "Cursor")

    def sources(self, store: Store) -> Iterator[Source]:
        return database.sources(store)

    def derive(self, capture: Capture) -> None:
        bubbles.derive(capture)


EDITOR = Cursor()
