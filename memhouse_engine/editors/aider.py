"""aider: one Markdown history in each project, to which every session is appended under a heading."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import msgspec

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.edits.replies import changes_to
from memhouse_engine.editors.kit.edits.shell import Effects
from memhouse_engine.editors.kit.edits.tool_format import ReportedEffects, ToolFormat
from memhouse_engine.editors.kit.extracts import learned
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import millis, whole

HISTORY = ".aider.chat.history.md"
TYPED = ".aider.input.history"
CHAT = "chat.md"
HEADER = "session.json"
SEARCH_DEPTH = 4
NOT_PROJECTS = ("node_modules", "site-packages", "__pycache__", "venv")

HEADING = re.compile(rb"(?:\xef\xbb\xbf)?# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
MODEL = re.compile(r"(Model|Main model|Editor model): (\S+) with (\S+) edit format")
BANNER = re.compile(r"Aider v\d|Weak model: |Git repo: |Repo-map: ")
USAGE = re.compile(r"Tokens: [\d.,]+k? sent")
COUNT = re.compile(r"(\d[\d,]*(?:\.\d+)?)(k?) (sent|cache write|cache hit|received)")
APPLIED = "Applied edit to "
COMMITTED = re.compile(r"Commit ([0-9a-f]{7,40}) (.*)")
THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.S)


class Listed(msgspec.Struct, array_like=True):
    """One session of a history."""

    id: str
    started: float | None
    start: int
    end: int = 0
    version: str = ""
    birth: str = ""
    """A digest of its lines up to the first prompt. Empty if it has no prompt."""
    times: dict[str, float] = {}
    """When each prompt was typed, by the number of its first line."""


class AiderNotices(ToolFormat):
    """aider has no tools: its edits are code blocks in a reply, and a notice says which were applied."""

    def reported(self, notice: str, reply: str) -> ReportedEffects | None:
        line = whole(notice.partition("\n")[0].strip())
        if line.startswith(APPLIED):
            return ReportedEffects(Effects(changes_to(line.removeprefix(APPLIED), whole(reply))))
        if commit := COMMITTED.match(line):
            return ReportedEffects(Effects(subjects=[commit[2].strip()]), commit[1])
        return None


class Aider(Editor):
    name = "aider"
    label = "aider"
    evidence = "recorded"
    tools = AiderNotices()
    shares_root = True
    resume = Command(
        ("aider", "--restore-chat-history"), "aider restores the project's whole history, not one chat."
    )

    def roots(self, machine: Machine) -> list[Path]:
        return []

    def sources(self, store: Store) -> Iterator[Source]:
        root = store.root
        for history in [root] if root.is_file() else _histories(store, root, SEARCH_DEPTH):
            with store.guard(history):
                typed = history.with_name(TYPED)
                for entry in store.memo([history, typed], partial(_list, history, typed), list[Listed]):
                    modified = max(entry.times.values(), default=entry.started or 0)
                    chat = Extract(CHAT, history, entry.version, partial(_chat, history, entry), modified)
                    header = {"folder": str(history.parent), "started": entry.started, "times": entry.times}
                    yield Source(entry.id, (chat, learned(HEADER, history, header)), birth=entry.birth)

    def derive(self, capture: Capture) -> None:
        header = capture.sidecar(HEADER)
        session = capture.session()
        session.facts.folder = header.get("folder") or ""
        reader = _Reader(session, header.get("started"), header.get("times") or {})
        for kind, number, lines in _blocks(capture.text(CHAT).replace("\r\n", "\n").split("\n")):
            reader.block(kind, number, "\n".join(lines).strip())


def _histories(store: Store, folder: Path, depth: int) -> Iterator[Path]:
    """A root is a project, or holds projects. A history is at the top of its repository, never deeper."""
    entries = {path.name: path for path in store.glob("*", folder)}
    names = {HISTORY, store.machine.env.get("AIDER_CHAT_HISTORY_FILE")}
    yield from (path for name, path in entries.items() if name in names)
    if depth and (".git" not in entries or folder == store.root):
        for name, path in entries.items():
            if not name.startswith(".") and name not in NOT_PROJECTS:
                yield from _histories(store, path, depth - 1)


def _local_time(text: bytes) -> float | None:
    """aider writes local times with no zone, so only this machine can place them."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text.decode().strip()).timestamp()
    return None


def _list(history: Path, typed: Path) -> list[Listed]:
    headings: list[Listed] = []
    seen: Counter[str] = Counter()
    times = _typing_times(typed)
    at = 0
    with history.open("rb") as file:
        for line in file:
            if heading := HEADING.fullmatch(line):
                id = heading[1].decode()
                seen[id] += 1
                headings.append(
                    Listed(id if seen[id] == 1 else f"{id}-{seen[id]}", _local_time(heading[1]), at)
                )
            at += len(line)
        if at > 1 and not headings:
            raise SourceError("malformed", "It has no `# aider chat started at` heading, so no session.")
        for entry, following in pairwise([*headings, Listed("", None, at)]):
            entry.end = following.start
            file.seek(entry.start)
            _describe(entry, file.read(entry.end - entry.start), times, following.started)
    return [entry for entry in headings if entry.birth]


