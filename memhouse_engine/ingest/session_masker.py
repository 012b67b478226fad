"""Masking one source, in which a value that is once known to be a secret is masked everywhere.

The values are held only in memory.
"""

from memhouse_engine.editors.kit.transcript import Part, Transcript
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.secrets import printed
from memhouse_engine.secrets.encodings import unescaped
from memhouse_engine.secrets.finder import masked, without_overlaps
from memhouse_engine.secrets.known import KnownSecrets, Values, is_distinctive
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.redactions import KIND as REDACTED

MAX_VALUES = 2000
_QUESTION = -1
"""Stands for the `seq` of a call, when it is the agent's reply that asked for a secret."""


class SessionMasker:
    def __init__(self, masker: Masker, source_id: str) -> None:
        self._masker = masker
        self._source_id = source_id
        self.own: dict[str, str] = {}
        """The secrets that this source itself gives away."""
        self.inherited: dict[str, str] = {}
        """Those of the other sources of its family."""
        self.known = KnownSecrets()
        """What `mask` applies. It takes in new values only at `update`, since that compiles them."""
        self._awaited: dict[str, dict[int, Holds]] = {}
        """By session and the `seq` of the call, the secrets that a later part will hold."""

    def mask(self, data: bytes) -> tuple[bytes, int]:
        found = self._masker.find(data)
        for secret in found:
            if secret.kind != REDACTED:
                self.learn(unescaped(data[secret.start : secret.end]), secret.kind)
        secrets = without_overlaps([*found, *self.known.find(data)])
        return masked(data, secrets), sum(not secret.continues for secret in secrets)

    def learn(self, value: str, kind: str) -> None:
        if value in self.own or len(self.own) >= MAX_VALUES or value in self._source_id:
            return
        if is_distinctive(value) and not self._masker.allows(value):
            self.own[value] = kind

    def watch(self, transcript: Transcript) -> None:
        """Learn the secrets that these parts print or give as an answer."""
        if self._masker.enabled:
            awaited = self._awaited.setdefault(transcript.facts.id, {})
            for part in transcript.parts:
                self._watch_part(part, awaited)

    def _watch_part(self, part: Part, awaited: dict[int, Holds]) -> None:
        if part.kind == "tool_call":
            awaited.pop(_QUESTION, None)
            if holds := printed.printed_by(part.text):
                awaited[part.seq] = holds
        elif part.kind == "tool_result":
            if holds := awaited.pop(part.call_seq, None):
                self._learn_from(part.text, holds)
        elif part.role == "user":
            if holds := awaited.get(_QUESTION):
                self._learn_from(part.text, holds)
            awaited.clear()
        elif part.role == "assistant" and part.kind == "text" and (holds := printed.asked_for(part.text)):
            awaited[_QUESTION] = holds

    def _learn_from(self, text: str, holds: Holds) -> None:
        for value in printed.secrets_in(text, holds):
            self.learn(value, holds.value)

    @property
    def values(self) -> Values:
        return self.inherited | self.own

    @property
    def is_current(self) -> bool:
        return self.values.keys() == self.known.values.keys()

    @property
    def is_awaiting(self) -> bool:
        """Return whether the next record may hold a secret that only the last ones show to be one."""
        return any(self._awaited.values())

    def update(self) -> None:
        if not self.is_current:
            self.known = KnownSecrets.of(self.values)
