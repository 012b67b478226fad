"""How this instance is doing, and what each editor has on this machine."""

import re
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Literal

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.faults import explained
from memhouse_engine.base.problems import Problem
from memhouse_engine.base.roles import app_shipper_role, daemon_role
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.gate_process import GateFolder
from memhouse_engine.connect.connection import open_house
from memhouse_engine.connect.credentials import password_place
from memhouse_engine.editors import all_editors, editor
from memhouse_engine.errors import REPAIR, Damaged, LoginRefused, MemhouseError
from memhouse_engine.house import quota, resolved
from memhouse_engine.house.house import House
from memhouse_engine.service import autostart
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.ship import selection
from memhouse_engine.ship.checkpoints import Checkpoints
from memhouse_engine.ship.daemon import log_file
from memhouse_engine.ship.exclusions import Exclusions
from memhouse_engine.ship.roots import (
    all_roots,
    chosen_editors,
    machine_of,
    planned_stores,
    roots_setting,
)
from memhouse_engine.ship.state import DaemonInfo, ShipState
from memhouse_engine.ship.stores import Found, best_copies, scan
from memhouse_engine.status.damage import find_damage
from memhouse_engine.sync import lag
from memhouse_engine.sync.lag import PeerStatus

CHECK_SECONDS = 60
TEAM_CHECK_SECONDS = 3
OVERDUE_SECONDS = 3600
"""A session that has waited for longer than this makes `status` fail."""


class Status(msgspec.Struct, kw_only=True):
    healthy: bool = False
    failures: list[str] = []
    """Why it is not healthy."""
    url: str
    bundled: bool
    gate: str | None = None
    """Where `serve` lets members reach the bundled house."""
    user: str
    host: str
    home: str
    password: str
    """Where it is kept."""
    version: str = __version__
    sessions: int | None = None
    masked: int | None = None
    daemon: int | None
    """Its pid."""
    daemon_version: str | None = None
    """What is really running, which an upgrade does not change at once."""
    daemon_notice: str = ""
    app_is_shipping: bool
    uninstalled: bool = False
    """Nothing starts by itself, and agents get no answer, until `start`."""
    shipper: ShipState
    behind: int = 0
    """Sessions on this machine that are new or changed, and not shipped yet."""
    behind_since: float | None = None
    """When the one that has waited longest was last written, in epoch seconds."""
    problems: list[Problem] = []
    """What the last pass could not ship."""
    peers: list[PeerStatus] = []
    """One that is away is no failure."""


def holdings(house: House) -> tuple[int, int]:
    """Count the member's sessions, and the secrets that were masked in them."""
    sql = f"SELECT countIf(ref = family), sum(masked) FROM ({resolved.sessions(house, [house.member])})"
    return house.client.rows(tuple[int, int], sql)[0]


def status(settings: Settings, now: Callable[[], float] = time.time) -> Status:
    """A failing pass is a failure even while the daemon lives."""
    result = Status(
        url=re.sub("//.*@", "//", settings.url),
        bundled=not settings.url,
        user=settings.get("USER"),
        host=settings.host,
        home=str(settings.home),
        password=password_place(settings),
        daemon=daemon_role(settings.home).pid(),
        app_is_shipping=bool(app_shipper_role(settings.home).pid()),
        uninstalled=autostart.is_uninstalled(settings.home),
        shipper=ShipState.load(settings.home),
        peers=lag.last_statuses(settings.home),
    )
    result.problems = result.shipper.problems
    if note := DaemonInfo.running(settings.home):
        result.daemon_version = note.version
        result.daemon_notice = note.notice
    # By remedy, since a full disk or damage also makes the checks after it fail.
    errors: dict[str, MemhouseError] = {}
    checks = (planned_stores, _check_disk, partial(_check_house, result=result), _check_team_login)
    for check in checks:
        try:
            check(settings)
        except (MemhouseError, OSError) as caught:
            error = explained(caught, settings.home, "in status")
            errors.setdefault(error.remedy or error.cause, error)
    result.failures = list(map(str, errors.values()))
    if result.bundled and (wanted := (gate := GateFolder(settings.home)).wanted()):
        result.gate = wanted.url
        if reason := gate.failure():
            result.failures.append(f"Members cannot reach the house. {reason}")
    if result.shipper.error and result.shipper.error not in result.failures:
        result.failures.append(f"The last pass failed: {result.shipper.error}")
    if drifted := result.shipper.drifted_editors:
        result.failures.append(f"Editors whose format has changed: {', '.join(drifted)}.")
    if failed := sum(problem.failed and problem.kind != "drift" for problem in result.problems):
        result.failures.append(f"Sources or stores that could not be shipped: {failed}.")
    if result.behind_since and now() - result.behind_since > OVERDUE_SECONDS and not result.shipper.shipping:
        remedy = f"See {log_file(settings)}." if result.daemon else "Run `memhouse-tui start`."
        result.failures.append(f"Sessions have waited for over an hour to be shipped. {remedy}")
    result.healthy = not result.failures
    return result


