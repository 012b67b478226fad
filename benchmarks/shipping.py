"""The first ship and whether it is right, one huge transcript, and a day of small writes."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import closing

import psutil

from benchmarks.measuring import MB, disk, high_water, peak_memory, seconds, throwaway
from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.ship.shipper import Shipper
from memhouse_engine.ship.state import ShipState
from tests.fixtures import claude_code
from tests.support.readers import jsonl

APPENDS_A_DAY = 3000
NEEDLES = 100


def first_ship(figures, instance, corpus):
    """From no home at all, so the house's own start counts."""
    home = instance.settings.home
    began = time.perf_counter()
    psutil.cpu_percent()
    process = instance.spawn("ship", stdout=subprocess.DEVNULL, stderr=None)
    wait_until(lambda: ShipState.load(home).done or process.poll() is not None, 600)
    first = time.perf_counter() - began
    memory = peak_memory(process)
    took = time.perf_counter() - began
    figures.add("first ship", took, "s")
    figures.add("first ship, for each GB", took * 1000 * MB / ShipState.load(home).total_bytes, "s")
    figures.add("first ship, cores busy", psutil.cpu_percent(), "%")
    figures.add("first ship, the engine's processor time", sum(engine(instance).cpu_times()[:2]), "s")
    figures.add("first ship, newest sessions searchable after", first, "s")
    figures.add("shipper memory", memory, "MB")
    settle(instance)
    figures.add("merging, during and after", merge_seconds(instance), "s")
    figures.add("disk", disk(home), "MB")
    figures.add("unchanged pass", seconds(instance.ship), "s")
    truth = corpus / "truth.json"
    if truth.exists() and "needles" in (known := json.loads(truth.read_text())):
        check_truth(figures, instance, known)


def settle(instance):
    """Until the house has had nothing to merge or clear away for longer than it lets small parts wait."""
    sql = "SELECT (SELECT count() FROM system.merges) + (SELECT countIf(NOT active) FROM system.parts)"
    while wait_until(lambda: time.sleep(1) or instance.admin.column(int, sql)[0], 50):
        pass


def merge_seconds(instance):
    sql = "SELECT sum(value) FROM system.events WHERE event = 'MergeExecuteMilliseconds'"
    return instance.admin.column(int, sql)[0] / 1000


def check_truth(figures, instance, truth):
    sessions = Counter(family.head.editor for family in instance.cached.catalog().families.values())
    if sessions != truth["sessions"] or instance.totals() != truth["usage"]:
        sys.exit(f"The house has {dict(sessions)} and {instance.totals()}, which is not the truth.")
    needles = truth["needles"][:NEEDLES]
    for needle in needles:
        if [hit.session.ref for hit in instance.search(needle["word"]).hits] != [needle["ref"]]:
            sys.exit(f"{needle} was not found.")
    figures.add("sessions, with totals equal to the truth", sessions.total())
    figures.add("planted words found", len(needles))


def engine(instance):
    return psutil.Process(HouseFolder(instance.settings.home).engine.pid())


def engine_memory(figures, instance):
    figures.add("engine memory", high_water(engine(instance).pid), "MB")


def turn(rng, size):
    """A prompt, a call and its result of about `size` bytes."""
    id = uuid.uuid4().hex
    words = (f"w{rng.getrandbits(14):x}" for _ in range(size // 6))
    return [
        claude_code.user(f"Run step {id}"),
        claude_code.call(id, "make test"),
        claude_code.result(id, " ".join(words)),
    ]


def write_transcript(file, size):
    rng = random.Random(1)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as log:
        while log.tell() < size:
            log.write(jsonl(turn(rng, 12_000)))


def huge_transcript(figures):
    with throwaway() as instance:
        write_transcript(claude_code.path(instance.home), 2000 * MB)
        began = time.perf_counter()
        memory = peak_memory(instance.spawn("ship", stdout=subprocess.DEVNULL, stderr=None))
        figures.add("2 GB transcript", time.perf_counter() - began, "s")
        figures.add("2 GB transcript, shipper memory", memory, "MB")


def day_of_appends(figures, instance):
    """A pass for each write, as the daemon makes, but with no pause between them for merges."""
    rng = random.Random(1)
    files = [claude_code.path(instance.home, str(uuid.uuid4())) for _ in range(20)]
    for file in files:
        write_transcript(file, 1)
    sql = "SELECT max(n) FROM (SELECT count() AS n FROM system.parts WHERE active GROUP BY database, table)"
    with closing(Shipper(instance.settings)) as shipper:
        shipper.sweep()
        keys = {os.fspath(found.source.path): key for key, found in shipper.sources.items()}
        most = 0
        began = time.perf_counter()
        for number in range(APPENDS_A_DAY):
            claude_code.append(file := rng.choice(files), turn(rng, 2000))
            shipper.update((), [keys[os.fspath(file)]])
            if number % 20 == 0:
                most = max(most, *instance.admin.column(int, sql))
    figures.add("a day of appends, each pass", (time.perf_counter() - began) / APPENDS_A_DAY * 1000, "ms")
    figures.add("a day of appends, most data parts in a table", most)
    settle(instance)
    figures.add("after a day, most data parts in a table", *instance.admin.column(int, sql))
