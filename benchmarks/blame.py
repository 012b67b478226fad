"""Measure blame: python -m benchmarks.blame CORPUS [--speed-on CORPUS]

CORPUS is a home folder with agents' stores, one repository under `src`, and the answer key `truth.json`:

    commits, squashes    [{"commit": HASH, "subject": TEXT, "sessions": [ID]}]
    lines                [{"commit": HASH, "path": PATH, "sessions": {ID: [[FIRST, LAST]]},
                           "added": [[FIRST, LAST]]}]
"""

import json
import random
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

from benchmarks.measuring import Figures, link_stores, seconds, throwaway
from memhouse_engine.base.git import Git
from memhouse_engine.provenance.blame.git import Checkout
from memhouse_engine.provenance.blame.targets import blame

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
ROUNDS = 20


def commit_accuracy(figures, cached, repository, name, commits, show_misses):
    right = 0
    answered = 0
    for truth in commits:
        found = blame(cached, truth["commit"], repository, limit=0)
        first = found.authors[0] if found.authors else None
        is_right = bool(first) and found.head(first).native_id in truth["sessions"]
        answered += bool(first)
        right += is_right
        if show_misses and not is_right:
            print(f"  {found.target[:60]}: {first.how if first else 'no answer'}")
    figures.add(name, len(commits))
    figures.add(f"{name}: right session first", 100 * right / len(commits), "%")
    figures.add(f"{name}: answers that are right", 100 * right / max(answered, 1), "%")


def line_accuracy(figures, cached, clone, files, show_misses):
    """Each file is blamed as it was in its commit, which is checked out in `clone`."""
    git = Git(clone, cached.house.settings.env)
    counts = Counter()
    for truth in sorted(files, key=lambda truth: truth["commit"]):
        # A copy of the repository may lack its largest files, which git reports after writing the rest.
        git.optional("checkout", "--quiet", "--force", "--detach", truth["commit"])
        assert git.run("rev-parse", "HEAD") == truth["commit"]
        key = {number: id for id, spans in truth["sessions"].items() for number in numbers(spans)}
        added = set(numbers(truth["added"]))
        found = blame(cached, truth["path"], clone, limit=0)
        dated = Checkout(clone, git).line_history(truth["path"], 1, len(found.text)).commits
        counts["in the key"] += len(added & key.keys())
        for author in found.authors:
            credited = added.intersection(author.lines)
            wrong = sorted(number for number in credited if key.get(number) != found.head(author).native_id)
            counts["credited"] += len(credited)
            counts["right"] += len(credited) - len(wrong)
            counts.update(
                disagreement(number in key, dated[number].hash != truth["commit"], found.text[number])
                for number in wrong
            )
            if show_misses and wrong:
                print(
                    f"  {truth['commit'][:10]} {truth['path']}:{wrong[0]}, {len(wrong)} lines: {author.how}"
                )
    for name, count in counts.items():
        figures.add(f"lines: {name}", count)
    figures.add("lines: credited that are right", 100 * counts["right"] / max(counts["credited"], 1), "%")


def disagreement(is_in_key, is_older, text):
    """The key leaves out lines that a commit only renames or indents, and in places blank ones."""
    if is_in_key:
        return "the key names another session"
    if is_older:
        return "not in the key, and git blames an earlier commit"
    return "not in the key, and new" if text.strip() else "not in the key, and blank"


def numbers(spans):
    return (number for first, last in spans for number in range(first, last + 1))


def speed(figures, instance, repository, commits):
    """Whole commands, taken in turn, so that a busy machine slows each kind alike."""
    dice = random.Random(1)
    listed = subprocess.run(["git", "-C", repository, "grep", "-Ic", ""], capture_output=True, text=True)
    lengths = dict(line.rsplit(":", 1) for line in listed.stdout.splitlines())
    taken = {"search": [], "blame PATH:LINE": [], "blame PATH": [], "blame COMMIT": []}
    for path in dice.choices(list(lengths), map(int, lengths.values()), k=ROUNDS):
        commit = dice.choice(commits)
        commands = (
            ("search", *commit["subject"].split()[:2]),
            ("blame", f"{repository / path}:{dice.randint(1, int(lengths[path]))}"),
            ("blame", repository / path),
            ("blame", commit["commit"]),
        )
        for times, command in zip(taken.values(), commands, strict=True):
            times.append(seconds(run, instance, repository, command))
    search = statistics.median(taken.pop("search"))
    figures.add("search, median", search, "s")
    for name, times in taken.items():
        figures.add(f"{name}, median", statistics.median(times) / search, "times a search")


def run(instance, repository, command):
    argv = [sys.executable, "-m", "memhouse_tui", *map(str, command)]
    subprocess.run(argv, cwd=repository, env=instance.env, capture_output=True, check=True)


@click.command(help=__doc__)
@click.argument("corpus", type=FOLDER)
@click.option("--speed-on", "large", type=FOLDER, help="Also time blame, with this home's sessions added.")
@click.option("--misses", is_flag=True, help="List the answers that the key disagrees with.")
def main(corpus, large, misses):
    figures = Figures()
    truth = json.loads((corpus / "truth.json").read_text())
    [repository] = (corpus / "src").iterdir()
    with throwaway(corpus) as instance:
        instance.ship()
        for name in filter(truth.get, ("commits", "squashes")):
            commit_accuracy(figures, instance.cached, repository, name, truth[name], misses)
        if truth.get("lines"):
            Git(instance.home, instance.env).run(
                "clone", "-q", "--shared", "--no-checkout", repository, "clone"
            )
            line_accuracy(figures, instance.cached, instance.home / "clone", truth["lines"], misses)
        if large:
            link_stores(large, instance.home)
            instance.ship()
            speed(figures, instance, repository, truth["commits"])


if __name__ == "__main__":
    main()
