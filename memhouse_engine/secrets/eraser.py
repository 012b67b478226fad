"""What a redaction takes out of a text."""

from dataclasses import dataclass, field

from memhouse_engine.secrets.finder import Finder, masked, without_overlaps
from memhouse_engine.secrets.redactions import KIND, Redactions
from memhouse_engine.secrets.rule import Secret, mask_for

_SHORTEST_REMNANT = 4


@dataclass(frozen=True, repr=False)
class Eraser:
    redactions: Redactions
    finder: Finder = field(default_factory=Finder)
    texts: frozenset[str] = frozenset()
    """The redacted texts that are known in the clear, as they are while `redact` runs."""

    def find(self, data: bytes) -> list[Secret]:
        return without_overlaps(self.redactions.find(data, self.finder))

    def mask(self, data: bytes) -> tuple[bytes, int]:
        """Return the bytes without the texts, and how many times they had one."""
        secrets = self.find(data)
        return masked(data, secrets), len(secrets)

    def erased(self, text: str) -> str:
        clean, count = self.mask(text.encode(errors="replace"))
        return clean.decode(errors="replace") if count else text

    def erased_title(self, title: str) -> str:
        """Erase as in any text, and also the start of a secret at which a long title was cut."""
        title = self.erased(title)
        if not title.endswith("…"):
            return title
        kept = title.removesuffix("…")
        for start in range(len(kept) - _SHORTEST_REMNANT + 1):
            starts_word = not kept[start - 1 : start].isalnum()
            is_long = len(kept) - start >= 2 * _SHORTEST_REMNANT
            if (starts_word or is_long) and any(text.startswith(kept[start:]) for text in self.texts):
                return f"{kept[:start]}{mask_for(KIND).decode()}…"
        return title
