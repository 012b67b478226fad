"""The one finder, which masking, `scan`, a share's preview and `export` all use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from xxhash import xxh3_64_intdigest

from memhouse_engine.secrets import (
    assignments,
    calls,
    commands,
    indirect,
    kubernetes,
    printed,
    prose,
    proximity,
    shapes,
)
from memhouse_engine.secrets.encodings import NUMBER, spellings, standing_alone
from memhouse_engine.secrets.patterns import NO_PATTERNS, Patterns
from memhouse_engine.secrets.rule import WINDOW, Rule, Secret, linear, linear_set, mask_for, touches_mask
from memhouse_engine.settings import Settings

_FAMILIES = (shapes, assignments, prose, commands, calls, indirect, kubernetes, printed)
RULES: tuple[Rule, ...] = tuple(rule for family in _FAMILIES for rule in family.RULES)


@cache
def _triggers() -> tuple[Any, Any]:
    """Compile one pattern that finds the next trigger, and a set that says whose it is."""
    triggers = [f"(?:{rule.trigger})".encode() for rule in RULES]
    return linear(b"|".join(triggers)), linear_set(triggers)


@dataclass(frozen=True)
class Finder:
    patterns: Patterns = NO_PATTERNS
    passwords: tuple[str, ...] = ()
    """memhouse's own, which are secrets wherever they stand."""

    @classmethod
    def of(cls, settings: Settings) -> "Finder":
        """Make a finder that follows the user's patterns file. A bad line in that is refused."""
        return cls(Patterns.load(settings.home))

    def find(self, text: str | bytes) -> list[Secret]:
        """List the secrets in order, none overlapping. Their offsets count bytes of UTF-8."""
        data = text.encode(errors="replace") if isinstance(text, str) else text
        return self._kept(data, [*self._by_context(data), *proximity.find(data)])

    def find_sure(self, data: bytes) -> list[Secret]:
        """List only what is to be masked, which is quicker."""
        return self._kept(data, [secret for secret in self._by_context(data) if secret.sure])

    def _by_context(self, data: bytes) -> list[Secret]:
        return [*self._own_passwords(data), *_by_rules(data), *self.patterns.find(data)]

    def _kept(self, data: bytes, secrets: list[Secret]) -> list[Secret]:
        return without_overlaps(
            secret
            for secret in secrets
            if not touches_mask(data, secret.start, secret.end)
            and not self.patterns.allows(data[secret.start : secret.end])
        )

    def _own_passwords(self, data: bytes) -> Iterator[Secret]:
        for password in self.passwords:
            for spelling in spellings(password):
                at = data.find(spelling)
                while at >= 0:
                    yield from standing_alone(data, Secret(at, at + len(spelling), "memhouse-password"))
                    at = data.find(spelling, at + len(spelling))


def _by_rules(data: bytes) -> Iterator[Secret]:
    anyone, whose = _triggers()
    view = memoryview(data)
    # A program that loops prints the same text again and again, and each place in it is read only once.
    harmless: set[int] = set()
    at = 0
    while hint := anyone.search(data, at):
        start = hint.start()
        at = start + 1
        context = xxh3_64_intdigest(view[max(start - WINDOW, 0) : start + WINDOW], min(start, WINDOW))
        if context in harmless or touches_mask(data, start, at):
            continue
        rules = (RULES[index] for index in sorted(whose.Match(view[start:]) or ()))
        secrets = [secret for rule in rules for secret in rule.read(data, start)]
        if len(harmless) > WINDOW:
            harmless.clear()
        if not secrets:
            harmless.add(context)
        yield from secrets
        # A token is not searched again, but what lies between a command and its password is.
        at = max([at, *(secret.end for secret in secrets if secret.start <= start)])


def without_overlaps(secrets: Iterable[Secret]) -> list[Secret]:
    """Join secrets that overlap. A sure one wins over a doubtful one, and a shape names it over a context."""
    kept: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: (secret.start, secret.kind not in shapes.KINDS)):
        last = kept[-1] if kept else None
        if last is None or secret.start >= last.end:
            kept.append(secret)
        elif secret.sure == last.sure:
            kept[-1] = last._replace(end=max(last.end, secret.end))
        elif secret.sure:
            kept[-1] = secret
    return kept


def masked(data: bytes, secrets: Iterable[Secret]) -> bytes:
    """Put a mask in the place of each of these secrets, which are in order."""
    pieces: list[bytes] = []
    done = 0
    for secret in secrets:
        pieces += (data[done : secret.start], b"0" if secret.kind == NUMBER else mask_for(secret.kind))
        done = secret.end
    return b"".join([*pieces, data[done:]]) if pieces else data
