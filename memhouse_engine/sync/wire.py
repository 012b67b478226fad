"""The bytes between two machines: a greeting that gives the protocol's version, then checked frames."""

import re
import struct
import threading
from collections.abc import Callable
from types import GenericAlias
from typing import IO, Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine import __version__
from memhouse_engine.base.compression import zstd
from memhouse_engine.errors import MemhouseError
from memhouse_engine.sync.peer import Peer

T = TypeVar("T")

PROTOCOL = 1
GREETING = f"\n\0memhouse-tui sync {PROTOCOL} {__version__}\n".encode()
MAX_NOISE_BYTES = 1 << 20
MAX_FRAME_BYTES = 128 << 20
"""Before and after compression."""
HEARTBEAT_SECONDS = 10
_CHUNK_BYTES = 16 << 10

_GREETING = re.compile(rb"\0memhouse-tui sync (\d{1,6}) ([\w.+-]{1,40})\n")
_HEADER = struct.Struct("!?IIQ")
"""Whether the body is compressed, its length, its length when expanded, and its hash."""


class LinkLost(MemhouseError):
    """The other side stopped answering, or sent what cannot be read."""


class RemoteCall(msgspec.Struct, array_like=True):
    method: str
    arguments: msgspec.Raw


class Reply(msgspec.Struct, array_like=True):
    result: msgspec.Raw
    error: tuple[str, str] | None = None
    """The cause and the remedy."""


class Method(NamedTuple):
    arguments: Any
    """The type of their tuple."""
    result: Any


def _method(function: Callable[..., object]) -> Method:
    hints = get_type_hints(function)
    result = hints.pop("return")
    return Method(GenericAlias(tuple, tuple(hints.values())), result)


METHODS = {name: _method(function) for name, function in vars(Peer).items() if not name.startswith("_")}


def raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(value))


def decoded(data: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise LinkLost(f"The other side sent a message that cannot be read: {error}.") from error


class Channel:
    def __init__(
        self, reader: IO[bytes], writer: IO[bytes], on_bytes: Callable[[], Any] = lambda: None
    ) -> None:
        """`on_bytes` is called whenever some have passed, either way."""
        self._reader = reader
        self._writer = writer
        self._on_bytes = on_bytes
        self._sending = threading.Lock()
        self.bytes_sent = 0
        self.bytes_received = 0

    def find_greeting(self) -> tuple[int, str] | None:
        """Skip whatever a login prints, and return the other side's protocol and version, if it has any."""
        skipped = 0
        while skipped < MAX_NOISE_BYTES and (line := self._reader.readline(_CHUNK_BYTES)):
            if found := _GREETING.fullmatch(line):
                return int(found[1]), found[2].decode()
            skipped += len(line)
        return None

    def send(self, message: object, *, compress: bool = True) -> None:
        """With None, send an empty frame, which only shows that this side is still at work."""
        data = b"" if message is None else msgspec.msgpack.encode(message)
        if len(data) > MAX_FRAME_BYTES:
            raise MemhouseError(f"A message for the other side has over {MAX_FRAME_BYTES >> 20} MB.")
        compress = compress and len(data) > 200
        body = zstd.compress(data) if compress else data
        self.write(_HEADER.pack(compress, len(body), len(data), xxh3_64_intdigest(body)) + body)

    def write(self, data: bytes) -> None:
        view = memoryview(data)
        try:
            with self._sending:
                for start in range(0, len(data), _CHUNK_BYTES):
                    self.bytes_sent += self._writer.write(view[start : start + _CHUNK_BYTES])
                    self._writer.flush()
                    self._on_bytes()
        except (OSError, ValueError) as error:
            raise LinkLost("The connection was lost.") from error

    def receive(self, kind: type[T]) -> T:
        body = b""
        while not body:
            is_compressed, length, size, digest = _HEADER.unpack(self._read(_HEADER.size))
            if max(length, size) > MAX_FRAME_BYTES:
                raise LinkLost(f"The other side sent garbage, or over {MAX_FRAME_BYTES >> 20} MB at once.")
            body = self._read(length)
            if xxh3_64_intdigest(body) != digest:
                raise LinkLost("A message from the other side was damaged on its way.")
        try:
            return decoded(zstd.ZstdDecompressor().decompress(body, size) if is_compressed else body, kind)
        except zstd.ZstdError as error:
            raise LinkLost("The other side sent a message that cannot be expanded.") from error

    def _read(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            if not (chunk := self._reader.read(min(length - len(data), _CHUNK_BYTES))):
                raise LinkLost("The connection was lost.")
            data += chunk
            self.bytes_received += len(chunk)
            self._on_bytes()
        return bytes(data)
