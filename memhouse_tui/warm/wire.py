"""The protocol between a command and the warm process."""

import os
import sys
from io import BufferedIOBase

SOCKET = "socket"
"""It is opened from inside its folder, since a socket's whole path may have only about 100 bytes."""

# A frame is a byte for its kind, four for its size, and its data.
ACCEPTED = 0
STDOUT = 1
STDERR = 2
EXIT = 3
REQUEST = 4
"""The client's only frame: a `runner.CommandRequest`, marshalled."""


def program() -> list[str]:
    """Name this installation. A warm process answers only for its own."""
    return [sys.prefix, sys.version, sys.getfilesystemencoding(), os.path.realpath(__file__)]


def frame(kind: int, data: bytes = b"") -> bytes:
    return bytes([kind]) + len(data).to_bytes(4) + data


def next_frame(stream: BufferedIOBase) -> tuple[int, bytes] | None:
    """Read a frame's kind and data, or None if the other end closed before all of it came."""
    header = stream.read(5)
    size = int.from_bytes(header[1:])
    data = stream.read(size)
    return (header[0], data) if len(header) + len(data) == 5 + size else None
