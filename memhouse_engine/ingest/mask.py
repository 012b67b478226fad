"""Masking credentials in raw bytes, before they are archived or parsed. JSON stays valid JSON."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace

from memhouse_engine.connect.credentials import KeyringUnusable, member_password
from memhouse_engine.house.house import House
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.quotations import ForgottenSessions
from memhouse_engine.secrets.finder import Finder, masked, without_overlaps
from memhouse_engine.secrets.patterns import Patterns
from memhouse_engine.secrets.redactions import Redactions
from memhouse_engine.secrets.rule import Secret
from memhouse_engine.settings import Settings


class Masker:
    """Masks what the finder is sure of and, even when that is turned off, what has been redacted."""

    def __init__(self, passwords: Iterable[str] = (), *, enabled: bool = True) -> None:
        self.enabled = enabled
        # Masking a password that is also an ordinary word or number would damage every transcript.
        distinct = {p for p in passwords if len(p) >= (16 if p.isalpha() else 8) and not p.isdigit()}
        self._finder = Finder(passwords=tuple(sorted(distinct)))
        self._redactions = Redactions()
        self.forgotten = ForgottenSessions({})

    @classmethod
    def of(cls, settings: Settings, others: Iterable[str] = ()) -> "Masker":
        passwords = [member_password(settings) if settings.url else "", settings.shared.get("ADMIN_PASSWORD")]
        if settings.team:
            with suppress(KeyringUnusable):  # Shipping at home does not depend on the team's login.
                passwords.append(member_password(settings.team))
        masker = cls([*passwords, *others], enabled=settings.switch("MASK", True))
        masker._finder = replace(masker._finder, patterns=Patterns.load(settings.home))
        masker._redactions = blocks.in_home(settings.home).redactions
        return masker

    def current(self, house: House) -> "Masker":
        """Return a copy that follows the user's patterns and the erasures as they are now."""
        masker = copy(self)
        masker._finder = replace(self._finder, patterns=Patterns.load(house.settings.home))
        erasures = blocks.in_force(house)
        masker._redactions = erasures.redactions
        masker.forgotten = ForgottenSessions(erasures.sessions)
        return masker

    def find(self, data: bytes) -> list[Secret]:
        """List what is to be masked, in order."""
        found = self._finder.find_sure(data) if self.enabled else []
        return without_overlaps([*self._redactions.find(data, self._finder), *found])

    def allows(self, value: str) -> bool:
        """Return whether a value is to stay, because masking is off or the user allowed it."""
        return not self.enabled or self._finder.patterns.allows(value.encode(errors="replace"))

    def mask(self, data: bytes) -> tuple[bytes, int]:
        """Return the masked bytes, and how many secrets they had."""
        secrets = self.find(data)
        return masked(data, secrets), sum(not secret.continues for secret in secrets)

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace"))[0].decode(errors="replace")
