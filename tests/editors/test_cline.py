"""Cline, and the task folders that Roo Code and Kilo Code share with it."""

import json

import pytest

from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.edits.arguments import effects_of
from memhouse_engine.editors.kit.store import Machine
from tests.fixtures import roo_code
from tests.fixtures.cline import (
    EXTENSION,
    FIRST,
    START,
    TASK,
    assistant,
    build,
    folder,
    request,
    save,
    save_task,
    user,
)
from tests.support.readers import read_home, write, write_json


def read_task(home, history, shown=(), name="cline"):
    save_task(home / (EXTENSION if name == "cline" else roo_code.EXTENSION), "task", history, shown)
    return read_home(name, home)


def test_sessions_and_tasks_have_their_facts(tmp_path):
    build(tmp_path)
    sessions = read_home("cline", tmp_path).sessions
    new, agent, old = (sessions[id].facts for id in (FIRST, f"{FIRST}__agent_1", TASK))

    assert (new.prompt, new.folder, new.branch) == ("Fix the checkout test", "/src/shop", "main")
    assert (agent.parent, sessions[FIRST].parts[-1].is_error) == (FIRST, True)
    assert (old.prompt, old.folder, old.models) == (
        "Where are the invoices?",
        "/src/books",
        ["claude-sonnet-4-5"],
    )


def test_a_fork_pays_only_for_its_own_turn(tmp_path):
    shared = user(1, "Start"), assistant(2, "Done")
    save(tmp_path, "origin", *shared)
    link = {"forkedFromSessionId": "origin", "forkedAt": START + 5000}
    save(tmp_path, "fork", *shared, assistant(6, "Redone"), fork=link)
    reading = read_home("cline", tmp_path)

    assert [part.copied for part in reading.sessions["fork"].parts] == [True, True, False]
    assert (reading.totals("fork")["input"], reading.totals()["input"]) == (10, 20)


def test_a_summary_stands_where_the_compaction_happened(tmp_path):
    save(tmp_path, "s", user(1, "Start"), assistant(2, "Done"), user(4, "Next"))
    summary = {"role": "user", "metadata": {"kind": "compaction_summary", "summary": "So far"}}
    compaction = {"source_message_count": 2, "messages": [summary, assistant(2, "Done")]}
    write_json(folder(tmp_path, "s") / "s.compaction.json", compaction)

    assert [said[2] for said in read_home("cline", tmp_path).said("s")] == ["Start", "Done", "So far", "Next"]


@pytest.mark.parametrize(
    ("content", "text", "failed"),
    [
        ("[not json", "[not json", False),
        (json.dumps({"query": "a", "result": 'say "hi"\n', "success": True}), 'say "hi"\n', False),
        (
            [{"query": "a", "result": "1"}, {"query": "b", "result": "", "error": "no", "success": False}],
            "a\n1\nb\nno",
            True,
        ),
        (
            {"content": [{"type": "image", "data": "AAAA"}], "isError": True},
            "content: [image]\nisError: true",
            True,
        ),
    ],
)
def test_a_result_is_any_json(content, text, failed, tmp_path):
    save(tmp_path, "s", user(1, {"type": "tool_result", "tool_use_id": "t", "content": content}))
    [part] = read_home("cline", tmp_path).sessions["s"].parts

    assert (part.text, part.is_error) == (text, failed)


def test_a_file_caught_half_written_is_reported_and_harms_no_other(tmp_path):
    build(tmp_path)
    write(folder(tmp_path) / f"{FIRST}.messages.json", '{"messages": [')
    reading = read_home("cline", tmp_path)

    assert (list(reading.sessions), [problem.kind for problem in reading.problems]) == ([TASK], ["malformed"])


def test_a_task_that_was_resumed_as_a_session_is_read_once(tmp_path):
    build(tmp_path)
    save(tmp_path, TASK, user(1, "Migrated"))

    assert read_home("cline", tmp_path).said(TASK) == [("user", "text", "Migrated")]


@pytest.mark.parametrize(
    ("variable", "where"),
    [
        ("CLINE_DIR", ".cline"),
        ("CLINE_DATA_DIR", ".cline/data"),
        ("CLINE_SESSION_DATA_DIR", ".cline/data/sessions"),
    ],
)
def test_each_variable_moves_the_store(variable, where, tmp_path):
    save(tmp_path / "moved", "s", user(1, "Here"))
    root = tmp_path / "moved" / where
    env = {variable: str(root)}

    assert list(read_home("cline", tmp_path, env=env).sessions) == ["s"]
    assert editor("cline").resume_env(root, Machine(tmp_path, env)) == env


