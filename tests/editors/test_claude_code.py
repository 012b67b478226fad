import json

import pytest

from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.store import Machine
from tests.fixtures.claude_code import FIRST, SECOND, assistant, call, path, result, user
from tests.support.readers import read_home, write, write_json, write_jsonl


def read(home, *lines):
    write_jsonl(path(home), lines)
    return read_home("claude-code", home)


def stub(file):
    return f"<persisted-output>\nOutput too large (99KB). Full output saved to: {file}\n\nPreview:\nhead"


def queued(prompt, **more):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt", **more}
    return {"type": "attachment", "attachment": attachment}


def test_every_config_root_is_read_and_resumed_with_its_variable(tmp_path):
    roots = ["moved", ".claude", ".config/claude", ".claude-playbooks/a", ".claude-playbooks/b/playbook"]
    for number, root in enumerate([*roots, ".claude-playbooks/.hidden"]):
        write_jsonl(tmp_path / root / f"projects/-src/session-{number}.jsonl", [user("Hello")])
    reading = read_home("claude-code", tmp_path, env={"CLAUDE_CONFIG_DIR": "~/moved"})

    assert sorted(reading.sessions) == [f"session-{number}" for number in range(5)]
    reader, machine = editor("claude-code"), Machine(tmp_path)
    assert reader.resume_env(tmp_path / ".claude", machine) == {}
    assert reader.resume_env(tmp_path / "moved", machine) == {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}


def test_other_files_in_a_project_are_not_sessions(tmp_path):
    project = path(tmp_path).parent
    for name in (
        f"{SECOND}.jsonl.compact.tmp.1",
        "memory/notes.jsonl",
        "sessions-index.json",
        f"{FIRST}/subagents/workflows/wf_1/journal.jsonl",
    ):
        write_jsonl(project / name, [user("Not a conversation")])
    reading = read(tmp_path, user("Hello"))

    assert [stream.path for source in reading.sources.values() for stream in source.streams] == [
        path(tmp_path)
    ]


def test_the_folder_is_the_first_and_the_branch_the_last(tmp_path):
    lines = [{"type": "mode"}, user("a", cwd="/src/my_app"), user("b", cwd="/tmp", gitBranch="fix")]
    facts = read(tmp_path, *lines, user("c", gitBranch="")).sessions[FIRST].facts

    assert (facts.folder, facts.branch) == ("/src/my_app", "fix")


def test_a_reply_in_several_lines_keeps_every_block_and_counts_once(tmp_path):
    reading = read(
        tmp_path,
        assistant([{"type": "thinking", "thinking": "", "signature": "x"}], id="m", output=2),
        assistant("Looking.", id="m", output=2),
        call("a", "ls", id="m", output=2),
        result("a", "README"),
        call("b", "pwd", id="m", output=140),
    )

    assert [text for _, _, text in reading.said(FIRST)] == [
        "Looking.",
        "command: ls",
        "README",
        "command: pwd",
    ]
    assert reading.totals() == {"input": 10, "output": 140, "cache_read": 900, "cache_write": 50}


def test_two_requests_that_a_gateway_gave_one_message_id_both_count(tmp_path):
    replies = [assistant("Yes.", id="m", requestId=request) for request in ("req-1", "req-2")]

    assert read(tmp_path, *replies).totals()["output"] == 200


def test_cache_writes_are_split_by_how_long_they_last(tmp_path):
    reply = assistant("Yes.")
    reply["message"]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 20}
    (row,) = read(tmp_path, reply).sessions[FIRST].usages

    assert (row.cache_write_5m, row.cache_write_1h) == (30, 20)


def test_a_reply_made_locally_is_a_notice_and_has_no_model(tmp_path):
    reply = assistant("API Error: overloaded", isApiErrorMessage=True)
    reply["message"]["model"] = "<synthetic>"
    session = read(tmp_path, reply).sessions[FIRST]

    assert [(part.role, part.text) for part in session.parts] == [("system", "API Error: overloaded")]
    assert (session.usages, session.facts.models) == ([], [])


