from base64 import b64encode

import pytest

from memhouse_engine.editors.kit import protobuf
from memhouse_engine.usage.list_prices import list_price
from tests.fixtures import antigravity
from tests.fixtures.antigravity import FIRST, REPLY, SECOND, line
from tests.support.protobuf import encode
from tests.support.readers import read_home, write, write_jsonl, write_sqlite


def test_a_transcript_is_put_in_order_and_results_answer_their_calls(tmp_path):
    antigravity.build(tmp_path)
    reading = read_home("antigravity", tmp_path)
    session, child = reading.sessions[FIRST], reading.sessions["child"].facts

    assert [(part.kind, part.tool, part.is_error) for part in session.parts[2:]] == [
        ("tool_call", "run_command", False),
        ("tool_call", "invoke_subagent", False),
        ("tool_result", "run_command", True),
        ("tool_result", "invoke_subagent", False),
    ]
    assert session.parts[2].text == "CommandLine: pytestrun"
    assert (session.facts.title, session.facts.folder) == ("Flaky test", "/src/shop")
    assert session.facts.models == ["Gemini 3.1 Pro"]
    assert (child.parent, child.folder) == (FIRST, "/src/shop/api")


def test_the_full_transcript_wins_and_is_not_decoded_twice(tmp_path):
    antigravity.build(tmp_path)
    calls = [{"name": "write", "args": {"Text": '"quoted"'}}]
    lines = [
        line(0, "MODEL", "PLANNER_RESPONSE", tool_calls=calls),
        line(1, "SYSTEM", "CHECKPOINT", "So far"),
    ]
    write_jsonl(antigravity.path(tmp_path, name="transcript_full.jsonl"), lines)

    said = read_home("antigravity", tmp_path).said(FIRST)
    assert said == [("assistant", "tool_call", 'Text: "quoted"'), ("system", "summary", "So far")]


def test_a_database_alone_is_enough_and_the_ide_gives_the_title(tmp_path):
    antigravity.build(tmp_path)
    summaries = encode({1: {1: SECOND, 2: {1: b64encode(encode({1: "Books"}))}}})
    row = {"key": "antigravityUnifiedStateSync.trajectorySummaries", "value": b64encode(summaries)}
    state = tmp_path / ".config/Antigravity/User/globalStorage/state.vscdb"
    write_sqlite(state, "CREATE TABLE ItemTable (key, value)", ItemTable=[row])
    session = read_home("antigravity", tmp_path).sessions[SECOND]

    assert [(part.text, part.is_error) for part in session.parts[1:]] == [
        (REPLY, False),
        ("path: a", False),
        ("shelved", True),
    ]
    assert [(row.model, row.ts) for row in session.usages] == [("gemini-3-pro", 1772359200500)]
    assert (session.facts.title, session.facts.folder) == ("Books", "/src/books")


def test_only_encrypted_conversations_without_a_readable_copy_are_counted(tmp_path):
    antigravity.build(tmp_path)
    for id in (FIRST, SECOND, "sealed-1", "sealed-2"):
        write(antigravity.root(tmp_path) / f"conversations/{id}.pb", b"\xff\x00")

    assert [(p.kind, p.count) for p in read_home("antigravity", tmp_path).problems] == [("encrypted", 2)]


def test_protobuf_keeps_text_readable_even_among_unknown_bytes():
    data = encode({1: [300, 5], 2: {1: "x" * 40}, 3: b"\xff secret", 4: b"\x01\xac\x02", 5: "\x1b[0m"})

    assert protobuf.decode(data, {"2": dict, "4": list}) == {
        "1": [300, 5],
        "2": [{"1": ["x" * 40]}],
        "3": [{"bytes": ["\xff secret"]}],
        "4": [1, 300],
        "5": [{"bytes": ["\x1b[0m"]}],
    }
    assert list(protobuf.decode(data[:-1], {})) == ["bytes"]


@pytest.mark.parametrize("alias", ["gemini-pro-default", "gemini-3-pro-a"])
def test_an_alias_is_named_and_priced_by_its_label(tmp_path, alias):
    antigravity.build(tmp_path)
    generation = {1: {19: alias, 21: "Gemini 3.1 Pro (High)"}, 2: b"\x01"}
    database = antigravity.root(tmp_path) / f"conversations/{SECOND}.db"
    write_sqlite(database, "", gen_metadata=[{"idx": 0, "data": encode(generation)}])
    [usage] = read_home("antigravity", tmp_path).sessions[SECOND].usages

    assert usage.model == "Gemini 3.1 Pro (High)"
    assert list_price(usage.model) == list_price("gemini-3.1-pro-preview") is not None
