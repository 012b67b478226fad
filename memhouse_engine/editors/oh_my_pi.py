"""oh-my-pi, a fork of pi. Beside a session's file is a folder with its subagents and long outputs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from memhouse_engine.editors.families.pi_sessions import FILE_NAME, State, Tree
from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.store import Machine, Store, read_inside
from memhouse_engine.editors.kit.values import dig, plain

BOOKKEEPING = ("service_tier_change", "ttsr_injection", "mode_change", "credential_pin", "reset_boundary")
OPAQUE_BLOCKS = ("redactedThinking", "fallback", "anthropicServerTool")


class OhMyPi(Editor):
    name = "oh-my-pi"
    label = "oh-my-pi"
    variable = "PI_CONFIG_DIR"
    evidence = "recorded"
    revision = 3
    resume = Command(("omp", "--resume", "{id}"))

    def roots(self, machine: Machine) -> list[Path]:
        """It also obeys `PI_CODING_AGENT_DIR`, but that folder is pi's, and would count twice."""
        names = dict.fromkeys((machine.env.get(self.variable) or ".omp", ".omp"))
        homes = [machine.home / name.lstrip("/") for name in names]
        agents = [profile / "agent" for home in homes for profile in _with_profiles(home)]
        return [agent / "sessions" for agent in (*agents, *_with_profiles(machine.xdg_data / "omp"))]

    def sources(self, store: Store) -> Iterator[Source]:
        for path in (*store.glob("*.jsonl"), *store.glob("*/*.jsonl")):
            named = FILE_NAME.fullmatch(path.name)
            if named and not FILE_NAME.fullmatch(f"{path.parent.name}.jsonl"):
                folder = path.with_suffix("")
                logs = tuple(store.file(log, log=True) for log in (path, *store.glob("**/*.jsonl", folder)))
                yield Source(named[1], logs, partial(_artifact, folder))

    def derive(self, capture: Capture) -> None:
        states = capture.state(_States).logs
        main, *subagents = capture.streams
        own = states.setdefault(main, State())
        _Tree(capture, capture.session(), own).read(main)
        for name in subagents:
            # A fork copies the folder whole, so the ids in the subagents' headers are not unique.
            path = PurePosixPath(name.removesuffix(".jsonl")).relative_to(main.removesuffix(".jsonl"))
            session = capture.session("-".join((capture.id, *path.parts)))
            session.facts.parent = "-".join((capture.id, *path.parent.parts))
            session.facts.title = session.facts.title or path.name
            _Subagent(capture, session, states.setdefault(name, State(own.forked_at))).read(name)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        profile = root.parent.parent if root.parent.name == "agent" else root.parent
        if profile.parent.name == "profiles":
            return {"OMP_PROFILE": profile.name}
        usual = (machine.home / ".omp/agent/sessions", machine.xdg_data / "omp/sessions")
        return {} if root in usual else {"PI_CODING_AGENT_DIR": str(root.parent)}


def _with_profiles(home: Path) -> list[Path]:
    return [home, *sorted(home.glob("profiles/*"))]


def _artifact(folder: Path, name: str) -> bytes | None:
    """Its file is `NUMBER.TOOL.log`, or `NUMBER.log` once put back: a result gives only the number."""
    number = PurePosixPath(name).stem
    saved = sorted(folder.glob(f"{number}.*log")) if number.isdecimal() else []
    return read_inside(folder, saved[0]) if saved else None


class _States(msgspec.Struct):
    logs: dict[str, State] = {}


class _Tree(Tree):
    def entry(self, entry: dict[str, Any]) -> None:
        match entry.get("type"):
            case "title" | "title_change":
                self.state.name = plain(entry.get("title"))
            case "session":
                self.state.name = self.state.name or plain(entry.get("title"))
                super().entry(entry)
            case "model_usage":
                super().entry(entry | {"type": "usage"})
            case "session_init":  # Its task is also the first prompt.
                pass
            case other if other not in BOOKKEEPING:
                super().entry(entry)
        self.session.facts.title = self.state.name or self.session.facts.title

    def message(self, entry: dict[str, Any], message: dict[str, Any], ts: object) -> None:
        session = self.session
        match message["role"]:
            case "developer":
                session.notice(flatten(message.get("content")), ts)
            case "pythonExecution":
                session.prompt(f"${message['code']}", ts, titles=False)
                session.notice(self.whole(message) or message.get("output"), ts)
            case "fileMention":
                for file in message["files"]:
                    session.notice(f"{file['path']}\n{plain(file.get('content'))}", ts)
            case _:
                super().message(entry, message, ts)

    def block(self, block: dict[str, Any], ts: object) -> None:
        if block["type"] not in OPAQUE_BLOCKS:
            super().block(block, ts)

    def whole(self, details: Any) -> str | None:
        number = dig(details, "meta", "truncation", "artifactId")
        folder = next(iter(self.capture.streams)).removesuffix(".jsonl")
        return None if number is None else spilled(self.capture, f"{folder}/{number}.log")

    def counts(self, usage: dict[str, Any]) -> list[int]:
        return super().counts(usage | {"cacheWrite1h": dig(usage, "cttl", "ephemeral1h")})


class _Subagent(_Tree):
    def fork(self, origin: str, moment: int) -> None:
        """Its header names its parent. Only what is older than itself is copied from there."""
        self.state.forked_at = max(self.state.forked_at, moment)


EDITOR = OhMyPi()
