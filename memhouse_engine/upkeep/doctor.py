"""Checks of everything between an editor's store and the house. Whatever is not well names its fix."""

import shlex
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Literal

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.faults import explained
from memhouse_engine.base.problems import Problem, ProblemGroup, Severity, grouped
from memhouse_engine.base.roles import app_shipper_role
from memhouse_engine.base.text import plural
from memhouse_engine.base.timespan import ago
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.connect.connection import member_client, open_house
from memhouse_engine.connect.credentials import member_password, password_place
from memhouse_engine.errors import REPAIR, Damaged, DiskFull, HouseError, LoginRefused, MemhouseError
from memhouse_engine.house import damage, quota, schema
from memhouse_engine.house.house import House
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import search
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.secrets.patterns import Patterns
from memhouse_engine.service import installer
from memhouse_engine.service.supervisors import installed_service
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.ship import exclusions, selection
from memhouse_engine.ship.checkpoints import Checkpoints
from memhouse_engine.ship.roots import planned_stores
from memhouse_engine.ship.state import DaemonInfo, ShipState
from memhouse_engine.status import CHECK_SECONDS, Discovery, discover, holdings
from memhouse_engine.status.damage import Damage, find_damage
from memhouse_engine.status.hosts import Host, hosts
from memhouse_engine.teams.administrators import access_faults
from memhouse_engine.upkeep.rederive import outdated_sessions

MB = 1 << 20
LOW_DISK = 2000 * MB
LOW_DISK_BESIDE_A_SERVER = 200 * MB
DEEP_SECONDS = 3600
TRIAL_QUERY = 'the "of the" -zebra'
"""It has a word, a phrase and an exclusion, which each take a statement of another kind."""

State = Literal["ok", "warn", "fail"]
_STATES: dict[Severity, State] = {"failed": "fail", "skipped": "warn", "note": "ok"}


class Check(msgspec.Struct, frozen=True):
    name: str
    state: State
    """`fail` means that memory is not being kept, or is exposed."""
    detail: str
    fix: str = ""


class Diagnosis(msgspec.Struct):
    healthy: bool = False
    checks: list[Check] = []
    hosts: list[Host] = []
    editors: list[Discovery] = []
    problems: list[Problem] = []
    damage: Damage | None = None


def diagnose(settings: Settings, now: datetime | None = None, *, deep: bool = False) -> Diagnosis:
    """Run every check, going on past a failure wherever that is possible. `deep` reads all stored data."""
    found = Diagnosis()
    state = ShipState.load(settings.home)
    checks = found.checks
    try:
        for check in _house(settings, found, deep=deep):
            checks.append(check)
    except (MemhouseError, OSError) as error:
        failure = explained(error, settings.home, "in doctor")
        if not isinstance(failure, Damaged):
            checks.append(_failed("connection", failure))
        elif not found.damage:
            checks.append(_failed("data", failure))
    checks += [*_files(settings), _disk(settings), *_shipper(settings, state, now)]
    try:
        planned_stores(settings)
        found.editors = discover(settings)
    except MemhouseError as error:
        checks.append(_failed("settings", error))
    else:
        # The last pass knows about the insides of files, and the listing about what has broken since.
        shipped = {(problem.path, problem.reason): problem for problem in state.problems}
        listed = {(p.path, p.reason): p for entry in found.editors if entry.chosen for p in entry.problems}
        found.problems = sorted((listed | shipped).values(), key=lambda problem: not problem.failed)
        checks += _editors(found.editors, found.problems)
    found.healthy = all(check.state != "fail" for check in checks)
    return found


def _failed(name: str, error: MemhouseError) -> Check:
    return Check(name, "fail", error.cause, error.remedy or "Put that right, then check again.")


