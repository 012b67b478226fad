"""A pass: list the stores, ship what changed, and only then move the checkpoints."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base import faults
from memhouse_engine.base.problems import Problem
from memhouse_engine.base.roles import SHIPPING, pass_role
from memhouse_engine.ingest import lineage
from memhouse_engine.ingest.failures import quota_explained
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.settings import Settings
from memhouse_engine.ship import freshness, gone_sources, outdated, pool, selection
from memhouse_engine.ship.destination import Destination
from memhouse_engine.ship.drift import DriftMonitor
from memhouse_engine.ship.exclusions import Exclusions
from memhouse_engine.ship.inventory import Inventory
from memhouse_engine.ship.jobs import Job, Outcome
from memhouse_engine.ship.roots import StoreId, machine_of
from memhouse_engine.ship.state import ShipState
from memhouse_engine.ship.stores import Found, Listing
from memhouse_engine.ship.worker import Load

HOSTS = "host:"
FIRST_BATCH_BYTES = 4 << 20
BATCH_BYTES = 64 << 20
LAST_BATCH_BYTES = 12 << 20
BATCH_SOURCES = 500
PARALLEL_BYTES = 32 << 20
MAX_GROWING_SOURCES = 50
"""When more are due, they have not just grown: a reader has changed, and they are read whole."""
HOST_REPORT_SECONDS = 60
MAX_BACKOFF_SECONDS = 3600
RETRIED_PROBLEMS = ("busy", "unreadable", "bug")
"""The kinds of problem that may pass although the source does not change."""


class Report(msgspec.Struct):
    sessions: int = 0
    """New or changed, a subagent counting as its parent."""
    sources: int = 0
    gone: int = 0
    masked: int = 0
    excluded: int = 0
    """The sources in excluded folders, and those older than the house keeps."""
    forgotten: int = 0
    """The sources that `forget` keeps out."""
    seconds: float = 0
    problems: list[Problem] = []
    """All that stand now, not only those met in this pass."""


class HostReport(msgspec.Struct):
    """What each host leaves in the house about itself."""

    version: str
    last_pass: float
    last_write: float | None


@dataclass
class _Pass:
    """What one pass has done so far."""

    to: Destination
    report: Report
    families: set[str] = field(default_factory=set)
    """Those with a new or changed session."""
    to_link: set[str] = field(default_factory=set)


class Shipper:
    """Runs passes, and remembers between them what the stores hold."""

    def __init__(
        self,
        settings: Settings,
        on_progress: Callable[[ShipState], object] = lambda _: None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Refuse bad settings, but do not touch the house."""
        self.settings = settings
        self.on_progress = on_progress
        self.clock = clock
        self.masker = Masker.of(settings)
        self.inventory = Inventory(settings, self.masker)
        self.drift = DriftMonitor(machine_of(settings))
        self.exclusions = Exclusions.of(settings)
        self.state = ShipState()
        self._destination: Destination | None = None
        self._host_reported_at = 0.0
        self._last_lock: int | None = None
        """Marks its last hold of the pass role, unless another command has held that since the sweep."""

    @property
    def stores(self) -> list[StoreId]:
        return self.inventory.stores

    @property
    def listings(self) -> dict[StoreId, Listing]:
        return self.inventory.listings

    @property
    def sources(self) -> dict[str, Found]:
        return self.inventory.sources

    def sweep(
        self, *, full: bool = False, patient: bool = False, only: Collection[str] | None = None
    ) -> Report:
        """Look at everything.

        `full` reads every source whole, and writes again whatever the house has lost of it. `patient` lets
        failing sources back off. `only` has the refs of the sources to ship, if not all.
        """
        with self._pass(reopen=True) as work:
            checkpoints = work.to.checkpoints
            work.to.blocks.honour_at_start(recheck=True)
            held = gone_sources.held_sources(work.to.house)
            work.report.gone = self.inventory.list_all(work.to, held)
            freshness.save_paths(self.settings.home, self.inventory.likely_to_change())
            held_keys = {entry.key for entry in held}
            checkpoints.drop([key for key in checkpoints.known if key not in self.sources])
            # A checkpoint is not believed against the house, which may have been restored or edited.
            absent = {
                key
                for key, known in checkpoints.known.items()
                if known.in_house and key not in held_keys and not known.has_expired(work.to.kept_since)
            }
            now = self.clock() if patient else float("inf")
            due = [
                found
                for key, found in self.sources.items()
                if full or key in absent or self._is_due(work, found, now)
            ]
            if only is not None:
                wanted = set(only)
                due = [found for found in due if found.plain_ref in wanted or found.suffixed_ref in wanted]
            self._ship(work, due, full=full)
            self._link(work)  # All of them, since the last pass may have been killed before this.
            self.drift.probe(self.listings, checkpoints.memos)
            checkpoints.save_memos()
            if only is None:
                work.to.blocks.honour_after(outdated.catch_up(work.to.house, checkpoints))
            self._host_reported_at = 0
        return work.report

    def update(self, stores: Collection[StoreId], sources: Collection[str]) -> Report:
        """After a sweep, list just these stores again, and look again at just these sources."""
        with self._pass(reopen=False) as work:
            keys = set(sources)
            if stores:
                work.report.gone = self.inventory.list_again(work.to, stores)
                freshness.save_paths(self.settings.home, self.inventory.likely_to_change())
                keys.update(found.key for store in stores for found in self.listings[store].found)
            for key in self.sources.keys() & sources:
                self.sources[key].refresh()
            candidates = (self.sources[key] for key in self.sources.keys() & keys)
            now = self.clock()
            if due := [found for found in candidates if self._is_due(work, found, now)]:
                work.to.blocks.honour_at_start()
                self._ship(work, due)
            if work.to_link:
                self._link(work, work.to_link)
        return work.report

    def sweep_locally(self) -> bool:
        """List every store without a word to the house, and say whether a sweep has nothing to send."""
        home = self.settings.home
        if not self._destination or self.state.error or self.retries() or self._lock_was_taken():
            return False
        with self._pass_lock(sweeping=False):
            began = self.clock()
            memos = self._destination.checkpoints.memos
            if not self.inventory.is_current(memos) or self.drift.probe(self.listings, memos):
                return False
            self.state.checked_at = began
            self.state.last_pass = self.clock()
            self.state.save(home)
        return True

    def retries(self) -> set[str]:
        """Give the keys of the sources whose back-off has run out."""
        known = self._destination.checkpoints.known if self._destination else {}
        now = self.clock()
        ready = {key for key, checkpoint in known.items() if 0 < checkpoint.retry_at <= now}
        return ready & self.sources.keys()

    def close(self) -> None:
        if self._destination:
            self._destination.close()
        self._destination = None

    def _lock_was_taken(self) -> bool:
        """Say whether another command here may have changed the house since the sweep, as `restore` does."""
        return pass_role(self.settings.home).taken_at() != self._last_lock

    @contextmanager
    def _pass_lock(self, *, sweeping: bool) -> Iterator[None]:
        """Take turns with other passes, and with the commands that change the house."""
        role = pass_role(self.settings.home)
        is_up_to_date = sweeping or not self._lock_was_taken()
        self._last_lock = None
        with role.hold(wait=-1, doing=SHIPPING):
            yield
            if is_up_to_date:
                self._last_lock = role.taken_at()

    @contextmanager
    def _pass(self, *, reopen: bool) -> Iterator[_Pass]:
        """Run the block as a pass, and leave word of how it went."""
        home = self.settings.home
        report = Report()
        started = time.monotonic()
        with self._pass_lock(sweeping=reopen):
            began = self.clock()
            last = ShipState.load(home)
            self.state = ShipState(
                last_pass=last.last_pass,
                last_write=last.last_write,
                problems=last.problems,
                checked_at=last.checked_at,
            )
            # `doctor --confirm-empty-store` may have lifted a refusal since.
            refusals = self.inventory.refusals.items()
            self.inventory.refusals = {
                store: problem for store, problem in refusals if problem in last.problems
            }
            try:
                if reopen or not self._destination:
                    self.close()
                    self._destination = Destination(self.settings)
                work = _Pass(self._destination, report)
                with quota_explained(work.to.house):
                    yield work
                    work.to.blocks.settle()
                    self._finish(work)
                    self.state.checked_at = began
            except (OSError, MemoryError) as error:
                failure = faults.explained(error, home, "shipping")
                self.state.fail(failure, home)
                raise failure from error
            except Exception as error:
                self.state.fail(error, home)
                raise
            finally:
                report.seconds = round(time.monotonic() - started, 3)
                self.state.shipping = False
                with suppress(OSError):  # It must not take the place of the error that ended the pass.
                    self.state.save(home)

    def _finish(self, work: _Pass) -> None:
        report = work.report
        known = [entry for key, entry in work.to.checkpoints.known.items() if key in self.sources]
        report.sessions = len(work.families)
        report.sources = len(self.sources)
        report.forgotten = sum(bool(entry.forgotten) for entry in known)
        report.excluded = sum(
            bool(entry.excluded) or entry.has_expired(work.to.kept_since) for entry in known
        )
        problems = [
            *self.drift.problems(self.listings, work.to.checkpoints.known),
            *self.inventory.problems(),
            *(problem for entry in known for problem in entry.problems),
        ]
        report.problems = sorted(problems, key=lambda problem: not problem.failed)
        now = self.clock()
        if not self._host_reported_at or (
            work.families and now - self._host_reported_at > HOST_REPORT_SECONDS
        ):
            note = msgspec.json.encode(HostReport(__version__, now, self.state.last_write))
            work.to.house.set_meta({HOSTS + self.settings.host: note.decode()})
            self._host_reported_at = now
        self.state.problems = report.problems
        self.state.last_pass = now

    def _link(self, work: _Pass, families: Collection[str] = ()) -> None:
        """Make the rows of these families agree, or of all."""
        if restamped := outdated.restamp_subagents(work.to.house):
            work.to.blocks.honour_after(restamped)
        lineage.link(work.to.house, () if restamped else families)

    def _is_due(self, work: _Pass, found: Found, now: float) -> bool:
        known = work.to.checkpoints.known.get(found.key)
        if known is None:
            return True
        if known.forgotten and known.forgotten not in work.to.blocks.current:
            return True
        if known.excluded:
            return not self.exclusions.cover(known.excluded)
        return known.signature != found.signature or 0 < known.retry_at <= now

    def _ship(self, work: _Pass, due: list[Found], *, full: bool = False) -> None:
        self.state.total = len(due)
        self.state.total_bytes = sum(found.size for found in due)
        due = sorted(due, key=lambda found: -found.modified)
        may_wait = True
        # Each further round is for subagents that were put off until their parents were in the house.
        while due:
            work.to.house.check()  # It may have been migrated since the last sweep.
            self._show_progress()
            deferred = []
            for outcomes in self._run_loads(work, due, full=full, may_wait=may_wait):
                self._record(work, outcomes)
                work.to.blocks.honour_after({family for outcome in outcomes for family in outcome.families})
                deferred += [self.sources[outcome.key] for outcome in outcomes if not outcome.checkpoint]
                self._show_progress()
            may_wait = len(deferred) < len(due)
            due = deferred

    def _run_loads(
        self, work: _Pass, due: list[Found], *, full: bool, may_wait: bool
    ) -> Iterator[list[Outcome]]:
        checkpoints = work.to.checkpoints

        def job(found: Found) -> Job:
            known = checkpoints.known.get(found.key)
            bookmark = None if full else checkpoints.bookmark(found.key)
            failures = known.failures if known else 0
            tally = known.tally if known else None
            return Job(found, bookmark, failures, may_wait, full, work.to.kept_since, tally)

        loads = ([job(found) for found in load] for load in _loads(due))
        reads_all = full or len(due) > MAX_GROWING_SOURCES
        unread = sum(found.size for found in due if reads_all or found.key not in checkpoints.known)
        if unread > PARALLEL_BYTES and len(due) > 1 and pool.is_usable():
            return pool.ship_in_workers(self.settings, self.masker, loads)
        return (Load(work.to.house, self.masker, self.exclusions, jobs).ship() for jobs in loads)

    def _record(self, work: _Pass, outcomes: list[Outcome]) -> None:
        """Move the checkpoints of a load whose rows are stored, and count it."""
        for checkpoint in filter(None, (outcome.checkpoint for outcome in outcomes)):
            if checkpoint.failures and checkpoint.problems[0].kind in RETRIED_PROBLEMS:
                checkpoint.retry_at = self.clock() + min(2**checkpoint.failures, MAX_BACKOFF_SECONDS)
        work.to.checkpoints.save((o.key, o.checkpoint, o.bookmark) for o in outcomes if o.checkpoint)
        for outcome in outcomes:
            if outcome.checkpoint:
                self.state.done += 1
                self.state.done_bytes += self.sources[outcome.key].size
            if outcome.families:
                self.state.last_write = self.clock()
            work.families |= outcome.families
            work.to_link |= outcome.to_link
            work.report.masked += outcome.masked

    def _show_progress(self) -> None:
        self.state.shipping = True
        self.state.save(self.settings.home)
        self.on_progress(self.state)


def _loads(due: list[Found]) -> Iterator[list[Found]]:
    """Split sources into loads.

    They are small at first, so that the newest sessions can be searched at once, and again at the end, so
    that no worker is left to finish alone.
    """
    left = sum(found.size for found in due)
    load: list[Found] = []
    size = 0
    limit = FIRST_BATCH_BYTES
    for found in due:
        load.append(found)
        size += found.size
        if size >= limit or len(load) == BATCH_SOURCES:
            yield load
            left -= size
            load = []
            size = 0
            limit = min(limit * 4, BATCH_BYTES, max(left // (pool.WORKERS + 1), LAST_BATCH_BYTES))
    if load:
        yield load


def ship(
    settings: Settings,
    *,
    full: bool = False,
    only: Collection[str] | None = None,
    on_progress: Callable[[ShipState], object] = lambda _: None,
) -> Report:
    """Run one pass over every store. `Shipper.sweep` explains `full` and `only`.

    A large backlog starts processes, so a script must call this under `if __name__ == "__main__"`.
    """
    shipper = Shipper(settings, on_progress)
    with suppress(OSError):  # A full disk is for the pass to report.
        selection.remember(settings)
    try:
        return shipper.sweep(full=full, only=only)
    finally:
        shipper.close()
