"""How well secrets are masked, what that adds to a first ship, and how hostile input scales."""

import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.measuring import MB, throwaway
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.ingest.mask import Masker
from tests.secrets.cases import cases, is_masked, through_json

SEEDS = 20
DEPTHS = range(3)
HOSTILE = [
    *("password", "password=", "password: ", 'password="', "token=\\\\", "token\t", "a_token ", "TOKEN_"),
    *("://a:", "://a:b@", "-eyJaaaaaaaa", "-sk-aaaaaaaa", "Bearer aaaaaaaaaaaa", "Cookie: a=b; ", "\\"),
    *("curl -u ", "mysql ", "echo a |", "kind: Secret\ndata:\n", "-----BEGIN PRIVATE KEY-----", "[masked:"),
    *("token=a.b.", "password=mymymy", "password=${", "A" * 64 + "\n"),
    *("password for ", "密码是", "key is ", "connect('a', [\n ", "secret set ", "cat token", "password,a\n"),
]
"""Each is repeated, since it is the start of something that a rule goes on to look for the end of."""

_TIME_THE_MASKER = """
import pathlib, sys, time
from memhouse_engine.ingest.mask import Masker
spent = 0
for file in pathlib.Path(sys.argv[1]).glob(".c*/**/*.jsonl"):
    data = file.read_bytes()
    began = time.process_time()
    Masker().mask(data)
    spent += time.process_time() - began
print(spent)
"""


def measure(figures, corpus):
    accuracy(figures)
    hostile_input(figures)
    cost(figures, corpus)


def accuracy(figures):
    """Each line is tried with fresh values, as plain text and inside one and two levels of JSON."""
    mask = Masker().mask_text

    def outcomes(*names):
        every = (case for name in names for seed in range(SEEDS) for case in cases(name, seed))
        return [(case, through_json(mask, case.text, depth)) for case in every for depth in DEPTHS]

    secrets = outcomes("secrets", "missed")
    look_alikes = outcomes("look_alikes")
    figures.add(
        "secrets left unmasked", 100 * sum(not is_masked(*each) for each in secrets) / len(secrets), "%"
    )
    damaged = sum(text != case.text for case, text in look_alikes)
    figures.add("look-alikes masked", 100 * damaged / len(look_alikes), "%")


def hostile_input(figures):
    def cpu_seconds(unit, size, *, numbered=False):
        line = unit * (1000 // len(unit))
        data = "".join(f"{line} {number * numbered} " for number in range(size // 1000)).encode()
        began = time.process_time()
        Masker().mask(data)
        return time.process_time() - began

    figures.add("repeated input, slowest", max(cpu_seconds(unit, MB) for unit in HOSTILE), "CPU s/MB")
    times = [[cpu_seconds(unit, MB // part, numbered=True) for part in (64, 16)] for unit in HOSTILE]
    figures.add("hostile input, slowest", 16 * max(large for _, large in times), "CPU s/MB")
    growth = max(large / small for small, large in times if small > 0.01)
    figures.add("hostile input, time for four times as much", growth, "times")


def cost(figures, corpus):
    """In CPU seconds, which other work on the machine disturbs little."""
    now = _masker_seconds(corpus, Path(__file__).parents[1])
    with throwaway(corpus) as instance:
        began = _children_seconds()
        instance.spawn("ship", stdout=subprocess.DEVNULL, stderr=None).wait()
        engine = psutil.Process(HouseFolder(instance.settings.home).engine.pid()).cpu_times()
        whole = _children_seconds() - began + engine.user + engine.system
    figures.add("masking the corpus", now, "CPU s")
    figures.add("first ship, shipper and engine", whole, "CPU s")
    figures.add("masking's share of a first ship", 100 * now / whole, "%")


def _masker_seconds(corpus, source):
    argv = [sys.executable, "-c", _TIME_THE_MASKER, corpus]
    return float(subprocess.run(argv, cwd=source, stdout=subprocess.PIPE, check=True).stdout)


def _children_seconds():
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system
