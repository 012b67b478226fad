"""How often recall finds the right session, and shows the answer. `docs/recall.md` has the data.

python -m benchmarks.recall [--answers FILE --corpora FOLDER] [--locomo FILE] [--commits HOME] [--speed HOME]

LoCoMo's file is a list of `{id, sessions, questions}`. A session is `{id, date, turns: [{speaker, text}]}`,
and a question is `{text, sessions}`. The home of `--commits` is entireio/cli's, with a `truth.json` of
`{commits: [{subject, sessions}]}`.
"""

import argparse
import json
import random
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import Figures, seconds, throwaway
from benchmarks.searching import mix, mixed
from memhouse_engine.house import schema
from memhouse_engine.query.recall import recall
from memhouse_engine.query.recall.model.switch import turn_off, turn_on
from memhouse_engine.query.request import Request
from tests.fixtures import claude_code as claude
from tests.support.readers import write_jsonl

PARAPHRASES = Path(__file__).with_name("paraphrases.json")
"""Questions about the commit corpus's sessions that avoid those sessions' own words. A model wrote them."""
ANSWERS = Path(__file__).with_name("answers.json")
"""Model-labelled questions about jdx/mise and git-ai. It is a development set.

`short_questions.json` beside it, for `--answers`, measures confidence, which was tuned on it.
"""
LONG_SUBJECT = 3
"""Words. Shorter commit subjects are mostly like "fix lint", which fits dozens of sessions."""


@dataclass(frozen=True)
class Case:
    question: str
    sessions: frozenset[str]
    """The native ids of those that answer it. There are none for a thing that never happened."""
    key: str | None = None
    """A regular expression that the answer matches."""


def write_locomo(source, home):
    """Write each conversation as a project, and give its questions, each with that project's filter."""
    cases = []
    files = sorted(source.glob("*.json")) if source.is_dir() else [source]
    for conversation in (found for file in files for found in json.loads(file.read_text())):
        project = conversation["id"]
        first_speaker = conversation["sessions"][0]["turns"][0]["speaker"]
        for session in conversation["sessions"]:
            lines = [
                (claude.user if turn["speaker"] == first_speaker else claude.assistant)(
                    f"{turn['speaker']}: {turn['text']}",
                    cwd=f"/src/{project}",
                    timestamp=f"{session['date']}Z",
                )
                for turn in session["turns"]
            ]
            write_jsonl(claude.path(home, f"{project}-{session['id']}"), lines)
        for question in conversation["questions"]:
            sessions = frozenset(f"{project}-{id}" for id in question["sessions"])
            cases.append(Case(f"{question['text']} project:{project}", sessions))
    return cases


def measure(cached, case):
    """Give what one question adds to each column."""
    recalled = recall(cached, Request(case.question, 10))
    if not case.sessions:
        return {"Never happened, not confident": not recalled.confident}
    right = [hit.session.native_id in case.sessions for hit in recalled.hits]
    columns = {"Right session first": any(right[:1]), "In five": any(right[:5])}
    if case.key:
        shown = [bool(re.search(case.key, hit.passage, re.IGNORECASE)) for hit in recalled.hits]
        answers = [is_right and is_shown for is_right, is_shown in zip(right, shown, strict=True)]
        columns |= {"Answer first": any(answers[:1]), "Answer in three": any(answers[:3])}
    if any(right[:1]):
        columns["Right, not confident"] = not recalled.confident
    return columns


def print_row(name, measured):
    columns = dict.fromkeys(column for each in measured for column in each)
    shares = (f"{c} {statistics.mean(each[c] for each in measured if c in each):.1%}" for c in columns)
    print(f"{name} ({len(measured):,}): {', '.join(shares)}", flush=True)


def ready(instance, model):
    instance.ship()
    if model:
        turn_on(instance.settings, None if model is True else model, lambda: print("Downloading the model."))
    return instance.cached


