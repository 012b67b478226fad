"""A session as a reader builds it: facts about it, its parts in order, and its token usage."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from memhouse_engine.base.output_holders import Holders, follow_call, follow_result
from memhouse_engine.base.own_output import WITHHELD, Quotation, is_own_call, stored_message, stored_result
from memhouse_engine.editors.kit.edits.diffs import FileChange
from memhouse_engine.editors.kit.titles import is_filler, says_enough, title_of
from memhouse_engine.editors.kit.user_replies import split_result
from memhouse_engine.editors.kit.values import count, millis, plain

Role = Literal["user", "assistant", "tool", "system"]
Kind = Literal["text", "reasoning", "tool_call", "tool_result", "summary"]
TurnState = Literal["", "running", "failed"]

OPEN_CALLS = 500
DRAIN_BYTES = 8 << 20


class Part(msgspec.Struct, gc=False):
    seq: int
    role: Role
    kind: Kind
    ts: int | None
    """Epoch milliseconds, or None where the store records no time."""
    text: str
    copied: bool = False
    tool: str = ""
    call_id: str = ""
    call_seq: int = 0
    """For a call and its result, the `seq` of the call. A result whose call is missing has its own."""
    is_error: bool = False
    arguments: str = ""
    """A call's arguments as JSON. For a result, the editor's own record of the changes that it applied."""
    folder: str = ""
    """The working folder at the time, where the editor records it. For a result, once its call has run."""
    turn_state: TurnState = ""
    """Where the editor records it of a message: that the agent goes on after it, or stopped on this error."""


class Usage(msgspec.Struct, gc=False):
    """One model response. None is unknown, which is not the same as 0."""

    seq: int
    response: str
    model: str
    ts: int | None
    input: int | None
    output: int | None
    cache_read: int | None
    cache_write_5m: int | None
    cache_write_1h: int | None
    copied: bool
    estimated: bool
    uncounted_output: int = 0
    """Where `output` is only a placeholder, an estimate of the tokens that it leaves out."""


class Facts(msgspec.Struct):
    """All that is known of a session apart from its rows. Small, and kept between passes."""

    id: str
    # The reader sets these, at any point.
    title: str = ""
    """The name that the user or the editor gave it. Left empty, the first prompt is used."""
    folder: str = ""
    working_folder: str = ""
    """Where the session is now, for an editor that records a change of folder."""
    origin: str = ""
    """The repository's identity, if the editor recorded its origin. See `base.repositories`."""
    branch: str = ""
    version: str = ""
    """The editor's version when the session began."""
    parent: str = ""
    """For a subagent, the native id of the session that started it."""
    forked_from: str = ""
    automated: bool = False
    """A program started it, through an SDK or a non-interactive mode."""
    started: int | None = None
    ended: int | None = None
    # `Transcript` keeps these.
    prompt: str = ""
    opening: str = ""
    """The first reply: the title of last resort."""
    parts: int = 0
    responses: int = 0
    turns: int = 0
    calls: int = 0
    has_tokens: bool = False
    models: list[str] = []
    tools: list[str] = []
    open_calls: list[tuple[str, int, str]] = []
    own_calls: dict[int, str] = {}
    """The open calls to memhouse, by `seq`."""
    holders: Holders = {}
    own_command: str = ""
    """The last part, if it is a command with which the user ran memhouse."""
    # Writing the rows sets these.
    has_edits: bool = False
    """A call edited a file, other than through the shell."""
    has_undecoded_edits: bool = False
    """A call looks like an edit, and gave none."""