def _house(settings: Settings, found: Diagnosis, *, deep: bool) -> Iterator[Check]:
    """Each of these rests on the one before, so they end at the first failure."""
    try:
        if settings.url:
            member_password(settings)
    except MemhouseError as error:
        yield _failed("password", error)
        return
    yield Check("password", "ok", password_place(settings))
    client = member_client(settings, timeout=DEEP_SECONDS if deep else CHECK_SECONDS)
    try:
        [(user, version)] = client.rows(tuple[str, str], "SELECT currentUser(), version()")
    except LoginRefused as error:
        yield _failed("identity", error)
        return
    house = House(settings, client, schema.checked(user))
    yield Check(
        "connection", "ok", f"{house.url if settings.url else 'the bundled house'}, ClickHouse {version}"
    )
    yield Check("identity", "ok", f"{user} on {settings.host}")
    try:
        house.check()
    except MemhouseError as error:
        yield _failed("format", error)
        return
    yield _data(house, found, deep=deep)
    yield from _losses(house)
    yield from _server(house)
    if settings.team:
        yield from _team(settings.team)
    for teammate in house.other_formats:
        yield Check("teammates", "warn", *house.why_left_out(teammate).args)
    sessions, masked = holdings(house)
    yield Check("format", "ok", f"{schema.FORMAT}, with {plural(sessions, 'session')} in {house.database}")
    yield _masking(settings, masked)
    yield from _exclusions(house)
    for name, count in outdated_sessions(house).items():
        detail = f"The {name} reader has improved since {plural(count, 'session')} went through it."
        yield Check("readers", "warn", detail, f"Run `memhouse-tui rederive --editor {name}`.")
    found.hosts = hosts(house)
    if others := [host for host in found.hosts if host.version != __version__ and not host.this]:
        versions = ", ".join(f"{host.host} has {host.version}" for host in others)
        fix = "Run `memhouse-tui update` wherever it is older."
        yield Check("hosts", "warn", f"This is {__version__}, but {versions}.", fix)


def _team(settings: Settings) -> Iterator[Check]:
    """A team's house that is away is only a warning, since the member's own sessions do not depend on it."""
    try:
        house = open_house(settings, timeout=CHECK_SECONDS)
        yield Check("team", "ok", f"{house.member} at {house.url}")
        yield from _server(house)
    except MemhouseError as error:
        yield Check("team", "warn", error.cause, error.remedy or "Check again later.")
        return
    for teammate in house.other_formats:
        yield Check("teammates", "warn", *house.why_left_out(teammate).args)


def _data(house: House, found: Diagnosis, *, deep: bool) -> Check:
    if damaged := find_damage(house, deep=deep):
        found.damage = damaged
        return Check("data", "fail", str(damaged), REPAIR)
    if deep:
        return Check("data", "ok", "every data part and every archived source is intact")
    return Check("data", "ok", "no session lacks rows; `doctor --deep` reads everything")


def _losses(house: House) -> Iterator[Check]:
    if lost := sorted(house.meta(damage.LOST)):
        detail = f"A repair could not bring back all of {plural(len(lost), 'session')}, such as {lost[0]}."
        fix = "If you have a backup, restore it. Then `memhouse-tui doctor --repair` looks at them again."
        yield Check("losses", "warn", detail, fix)


def _server(house: House) -> Iterator[Check]:
    """Check that the server is safe, and that its administrator's limits let us ship and search."""
    for name, needed in house.client.server_settings().obstacles().items():
        fix = (
            f"Ask the server's administrator to set {name} = '{needed}' for {house.member}, or let it be set."
        )
        yield Check("server", "fail", f"The server fixes {name} at a value that would lose rows.", fix)
    yield from (Check("server", "fail", fault.cause, fault.remedy) for fault in access_faults(house))
    try:
        quota.check_room(house)
    except quota.OverQuota as error:
        yield _failed("quota", error)
    if house.settings.url:
        try:
            search(CachedHouse(house), Request(TRIAL_QUERY, limit=1))
        except HouseError as error:
            fix = error.remedy or "Ask the server's administrator to lift the limit that it names."
            yield Check("search", "fail", f"A trial search failed. {error.cause}", fix)


def _masking(settings: Settings, masked: int) -> Check:
    try:
        masking = settings.switch("MASK", True)
        Patterns.load(settings.home)
    except MemhouseError as error:
        return _failed("secrets", error)
    if not masking:
        return Check(
            "secrets", "warn", "Masking is off: secrets are stored as they are.", f"Unset {PREFIX}MASK."
        )
    return Check("secrets", "ok", f"{masked:,} masked before leaving their machine")