def test_xml_calls_are_paired_and_typed_text_is_found_among_the_results(tmp_path):
    page = "<p>a & b</p>\n<content>x</content>"
    environment = (
        "<environment_details>\n# Current Working Directory (/src/my (old)) Files\n</environment_details>"
    )
    reading = read_task(
        tmp_path,
        [
            ("<task>\nWrite it\n</task>", "# task_progress RECOMMENDED\nKeep a list", environment),
            (
                f"<thinking>Easy</thinking>\nSure.\n<write_to_file>\n<content>\n{page}\n</content>\n</write_to_file>",
            ),
            (
                "[write_to_file for 'a'] Result:",
                "The user denied this.",
                "The user said:\n<feedback>\nNo\n</feedback>",
            ),
            ("<read_file>\n<path>build.xml</path>\n</read_file>",),
            ("[read_file for 'build.xml'] Result:\n<project><task>compile</task></project>", environment),
            ("<attempt_completion>\n<result>Done</result>\n</attempt_completion>",),
            ("[attempt_completion] Result:", "<user_message>Thanks</user_message>"),
        ],
    )
    session = reading.sessions["task"]

    assert reading.said("task") == [
        ("user", "text", "Write it"),
        ("assistant", "reasoning", "Easy"),
        ("assistant", "text", "Sure."),
        ("assistant", "tool_call", f"content: {page}"),
        ("tool", "tool_result", "The user denied this."),
        ("user", "text", "No"),
        ("assistant", "tool_call", "path: build.xml"),
        ("tool", "tool_result", "<project><task>compile</task></project>"),
        ("assistant", "text", "Done"),
        ("user", "text", "Thanks"),
    ]
    results = [(p.tool, p.call_seq, p.is_error) for p in session.parts if p.kind == "tool_result"]
    assert results == [("write_to_file", 3, True), ("read_file", 6, False)]
    assert session.facts.folder == "/src/my (old)"


def test_times_reasoning_and_models_come_from_the_request_that_produced_a_reply(tmp_path):
    shown = [
        request(1, conversationHistoryIndex=-1, modelInfo={"modelId": "one"}),
        request(2, conversationHistoryIndex=1, text='{"cancelReason": "streaming_failed"}'),
        request(3, conversationHistoryIndex=1, modelInfo={"modelId": "two"}),
        {"say": "reasoning", "text": "Hmm"},
    ]
    history = [("<task>A</task>",), ("B",), ("<feedback>C</feedback>",), ("D",)]
    session = read_task(tmp_path, history, shown).sessions["task"]

    times = [(part.text, part.ts - START) for part in session.parts]
    assert times == [("A", 1000), ("B", 1000), ("C", 3000), ("Hmm", 3000), ("D", 3000)]
    assert [(row.model, row.input) for row in session.usages] == [("one", 960), ("two", 960)]


def test_roo_has_summaries_and_reasoning_entries_and_counts_the_cache_as_input(tmp_path):
    history = [
        ("<task>A</task>", "<environment_details><model>sonnet</model></environment_details>"),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm"}], "encrypted_content": "x"},
        {"role": "assistant", "content": "B", "condenseParent": "c1"},
        {"role": "assistant", "content": "So far", "isSummary": True},
        {"role": "user", "content": "[Sliding window truncation]", "isTruncationMarker": True},
    ]
    older = request(2, text='{"tokensIn": 4, "tokensOut": 1, "cacheReads": 900}')
    reading = read_task(tmp_path, history, [request(1), older], "roo-code")

    kinds = [said[1:] for said in reading.said("task")]
    assert kinds == [("text", "A"), ("reasoning", "Hmm"), ("text", "B"), ("summary", "So far")]
    assert [(row.model, row.input) for row in reading.sessions["task"].usages] == [
        ("sonnet", 10),
        ("sonnet", 4),
    ]


def test_a_task_with_only_what_the_user_saw_is_still_read(tmp_path):
    reading = read_task(
        tmp_path, [], [{"say": "text", "text": "A"}, {"say": "completion_result", "text": "B"}]
    )

    assert reading.said("task") == [("user", "text", "A"), ("assistant", "text", "B")]


def test_roos_storage_setting_is_followed(tmp_path):
    roo_code.build(tmp_path)
    save_task(tmp_path / "tasks here", "moved", [("<task>A</task>",)])
    setting = f'"roo-cline.customStoragePath": {json.dumps(str(tmp_path / "tasks here"))},'
    write(
        tmp_path / ".config/Code/User/settings.json",
        f'{{\n// "roo-cline.customStoragePath": "/x"\n{setting}\n}}',
    )
    sessions = read_home("roo-code", tmp_path).sessions

    assert list(sessions) == [*roo_code.WORDS, "moved"]
    assert sessions["task-3"].facts.parent == "task-2"


def test_words_typed_on_resuming_a_task_are_a_prompt(tmp_path):
    typed = "\n\nNew instructions for task continuation:\n<user_message>\nUse cents\n</user_message>"
    history = [
        ("<task>Round it</task>",),
        ("<list_files><path>.</path></list_files>",),
        ("[list_files for '.'] Result:", "cart.py", typed),
    ]
    assert read_task(tmp_path, history, name="roo-code").said("task")[-2:] == [
        ("tool", "tool_result", "cart.py"),
        ("user", "text", "Use cents"),
    ]