def _describe(entry: Listed, chat: bytes, times: dict[bytes, list[float]], until: float | None) -> None:
    entry.version = sha256(chat).hexdigest()[:16]
    lines = [line.rstrip() for line in chat.split(b"\n")]
    after = entry.started or 0
    for number, (before, line) in enumerate(pairwise(lines), 1):
        if line.startswith(b"#### ") and not before.startswith(b"####"):
            entry.birth = entry.birth or sha256(b"\n".join(lines[1 : number + 1])).hexdigest()[:16]
            typed = times.get(line[5:].strip(), [])
            index = bisect_left(typed, after)
            if index < len(typed) and (until is None or typed[index] < until + 1):
                entry.times[str(number)] = typed[index]
                after = typed[index] + 1e-6


def _typing_times(typed: Path) -> dict[bytes, list[float]]:
    """When each prompt was typed, by its first line. Only the input history has these times."""
    times: dict[bytes, list[float]] = {}
    with suppress(FileNotFoundError), typed.open("rb") as file:
        for stamp, line in pairwise(file):
            if stamp.startswith(b"# ") and line.startswith(b"+") and (at := _local_time(stamp[2:])):
                times.setdefault(line[1:].strip(), []).append(at)
    return {line: sorted(moments) for line, moments in times.items()}


def _chat(history: Path, entry: Listed) -> Iterator[bytes]:
    with history.open("rb") as file:
        file.seek(entry.start)
        chat = file.read(entry.end - entry.start)
    if not sha256(chat).hexdigest().startswith(entry.version):
        raise SourceError("busy", "It was rewritten while it was being read.", "It will be tried again.")
    yield chat


def _blocks(lines: list[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Each prompt, notice and reply, with the number of its first line.

    Nothing is escaped. aider ends its own lines with two spaces, which tells them from a reply's headings
    and quotes. Where an editor has trimmed those spaces, only code fences are left to go by.
    """
    trimmed = not any(line.endswith("  ") for line in lines if line.startswith(("> ", "#### ")))
    kind = ""
    start = 0
    fenced = False
    before = ""
    block: list[str] = []
    for number, line in enumerate(lines[1:], 1):
        marked = not fenced if trimmed else line.endswith("  ")
        if line.startswith("####") and line[4:5] in ("", " ") and marked:
            now = "prompt"
            text = line[5:].removesuffix("  ")
        elif line.startswith(">") and (marked or USAGE.match(line, 2) or (kind != "reply" and before)):
            now = "notice"
            text = line[2:]
        elif kind == "notice" and before and not before.endswith("  "):
            now, text = "", line  # Only the first line of a notice is quoted.
        else:
            now = "reply"
            text = line
        fenced = now == "reply" and fenced != line.startswith("```")
        if now == "notice" or now not in ("", kind):
            yield kind, start, block
            kind = now
            start = number
            block = []
        block.append(text)
        before = line
    yield kind, start, block


class _Reader:
    def __init__(self, session: Transcript, started: float | None, times: dict[str, float]) -> None:
        self.session = session
        self.started = started
        self.times = times
        session.facts.started = millis(started)
        self.model = self.editor_model = ""
        self.architect = False
        self.responses = 0
        self.asked = started

    def block(self, kind: str, number: int, text: str) -> None:
        session = self.session
        if kind == "prompt" and text != "<blank>":
            ts = self.times.get(str(number))
            self.asked = ts or self.asked
            self.responses = 0
            session.prompt(
                text, ts, titles=not re.match(r"!|/(?!(ask|code|architect|context) )[\w-]+( |$)", text)
            )
        elif kind == "reply":
            if thinking := THINKING.match(text):
                session.reasoning(thinking[2].strip(), None)
            session.reply(text[thinking.end() :].strip() if thinking else text, None)
        elif kind == "notice":
            self.notice(text)

    def notice(self, text: str) -> None:
        if model := MODEL.match(text):
            if model[1] == "Editor model":
                self.editor_model = model[2]
            else:
                self.model = model[2]
                self.architect = model[3] == "architect"
        elif USAGE.match(text):
            self.usage(text)
        # What comes before the first prompt is the command line, which can hold keys, and the banner.
        elif self.session.facts.turns and not BANNER.match(text):
            self.session.notice(text, None)

    def usage(self, text: str) -> None:
        """Counts are rounded, and `sent` includes the cache, which most providers' lines do not give."""
        counts = {
            what: round(float(n.replace(",", "")) * (1000 if k else 1)) for n, k, what in COUNT.findall(text)
        }
        read = counts.get("cache hit")
        write = counts.get("cache write")
        editing = self.architect and self.responses and self.editor_model
        self.responses += 1
        self.session.usage(
            None,
            editing or self.model,
            self.asked,
            input=counts.get("sent", 0) - (read or 0) - (write or 0),
            output=counts.get("received"),
            cache_read=read,
            cache_write=write,
            estimated=True,
        )


EDITOR = Aider()
