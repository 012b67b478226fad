"""`scan`: the likely secrets that are in the house already, and who else can read them."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.policies import visible_sessions
from memhouse_engine.ingest.secret_scan import Occurrence, Place, Scanner
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.secrets import patterns
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder
from memhouse_engine.secrets.redactions import MIN_LENGTH, Redactions
from memhouse_engine.teams.backend import ledger_of
from memhouse_engine.teams.pinning import pinned
from memhouse_engine.upkeep.erase import selection

_SHARED_PLACES = ("message", "earlier version", "title")


class Finding(msgspec.Struct):
    """What may be said of a likely secret. It has nothing of the secret itself."""

    ref: str
    seq: int | None
    kind: str
    sure: bool
    place: Place
    secret: int
    """Findings of one secret have one number."""
    shared_with: list[str]
    """Who can read it now. If anyone can, it needs rotating."""


@dataclass
class Suspect:
    """One likely secret, with every place that has it."""

    occurrences: list[Occurrence]
    findings: list[Finding]
    lead: str
    """What stands before it, such as its name, with any secret in that masked."""

    @property
    def kind(self) -> str:
        return self.findings[0].kind

    @property
    def sure(self) -> bool:
        return self.findings[0].sure

    @property
    def shared_with(self) -> list[str]:
        return sorted({reader for finding in self.findings for reader in finding.shared_with})

    @property
    def families(self) -> list[str]:
        return list(dict.fromkeys(each.family for each in self.occurrences if each.family))


@dataclass
class Scan:
    suspects: list[Suspect]
    """The shared ones first, then the sure ones."""
    titles: dict[str, str]
    """By ref, with the secrets masked."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for suspect in self.suspects for finding in suspect.findings]


def scan(cached: CachedHouse, query: str = "") -> Scan:
    """Look in the member's own sessions that match `query`, or in all that the member has."""
    house = cached.house
    families = selection.matching(cached, query) if query.strip() else None
    finder = Finder.of(house.settings)
    by_secret: dict[tuple[str, ...], list[Occurrence]] = defaultdict(list)
    for occurrence in sorted(Scanner(house, finder).everything(families), key=_order):
        by_secret[occurrence.lines].append(occurrence)
    readers = _readers(house)

    def readers_of(occurrence: Occurrence) -> list[str]:
        return readers[occurrence.family] if occurrence.place in _SHARED_PLACES else []

    values = frozenset(line for lines in by_secret for line in lines)
    long_values = (value for value in values if len(value) >= MIN_LENGTH)
    hider = Eraser(Redactions().fingerprints_for(long_values, values), finder, values)
    suspects = []
    ranked = sorted(by_secret.values(), key=lambda seen: (not any(map(readers_of, seen)), not seen[0].sure))
    for number, seen in enumerate(ranked, 1):
        findings = [Finding(s.ref, s.seq, s.kind, s.sure, s.place, number, readers_of(s)) for s in seen]
        suspects.append(Suspect(seen, findings, hider.erased(seen[0].lead)))
    heads = {(house.member, occurrence.family) for seen in ranked for occurrence in seen}
    sessions = cached.read(lambda: cached.catalog_of(heads)).sessions
    refs = heads & sessions.keys()
    return Scan(suspects, {key[1]: hider.erased_title(sessions[key].name) for key in refs})


def allow(house: House, suspect: Suspect) -> None:
    """Record that it is not a secret, so that it is neither listed nor masked again on this machine."""
    first = suspect.findings[0]
    for line in suspect.occurrences[0].lines:
        patterns.allow(
            house.settings.home, line, f"Not a secret: a {first.kind} in {first.ref or 'a search'}"
        )


def _order(occurrence: Occurrence) -> tuple[bool, bool, str, int]:
    return not occurrence.sure, occurrence.seq is None, occurrence.ref, occurrence.seq or 0


def _readers(house: House) -> dict[str, list[str]]:
    """By family, who has a share that takes it in."""
    readers = defaultdict(list)
    for reader, share in sorted(ledger_of(house).shares_in_force().items()):
        inside = visible_sessions([pinned(house, share)])
        sql = f"SELECT DISTINCT family FROM {house.table(schema.SESSIONS)} FINAL WHERE {inside}"
        for family in house.client.column(str, sql):
            readers[family].append(reader)
    return readers
