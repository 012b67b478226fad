import json

from memhouse_engine.editors.kit.edits.arguments import effects_of
from tests.fixtures.warp import CHILD, FIRST, START, build, call, message, result, save
from tests.support.readers import read_home


def test_a_conversation_has_its_facts_and_its_subtasks(tmp_path):
    build(tmp_path)
    sessions = read_home("warp", tmp_path).sessions
    facts = sessions[FIRST].facts

    assert (facts.title, facts.folder, facts.models) == ("A task", "/src/shop", ["gpt-5"])
    assert facts.started == START * 1000
    assert [part.is_error for part in sessions[FIRST].parts if part.role == "tool"] == [True]
    assert sessions[CHILD].facts.parent == FIRST


def test_every_kind_of_edit_is_a_change(tmp_path):
    replaced = {1: "a.py", 2: "one", 3: "two"}
    created = {1: "b.py", 2: "new"}
    patched = {1: "c.py", 3: {2: "above", 4: "added"}}
    save(tmp_path, FIRST, call(6, {1: "Tidy", 2: replaced, 3: created, 5: patched}))
    [part] = read_home("warp", tmp_path).sessions[FIRST].parts
    changes = effects_of(part.tool, json.loads(part.arguments)).changes

    assert {change.path: [line for line in change.diff if line[0] in "+-"] for change in changes} == {
        "a.py": ["-one", "+two"],
        "b.py": ["+new"],
        "c.py": ["+added"],
    }


def test_an_unknown_tool_keeps_its_text_and_an_unknown_message_is_counted(tmp_path):
    opaque = call(4, {1: "payload"}), result(4, {1: "payload"})
    save(
        tmp_path, FIRST, *opaque, call(90, {1: "asked", 2: 1}), result(90, {1: "told", 2: 1}), message(91, {})
    )
    reading = read_home("warp", tmp_path)

    assert reading.said(FIRST) == [
        ("assistant", "tool_call", "input: asked"),
        ("tool", "tool_result", "told"),
    ]
    assert [skipped.kind for skipped in reading.skipped] == ["unknown"]


def test_the_model_a_skills_prompt_and_other_agents_messages_are_read(tmp_path):
    save(
        tmp_path,
        FIRST,
        message(23, {2: {1: "Review with the skill"}}),
        message(25, {1: "claude-opus-5", 2: "Opus"}),
        message(24, {1: {1: "m1", 2: "child", 4: "Scouted", 5: "Two leaks"}}),
        message(26, {1: {1: "e1", 3: {1: "child", 2: 4, 8: {3: "Out of quota"}}}}),
        message(17, {1: {1: {2: "Rename this"}}}),
    )
    reading = read_home("warp", tmp_path)

    texts = [text for _, _, text in reading.said(FIRST)]
    assert texts == ["Review with the skill", "Scouted\nTwo leaks", "Out of quota", "Rename this"]
    assert "claude-opus-5" in reading.sessions[FIRST].facts.models
    assert reading.skipped == []
