"""Codebuff and Freebuff: one JSON list of messages per chat, with subagents nested inside the replies."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import learned, read_json
from memhouse_engine.editors.kit.source import Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import millis, placeholder, plain

FOLDER = "folder.json"
TIME_IN_ID = re.compile(r"(?<!\d)\d{13}(?!\d)")
DECORATION = ("mode-divider", "agent-list", "html")


class Codebuff(Editor):
    name = "codebuff"
    label = "Codebuff"
    records_usage = False
    evidence = "description"
    revision = 2
    resume = Command(
        ("codebuff", "--continue", "{id}"),  # If it does not find the id, it opens the latest chat.
        note="Freebuff shares this store. For one of its chats, run `freebuff` in place of `codebuff`.",
        reaches=("manicode/projects/*/chats/*/*",),
        instead="Start the build of Codebuff that wrote it with `--continue {id}`.",
        needs="unarchived state",  # The model's context is in `run-state.json`.
        own_folder=True,
    )

    def roots(self, machine: Machine) -> list[Path]:
        return [machine.home / f".config/manicode{channel}" for channel in ("", "-dev", "-staging")]

    def sources(self, store: Store) -> Iterator[Source]:
        for file in store.glob("projects/*/chats/*/chat-messages.json"):
            streams: list[Stream] = [store.file(file)]
            # The run state is large and repeats the chat, so only its folder is taken.
            state = file.with_name("run-state.json")
            with store.guard(state):
                streams.append(
                    learned(FOLDER, file, {"path": store.memo([state], partial(_folder, state), str)})
                )
            yield Source(file.parent.name, tuple(streams))

    def derive(self, capture: Capture) -> None:
        messages = capture.document(next(iter(capture.streams)))
        if not isinstance(messages, list):
            raise TypeError("the chat is not a list of messages")
        day, _, time = capture.id.partition("T")
        capture.session().facts.started = millis(f"{day}T{time.replace('-', ':')}")
        capture.each(messages, partial(_message, capture))
        folder = plain(capture.sidecar(FOLDER).get("path"))
        for session in capture.transcripts.values():
            session.facts.folder = folder


def _folder(state: Path) -> str:
    if not state.exists():
        return ""
    context = (read_json(state).get("sessionState") or {}).get("fileContext") or {}
    return plain(context.get("cwd") or context.get("projectRoot"))


def _message(capture: Capture, message: dict[str, Any]) -> None:
    session = capture.session()
    id = plain(message.get("id"))
    text = message.get("content")
    # `timestamp` is a time of day as the screen showed it.
    ts = found[0] if (found := TIME_IN_ID.search(id)) else None
    blocks = message.get("blocks") or []
    if message["variant"] == "user":
        session.prompt(text, ts, titles=not re.fullmatch(r"/[\w:-]+", text or ""))
        for attachment in message.get("textAttachments") or ():
            session.prompt(attachment.get("content"), ts)
        for attachment in (*(message.get("attachments") or ()), *(message.get("fileAttachments") or ())):
            session.notice(placeholder(attachment.get("filename") or attachment.get("path")), ts)
    elif message["variant"] == "error" or id.startswith("sys-"):
        for said in (text, *(block.get("content") for block in blocks if block.get("type") == "text")):
            session.notice(said, ts)
        blocks = [block for block in blocks if block.get("type") != "text"]
    elif not _speaks(blocks):
        session.reply(text, ts)
    capture.each(blocks, partial(_block, capture, session, ts))
    session.notice(message.get("userError"), ts, is_failure=True)


def _speaks(blocks: list[dict[str, Any]]) -> bool:
    return any(block.get("type") == "text" and block.get("textType") != "reasoning" for block in blocks)


def _block(capture: Capture, session: Transcript, ts: object, block: dict[str, Any]) -> None:
    match kind := block.get("type"):
        case "text" if block.get("textType") == "reasoning":
            session.reasoning(block.get("content"), ts)
        case "text" | "plan":
            session.reply(block.get("content"), ts)
        case "tool":
            id = block.get("toolCallId")
            output = block.get("output")
            session.call(block.get("toolName"), block.get("input"), ts, id=id)
            raw = block.get("outputRaw")
            values = (
                [item.get("value") for item in raw if isinstance(item, dict)]
                if isinstance(raw, list)
                else [raw]
            )
            failed = any(v.get("errorMessage") or v.get("exitCode") for v in values if isinstance(v, dict))
            # The display text may be a cut or an outline of the raw result.
            if output is not None or raw is not None:
                session.result(max(plain(output), plain(values), key=len), ts, id=id, error=failed)
        case "agent":
            _subagent(capture, session, ts, block)
        case "ask-user":
            session.call("ask_user", block.get("questions"), ts, id=block.get("toolCallId"))
            session.result(block.get("answers"), ts, id=block.get("toolCallId"))
        case "image":
            session.notice(placeholder(block.get("mediaType")), ts)
        case _ if kind not in DECORATION:
            capture.unknown(kind)


def _subagent(capture: Capture, parent: Transcript, ts: object, block: dict[str, Any]) -> None:
    id = block["agentId"]
    blocks = block.get("blocks") or []
    task = {name: block[name] for name in ("agentType", "initialPrompt", "params") if block.get(name)}
    parent.call("spawn_agents", task, ts, id=id)
    agent = capture.session(f"{capture.id}-{id}")
    agent.prompt(block.get("initialPrompt"), ts)
    agent.facts.title = "" if agent.facts.prompt else plain(block.get("agentName"))
    capture.each(blocks, partial(_block, capture, agent, ts))
    if not _speaks(blocks):
        agent.reply(block.get("content"), ts)
    if block.get("status") != "running":
        parent.result(block.get("content"), ts, id=id, error=block.get("status") in ("failed", "cancelled"))


EDITOR = Codebuff()
