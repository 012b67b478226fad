"""What every step needs: a throwaway instance, clocks, a memory gauge and somewhere to put figures."""

import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support.instance import Instance

MB = 1_000_000


@dataclass
class Figures:
    values: dict[str, float] = field(default_factory=dict)
    prefix: str = ""

    def under(self, name):
        return Figures(self.values, f"{name}: ")

    def add(self, name, value, unit=""):
        self.values[self.prefix + name] = value
        print(f"{self.prefix + name:<56} {value:>12,.{0 if value >= 100 else 2}f} {unit}", flush=True)


def link_stores(corpus, home):
    """Hard links, so that whatever a program writes beside the stores stays out of the corpus."""
    for store in (".claude", ".codex"):
        if (corpus / store).exists():
            subprocess.run(["cp", "-al", corpus / store, home], check=True)


@contextmanager
def throwaway(corpus=None, **env):
    with tempfile.TemporaryDirectory() as folder:
        instance = Instance(folder, MEMHOUSE_WARM_SECONDS="", **env)
        if corpus:
            link_stores(corpus, instance.home)
        try:
            yield instance
        finally:
            instance.stop()


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def p95(values):
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


def peak_memory(process):
    """Wait for a command. In MB, the most that it and its workers held together, the house left out."""
    parent, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            ours = [p for p in (parent, *parent.children()) if "bundled" not in " ".join(p.cmdline())]
            peak = max(peak, sum(p.memory_info().rss for p in ours))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{process.args} failed. {process.stdout.read() if process.stdout else ''}")
    return peak / MB


def high_water(pid):
    """In MB, the most that a running process has had resident."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / MB


def disk(folder):
    """In MB."""
    return sum(os.lstat(path).st_blocks * 512 for path in folder.rglob("*")) / MB