def test_details_that_a_command_prints_are_output_and_name_no_model(tmp_path):
    printed = "<environment_details><model>quoted</model></environment_details> and more"
    history = [
        ("<task>Show the log</task>",),
        ("<execute_command><command>cat log</command></execute_command>",),
        (
            "[execute_command] Result:",
            printed,
            "<environment_details><model>own</model></environment_details>",
        ),
        ("Done",),
    ]
    shown = [request(0), request(1)]
    session = read_task(tmp_path, history, shown, name="roo-code").sessions["task"]
    assert (session.parts[2].text, list(session.facts.models)) == (printed, ["own"])


def test_turns_that_condensing_deleted_come_from_the_screen(tmp_path):
    task = tmp_path / roo_code.EXTENSION / "tasks/task"
    feedback = [
        "[attempt_completion] Result:",
        "The user has provided feedback.\n<feedback>Thanks</feedback>",
    ]
    history = [
        {"role": "user", "content": "<task>Round it</task>", "ts": START},
        {"role": "assistant", "content": "So far, cents.", "isSummary": True, "ts": START + 9},
        {"role": "user", "content": [{"type": "text", "text": text} for text in feedback], "ts": START + 9},
    ]
    said = [
        ("text", "Round it"),
        ("text", "How?"),
        ("user_feedback", "To cents"),
        ("user_feedback", "Thanks"),
    ]
    write_json(task / "api_conversation_history.json", history)
    write_json(
        task / "ui_messages.json",
        [{"ts": START + n, "say": say, "text": text} for n, (say, text) in enumerate(said)],
    )
    assert read_home("roo-code", tmp_path).said("task") == [
        ("user", "text", "Round it"),
        ("assistant", "text", "How?"),
        ("user", "text", "To cents"),
        ("system", "summary", "So far, cents."),
        ("user", "text", "Thanks"),
    ]


def test_a_task_with_only_its_screen_left_has_calls_and_edits(instance):
    diff = "------- SEARCH\nold\n=======\nnew\n+++++++ REPLACE"
    shown = [
        ("say", "task", "Fix it"),
        ("say", "tool", {"tool": "editedExistingFile", "path": "/src/a.py", "content": diff}),
        ("ask", "tool", {"tool": "newFileCreated", "path": "/src/b.py", "content": "one\ntwo\n"}),
        ("say", "api_req_started", {}),
        ("ask", "tool", {"tool": "newFileCreated", "path": "/src/refused.py", "content": "x"}),
        ("say", "user_feedback", "Not that"),
        ("ask", "command", "pytestREQ_APP"),
        ("ask", "command_output", "3 passed"),
    ]
    messages = [
        {"ts": START + n, "type": how, how: kind, "text": text if isinstance(text, str) else json.dumps(text)}
        for n, (how, kind, text) in enumerate(shown)
    ]
    write_json(instance.home / EXTENSION / "tasks/1772000000000/ui_messages.json", messages)
    instance.ship()

    files = instance.cli("changes", "1772000000000", "--json").json["files"]
    assert [(file["path"][-4:], file["added"], file["removed"]) for file in files] == [
        ("a.py", 1, 1),
        ("b.py", 2, 0),
    ]
    assert instance.select("tool, text", "parts", "ORDER BY seq")[-2:] == [
        ("execute_command", "command: pytest"),
        ("execute_command", "3 passed"),
    ]


def test_a_long_commands_output_is_read_from_its_file(tmp_path):
    stub = (
        "Command executed in '/src'. Exit code: 1\n\nOutput (2MB) persisted. Artifact ID: cmd-7.txt\n\nhead"
    )
    write(tmp_path / roo_code.EXTENSION / "tasks/task/command-output/cmd-7.txt", "head\nmiddle\ntail")
    call = {"type": "tool_use", "id": "t1", "name": "execute_command", "input": {"command": "make"}}
    history = [
        ("<task>Build</task>",),
        (call,),
        ({"type": "tool_result", "tool_use_id": "t1", "content": stub},),
    ]

    _, _, output = read_task(tmp_path, history, name="roo-code").said("task")[-1]
    assert output == "Command executed in '/src'. Exit code: 1\nOutput:\nhead\nmiddle\ntail"


def test_a_task_whose_history_was_emptied_has_each_file_of_a_batch_of_edits(tmp_path):
    diff = {"content": "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE"}
    batch = {"tool": "appliedDiff", "batchDiffs": [{"path": name, "diffs": [diff]} for name in ("a", "b")]}
    task = tmp_path / roo_code.EXTENSION / "tasks/task"
    write(task / "api_conversation_history.json", "")
    write_json(task / "ui_messages.json", [{"ts": START, "ask": "tool", "text": json.dumps(batch)}])
    call, _ = read_home("roo-code", tmp_path).sessions["task"].parts

    changes = effects_of(call.tool, json.loads(call.arguments)).changes
    assert [(each.path, each.diff) for each in changes] == [("a", ["-old", "+new"]), ("b", ["-old", "+new"])]
