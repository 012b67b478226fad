"""Gemini CLI. Other products share its folder, so only the chats under `tmp` are read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from memhouse_engine.base.quoting import escaped_mention
from memhouse_engine.editors.families.gemini_chats import chat_sources, derive_chats
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, StartCommand
from memhouse_engine.editors.kit.layout import StoreLayout
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store


def project_name(root: Path, folder: str) -> str:
    """Find the short name that Gemini CLI has given a folder, or else an unused one."""
    folders: dict[str, str] = {}
    with suppress(OSError, ValueError, KeyError):
        registry = json.loads((root / "projects.json").read_bytes())["projects"]
        folders = {name: path for path, name in registry.items()}
    for marker in root.glob("tmp/*/.project_root"):
        folders[marker.parent.name] = marker.read_text(errors="replace").strip()
    if given := next((name for name, path in folders.items() if path == folder), None):
        return given
    stem = re.sub(r"[^a-z0-9]+", "-", Path(folder).name.lower()).strip("-") or "project"
    names = (f"{stem}-{number}" if number else stem for number in count())
    return next(name for name in names if name not in folders)


class GeminiCli(Editor):
    name = "gemini-cli"
    label = "Gemini CLI"
    variable = "GEMINI_CLI_HOME"
    evidence = "recorded"
    revision = 2
    resume = Command(("gemini", "--resume", "{id}"))
    layout = StoreLayout(r"(?<=^tmp/)[^/]+", project_name, marker="tmp/{}/.project_root")
    start = StartCommand(("gemini", "--include-directories", "{folder}", "-i", "{prompt}"), escaped_mention)

    def roots(self, machine: Machine) -> list[Path]:
        sandbox = machine.home / ".cache" if machine.platform == "darwin" else None
        return [home / ".gemini" for home in (machine.path(self.variable), machine.home, sandbox) if home]

    def sources(self, store: Store) -> Iterator[Source]:
        return chat_sources(store)

    def derive(self, capture: Capture) -> None:
        derive_chats(capture)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        """The variable replaces the home folder, not the store."""
        return dict.fromkeys(super().resume_env(root, machine), str(root.parent))


EDITOR = GeminiCli()
