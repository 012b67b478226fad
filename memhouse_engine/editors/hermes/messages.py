"""Hermes' messages, among which compaction repeats those that it keeps."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from memhouse_engine.editors.families.session_rows import session_of
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import WRONG_SHAPE, Capture
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.editors.kit.running_totals import add_shares, spread
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import count, dig, maybe_json, millis, placeholder, plain

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
NOTICES = ("[ASYNC DELEGATION", "[IMPORTANT: Background process", "[System:", "[Your active task list")
"""How Hermes begins what it says in the user's name."""
ONE_WRITE_MS = 100
"""Compaction writes its summary and the messages that it keeps in one go."""

_SUMMARY_START = re.compile(r"\[CONTEXT COMPACTION[^\n]*|\[CONTEXT SUMMARY\]:")
_SUMMARY_END = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"
_MERGED_START = "[PRIOR CONTEXT — for reference only; not a new message]"
_MERGED_END = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"


def split_summary(message: dict[str, Any]) -> tuple[str, str]:
    """Return the summary that a message holds, if any, and the rest of its text."""
    text = _text(message.get("content"))
    before = ""
    summary = text
    if text.startswith(_MERGED_START):
        before, _, summary = text.removeprefix(_MERGED_START).partition(_MERGED_END)
    start = _SUMMARY_START.match(summary.lstrip())
    if message.get("role") == "tool" or not start:
        return "", text
    summary, _, after = start.string[start.end() :].partition(_SUMMARY_END)
    return summary.strip(), (before + after).strip()


def identity(message: dict[str, Any]) -> str:
    """Return what a copy has in common with its original. Compaction shortens arguments and results."""
    calls = [dig(call, "id") for call in message["tool_calls"] or ()]
    return digest(message["role"], message["tool_call_id"] or calls or split_summary(message)[1].strip())


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(plain(dig(block, "text") or placeholder(dig(block, "type"))) for block in content)
    return plain(content)


class Conversation:
    def __init__(self, capture: Capture, stream: str) -> None:
        self.capture = capture
        self.stream = stream
        self.session = capture.session(session_of(stream))
        self.compactions: list[int] = []
        self.seen: dict[str, set[float]] = {}
        """The times at which each message has been met, by its identity."""
        self.replies: list[float] = []
        """The times of the model's own replies, in epoch seconds."""
        self.listed: Counter[str] = Counter()
        """The tokens of the main loop that rows for single models have accounted for."""

    def read(self) -> None:
        rows = list(self.capture.records(self.stream))
        for row in rows:
            with suppress(*WRONG_SHAPE):  # The second round counts it.
                if split_summary(row)[0]:
                    self.compactions.append(millis(row["timestamp"]) or 0)
        self.capture.each(rows, self.row)

    def row(self, row: dict[str, Any]) -> None:
        self.session.copying = bool(row.get("copied"))
        match row["row"]:
            case "session":
                facts = self.session.facts
                facts.title = plain(row["title"])
                facts.folder = plain(row["cwd"])
                facts.branch = plain(row["git_branch"])
                facts.parent = plain(row["parent"])
                facts.forked_from = plain(row["forked_from"])
                self.session.model(row["model"])
            case "message":
                undone = row["active"] == 0 and not row["compacted"]
                self.message(earlier_turns(self.capture) if undone else self.session, row)
            case "usage":
                self.usage(row, row["first_seen"], row.get("last_seen"))
                if not row["task"]:  # Titles, summaries and the like are not in the session's totals.
                    self.listed.update({name: row[name] or 0 for name in TOKENS})
            case "totals":
                rest = {name: max((row[name] or 0) - self.listed[name], 0) for name in TOKENS}
                self.usage(row | rest, row["started_at"], max(self.replies, default=None))

    def message(self, session: Transcript, message: dict[str, Any]) -> None:
        ts = message["timestamp"]
        summary, text = split_summary(message)
        session.summary(summary, ts)
        if self.repeats(message):
            return
        match role := message["role"]:
            case "user" if text.startswith(NOTICES):
                session.notice(text, ts)
            case "user":
                session.prompt(text, ts)
            case "assistant":
                if not session.copying and (at := millis(ts)):
                    self.replies.append(at / 1000)
                session.reasoning(message["reasoning"] or message["reasoning_content"], ts)
                session.reply(text, ts)
                for call in message["tool_calls"] or ():
                    function = call.get("function", call)
                    session.call(function["name"], maybe_json(function["arguments"]), ts, id=call.get("id"))
            case "tool":
                output = maybe_json(text)
                failed = dig(output, "error") or dig(output, "exit_code") or dig(output, "success") is False
                session.result(
                    output, ts, id=message["tool_call_id"], error=failed, tool=message["tool_name"]
                )
            case _ if role not in ("system", "session_meta"):
                self.capture.unknown(role)

    def repeats(self, message: dict[str, Any]) -> bool:
        """A copy has its original's time or its summary's. The same words at another time were said again."""
        ts = message["timestamp"]
        times = self.seen.setdefault(identity(message), set())
        with_summary = any(abs((millis(ts) or 0) - moment) < ONE_WRITE_MS for moment in self.compactions)
        repeated = ts in times or (bool(times) and with_summary)
        times.add(ts)
        return repeated

    def usage(self, row: dict[str, Any], first_seen: object, last_seen: object) -> None:
        start = (millis(first_seen) or 0) / 1000
        end = max(start, (millis(last_seen) or 0) / 1000)
        readings = [*row.get("readings", ()), (end, [count(row[name]) or 0 for name in TOKENS])]
        model = billed_model(row["model"], row["billing_provider"])
        add_shares(self.session, model, spread(start or end, readings, self.replies))