def answer_sets(file):
    """Give the cases of a file of `{corpus, question, sessions, key}`, by corpus."""
    sets = {}
    for each in json.loads(file.read_text()):
        case = Case(each["question"], frozenset(each["sessions"]), each["key"])
        sets.setdefault(each["corpus"], []).append(case)
    return sets


def commit_sets(corpus):
    commits = json.loads((corpus / "truth.json").read_text())["commits"]
    subjects = [Case(commit["subject"], frozenset(commit["sessions"])) for commit in commits]
    paraphrases = json.loads(PARAPHRASES.read_text())
    return {
        "Commit subjects": subjects,
        f"Those of {LONG_SUBJECT} words or more": [
            c for c in subjects if len(c.question.split()) >= LONG_SUBJECT
        ],
        "Paraphrases": [Case(question, frozenset([session])) for question, session in paraphrases.items()],
    }


def sentences(instance, count):
    """Draw a seeded sample of questions: eight words in a row, from the corpus's prompts and replies."""
    sql = (
        f"SELECT leftUTF8(text, 600) FROM {instance.house.table(schema.PARTS)}"
        " WHERE kind = 'text' AND cityHash64(ref, seq) % 100 = 0 ORDER BY cityHash64(ref, seq) LIMIT 1000"
    )
    text = "\n".join(instance.house.client.column(str, sql))
    found = sorted(set(re.findall(r"\b(?:[A-Za-z]+ ){7}[A-Za-z]+\b", text)))
    return random.Random(1).sample(found, min(count, len(found)))


def speed(figures, instance, queries, model=None):
    """Time searches and questions in turn, so that a busy machine slows them alike."""
    times = {"search": [], "recall, same queries": [], "recall, eight words": []}
    questions = [Request(sentence, 10) for sentence in sentences(instance, len(queries))]
    for query, question in zip(queries, questions, strict=False):
        times["search"].append(seconds(instance.search, query, limit=40))
        times["recall, same queries"].append(seconds(recall, instance.cached, Request(query, 10)))
        times["recall, eight words"].append(seconds(recall, instance.cached, question))
    if model:
        turn_on(instance.settings, None if model is True else model, lambda: print("Downloading the model."))
        times["recall with meaning"] = [seconds(recall, instance.cached, each) for each in questions]
        turn_off(instance.settings)
    for name, taken in times.items():
        figures.add(f"{name}, median", statistics.median(taken) * 1000, "ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--answers", type=Path, default=ANSWERS, help="questions with answer keys")
    parser.add_argument("--corpora", type=Path, help="a folder with a home folder for each of their corpora")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's conversations: a file, or a folder of them")
    parser.add_argument("--commits", type=Path, help="a home folder with Claude Code's store and truth.json")
    parser.add_argument("--speed", type=Path, help="the home folder of `make bench`")
    parser.add_argument(
        "--model",
        nargs="?",
        const=True,
        type=Path,
        help="rank with the model: downloaded, or from a folder",
    )
    given = parser.parse_args()
    if not (given.corpora or given.locomo or given.commits or given.speed):
        parser.error("Give at least one of --corpora, --locomo, --commits and --speed.")
    if given.corpora:
        measured = []
        for corpus, cases in answer_sets(given.answers).items():
            with throwaway(given.corpora / corpus) as instance:
                cached = ready(instance, given.model)
                measured += [measure(cached, case) for case in cases]
        print_row(given.answers.name, measured)
    if given.locomo:
        with throwaway() as instance:
            cases = write_locomo(given.locomo, instance.home)
            cached = ready(instance, given.model)
            print_row("LoCoMo", [measure(cached, case) for case in cases])
    if given.commits:
        with throwaway(given.commits) as instance:
            cached = ready(instance, given.model)
            for name, cases in commit_sets(given.commits).items():
                print_row(name, [measure(cached, case) for case in cases])
    if given.speed:
        with throwaway(given.speed) as instance:
            instance.ship()
            speed(Figures(), instance, mixed(mix(instance)), given.model)


if __name__ == "__main__":
    main()
