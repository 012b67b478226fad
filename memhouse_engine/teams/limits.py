"""A house's quotas and retention, as an administrator sets them."""

import re
from decimal import Decimal

import msgspec

from memhouse_engine.base.text import plural
from memhouse_engine.errors import UsageError
from memhouse_engine.house import quota, retention
from memhouse_engine.house.house import House, table_owners
from memhouse_engine.house.plan import Limits
from memhouse_engine.settings import Settings
from memhouse_engine.teams import members
from memhouse_engine.teams.backend import Administrator, ledger_of

MAX_RETENTION_DAYS = 36500
_OFF = ("off", "none")
_SIZE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *([kmgt])(i?)b?", re.IGNORECASE | re.ASCII)


class MemberUsage(msgspec.Struct):
    """One member's part of the house, against its limits."""

    member: str
    bytes: int | None
    """Only an administrator is told."""
    quota: int | None
    full: bool
    expired: int
    """How many of their sessions are older than the house keeps."""

    @property
    def allowed(self) -> str:
        if self.quota is None:
            return "none"
        return f"{quota.size(self.quota)}, full" if self.full else quota.size(self.quota)

    @property
    def used(self) -> str:
        return "unknown" if self.bytes is None else quota.size(self.bytes)


class LimitsReport(msgspec.Struct):
    limits: Limits
    members: list[MemberUsage]

    @property
    def expired(self) -> int:
        return sum(use.expired for use in self.members)

    @property
    def retention(self) -> str:
        if not (days := self.limits.retention_days):
            return "Sessions are kept for ever."
        return f"A session is erased for good {plural(days, 'day')} after its last turn."


def changed(limits: Limits, quota_text: str | None, retention_text: str | None, member: str | None) -> Limits:
    """Apply what was typed. With a member, the quota is theirs alone, and `default` undoes that."""
    if retention_text is not None:
        limits = msgspec.structs.replace(limits, retention_days=_days_in(retention_text))
    if quota_text is None:
        return limits
    if member is None:
        return msgspec.structs.replace(limits, quota=_bytes_in(quota_text))
    quotas = {name: allowed for name, allowed in limits.quotas.items() if name != member}
    if quota_text.strip().lower() != "default":
        quotas[member] = _bytes_in(quota_text)
    return msgspec.structs.replace(limits, quotas=quotas)


def survey(settings: Settings, admin: Administrator, limits: Limits) -> LimitsReport:
    """Measure every member against these limits, which need not be in force. It erases nothing."""
    used = quota.bytes_used(admin.client, admin.database, table_owners(admin.formats()))
    uses = []
    for member, size in used.items():
        if limits.retention_days:
            admin.read_as_administrator(member)
        allowed = limits.quota_of(member)
        is_full = allowed is not None and size >= allowed
        expired = _expired(House(settings, admin.client, member), limits)
        uses.append(MemberUsage(member, size, allowed, is_full, expired))
    return LimitsReport(limits, uses)


def own_survey(house: House) -> LimitsReport:
    """Tell a member the limits that they are held to."""
    directory = ledger_of(house).directory()
    limits = directory.limits
    is_full = house.member in directory.full
    return LimitsReport(
        limits,
        [MemberUsage(house.member, None, limits.quota_of(house.member), is_full, _expired(house, limits))],
    )


def set_limits(settings: Settings, admin: Administrator, limits: Limits) -> None:
    admin.set_limits(limits)
    members.audit_own(settings, admin, "limits", limits=limits)


def _expired(house: House, limits: Limits) -> int:
    return len(retention.expired(house, limits.retention_days)) if limits.retention_days else 0


def _bytes_in(text: str) -> int | None:
    if text.strip().lower() in _OFF:
        return None
    if not ((size := _SIZE.fullmatch(text.strip())) and Decimal(size[1])):
        raise UsageError(f"{text!r} is not a quota.", "Write a size such as 500MB or 20GB, or `off`.")
    base = 1024 if size[3] else 1000
    return int(Decimal(size[1]) * base ** ("kmgt".index(size[2].lower()) + 1))


def _days_in(text: str) -> int | None:
    if text.strip().lower() in _OFF:
        return None
    days = re.fullmatch(r"(\d{1,5}) *(d|days?)?", text.strip(), re.IGNORECASE | re.ASCII)
    if not (days and 1 <= int(days[1]) <= MAX_RETENTION_DAYS):
        raise UsageError(f"{text!r} is not a number of days.", "Write one such as 365, or `off`.")
    return int(days[1])
