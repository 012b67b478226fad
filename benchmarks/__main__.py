"""Run the benchmark: python -m benchmarks [CORPUS] [--peers VENV] [--real HOME] [--only STEP]..."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import (
    briefing,
    commands,
    crowds,
    daemon,
    imports,
    launch,
    masking,
    peers,
    recall,
    searching,
    shipping,
    syncing,
)
from benchmarks.corpus import kept_corpus
from benchmarks.measuring import Figures, throwaway
from benchmarks.targets import verdicts
from tests.support.instance import BASE_ENV

# "appends" and "owners" go on in the house of "corpus".
STEPS = (
    "real",
    "corpus",
    "appends",
    "owners",
    "sessions",
    "transcript",
    "daemon",
    "import",
    "masking",
    "sync",
)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
INSIDE = "MEMHOUSE_BENCHMARK_ISOLATED"


def on_corpus(figures, corpus, steps=(), models=None):
    with throwaway(corpus) as instance:
        shipping.first_ship(figures, instance, corpus)
        queries = searching.mix(instance)
        searching.in_app(figures, instance, queries, "app search")
        searching.bare(figures, instance, queries)
        commands.measure(figures, instance, queries)
        searching.profile(figures, instance, queries)
        searching.scans(figures, instance)
        searching.usage_pane(figures, instance)
        launch.measure(figures, instance, queries)
        shipping.engine_memory(figures, instance)
        recall.speed(figures, instance, searching.mixed(queries)[::2], models)
        briefing.measure(figures, instance)
        if "appends" in steps:
            shipping.day_of_appends(figures, instance)
            searching.in_app(figures, instance, queries, "after a day, app search")
        if "owners" in steps:
            crowds.many_owners(figures, instance, queries)
    return queries


def on_large_corpus(figures, corpus, queries):
    with throwaway(corpus) as instance:
        shipping.first_ship(figures, instance, corpus)
        queries = queries or searching.mix(instance)
        searching.in_app(figures, instance, {kind: queries[kind] for kind in searching.MIXED}, "app search")
        searching.bare(figures, instance, queries)
        searching.slow_phrases(figures, instance, queries)
        shipping.engine_memory(figures, instance)


def isolated():
    """Run again with an empty environment and only loopback: one of the peers reports telemetry."""
    with tempfile.TemporaryDirectory() as home:
        env = BASE_ENV | {"HOME": home, "PATH": "/usr/bin:/bin:/usr/sbin:/sbin", INSIDE: "1"}
        env["TMPDIR"] = tempfile.gettempdir()
        argv = ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]]
        return subprocess.run(argv, env=env).returncode


@click.command()
@click.argument("corpus", type=FOLDER, required=False)
@click.option(
    "--mb", default=1000, show_default=True, help="Without CORPUS, the size of the one to generate."
)
@click.option("--tenfold", is_flag=True, help="Also generate and measure a corpus ten times that size.")
@click.option("--peers", "venv", type=FOLDER, help="A virtual environment with agentsview and fast-resume.")
@click.option("--large", type=FOLDER, help="A corpus ten times the size.")
@click.option("--real", type=FOLDER, help="A home with real stores, for the step `real`.")
@click.option("--models", type=FOLDER, help="A copy of the models' folder, to time recall by meaning.")
@click.option("--only", multiple=True, type=click.Choice(STEPS), help="Leave the other steps out.")
def main(corpus, mb, tenfold, venv, large, real, models, only):
    """Measure on CORPUS, a home folder with Claude Code and Codex stores. It is only read. Linux only.

    Without CORPUS, a synthetic one is generated in the temporary folder.
    """
    if INSIDE not in os.environ:
        sys.exit(isolated())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    steps = only or STEPS
    if {"corpus", "appends", "owners", "masking", "sync"} & set(steps):
        corpus = corpus or kept_corpus(mb)
    large = large or (kept_corpus(10 * mb) if tenfold else None)
    figures = Figures()
    if real and "real" in steps:
        real_queries = on_corpus(figures.under("real"), real, models=models)
        if venv:
            peers.measure(figures.under("real"), venv, real, real_queries)
    queries = None
    if {"corpus", "appends", "owners"} & set(steps):
        queries = on_corpus(figures, corpus, steps, models)
        if venv:
            peers.measure(figures, venv, corpus, queries)
    if "sessions" in steps:
        crowds.many_sessions(figures)
    if large:
        on_large_corpus(figures.under("large"), large, queries)
    if "transcript" in steps:
        shipping.huge_transcript(figures)
    if "daemon" in steps:
        daemon.measure(figures)
    if "import" in steps:
        imports.measure(figures)
    if "masking" in steps:
        masking.measure(figures, corpus)
    if "sync" in steps:
        syncing.measure(figures, corpus)
    print("", *verdicts(figures.values), sep="\n")


if __name__ == "__main__":
    main()
