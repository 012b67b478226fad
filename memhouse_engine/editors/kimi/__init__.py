"""Kimi Code and the older Kimi CLI: a `wire.jsonl` for each agent of a session, in two unrelated formats."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from memhouse_engine.editors.kimi import cli, code
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store, read_inside


class Kimi(Editor):
    name = "kimi"
    label = "Kimi Code"
    variable = "KIMI_CODE_HOME"
    evidence = "recorded"
    revision = 3
    resume = Command(
        ("kimi", "--session", "{id}"),
        reaches=("agents/*/wire.jsonl",),
        instead="It is the older Kimi CLI's, which takes `--session {id}`; `kimi migrate` imports it.",
        own_folder=True,
    )

    def roots(self, machine: Machine) -> list[Path]:
        roots = [machine.path(self.variable), machine.home / ".kimi-code"]
        roots += [machine.path("KIMI_SHARE_DIR"), machine.home / ".kimi"]
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        folders = cli.work_folders(store)
        for session in store.glob("sessions/*/*"):
            present = {path.name for path in store.glob("*", session)}
            if "agents" in present:
                streams = code.streams(store, session)
            else:
                streams = cli.streams(store, session, present, folders.get(session.parent.name))
            if streams:
                streams += [store.file(session / "state.json")] if "state.json" in present else []
                yield Source(session.name, tuple(streams), partial(_companion, store.root, session))

    def derive(self, capture: Capture) -> None:
        first = next(iter(capture.streams)).split("/")
        about = capture.sidecar("/".join([*first[:3], "state.json"]))
        (code if first[3:4] == ["agents"] else cli).derive(capture, about)


def _companion(root: Path, session: Path, name: str) -> bytes | None:
    return read_inside(session, root / name)


EDITOR = Kimi()