def _exclusions(house: House) -> Iterator[Check]:
    """An entry must match a folder on disk, one that a pass left out, or one that sessions were held in."""
    try:
        settings = selection.applied(house.settings)
        if not exclusions.Exclusions.of(settings).globs:
            return
    except MemhouseError as error:
        yield _failed("exclusions", error)
        return
    with closing(Checkpoints(settings.home, house.id)) as checkpoints:
        left_out = [entry.excluded for entry in checkpoints.known.values() if entry.excluded]
    sql = f"SELECT DISTINCT folder FROM {house.table(schema.SESSIONS)}"
    unmatched = exclusions.unmatched(settings, [*left_out, *house.client.column(str, sql)])
    for entry in unmatched:
        detail = f"{exclusions.SETTING} has {entry}, which matches no folder."
        yield Check("exclusions", "warn", detail, "Correct it, or take it out.")
    if not unmatched:
        entries = ", ".join(exclusions.entries(settings))
        yield Check("exclusions", "ok", f"{plural(len(left_out), 'session')} left out by {entries}")


def _files(settings: Settings) -> Iterator[Check]:
    home = settings.home
    secret = [home / "env", HouseFolder(home).path]
    if exposed := [path for path in (home, *secret) if path.exists() and path.stat().st_mode & 0o077]:
        names = list(map(str, exposed))
        detail = f"Open to other accounts: {', '.join(names)}."
        yield Check(
            "files", "warn" if exposed == [home] else "fail", detail, f"chmod go= {shlex.join(names)}"
        )
    else:
        yield Check("files", "ok", f"{home} is private")


def _disk(settings: Settings) -> Check:
    """A server's disk is its administrator's to watch; members cannot see it."""
    folder = HouseFolder(settings.home)
    try:
        folder.check_room()
    except DiskFull as error:
        return _failed("disk", error)
    free = folder.free_bytes()
    amount = f"{free / (1 << 30):,.1f} GB" if free >= 1 << 30 else f"{free // MB} MB"
    if free >= (LOW_DISK_BESIDE_A_SERVER if settings.url else LOW_DISK):
        return Check("disk", "ok", f"{amount} free on this machine")
    fix = "Free some space" + ("." if settings.url else ", or move the house with `memhouse-tui relocate`.")
    return Check("disk", "warn", f"Only {amount} free in {settings.home}.", fix)


def _shipper(settings: Settings, state: ShipState, now: datetime | None) -> Iterator[Check]:
    last = f"last pass {ago(state.last_pass, now)}"
    supervisor = installed_service(settings)
    if note := DaemonInfo.running(settings.home):
        how = "supervised" if note.supervised else "until the next reboot"
        yield Check("shipper", "ok", f"version {note.version} is running, {how}; {last}")
        if note.notice:
            fix = "Repair the installation, then run `memhouse-tui stop` and `memhouse-tui start`."
            yield Check("upgrade", "warn", note.notice, fix)
    elif supervisor:
        fix = f"Run `memhouse-tui service start`. If it did not stop on request: {supervisor.log_hint}"
        yield Check("shipper", "warn", f"The service is not running; {last}.", fix)
    else:
        how = "Runs only while the app is open" if app_shipper_role(settings.home).pid() else "Not running"
        yield Check("shipper", "warn", f"{how}; {last}.", "`memhouse-tui service install` keeps it running.")
    if supervisor:
        yield from (
            Check("service", "warn", *doubt.args) for doubt in installer.warnings_for(settings, supervisor)
        )
    if state.error:
        yield Check("last pass", "fail", state.error, "Once that is put right, run `memhouse-tui ship`.")


def _editors(editors: list[Discovery], problems: list[Problem]) -> Iterator[Check]:
    chosen = [entry for entry in editors if entry.chosen]
    for entry in chosen:
        own = [problem for problem in problems if problem.editor == entry.editor]
        is_drifting = any(problem.kind == "drift" and problem.failed for problem in own)
        if (entry.state == "found" and not is_drifting) or (entry.state == "empty" and not own):
            yield Check(entry.editor, "ok", plural(entry.sessions, "session"))
        yield from map(_problem_check, grouped(own))
    if not any(entry.sessions for entry in chosen):
        fix = "`memhouse-tui discover` shows where it looked, and the variable that moves each place."
        yield Check("editors", "warn", "No sessions were found on this machine.", fix)
    if silent := [entry.editor for entry in chosen if entry.sessions and not entry.records_usage]:
        yield Check("usage", "ok", f"not recorded by {', '.join(silent)}: their cost is unknown, not 0")


def _problem_check(group: ProblemGroup) -> Check:
    first = group.first
    if first.severity == "note":
        return Check(first.editor, "ok", f"Note: {group.detail}")
    usual = "Repair or remove the file." if first.failed else "Nothing to do: everything else ships."
    return Check(first.editor, _STATES[first.severity], group.detail, first.remedy or usual)