class Transcript:
    """Takes parts in the order of the conversation. A time may be anything that `millis` reads, or None.

    What was added is never changed, so the same bytes with more appended give the same rows and more.
    """

    def __init__(self, facts: Facts, drain: Callable[["Transcript"], None] | None = None) -> None:
        self.facts = facts
        self.parts: list[Part] = []
        self.usages: list[Usage] = []
        self.quotations: list[Quotation] = []
        self.reply_times: set[int] = set()
        """When the model answered, apart from copied history and earlier passes."""
        self.copying = False
        """Set while adding history that a fork or subagent repeats from another session."""
        self._drain = drain
        self._size = 0

    def prompt(self, text: str | None, ts: object, *, titles: bool = True, is_skill: bool = False) -> None:
        """What a person typed, or a subagent's task. `titles=False` is for commands such as `/clear`.

        `is_skill` is for a command that the agent carries out, and not the editor.
        """
        text = text and stored_message(text)
        if self._say("user", "text", text, ts, "running" if is_skill else ""):
            self.facts.turns += 1
            if text and text.startswith("!"):  # A command that the user ran. A notice has its output.
                self.facts.own_command = follow_call(self.facts.holders, "shell", text[1:])
            if titles and text and is_filler(self.facts.prompt):
                title = title_of(text)
                if not self.facts.prompt or says_enough(title):
                    self.facts.prompt = title

    def reply(self, text: str | None, ts: object, *, is_narration: bool = False) -> None:
        """`is_narration` is for text that the editor marks as coming before more work."""
        state: TurnState = "running" if is_narration else ""
        if self._say("assistant", "text", text, ts, state) and text and not self.facts.opening:
            self.facts.opening = title_of(text)

    def message(self, role: str, text: str | None, ts: object) -> None:
        """A prompt from `user`, a reply from `assistant`, or else a notice."""
        if role == "user":
            self.prompt(text, ts)
        elif role == "assistant":
            self.reply(text, ts)
        else:
            self.notice(text, ts)

    def reasoning(self, text: str | None, ts: object) -> None:
        self._say("assistant", "reasoning", text, ts)

    def summary(self, text: str | None, ts: object) -> None:
        """What a compaction put in place of the earlier turns."""
        self._say("system", "summary", text, ts)

    def notice(self, text: str | None, ts: object, *, is_failure: bool = False) -> None:
        """Worth reading but said by neither side: an error, a command's output, an attached file.

        `is_failure` is for an error that stops the agent, such as a usage limit.
        """
        if text and self.facts.own_command:
            self.quotations.append(Quotation(text, self.facts.own_command, millis(ts)))
            text = WITHHELD
        self._say("system", "text", text and stored_message(text), ts, "failed" if is_failure else "")

    def call(self, tool: str | None, arguments: Any, ts: object, *, id: str | None = None) -> None:
        facts = self.facts
        tool = str(tool or "tool")
        id = str(id or "")
        encoded = msgspec.json.encode({} if arguments is None else arguments).decode()
        seq = facts.parts
        part = Part(seq, "assistant", "tool_call", millis(ts), plain(arguments), self.copying, tool, id, seq)
        part.arguments = encoded
        facts.calls += 1
        facts.open_calls.append((id, seq, tool))
        del facts.open_calls[:-OPEN_CALLS]
        if own_call := follow_call(facts.holders, tool, part.text):
            facts.own_calls[seq] = own_call
        if tool not in facts.tools:
            facts.tools.append(tool)
        self._add(part)

    def result(
        self,
        output: Any,
        ts: object,
        *,
        id: str | None = None,
        error: object = False,
        tool: str | None = None,
        applied: Sequence[FileChange] = (),
    ) -> None:
        """Answers the latest open call with this id or, with no id, the oldest open call that has none.

        What the user typed into it, to refuse the call or answer a question, follows as a prompt.
        """
        facts = self.facts
        id = str(id or "")
        text = plain(output)
        call_seq = facts.parts
        tool = str(tool or "")
        order = range(len(facts.open_calls))
        for index in reversed(order) if id else order:
            if facts.open_calls[index][0] == id:
                _, call_seq, tool = facts.open_calls.pop(index)
                break
        own_call = facts.own_calls.pop(call_seq, tool if is_own_call(tool, "") else "")
        if own_call:
            self.quotations.append(Quotation(text, own_call, millis(ts)))
            follow_result(facts.holders, text, own_call)
        text = stored_result(text, of_own_call=bool(own_call))
        seq = facts.parts
        failed = bool(error)
        text, said = split_result(tool, output, text, failed=failed)
        part = Part(seq, "tool", "tool_result", millis(ts), text, self.copying, tool, id, call_seq, failed)
        if applied and not failed:
            part.arguments = msgspec.json.encode(applied).decode()
        self._add(part)
        self.prompt(said, ts, titles=False)

    def awaits(self, id: str | None) -> bool:
        """Whether a call with this id has had no result yet."""
        return any(id == waiting for waiting, _, _ in self.facts.open_calls)

    def usage(
        self,
        response: str | None,
        model: str | None,
        ts: object,
        *,
        input: int | None,
        output: int | None,
        cache_read: int | None = 0,
        cache_write: int | None = 0,
        cache_write_1h: int | None = 0,
        estimated: bool = False,
        uncounted_output: int = 0,
    ) -> None:
        """One response. `input` leaves out the cache, `output` includes reasoning, `cache_write` is 5-minute.

        `response` must be unique among all of this editor's sessions on all machines, or None. Rows that
        share it count once: the largest, credited to a session that was not `copying` it.
        """
        facts = self.facts
        model = str(model or "")
        a, b, c, d, e = map(count, (input, output, cache_read, cache_write, cache_write_1h))
        key = str(response or "")
        usage = Usage(facts.responses, key, model, millis(ts), a, b, c, d, e, self.copying, estimated)
        usage.uncounted_output = uncounted_output
        self.usages.append(usage)
        facts.responses += 1
        facts.has_tokens |= any((a, b, c, d, e))
        self.model(model)

    def model(self, name: str | None) -> None:
        """Note a model that took part. `usage` does this too."""
        if name and str(name) not in self.facts.models:
            self.facts.models.append(str(name))

    def _say(self, role: Role, kind: Kind, text: str | None, ts: object, state: TurnState = "") -> bool:
        if not text or text.isspace():
            return False
        self._add(Part(self.facts.parts, role, kind, millis(ts), text, self.copying, turn_state=state))
        return True

    def _add(self, part: Part) -> None:
        facts = self.facts
        facts.parts += 1
        facts.own_command = ""
        if part.ts:
            facts.started = facts.started or part.ts
            facts.ended = max(facts.ended or 0, part.ts)
            if part.role == "assistant" and not part.copied:
                self.reply_times.add(part.ts)
        part.folder = facts.working_folder
        self.parts.append(part)
        self._size += len(part.text) + len(part.arguments) + 200
        if self._drain and self._size > DRAIN_BYTES:
            self._size = 0
            self._drain(self)
