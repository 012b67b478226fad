"""A first sync into an empty house, one with nothing new, and one after an appended line."""

import json
import os
import random
import sys
import tempfile
import time
import uuid

from benchmarks.measuring import MB, throwaway
from benchmarks.shipping import engine, turn, write_transcript
from memhouse_engine.house import schema
from tests.fixtures import claude_code
from tests.support.machines import Network
from tests.support.readers import jsonl

LOG_MB = 50


def measure(figures, corpus):
    """Each first run starts from no home, so a house's own start counts in both. The link is a pipe."""
    with tempfile.TemporaryDirectory() as folder, throwaway(corpus) as laptop, throwaway() as box:
        network = Network(folder)
        network.join("laptop", laptop)
        network.join("box", box)
        _, took, used = timed(laptop, "ship", houses=[laptop])
        figures.add("first ship, before a sync", took, "s")
        figures.add("first ship, before a sync, processor time", used, "s")
        sql = f"SELECT sum(length(data)) FROM {laptop.house.table(schema.UNITS)} FINAL"
        figures.add("archive", laptop.house.client.column(int, sql)[0] / MB, "MB")

        first, took, used = timed(laptop, "sync", "box", "--yes", houses=[laptop, box])
        figures.add("first sync", took, "s")
        figures.add("first sync, processor time of both sides", used, "s")
        figures.add("first sync, sent", weight(first) / MB, "MB")
        for view in ("sessions", "parts", "calls", "usage"):
            digests = [
                side.select("count(), sum(cityHash64(toString(tuple(*))))", view) for side in (laptop, box)
            ]
            if digests[0] != digests[1]:
                sys.exit(f"The two houses' {view} differ: {digests}.")

        file = claude_code.path(laptop.home, str(uuid.uuid4()))
        write_transcript(file, LOG_MB * MB)
        timed(laptop, "sync")
        again, took, used = timed(laptop, "sync", houses=[laptop, box])
        figures.add("sync with nothing new", took, "s")
        figures.add("sync with nothing new, processor time", used, "s")
        figures.add("sync with nothing new, round trips", again["syncs"][0]["round_trips"])
        figures.add("sync with nothing new, both ways", weight(again), "bytes")

        claude_code.append(file, lines := turn(random.Random(2), 2000))
        appended, took, used = timed(laptop, "sync", houses=[laptop, box])
        figures.add(f"lines appended to a log of {LOG_MB} MB", len(jsonl(lines)), "bytes")
        figures.add("their sync", took, "s")
        figures.add("their sync, processor time", used, "s")
        figures.add("their sync, more than one with nothing new", weight(appended) - weight(again), "bytes")


def weight(report):
    return sum(each["bytes_sent"] + each["bytes_received"] for each in report["syncs"])


def timed(instance, *arguments, houses=()):
    """Run a command. Give its JSON, its time, and the processor time of its processes and of these houses."""
    engines = {house: engine_seconds(house) for house in houses}
    children = sum(os.times()[2:4])
    began = time.perf_counter()
    process = instance.spawn(*arguments, "--json")
    out, err = process.communicate()
    took = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"{arguments} failed. {out} {err}")
    used = sum(os.times()[2:4]) - children + sum(engine_seconds(house) - engines[house] for house in houses)
    return json.loads(out), took, used


def engine_seconds(instance):
    is_running = (instance.settings.home / "house").exists()
    return sum(engine(instance).cpu_times()[:2]) if is_running else 0