def test_lines_that_repeat_the_conversation_add_nothing(tmp_path):
    prompt, reply = user("Hello"), assistant("Hi.")
    reading = read(
        tmp_path,
        {"type": "queue-operation", "operation": "enqueue", "content": "Hello"},
        prompt,
        reply,
        prompt,
        {"type": "api-request-blob", "message": prompt["message"]},
        {"type": "progress", "data": {"type": "agent_progress", "message": assistant("Busy.")}},
        {"type": "last-prompt", "lastPrompt": "Hello"},
        {"type": "cost-state", "modelUsage": {"claude-sonnet-4-5": {"outputTokens": 999}}},
        {"type": "attachment", "attachment": {"type": "skill_listing", "content": "Skills"}},
    )

    assert reading.said(FIRST) == [("user", "text", "Hello"), ("assistant", "text", "Hi.")]
    assert (reading.totals()["output"], reading.skipped) == (100, [])


def test_strange_records_are_counted_and_the_rest_is_read(tmp_path):
    good = json.dumps(user("cut \ud83d here")).encode().replace(b"here", b"\xb2 here")
    write(path(tmp_path), b'{"type":"new_kind"}\n[]\nnot json\n' + good + b"\n")
    reading = read_home("claude-code", tmp_path)

    assert reading.said(FIRST) == [("user", "text", "cut \ufffd \ufffd here")]
    assert [(s.kind, s.line) for s in reading.skipped] == [("unknown", 1), ("malformed", 2), ("malformed", 3)]


