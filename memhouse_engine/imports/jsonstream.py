"""The elements of a JSON file of any size, one at a time.

Built on `json`, the only parser at hand that accepts the half surrogate pairs which real exports contain.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from memhouse_engine.editors.kit.capture import DOCUMENT_LIMIT
from memhouse_engine.errors import MemhouseError

DEPTH_LIMIT = 100
CHUNK_SIZE = 4 << 20
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_VISIBLE = re.compile(r"\S")
_WRAPPER = re.compile(r'\{\s*"conversations"\s*:\s*(?=\[)')
_MAX_TOKEN_LENGTH = 16


def elements(file: io.BufferedReader, name: str) -> Iterator[Any]:
    """Those of an array or of `{"conversations": […]}`, or else the file's own values."""
    text = _Text(io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "replace", ""), name)
    if not text.peek():
        raise text.refusal("is empty")
    if wrapper := _WRAPPER.match(text.buffer, text.at):
        text.at = wrapper.end()
        yield from text.array()
        while text.file.read(CHUNK_SIZE):  # A zip's checksum is compared only at the end.
            pass
        return
    while first := text.peek():
        if first == "[":
            yield from text.array()
        elif isinstance(value := text.value(), dict) and isinstance(value.get("conversations"), list):
            yield from value["conversations"]
        else:
            yield value


class _Text:
    def __init__(self, file: TextIO, name: str) -> None:
        self.file = file
        self.name = name
        self.buffer = ""
        self.at = 0
        self.passed = 0

    def array(self) -> Iterator[Any]:
        self.at += 1
        more = self.peek() != "]"
        while more:
            yield self.value()
            if (mark := self.peek()) not in (",", "]"):
                raise self._malformed("Expecting ',' or ']'" if mark else "", self.at)
            more = mark == ","
            self.at += more
        self.at += 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := _VISIBLE.search(self.buffer, self.at)):
            self.at = len(self.buffer)
            if not self._fill():
                return ""
        self.at = found.start()
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self.at = _DECODER.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or len(self.buffer) - error.pos < _MAX_TOKEN_LENGTH
                problem = "" if cut else error.msg, error.pos
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                problem = "A number with too many digits", self.at
            else:
                if _deeper_than(DEPTH_LIMIT, value):
                    raise self._too_deep()
                return value
            if problem[0] or not self._fill():
                raise self._malformed(*problem)

    def _fill(self) -> bool:
        """Doubling what is pending keeps the parsing of one long value linear."""
        pending = len(self.buffer) - self.at
        if pending > DOCUMENT_LIMIT:
            raise self.refusal(f"holds a conversation of over {DOCUMENT_LIMIT >> 20} MB, the limit")
        if more := self.file.read(min(max(pending, CHUNK_SIZE), DOCUMENT_LIMIT + 1 - pending)):
            self.passed += self.at
            self.buffer = self.buffer[self.at :] + more
            self.at = 0
        return bool(more)

    def _malformed(self, expected: str, at: int) -> MemhouseError:
        if not expected:
            return self.refusal("ends in the middle of its JSON")
        return self.refusal(f"is not valid JSON at character {self.passed + at + 1:,} ({expected})")

    def _too_deep(self) -> MemhouseError:
        return self.refusal(f"nests JSON more than {DEPTH_LIMIT} levels deep, the limit")

    def refusal(self, cause: str) -> MemhouseError:
        return MemhouseError(f"{self.name} {cause}.", "Download the export again, or leave that file out.")


def _deeper_than(limit: int, value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)