def _check_disk(settings: Settings) -> None:
    HouseFolder(settings.home).check_room()


def _check_house(settings: Settings, result: Status) -> None:
    house = open_house(settings, timeout=CHECK_SECONDS)
    result.url = house.url
    result.user = house.member
    if found := find_damage(house):
        raise Damaged(str(found), REPAIR)
    result.sessions, result.masked = holdings(house)
    result.peers = lag.statuses(house)
    quota.check_room(house)
    waiting = _waiting_sources(house)
    result.behind = len(waiting)
    result.behind_since = min((found.modified for found in waiting), default=None)


def _check_team_login(settings: Settings) -> None:
    """A team's house that is away is no failure, but one that refuses the login is."""
    if not settings.team:
        return
    try:
        open_house(settings.team, timeout=TEAM_CHECK_SECONDS)
    except LoginRefused as error:
        remedy = "If you were removed from the team, `memhouse-tui install --bundled` leaves it."
        raise LoginRefused(str(error), remedy) from None
    except MemhouseError:
        return


def _waiting_sources(house: House) -> list[Found]:
    """List every store, and pick the sources that no pass has seen as they are now."""
    settings = house.settings
    machine = machine_of(settings)
    exclusions = Exclusions.of(selection.applied(settings))
    with closing(Checkpoints(settings.home, house.id)) as checkpoints:
        seen = {checkpoint.signature for checkpoint in checkpoints.known.values()}
        left_out = {key for key, known in checkpoints.known.items() if exclusions.cover(known.excluded)}
        memos = checkpoints.memos
    listings = [scan(editor(name), root, machine, memos) for name, root in planned_stores(settings)]
    sources = best_copies(listings).values()
    return [found for found in sources if found.signature not in seen and found.key not in left_out]


class Discovery(msgspec.Struct):
    editor: str
    label: str
    state: Literal["found", "empty", "not installed", "unreadable", "encrypted"]
    sessions: int
    looked: list[str]
    roots: list[str]
    """Those of `looked` that exist."""
    variable: str
    """The editor's own variable that moves its store, if it has one."""
    setting: str
    records_usage: bool
    chosen: bool
    problems: list[Problem]
    caveat: str
    """What its store lacks however much is found there."""


def discover(settings: Settings) -> list[Discovery]:
    """List every editor's stores. It needs no house and writes nothing."""
    chosen = chosen_editors(settings)
    machine = machine_of(settings)
    found = []
    for reader in all_editors():
        listings = [scan(reader, root, machine, {}) for root in all_roots(reader, settings)]
        problems = [problem for listing in listings for problem in listing.problems]
        entry = Discovery(
            reader.name,
            reader.label,
            "not installed",
            len(best_copies(listings)),
            [str(listing.root) for listing in listings],
            [str(listing.root) for listing in listings if listing.exists],
            reader.variable,
            PREFIX + roots_setting(reader.name),
            reader.records_usage,
            reader in chosen,
            problems,
            reader.caveat,
        )
        if entry.sessions:
            entry.state = "found"
        elif problems:
            entry.state = "encrypted" if all(p.kind == "encrypted" for p in problems) else "unreadable"
        elif entry.roots:
            entry.state = "empty"
        found.append(entry)
    return found
