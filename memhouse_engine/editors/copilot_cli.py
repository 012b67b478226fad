"""Copilot CLI: a folder per session, with its event log and a small YAML file that holds the title."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from memhouse_engine.editors.families.copilot_events import derive_events
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, StartCommand
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.spill import temporary_files
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import plain


class CopilotCli(Editor):
    name = "copilot-cli"
    label = "Copilot CLI"
    variable = "COPILOT_HOME"
    evidence = "recorded"
    revision = 2
    resume = Command(("copilot", "--resume={id}"))
    start = StartCommand(("copilot", "--add-dir", "{folder}", "-i", "{prompt}"))

    def roots(self, machine: Machine) -> list[Path]:
        return [root for root in (machine.path(self.variable), machine.home / ".copilot") if root]

    def sources(self, store: Store) -> Iterator[Source]:
        fetch = temporary_files(store.machine)
        for entry in store.glob("session-state/*"):
            if entry.suffix == ".jsonl":
                yield Source(entry.stem, (store.file(entry, log=True),), fetch, rank=-1)
                continue
            files = {path.name: path for path in store.glob("*", entry)}
            if "events.jsonl" in files:
                present = (files[name] for name in ("events.jsonl", "workspace.yaml") if name in files)
                streams = tuple(store.file(path, log=path.suffix == ".jsonl") for path in present)
                yield Source(entry.name, streams, fetch)
        if earliest := list(store.glob("history-session-state/*.json")):
            reason = "Sessions of the earliest releases, in a format that is not read."
            store.report(earliest[0].parent, "unknown", reason, count=len(earliest))

    def derive(self, capture: Capture) -> None:
        events, *sidecars = capture.streams
        derive_events(capture, events)
        facts = capture.session().facts
        for name in sidecars:
            try:
                workspace = msgspec.yaml.decode(capture.text(name), type=dict[str, object])
            except ValueError:
                capture.skip("malformed", "Not a YAML mapping.")
                continue
            facts.title = plain(workspace.get("name") or workspace.get("summary"))
            facts.folder = facts.folder or plain(workspace.get("cwd"))
            facts.branch = facts.branch or plain(workspace.get("branch"))
            facts.automated |= workspace.get("client_name") == "sdk"


EDITOR = CopilotCli()
