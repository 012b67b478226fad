"""ChatGPT's conversations: a tree of nodes, in no order. Any key may be missing or null."""

import re
from dataclasses import dataclass, field
from typing import Any

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, millis, placeholder, plain
from memhouse_engine.imports.branches import split
from memhouse_engine.imports.export import STREAM, Conversation, Reader

Record = dict[str, Any]

_TEXT_KEYS = {
    "code": ("text",),
    "execution_output": ("text",),
    "citable_code_output": ("output_str",),
    "tether_browsing_display": ("summary", "result"),
    "tether_quote": ("title", "url", "text"),
    "sonic_webpage": ("title", "url", "snippet", "text"),
    "system_error": ("name", "text"),
    "computer_output": ("state",),
}
_SHOWN = (("targeted_reply",), ("image_gen_title",), ("async_task_title",), ("canvas", "title"))
"""Where the metadata has the passage replied to, and the title of a picture, a task or a canvas."""
_CONTEXT = "Context that ChatGPT added, such as custom instructions or its memory."
_LEFT_OUT = {
    "reasoning_recap": "A note of how long the thinking took.",
    "user_editable_context": _CONTEXT,
    "model_editable_context": _CONTEXT,
}
# Private-use characters that the web app draws as a chip: a kind, then its fields.
_MARKER = re.compile("\ue200([^\ue200-\ue202]*)(?:\ue202([^\ue200\ue201]*))?\ue201|[\ue203-\ue206]")


def recognises(record: Record) -> bool:
    return "mapping" in record or "current_node" in record


def describe(record: Record, path: str) -> Conversation:
    id = str(record.get("conversation_id") or record.get("id") or "")
    times = (millis(record.get("create_time")), *map(_time, _nodes(record).values()))
    updated = millis(record.get("update_time")) or max(filter(None, times), default=None)
    # Only a project's id is exported, not its name.
    homes = (str(record.get(key)) for key in ("gizmo_id", "conversation_template_id"))
    project = next((home for home in homes if re.fullmatch(r"g-p-[\w-]+", home)), "")
    return Conversation("chatgpt", id, "chatgpt.com", path, updated, (), project or "chatgpt", bool(project))


def derive(capture: Capture) -> None:
    record = capture.document(STREAM)
    session = capture.session()
    session.facts.title = plain(record.get("title"))
    session.facts.started = millis(record.get("create_time"))
    nodes = _nodes(record)
    order = sorted(nodes, key=lambda id: (_time(nodes[id]) or 0, id))
    parents = {id: str(dig(nodes[id], "parent") or "") or None for id in order}
    leaf: str | None = str(record.get("current_node"))
    if leaf not in nodes:
        inner = set(parents.values())
        leaf = next((id for id in reversed(order) if id not in inner), None)
    shown, others = split(parents, leaf)
    _Thread(capture, session, nodes).add_all(shown)
    if others:
        _Thread(capture, earlier_turns(capture), nodes).add_all(others)
    if not session.facts.models and record.get("default_model_slug") != "auto":
        session.model(record.get("default_model_slug"))


def _nodes(record: Record) -> Record:
    mapping = record.get("mapping")
    return mapping if isinstance(mapping, dict) else {}


def _time(node: Any) -> int | None:
    return millis(dig(node, "message", "create_time"))


