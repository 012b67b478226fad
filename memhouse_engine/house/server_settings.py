"""The settings that we send with a statement, and which of them a login may set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec

BUNDLED_MARK = "memhouse-tui bundled house"
"""A member's `log_comment` in a bundled house, by which a client knows one behind a gate."""

FOR_READS = {
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_validate_utf8": 1,
    "output_format_json_escape_forward_slashes": 0,
    "date_time_output_format": "iso",
}
FOR_INSERTS = {
    # An asynchronous insert would leave `user_id` empty.
    "async_insert": 0,
    # Keys make a replay harmless, and a replicated server must not drop a re-import after an undo.
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    # Parallel parsing refuses a very long row.
    "input_format_parallel_parsing": 0,
    # Our times end in Z, which a server before 26.5 does not read by default.
    "date_time_input_format": "best_effort",
}
_FOR_SERVERS = {
    # A search's words are as private as what it finds.
    "log_queries": 0,
    # A pass reads back what it wrote, perhaps from another replica. Other tables ignore these.
    "select_sequential_consistency": 1,
    "insert_quorum": "auto",
    "insert_quorum_parallel": 0,
}

LIMITS_SQL = (
    "SELECT name, min, max, disallowed_values AS disallowed FROM system.settings"
    " WHERE min IS NOT NULL OR max IS NOT NULL OR notEmpty(disallowed_values)"
)


class ReportedSetting(Protocol):
    """A setting as the driver found it when it connected."""

    @property
    def value(self) -> str: ...

    @property
    def readonly(self) -> int: ...


class Limit(msgspec.Struct):
    """An administrator's constraint on a setting."""

    name: str
    min: str | None
    max: str | None
    disallowed: list[str]

    def nearest(self, wanted: Any) -> Any:
        """Return the allowed value that is nearest to the one wanted, or None if there is none."""
        if isinstance(wanted, int | float):
            if self.min is not None and wanted < float(self.min):
                wanted = self.min
            elif self.max is not None and wanted > float(self.max):
                wanted = self.max
        elif self.min is not None or self.max is not None:
            return None
        return None if str(wanted) in self.disallowed else wanted


@dataclass
class ServerSettings:
    """What one login may set on one server."""

    current: Mapping[str, ReportedSetting]
    limits: Mapping[str, Limit] = field(default_factory=dict)

    @property
    def is_bundled(self) -> bool:
        return self.value("log_comment") == BUNDLED_MARK

    @property
    def may_log_statements(self) -> bool:
        """Whether a statement's text may be kept where `redact` cannot reach it."""
        return not self.is_bundled

    def value(self, name: str, wanted: Any = None) -> str:
        """Say what a setting is for a statement, which may ask for another value. It is "" if unknown."""
        if wanted is not None and (sent := self.allowed({name: wanted})):
            return str(sent[name])
        return self.current[name].value if name in self.current else ""

    def allowed(self, wanted: Mapping[str, Any]) -> dict[str, Any]:
        """Keep the settings that the server has and this login may change, each within its limits."""
        kept = {}
        for name, value in wanted.items():
            if name in self.current and not self.current[name].readonly:
                value = self.limits[name].nearest(value) if name in self.limits else value
                if value is not None:
                    kept[name] = value
        return kept

    def for_every_statement(self) -> dict[str, Any]:
        """List what a standalone server is sent beside a statement's own settings."""
        wanted = _FOR_SERVERS | dict.fromkeys(self._cutting_short(), "throw")
        if self.value("async_insert", 0) != "0":  # The server refuses a quorum for such an insert.
            del wanted["insert_quorum"]
        return self.allowed(wanted)

    def obstacles(self) -> dict[str, str]:
        """Name each setting that is fixed at a value we cannot work with, and give one that would do."""
        needed = {"date_time_input_format": "best_effort"} | dict.fromkeys(self._cutting_short(), "throw")
        if self.value("wait_for_async_insert") == "0":  # An insert would return before its rows are stored.
            needed["async_insert"] = "0"
        return {
            name: value for name, value in needed.items() if not self.value(name, value).startswith(value)
        }

    def _cutting_short(self) -> list[str]:
        """List the settings by which the server would end an answer at a limit, and not say so."""
        return [
            name for name in self.current if name.endswith("_overflow_mode") and self.value(name) != "throw"
        ]
