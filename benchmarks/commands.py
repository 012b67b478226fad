"""Commands as whole processes from a shell, and MCP's tools, with the house running."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import high_water, seconds
from benchmarks.recall import sentences
from benchmarks.searching import command_words
from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import warm_role
from memhouse_engine.house import schema

RUNS = 9
BLAMED = "blamed"
"""A folder of its own, since in the home a file named `tokenize.py` would be imported by `python -m`."""


def run(instance, *arguments, **options):
    process = instance.spawn(*arguments, "--json", **options)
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


def reading(figures, instance, queries):
    """Time each command that reads the house."""
    warm_up(instance)
    latest = [hit.session for hit in instance.search("", limit=RUNS).hits]
    lines = written_lines(instance)
    for name, commands in {
        "search": [("search", word) for word in command_words(queries)],
        "recent": [("recent",)] * RUNS,
        "recall": [("recall", question) for question in sentences(instance, RUNS)],
        "show": [("show", session.ref) for session in latest],
        "brief": [("brief", "--folder", session.repo) for session in latest],
        "blame": [("blame", line) for line in lines],
        "stats": [("stats",)] * 3,
    }.items():
        figures.add(f"{name} command", median(instance, commands), "s")
    reviews = [seconds(run, instance, "review", "HEAD", cwd=instance.home / BLAMED) for _ in range(3)]
    figures.add("review command", statistics.median(reviews), "s")


def measure(figures, instance, queries):
    role = warm_role(instance.settings.home)
    instance.settings.save(WARM_SECONDS="0")
    cold = median(instance, (("search", word) for word in command_words(queries)))
    figures.add("search command, with no warm process", cold, "s")
    instance.settings.save(WARM_SECONDS=None)
    reading(figures, instance, queries)
    figures.add("warm process's memory", high_water(role.pid()), "MB")
    through_mcp(figures, instance, queries)


def through_mcp(figures, instance, queries):
    with instance.spawn("mcp", stdin=subprocess.PIPE) as server:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline())
            if "error" in answer or answer["result"].get("isError"):
                sys.exit(f"{request} failed: {answer}")

        client = {"name": "benchmark", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin)
        for tool, key, texts in (
            ("search", "query", command_words(queries)),
            ("recall", "question", sentences(instance, RUNS)),
        ):
            calls = ({"name": tool, "arguments": {key: text, "scope": "all"}} for text in texts)
            times = [seconds(ask, "tools/call", **call) for call in calls]
            figures.add(f"{tool} through MCP", statistics.median(times) * 1000, "ms")


def written_lines(instance):
    """Commit what some edits wrote to a new repository, and name the longest line of each as PATH:LINE."""
    sql = (
        f"SELECT arguments FROM {instance.house.table(schema.CALLS)} WHERE tool = 'Edit' AND NOT is_result"
        " AND length(JSONExtractString(arguments, 'new_string')) > 200"
        f" ORDER BY cityHash64(ref, seq) LIMIT {RUNS}"
    )
    folder = instance.home / BLAMED
    folder.mkdir(exist_ok=True)
    places = {}
    for edit in map(json.loads, instance.house.client.column(str, sql)):
        file = folder / Path(edit["file_path"]).name
        file.write_text(edit["new_string"])
        lines = edit["new_string"].split("\n")
        places[file] = f"{file}:{lines.index(max(lines, key=len)) + 1}"
    if not (folder / ".git").exists():
        for command in (["init"], ["add", "."], ["commit", "-m", "Add what was written"]):
            git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", *command]
            subprocess.run(git, cwd=folder, env=instance.env, check=True, capture_output=True)
    return list(places.values())
