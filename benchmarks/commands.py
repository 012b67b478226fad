"""Commands as whole processes, from a shell, with the house running."""

import json
import statistics
import sys
from pathlib import Path

from benchmarks.measuring import high_water, seconds
from benchmarks.searching import command_words
from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import warm_role
from memhouse_engine.house import schema

RUNS = 9


def run(instance, *arguments):
    process = instance.spawn(*arguments, "--json")
    out, err = process.communicate()
    if process.returncode:
        sys.exit(f"{arguments} failed: {err}")
    return out


def median(instance, commands):
    return statistics.median(seconds(run, instance, *command) for command in commands)


def warm_up(instance):
    """Run a user's first two commands: one starts the warm process, and one opens the house in it."""
    run(instance, "recent")
    wait_until((instance.settings.home / "warm/socket").exists, 30)
    run(instance, "search", "warmth")


def finding(figures, instance, queries):
    warm_up(instance)
    figures.add("search command", median(instance, (("search", w) for w in command_words(queries))), "s")
    figures.add("recent command", median(instance, [("recent",)] * RUNS), "s")


def measure(figures, instance, queries):
    role = warm_role(instance.settings.home)
    instance.settings.save(WARM_SECONDS="0")
    cold = median(instance, (("search", word) for word in command_words(queries)))
    figures.add("search command, with no warm process", cold, "s")
    instance.settings.save(WARM_SECONDS=None)

    finding(figures, instance, queries)
    latest = [hit.session for hit in instance.search("", limit=RUNS).hits]
    figures.add("show command", median(instance, (("show", session.ref) for session in latest)), "s")
    figures.add("brief command", median(instance, (("brief", "--folder", s.repo) for s in latest)), "s")
    figures.add("blame command", median(instance, (("blame", line) for line in written_lines(instance))), "s")
    figures.add("warm process's memory", high_water(role.pid()), "MB")


def written_lines(instance):
    """Put what some edits wrote into files, and name the longest line of each as PATH:LINE."""
    sql = (
        f"SELECT arguments FROM {instance.house.table(schema.CALLS)} WHERE tool = 'Edit' AND NOT is_result"
        " AND length(JSONExtractString(arguments, 'new_string')) > 200"
        f" ORDER BY cityHash64(ref, seq) LIMIT {RUNS}"
    )
    # Not in the home itself, where one named `tokenize.py` would be imported by `python -m`.
    folder = instance.home / "blamed"
    folder.mkdir()
    for edit in map(json.loads, instance.house.client.column(str, sql)):
        file = folder / Path(edit["file_path"]).name
        file.write_text(edit["new_string"])
        lines = edit["new_string"].split("\n")
        yield f"{file}:{lines.index(max(lines, key=len)) + 1}"
