import re
from pathlib import Path

import pytest

from tests.fixtures.custom import line, path
from tests.support.readers import jsonl, read_fixture, write

MANUAL = Path(__file__).parents[2] / "docs/own-agent.md"


def test_the_manuals_example_ships_and_its_edit_is_seen(instance):
    [example] = re.findall(r"```jsonl\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    write(instance.home / "sessions/checkout.jsonl", example)
    instance.env["MEMHOUSE_CUSTOM_ROOTS"] = "~/sessions"

    assert instance.ship().problems == []
    [hit] = instance.search("pool editor:custom project:shop").hits
    assert (hit.session.ref, hit.session.title) == ("custom:checkout", "Fix checkout")
    assert instance.totals()["input"] == 1200
    [file] = instance.cli("changes", "checkout", "--json").json["files"]
    assert (Path(file["path"]).name, file["added"], file["removed"]) == ("db.py", 1, 1)


def test_a_bad_line_is_reported_with_its_number_and_the_rest_is_read(tmp_path):
    bad = [
        line("user"),
        line("shout", text="x"),
        line("usage", model="m", input=-1),
        line("user", text="x", time="soon"),
    ]
    write(
        path(tmp_path),
        jsonl([line("user", text="Before"), *bad]) + "not json\n" + jsonl([line("user", text="After")]),
    )
    reading = read_fixture("custom", tmp_path)

    assert [text for _, _, text in reading.said("first")] == ["Before", "After"]
    reasons = {skipped.line: skipped.reason for skipped in reading.skipped}
    assert list(reasons) == [2, 3, 4, 5, 6]
    assert all(word in reasons[n] for n, word in enumerate(["`text`", "shout", "input", "`time`", "JSON"], 2))


@pytest.mark.parametrize(("line_end", "cause"), [("\r", "carriage return alone"), (" ", "on one line")])
def test_a_file_that_yields_no_record_is_reported_with_the_cause(instance, line_end, cause):
    records = jsonl([line("user", text="Hello"), line("assistant", text="Hi")])
    write(instance.home / "sessions/run.jsonl", records.replace("\n", line_end))
    instance.env["MEMHOUSE_CUSTOM_ROOTS"] = "~/sessions"

    [problem] = instance.ship().problems
    assert problem.failed
    assert cause in problem.reason


@pytest.mark.parametrize("text", ["", jsonl([line("session", title="Soon")])])
def test_a_file_with_no_message_has_a_note_until_it_gains_one(instance, text):
    file = write(instance.home / "sessions/run.jsonl", text)
    instance.env["MEMHOUSE_CUSTOM_ROOTS"] = "~/sessions"
    [problem] = instance.ship().problems
    assert problem.severity == "note" and "No line that ends in a line feed has a message" in problem.reason

    write(file, text + jsonl([line("user", text="Hello")]))
    report = instance.ship()
    assert (report.sessions, report.problems) == (1, [])
