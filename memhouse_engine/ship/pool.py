"""Spreading a large backlog over processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from memhouse_engine.base.home import has_working_folder
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.settings import Settings
from memhouse_engine.ship.exclusions import Exclusions
from memhouse_engine.ship.jobs import Job, Outcome
from memhouse_engine.ship.worker import Load

WORKERS = min(os.cpu_count() or 1, 3)
"""Each takes up to 130 MB, and a ship is to stay under 500."""

_house: House | None = None


def is_usable() -> bool:
    """`multiprocessing` cannot start a process from a working folder that has been deleted."""
    return WORKERS > 1 and has_working_folder()


def _start_worker() -> None:
    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=die_with_parent, daemon=True).start()


def _ship(settings: Settings, masker: Masker, jobs: list[Job]) -> list[Outcome]:
    global _house
    _house = _house or open_house(settings)
    return Load(_house, masker, Exclusions.of(settings), jobs).ship()


def ship_in_workers(
    settings: Settings, masker: Masker, loads: Iterable[list[Job]]
) -> Iterator[list[Outcome]]:
    """Each load's outcomes as it finishes. Loads are taken in order, and only as workers are free."""
    loads = iter(loads)
    running: set[Future[list[Outcome]]] = set()
    others = set(multiprocessing.active_children())
    # Not forked: the daemon has threads.
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            while True:
                for jobs in islice(loads, WORKERS + 1 - len(running)):
                    running.add(pool.submit(_ship, settings, masker, jobs))
                if not running:
                    return
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    yield future.result()
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                remedy = "Nothing is lost; the next pass carries on."
                raise MemhouseError("A shipping process was killed.", remedy) from error
            raise
