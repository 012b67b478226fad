"""Masking, in other sessions' original files, the quotations of a forgotten session.

They are our own output, which the reader recognises, and titles that an editor copies between transcripts.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from memhouse_engine.base import own_output
from memhouse_engine.base.own_output import WITHHELD, Quotation
from memhouse_engine.ingest.blocks import Block, short_hash
from memhouse_engine.secrets.rule import linear

SHORT_ID = 8
"""How much of an id a digest shows."""
MIN_QUOTATION = 10
"""A shorter text could be a word of the editor's format."""
MIN_EMBEDDED = 80
"""A shorter quotation is masked only where it is a whole JSON string, or ends a block of one."""

_JSON_STRING = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"?')
_TYPED_ID = re.compile(r"[\w.~-]{4,}")
_JSON_START = re.compile(r'\ufeff?\s*(?!\[memhouse )[][{}"]')


@dataclass(frozen=True)
class ForgottenSessions:
    blocks: Mapping[str, Block]

    def are_cited_in(self, data: bytes) -> bool:
        """Return whether the bytes have the ref or the short id of one of them."""
        return bool(self.blocks and self._citation.search(data))

    def were_beside(self, path: str) -> bool:
        """Return whether one of them was in the same folder as this source."""
        return short_hash(str(PurePath(path).parent)) in self._paths

    def masker(self, quotations: Iterable[Quotation], paths: Iterable[str]) -> "QuotationMasker":
        """Make the masker for the source at these paths, from the quotations that its reader found."""
        is_neighbour = any(map(self.were_beside, paths))
        texts = {each.text.strip() for each in quotations if self._are_quoted(each, is_neighbour)}
        wanted = (text for text in texts - {WITHHELD} if len(text) >= MIN_QUOTATION)
        return QuotationMasker(self, sorted(wanted, key=lambda text: (-len(text), text)))

    def _are_quoted(self, quotation: Quotation, is_neighbour: bool) -> bool:
        if quotation.call is None:  # A title does not say whose it is.
            return is_neighbour
        if self.are_cited_in(f"{quotation.call}\n{quotation.text}".encode(errors="replace")):
            return True
        if re.search(r"(?i)(?<![a-z])sql\b", quotation.call):  # Nor does a row.
            return (quotation.ts or 0) / 1000 <= max(block.at for block in self.blocks.values())
        typed = tuple(_TYPED_ID.findall(quotation.call))
        return any(_id(ref).startswith(typed) for ref in self.blocks)

    @cached_property
    def _citation(self) -> Any:
        starts = (_id(ref)[:SHORT_ID] for ref in self.blocks)
        ids = {start for start in starts if len(start) == SHORT_ID and re.search(r"\d", start)}
        names = [re.escape(ref.encode()) + rb"(?:[^\w~-]|\z)" for ref in self.blocks]
        return linear(b"|".join([*names, *(re.escape(id.encode()) for id in ids)]))

    @cached_property
    def _paths(self) -> set[str]:
        return {path for block in self.blocks.values() for path in block.paths}


@dataclass(frozen=True)
class QuotationMasker:
    forgotten: ForgottenSessions
    quotations: Collection[str]
    """The longest first, since it may contain a shorter one."""

    def mask(self, data: bytes) -> tuple[bytes, int]:
        """Mask the quotations at any depth of JSON, which stays valid. They do not count as secrets."""
        may_quote = b"memhouse" in data or own_output.SIGNATURE.encode() in data
        if not (self.quotations or (may_quote and self.forgotten.are_cited_in(data))):
            return data, 0
        text = data.decode(errors="surrogateescape")
        if text.strip() in self.quotations:  # A long result that the editor put in a file of its own.
            return WITHHELD.encode(), 0
        text = self._in_strings(text)
        if not _JSON_START.match(text):
            text = self._in_documents(self._without_embedded(text), truncated=False)
        return text.encode(errors="surrogateescape"), 0

    def _in_value(self, text: str) -> str:
        """Mask within one string of JSON, which may be JSON itself."""
        if text.strip() in self.quotations:
            return WITHHELD
        text = self._without_embedded(text)
        if self._is_copy(text):
            return WITHHELD
        if _JSON_START.match(text) and (clean := self._in_strings(text)) != text:
            return clean
        text = self._in_documents(text, truncated=True)
        if (handover := own_output.handover_prompt(text)) and self._cites(text[handover[0] : handover[1]]):
            return own_output.stored_message(text)
        is_answer = own_output.SIGNATURE in own_output.stored_message(text, truncated=True)
        return WITHHELD if is_answer and self._cites(text) else text

    def _without_embedded(self, text: str) -> str:
        """Keep what the editor wrote around a quotation, by which its reader knows the record."""
        for quotation in self.quotations:
            if len(quotation) >= MIN_EMBEDDED:
                text = text.replace(quotation, WITHHELD)
            elif quotation in text:
                text = re.sub(rf"(?<=[>\n]){re.escape(quotation)}(?=\s*(?:<|```|\Z))", WITHHELD, text)
        return text

    def _in_documents(self, text: str, *, truncated: bool) -> str:
        for start, end in reversed(list(own_output.documents(text, truncated=truncated))):
            if self._cites(text[start:end]):
                # Its first and last lines stay, so that it is still read as no message.
                opening = text[start : text.index("]", start) + 1]
                text = f"{text[:start]}{opening} {own_output.closing(opening.split()[1])}{text[end:]}"
        return text

    def _in_strings(self, text: str) -> str:
        return _JSON_STRING.sub(self._in_string, text)

    def _in_string(self, literal: re.Match[str]) -> str:
        with suppress(ValueError):
            if len(literal[0]) > MIN_QUOTATION:
                text = json.loads(literal[0], strict=False)
                if (clean := self._in_value(text)) != text:
                    return json.dumps(clean)
        return literal[0]

    def _is_copy(self, text: str) -> bool:
        """Editors keep a result several times: whole, cut short, or under a heading of their own."""
        text = text.strip()
        is_cited = "\n" in text and self._cites(text)
        for quotation in self.quotations:
            if len(quotation) >= MIN_EMBEDDED and (is_cited or 2 * len(text) >= len(quotation)):
                shared = len(text) if text in quotation else _shared_length(text, quotation)
                if 2 * shared >= (min(len(text), len(quotation)) if is_cited else len(quotation)):
                    return True
        return False

    def _cites(self, text: str) -> bool:
        return self.forgotten.are_cited_in(text.encode(errors="replace"))


def _shared_length(text: str, other: str) -> int:
    return sum(map(len, set(text.splitlines()).intersection(other.splitlines())))


def _id(ref: str) -> str:
    return ref.partition(":")[2]
