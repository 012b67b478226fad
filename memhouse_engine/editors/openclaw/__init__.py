"""OpenClaw: pi's entries, in a database for each agent, or in the files of older versions and archives."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.extracts import learned, read_json
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import dig, plain
from memhouse_engine.editors.openclaw import database
from memhouse_engine.editors.openclaw.entries import Entries

TRANSCRIPT = re.compile(
    r"(?:\d{4}-\d\d-\d\dT[\d-]+Z_)?(?P<id>.+?)(?:-topic-.+)?\.jsonl(?:\.(?:reset|deleted)\..+)?"
)
NOT_TRANSCRIPT = re.compile(r"\.(?:trajectory|acp-stream|checkpoint\.[\w-]+)\.jsonl|\.tmp$")


class OpenClaw(Editor):
    name = "openclaw"
    label = "OpenClaw"
    variable = "OPENCLAW_STATE_DIR"
    evidence = "recorded"
    known_tables = database.KNOWN_TABLES
    revision = 3
    resume = NoCommand("Run `openclaw resume` and pick the session.")

    def roots(self, machine: Machine) -> list[Path]:
        moved = machine.path("OPENCLAW_HOME")
        named = (machine.path(self.variable), moved and moved / ".openclaw", machine.home / ".openclaw")
        profiles = [agents.parent for agents in sorted(machine.home.glob(".openclaw-*/agents"))]
        return [*filter(None, named), *profiles, machine.home / ".clawdbot"]

    def sources(self, store: Store) -> Iterator[Source]:
        for agent in store.glob("agents/*"):
            for path in store.glob("agent/openclaw-agent.sqlite", agent):
                with store.guard(path):
                    yield from database.sources(store, path)
            yield from _file_sources(store, agent / "sessions")

    def derive(self, capture: Capture) -> None:
        Entries(capture).read(next(iter(capture.streams)))
        about = capture.sidecar(database.ABOUT)
        facts = capture.session().facts
        facts.title = plain(about.get("title")) or facts.title
        facts.parent = plain(about.get("parent"))


def _file_sources(store: Store, folder: Path) -> Iterator[Source]:
    abouts: dict[str, database.About] = {}
    for index in store.glob("sessions.json", folder):
        with store.guard(index):
            abouts = store.memo([index], partial(_read_index, index), dict[str, database.About])
    for path in store.glob("*.jsonl*", folder):
        if (named := TRANSCRIPT.fullmatch(path.name)) and not NOT_TRANSCRIPT.search(path.name):
            id = named["id"]
            about = [learned(database.ABOUT, path, abouts[id])] if id in abouts else []
            yield Source(id, (store.file(path, log=True), *about))


def _read_index(index: Path) -> dict[str, database.About]:
    """The index goes by session key, such as `agent:main:main`, and so does a subagent's parent."""
    by_key = read_json(index)
    return {
        plain(entry.get("sessionId")): database.About(
            plain(entry.get("label") or entry.get("displayName")),
            plain(dig(by_key, plain(entry.get("spawnedBy")), "sessionId")),
        )
        for entry in by_key.values()
    }


EDITOR = OpenClaw()