@pytest.mark.parametrize(
    ("line", "said", "title"),
    [
        (user("<local-command-caveat>Caveat</local-command-caveat>", isMeta=True), [], ""),
        (user("A skill's body", isMeta=True), [("system", "A skill's body")], ""),
        (user("<command-name>/clear</command-name><command-args></command-args>"), [("user", "/clear")], ""),
        (
            user(
                "<command-message>fix</command-message><command-name>/fix</command-name>"
                "<command-args>the cart</command-args>"
            ),
            [("user", "/fix the cart")],
            "/fix the cart",
        ),
        (
            {"type": "system", "subtype": "local_command", "content": "<command-name>/cost</command-name>"},
            [("user", "/cost")],
            "",
        ),
        (user("<local-command-stdout>Done</local-command-stdout>"), [("system", "Done")], ""),
        (user("<bash-input>ls</bash-input>"), [("user", "!ls")], ""),
        (user("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>"), [("system", "a.py")], ""),
        (user("Finished", origin={"kind": "task-notification"}), [("system", "Finished")], ""),
        (user("Wake up", promptSource="system"), [("system", "Wake up")], ""),
        (user("[Request interrupted by user]"), [("system", "[Request interrupted by user]")], ""),
        (
            user("<ide_opened_file>a.py</ide_opened_file>Why?<system-reminder>Be kind</system-reminder>"),
            [("user", "Why?")],
            "Why?",
        ),
        (
            user([{"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}]),
            [("user", "[image/png]")],
            "",
        ),
        (queued("Also the tax"), [("user", "Also the tax")], "Also the tax"),
        (queued([{"type": "text", "text": "And tips"}]), [("user", "And tips")], "And tips"),
        (queued("Finished", commandMode="task-notification"), [("system", "Finished")], ""),
        (queued("Tick", isMeta=True), [("system", "Tick")], ""),
    ],
)
def test_only_what_a_person_typed_is_a_prompt_or_a_title(tmp_path, line, said, title):
    session = read(tmp_path, line, assistant("Right.")).sessions[FIRST]

    assert [(part.role, part.text) for part in session.parts[:-1]] == said
    assert session.facts.prompt == title


def test_a_message_from_another_agent_is_a_prompt_only_as_the_first_task(tmp_path):
    message = '<teammate-message teammate_id="lead">Review it</teammate-message>'
    lines = [user(message), assistant("Done."), user(message), user("<ci-monitor-event>Failed")]

    roles = [part.role for part in read(tmp_path, *lines).sessions[FIRST].parts]

    assert roles == ["user", "assistant", "system", "system"]


def test_results_find_their_calls_in_any_order(tmp_path):
    blocks = [{"type": "text", "text": "Denied"}, {"type": "image", "source": {"media_type": "image/png"}}]
    lines = [call("a", "ls"), call("b", "rm"), result("b", blocks, error=True), result("a", "ok")]
    parts = read(tmp_path, *lines, result("lost", "late")).sessions[FIRST].parts

    assert [(p.text, p.call_seq, p.is_error) for p in parts[2:]] == [
        ("Denied\n[image/png]", 1, True),
        ("ok", 0, False),
        ("late", 4, False),
    ]


@pytest.mark.parametrize(
    ("owner", "named"),
    [
        (FIRST, f"/home/other/.claude/projects/-src-shop/{FIRST}/tool-results/big.txt"),
        (SECOND, f"/home/other/.claude/projects/-src-shop/{SECOND}/tool-results/big.txt"),
        (FIRST, rf"C:\Users\dev\.claude\projects\-src-shop\{FIRST}\tool-results\big.txt"),
    ],
)
def test_a_spilled_result_is_read_whole(tmp_path, owner, named):
    write(path(tmp_path, owner).with_suffix("") / "tool-results/big.txt", "head and tail")

    assert read(tmp_path, result("a", stub(named))).said(FIRST)[0][2] == "head and tail"


def test_a_spill_path_cannot_leave_the_store(tmp_path):
    secret = write(tmp_path / "secret.txt", "private")
    link = path(tmp_path).with_suffix("") / "tool-results/secret.txt"
    link.parent.mkdir(parents=True)
    link.symlink_to(secret)
    reading = read(tmp_path, result("a", stub(secret)))

    assert reading.said(FIRST)[0][2] == stub(secret)
    assert [skipped.kind for skipped in reading.skipped] == ["vanished"]


def test_the_last_title_of_the_best_kind_wins(tmp_path):
    generated = [{"type": "ai-title", "aiTitle": title} for title in ("Old", "New")]
    named = {"type": "custom-title", "customTitle": "Mine"}

    assert read(tmp_path, user("Hi"), *generated).sessions[FIRST].facts.title == "New"
    assert read(tmp_path, user("Hi"), named, *generated).sessions[FIRST].facts.title == "Mine"


@pytest.mark.parametrize("place", ["before", "after", "another file"])
def test_an_old_summary_titles_the_session_that_holds_its_leaf(tmp_path, place):
    leaf, later = user("Hi", version="2.0.55"), assistant("Hello.", version="2.0.55")
    summary = {"type": "summary", "summary": "Greeting", "leafUuid": leaf["uuid"]}
    other = [summary] * (place == "another file") + [user("Unrelated", version="2.0.55")]
    write_jsonl(path(tmp_path, SECOND), other)
    reading = read(tmp_path, *[summary] * (place == "before"), leaf, later, *[summary] * (place == "after"))

    assert [reading.sessions[id].facts.title for id in (FIRST, SECOND)] == ["Greeting", ""]
    assert len(reading.said(FIRST)) == 2


@pytest.mark.parametrize(
    "file",
    [
        f"{FIRST}/subagents/agent-a1.jsonl",
        f"{FIRST}/subagents/workflows/wf_1/agent-a1.jsonl",
        "agent-a1.jsonl",
    ],
)
def test_a_subagent_ships_with_its_parent_wherever_its_file_is(tmp_path, file):
    side = {"isSidechain": True, "agentId": "a1", "sessionId": FIRST}
    write_jsonl(path(tmp_path).parent / file, [user("Look", **side), assistant("Seen.", **side)])
    reading = read(tmp_path, user("Delegate"), assistant("Done."))

    assert list(reading.sources) == [FIRST]
    assert reading.sources[FIRST].path == path(tmp_path)
    assert reading.sessions["a1"].facts.parent == FIRST
    assert (reading.totals("a1")["output"], reading.totals(FIRST)["output"]) == (100, 100)


def test_a_subagent_outlives_its_parents_transcript_and_is_titled_by_its_description(tmp_path):
    agent = write_jsonl(path(tmp_path).with_suffix("") / "subagents/agent-a1.jsonl", [user("Look")])
    write_json(agent.with_suffix(".meta.json"), {"description": "Survey"})
    facts = read_home("claude-code", tmp_path).sessions["a1"].facts

    assert (facts.parent, facts.title) == (FIRST, "Survey")


def test_a_sidechain_inside_the_main_file_is_a_subagent(tmp_path):
    reading = read(tmp_path, user("Delegate"), user("Look", isSidechain=True), assistant("Done."))

    assert [text for _, _, text in reading.said(FIRST)] == ["Delegate", "Done."]
    assert reading.said(f"{FIRST}-sidechain") == [("user", "text", "Look")]


def test_compaction_keeps_the_earlier_turns_and_is_billed(tmp_path):
    usage = {"input_tokens": 7, "output_tokens": 5}
    write_jsonl(
        path(tmp_path).with_suffix("") / "subagents/model-calls/calls.jsonl.record",
        [
            {"type": "attachment", "attachment": {"sent": {"model": "claude-haiku-4-5"}}},
            {"type": "attachment", "attachment": {"came": {"requestId": "req-9", "usage": usage}}},
        ],
    )
    boundary = {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
    reading = read(tmp_path, user("Hi"), boundary, user("So far: a greeting.", isCompactSummary=True))

    assert reading.said(FIRST) == [("user", "text", "Hi"), ("system", "summary", "So far: a greeting.")]
    assert [(u.model, u.input, u.output) for u in reading.sessions[FIRST].usages] == [
        ("claude-haiku-4-5", 7, 5)
    ]


@pytest.mark.parametrize("pointer", [{"requestSessionId": FIRST}, {"forkedFrom": {"sessionId": FIRST}}, {}])
def test_a_fork_is_billed_only_for_its_own_replies(tmp_path, pointer):
    asked, answered = call("a", "ls", sessionId=FIRST), result("a", "README")
    copy = {**asked, "sessionId": SECOND, **pointer}
    write_jsonl(path(tmp_path, SECOND), [copy, answered, user("Again"), assistant("Own.", output=30)])
    reading = read(tmp_path, asked, answered)
    fork = reading.sessions[SECOND]

    assert (reading.totals()["output"], reading.totals(SECOND)["output"]) == (130, 30)
    assert fork.facts.forked_from == (FIRST if pointer else "")
    assert [part.copied for part in fork.parts] == [bool(pointer), bool(pointer), False, False]


def test_an_advisor_is_billed_under_its_own_model(tmp_path):
    early, late = (assistant("Yes.", id="m", requestId="r") for _ in range(2))
    own = {"input_tokens": 10, "output_tokens": 20}
    advice = {
        "type": "advisor_message",
        "model": "claude-opus-4-7",
        "input_tokens": 9000,
        "output_tokens": 700,
    }
    early["message"]["usage"] = own
    late["message"]["usage"] = own | {"iterations": [own | {"type": "message"}, advice]}
    reading = read(tmp_path, early, late, late | {"uuid": "next-block"})

    assert reading.totals() == {"input": 9010, "output": 720, "cache_read": 0, "cache_write": 0}
    assert reading.sessions[FIRST].facts.models == ["claude-sonnet-4-5", "claude-opus-4-7"]


def test_a_relocated_session_is_in_its_new_folder(tmp_path):
    moved = {"type": "relocated", "relocatedCwd": "/src/billing"}
    reading = read(tmp_path, user("Hi"), moved, user("Go on", cwd="/src/billing/api"))

    assert (reading.sessions[FIRST].facts.folder, reading.skipped) == ("/src/billing", [])


def test_xcodes_agent_is_a_store(tmp_path):
    root = tmp_path / "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"
    write_jsonl(root / f"projects/-src-app/{FIRST}.jsonl", [user("Add a tab bar")])

    assert read_home("claude-code", tmp_path).said(FIRST) == [("user", "text", "Add a tab bar")]


def test_records_that_two_writers_left_on_one_line_are_read(tmp_path):
    records = (assistant("Kept"), {"type": "frame-link"}, user("And this"))
    write(path(tmp_path), "".join(map(json.dumps, records)) + "\n")
    reading = read_home("claude-code", tmp_path)

    assert [text for _, _, text in reading.said(FIRST)] == ["Kept", "And this"]
    assert reading.skipped == []


def test_a_placeholder_count_stays_but_makes_the_cost_a_lower_bound(instance):
    page = "word " * 60_000
    never_final = [assistant(page, id="a", output=1), assistant(page, id="a", output=1)]
    final = [assistant(page, id="b", output=1), assistant("Done", id="b", output=100_000)]
    write_jsonl(path(instance.home), [user("Write"), *never_final, *final])
    instance.ship()

    total = instance.cli("stats", "--json").json
    assert (total["responses"], total["usage"]["output"]) == (2, 100_001)
    assert total["unknown"]["inexact_responses"] == 1
    assert total["estimated_cost_usd"] - total["cost_usd"] == pytest.approx(3, abs=0.001)
    for command in (["stats"], ["digest", "--since", "2026-03-01"]):
        assert "at least $1.50 (about $4.50)" in instance.cli(*command).out
