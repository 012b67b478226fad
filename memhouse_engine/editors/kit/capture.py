"""What a reader derives from: a source's masked bytes, whether they came from disk or from the archive."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, TypeVar, overload

import msgspec

from memhouse_engine.base.own_output import Quotation
from memhouse_engine.base.problems import ProblemKind, SourceError
from memhouse_engine.editors.kit.transcript import Facts, Transcript
from memhouse_engine.editors.kit.values import loads

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

RECORD_LIMIT = 64 << 20
DOCUMENT_LIMIT = 256 << 20
UNDRAINED_BYTES = 16 << 20
WRONG_SHAPE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    StopIteration,
)


def check_size(name: str, size: int) -> None:
    if size > DOCUMENT_LIMIT:
        raise SourceError("too_large", f"{name} is one document of over {DOCUMENT_LIMIT >> 20} MB.")


def parse_document(name: str, data: bytes) -> Any:
    """A torn one fails its source, and is never taken as empty."""
    try:
        return loads(data)
    except (ValueError, RecursionError) as error:
        remedy = "If the editor was writing it, the next pass will read it."
        raise SourceError("malformed", f"{name} is not valid JSON ({error}).", remedy) from error


def _parse_line(line: bytes, kind: Any) -> list[Any]:
    """Two writers may append at once, and leave their records with no line end between them."""
    try:
        return [loads(line, kind)]
    except ValueError:
        if b"}{" not in line:
            raise
        return msgspec.json.Decoder(kind).decode_lines(line)


def _why_not_json(line: bytes) -> str:
    if b"}\r{" in line:
        return "Its records are parted by a carriage return alone, and each must end in a line feed."
    if b'\0"\0' in line:
        return "It is in UTF-16, and must be in UTF-8."
    if line.startswith(b"{") and b"} {" in line:
        return "Several records on one line."
    return "A line that is not JSON."


class Skipped(msgspec.Struct):
    """Records of one stream that gave no rows, for one reason. They stay in the archive."""

    stream: str
    kind: ProblemKind
    reason: str
    line: int | None
    """The first of them."""
    count: int = 0


class Progress(msgspec.Struct):
    """Where a derive stopped, so that the next can be given only the lines appended since."""

    sessions: dict[str, Facts] = {}
    lines: dict[str, int] = {}
    skipped: list[Skipped] = []
    state: bytes = b""


@dataclass
class Capture:
    id: str
    """The source's id."""
    streams: Mapping[str, Callable[[], IO[bytes]]]
    """By name, in the source's order. Each call gives the stream from its start."""
    fetch: Callable[[str], bytes | None] = lambda _: None
    progress: Progress = field(default_factory=Progress)
    drain: Callable[[Transcript], None] | None = None
    """Takes the rows of a long session before they fill memory."""
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    _undrained: list[Transcript] = field(default_factory=list)
    _undrained_bytes: int = 0
    _state: msgspec.Struct | None = None
    _at: tuple[str, int | None] = ("", None)

    @property
    def resumed(self) -> bool:
        """Whether logs hold only their new lines. Other streams are always whole."""
        return bool(self.progress.state)

    @property
    def quotations(self) -> list[Quotation]:
        return [quotation for transcript in self.transcripts.values() for quotation in transcript.quotations]

    def state(self, kind: type[S]) -> S:
        """A resumable reader's memory between passes. Change it in place, and keep it small."""
        self._state = state = msgspec.json.decode(self.progress.state, type=kind) if self.resumed else kind()
        return state

    def session(self, id: str | None = None) -> Transcript:
        """The source's own session, or the subagent with that id."""
        id = str(id or self.id)
        if id not in self.transcripts:
            facts = self.progress.sessions.setdefault(id, Facts(id, parent="" if id == self.id else self.id))
            self.transcripts[id] = Transcript(facts, self.drain)
            self._make_room(self.transcripts[id])
        return self.transcripts[id]

    def _make_room(self, new: Transcript) -> None:
        """Drain the sessions before a new one, since many short subagents fill memory as a long one does."""
        if self._undrained:
            self._undrained_bytes += sum(len(p.text) + len(p.arguments) for p in self._undrained[-1].parts)
        drain = self.drain
        earlier = self._undrained
        if drain and self._undrained_bytes > UNDRAINED_BYTES:
            self._undrained = []
            self._undrained_bytes = 0
            for transcript in earlier:
                if transcript.parts:
                    drain(transcript)
        self._undrained.append(new)

    def read(self, name: str) -> bytes:
        self._at = (name, None)
        data = self.streams[name]().read(DOCUMENT_LIMIT + 1)
        check_size(name, len(data))
        return data

    def text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", "replace")

    def document(self, name: str) -> Any:
        """A stream that is one JSON value."""
        return parse_document(name, self.read(name))

    def sidecar(self, name: str) -> dict[str, Any]:
        """A JSON object that the session can do without: empty if it is absent, or broken and reported."""
        if name in self.streams:
            try:
                return loads(self.read(name), dict[str, Any])
            except (ValueError, RecursionError):
                self.skip("malformed", "Not a JSON object.")
        return {}

    @overload
    def records(self, name: str) -> Iterator[dict[str, Any]]: ...
    @overload
    def records(self, name: str, kind: type[T]) -> Iterator[T]: ...
    def records(self, name: str, kind: Any = dict) -> Iterator[Any]:
        """A stream of JSON lines, to be read once. A line that is not of that kind is counted and passed."""
        stream = self.streams[name]()
        number = self.progress.lines.get(name, 0)
        while line := stream.readline(RECORD_LIMIT + 1):
            self._at = (name, number + 1)
            if len(line) > RECORD_LIMIT:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(1 << 20)
                self.skip("too_large", f"A record of over {RECORD_LIMIT >> 20} MB.")
            elif not line.isspace():
                try:
                    records = _parse_line(line, kind)
                except msgspec.ValidationError:
                    self.skip("malformed", "A record of an unexpected shape.")
                except (ValueError, RecursionError):
                    self.skip("malformed", _why_not_json(line))
                else:
                    yield from records
            number += line.endswith(b"\n")
        self.progress.lines[name] = number

    def each(self, records: Iterable[T], handle: Callable[[T], object]) -> None:
        """Handle every record. One whose shape trips `handle` is counted, and the rest still ship."""
        for record in records:
            try:
                handle(record)
            except WRONG_SHAPE:
                self.skip("malformed", "A record of an unexpected shape.")

    def companion(self, name: str) -> str | None:
        """A file that the transcript points to, such as a spilled tool result. Asking for it archives it.

        `name` is a relative path, under the store's root if `resume` should put the file back.
        """
        try:
            data = self.fetch(name)
        except SourceError as error:
            self.skip(error.kind, error.cause)
            return None
        return None if data is None else data.decode("utf-8-sig", "replace")

    def unknown(self, what: object) -> None:
        """Count a kind of record or block that this reader has not heard of."""
        self.skip("unknown", f"Unknown record type {str(what)[:60]!r}.")

    def skip(self, kind: ProblemKind, reason: str) -> None:
        name, line = self._at
        known = self.progress.skipped
        if len(known) >= 50:
            reason = "Other records."
        entry = next((s for s in known if (s.stream, s.kind, s.reason) == (name, kind, reason)), None)
        if entry is None:
            known.append(entry := Skipped(name, kind, reason, line))
        entry.count += 1

    def finish(self) -> Progress:
        """Where this derive stopped. It can be resumed only if the reader asked for `state`.

        A state with another session's title is dropped, since that session may be forgotten.
        """
        is_kept = self._state is not None and all(each.call is not None for each in self.quotations)
        self.progress.state = msgspec.json.encode(self._state) if is_kept else b""
        return self.progress