@dataclass
class _Thread:
    capture: Capture
    session: Transcript
    nodes: Record
    _call: str | None = None
    _answers: list[Record] = field(default_factory=list)
    """One call can be answered by a chain of nodes, which make one result."""

    def add_all(self, ids: list[str]) -> None:
        self.capture.each(ids, self._add)
        self.capture.each([None], lambda _: self._answer())

    def _add(self, id: str) -> None:
        if not (message := self.nodes[id].get("message")):
            return
        session = self.session
        role = dig(message, "author", "role")
        at = message.get("create_time")
        if role == "tool":
            self._answers.append(message)
            return
        self._answer()
        kind = dig(message, "content", "content_type")
        tool = message.get("recipient") or "all"
        text = _text(message)
        before = session.facts.parts
        if role == "assistant":
            session.model(dig(message, "metadata", "model_slug"))
        if role == "assistant" and tool != "all":
            self._call = id
            session.call(tool, maybe_json(text or dig(message, "metadata", "search_queries")), at, id=id)
        elif kind in _LEFT_OUT or (text and dig(message, "metadata", "is_visually_hidden_from_conversation")):
            self.capture.skip("unknown", _LEFT_OUT.get(kind, _CONTEXT))
            return
        elif kind == "thoughts":
            session.reasoning(text, at)
        elif role == "user":
            session.prompt(text, at, titles=not re.fullmatch(r"\[\w+\]", text))
        else:
            (session.reply if role == "assistant" and kind != "system_error" else session.notice)(text, at)
        for file in dig(message, "metadata", "attachments") or ():
            session.notice(placeholder(f"attachment: {plain(dig(file, 'name'))}"), at)
        self._add_shown(message)
        if session.facts.parts == before:
            self.capture.skip("unknown", "An empty block.")

    def _answer(self) -> None:
        answers = self._answers
        call = self._call
        self._answers = []
        self._call = None
        if answers:
            text = "\n\n".join(filter(None, (_text(answer) or _found(answer) for answer in answers)))
            failed = any(dig(answer, "content", "content_type") == "system_error" for answer in answers)
            at = answers[0].get("create_time")
            tool = dig(answers[0], "author", "name")
            self.session.result(text, at, id=call, error=failed, tool=tool)
        for answer in answers:
            self._add_shown(answer)

    def _add_shown(self, message: Record) -> None:
        """Add what the web app drew for a message from its metadata."""
        at = message.get("create_time")
        state = maybe_json(dig(message, "metadata", "chatgpt_sdk", "widget_state"))
        if isinstance(report := dig(state, "report_message"), dict):  # Deep Research.
            self.session.reply(_text(report), report.get("create_time") or at)
        else:
            self.session.notice(plain(state), at)
        for path in _SHOWN:
            self.session.notice(plain(dig(message, "metadata", *path)), at)
        self.session.notice(_sources(report or message), at)


def _text(message: Record) -> str:
    content = message.get("content") or {}
    kind = content.get("content_type")
    if kind in _TEXT_KEYS:
        pieces = [content.get(key) for key in _TEXT_KEYS[kind]]
    elif kind == "thoughts":
        pieces = [
            dig(thought, key) for thought in content.get("thoughts") or () for key in ("summary", "content")
        ]
    elif "parts" in content or kind in ("text", "multimodal_text"):
        pieces = [_piece(part) for part in content.get("parts") or ()]
    else:
        pieces = [content]
    return _MARKER.sub(_unmarked, "\n".join(map(plain, filter(None, pieces))))


def _piece(part: Any) -> Any:
    kind = str(dig(part, "content_type"))
    if kind.endswith("asset_pointer"):
        return placeholder("image" if kind.startswith("image") else "audio")
    return dig(part, "text") or part


def _unmarked(marker: re.Match[str]) -> str:
    """A marker is the only place for a name, a link's words or a formula. A citation's says nothing."""
    fields = maybe_json(marker[2] or "")
    match marker[1]:
        case "entity" | "product" | "product_entity":
            return plain(dig(fields, 1))
        case "url" | "video" | "navlist":
            label, _, target = (marker[2] or "").partition("\ue202")
            return f"[{label}]({target})" if target.startswith("http") else label
        case "genui" if isinstance(fields, dict):
            return "\n".join(plain(dig(widget, "content")) for widget in fields.values())
    return ""


def _found(message: Record) -> str:
    """A web search's hits or a program's output, which newer exports have only among the metadata."""
    run = dig(message, "metadata", "aggregate_result")
    printed = [dig(each, "text") for each in dig(run, "messages") or ()]
    if output := "\n".join(map(plain, filter(None, [*printed, dig(run, "final_expression_output")]))):
        return output
    groups = dig(message, "metadata", "search_result_groups") or ()
    hits = (hit for group in groups for hit in dig(group, "entries") or ())
    return "\n".join(plain(dig(hit, key)) for hit in hits for key in ("title", "url", "snippet"))


def _sources(message: Record) -> str:
    """The title and address of each page or file that a reply cites. Its text has only a marker."""
    metadata = message.get("metadata")
    cited = [dig(citation, "metadata") for citation in dig(metadata, "citations") or ()]
    for reference in dig(metadata, "content_references") or ():
        cited += [reference, dig(reference, "item")]
        cited += (each for key in ("items", "sources", "products") for each in dig(reference, key) or ())
    lines = (" ".join(filter(None, (plain(dig(each, key)) for key in ("title", "url")))) for each in cited)
    sources = "\n".join(dict.fromkeys(filter(None, lines)))
    return sources and f"Sources:\n{sources}"


READER = Reader("ChatGPT", derive, revision=2)
