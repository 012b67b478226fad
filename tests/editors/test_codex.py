import json

import pytest

from memhouse_engine.base.compression import zstd
from tests.fixtures.codex import (
    FIRST,
    HELPER,
    SECOND,
    assistant,
    call,
    count,
    event,
    item,
    line,
    meta,
    path,
    record,
    turn,
    user,
)
from tests.support.readers import jsonl, read_home, stream_bytes, write, write_json, write_jsonl, write_sqlite

THREADS = "CREATE TABLE IF NOT EXISTS threads (id PRIMARY KEY, name, title, first_user_message)"


def read(home, *lines):
    write_jsonl(path(home), [meta(FIRST), turn(), *lines])
    return read_home("codex", home)


def texts(reading, id=FIRST):
    return [text for _, _, text in reading.said(id)]


def output(value, call="a", kind="function_call_output"):
    return item(kind, call_id=call, output=value)


def test_a_thread_is_one_session_while_it_is_moved_or_compressed(tmp_path):
    lines = [meta(FIRST), user("One"), user("Two")]
    write(path(tmp_path).with_suffix(".jsonl.zst"), zstd.compress(jsonl(lines[:2]).encode()))
    write(path(tmp_path).with_suffix(".jsonl.zst.tmp"), "half")
    assert texts(read_home("codex", tmp_path)) == ["One"]

    write_jsonl(path(tmp_path, folder="archived_sessions"), lines)
    write_jsonl(path(tmp_path), lines[:2])
    reading = read_home("codex", tmp_path)
    assert (texts(reading), reading.problems) == (["One", "Two"], [])


def test_a_revert_continues_the_thread_and_repeats_no_usage(tmp_path):
    reverted = [
        meta(FIRST, history_base={"thread_id": FIRST}),
        count(1),
        user("Retry"),
        assistant("C"),
        count(2),
    ]
    write_jsonl(path(tmp_path, f"{FIRST}_{SECOND}"), reverted)
    reading = read(tmp_path, assistant("A"), count(1), assistant("B"), count(2))

    assert (texts(reading), reading.totals()["output"]) == (["A", "B", "Retry", "C"], 120)


@pytest.mark.parametrize("generation", ["document", "bare lines"])
def test_the_generations_without_an_envelope(tmp_path, generation):
    header = {"id": FIRST, "timestamp": "2025-05-01T10:00:00Z", "instructions": "Be brief."}
    context = user("<environment_context>\n<cwd>/src/old</cwd>\n</environment_context>")
    wrapped = output(json.dumps({"output": "No such file", "metadata": {"exit_code": 2}}))
    items = [each["payload"] for each in (context, user("List"), call("a", "ls"), wrapped)]
    if generation == "document":
        write_json(
            tmp_path / f".codex/sessions/rollout-2025-05-01-{FIRST}.json", {"session": header, "items": items}
        )
    else:
        write_jsonl(path(tmp_path), [header, {"record_type": "state"}, *items])
    reading = read_home("codex", tmp_path)
    session = reading.sessions[FIRST]

    assert (texts(reading), reading.skipped) == (["List", "cmd: ls", "No such file"], [])
    assert (session.facts.folder, session.facts.started) == ("/src/old", 1746093600000)
    assert (session.parts[-1].is_error, session.parts[-1].ts, session.usages) == (True, None, [])


def test_injected_blocks_and_echoes_are_left_out_but_a_repeated_prompt_is_not(tmp_path):
    kinds = {"content_item_kinds": ["plugins.hint", "user.text"]}
    reading = read(
        tmp_path,
        item("message", role="developer", content=[{"type": "input_text", "text": "Rules"}]),
        user("# AGENTS.md instructions for /src", "Again"),
        event("user_message", message="Again"),
        user("Again"),
        event("item_completed", item={"type": "UserMessage"}),
        user("A hint", "<skill> is a tag I typed", internal_chat_message_metadata_passthrough=kinds),
    )

    assert texts(reading) == ["Again", "Again", "<skill> is a tag I typed"]


def test_the_title_is_the_request_and_not_what_came_with_it(tmp_path):
    shell = (
        "<user_shell_command>\n<command>\nls\n</command>\n<result>\na.py\n</result>\n</user_shell_command>"
    )
    ide = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nRename it"
    reading = read(tmp_path, user(shell), user(ide))

    assert [text for role, _, text in reading.said(FIRST) if role == "user"] == ["!ls", "Rename it"]
    assert reading.sessions[FIRST].facts.prompt == "Rename it"


def test_a_request_that_is_only_a_paste_is_a_prompt(tmp_path):
    attached = "## Plan: Add plugins …: /Users/ada/.codex/attachments/1/pasted-text.txt"
    pasted = f"\n# Files mentioned by the user:\n\n{attached}\n\n## My request for Codex:\n\n"
    reading = read(tmp_path, user(pasted))

    assert [text for role, _, text in reading.said(FIRST) if role == "user"] == ["Plan: Add plugins …"]


def test_titles_in_order_and_a_rename_touches_no_other_thread(tmp_path):
    def title(*lines):
        return read(tmp_path, user("Hi"), *lines).sessions[FIRST].facts.title

    def stored(**columns):
        rows = [{"id": FIRST, "first_user_message": "Hi", **columns}, {"id": SECOND, "name": "Other"}]
        write_sqlite(tmp_path / ".codex/state_10.sqlite", THREADS, threads=rows)

    def other():
        return [
            (s.version, stream_bytes(s)) for s in read_home("codex", tmp_path).sources[SECOND].streams[1:]
        ]

    write_jsonl(path(tmp_path, SECOND), [meta(SECOND), user("Hello")])
    write_sqlite(tmp_path / ".codex/state_9.sqlite", THREADS, threads=[{"id": FIRST, "name": "Stale"}])
    renamed = event("thread_name_updated", thread_name="Event")
    stored(title="Hi")
    before = other()
    assert title() == ""
    stored(title="Column")
    assert (title(), title(renamed)) == ("Column", "Event")
    write_jsonl(tmp_path / ".codex/session_index.jsonl", [{"id": FIRST, "thread_name": n} for n in "AB"])
    assert title(renamed) == "B"
    stored(name="Name")
    assert (title(renamed), other()) == ("Name", before)


def test_a_broken_title_database_costs_only_the_titles(tmp_path):
    write(tmp_path / ".codex/state_5.sqlite", "not a database " * 20)
    reading = read(tmp_path, user("Hi"))

    assert (texts(reading), [problem.kind for problem in reading.problems]) == (["Hi"], ["unreadable"])


def test_usage_counts_each_call_once_in_either_style(tmp_path):
    older = [count(1), event("token_count", info=None), event("task_started"), count(1), count(2)]
    newer = [event("task_started"), turn(model="gpt-6"), record("resp-1"), count(3)]
    reading = read(tmp_path, *older, *newer)

    assert reading.totals() == {"input": 600, "output": 120, "cache_read": 2700, "cache_write": 0}
    assert [row.model for row in reading.sessions[FIRST].usages] == ["gpt-5-codex", "gpt-5-codex", "gpt-6"]


@pytest.mark.parametrize(
    ("old_turn", "own_turn", "at"),
    [(HELPER, "019c0000-0004-7000-8000-000000000004", "10:00:00.200"), (None, None, "10:00:05.000")],
    ids=["by turn id", "by the burst"],
)
def test_an_older_fork_replays_its_parent_and_pays_only_for_itself(tmp_path, old_turn, own_turn, at):
    history = [turn(old_turn), user("Old"), assistant("A"), count(1)]
    own = [turn(own_turn, at=at), count(1, at=at), user("New", at=at), count(2, at=at)]
    write_jsonl(path(tmp_path, SECOND), [meta(SECOND, forked_from_id=FIRST), meta(FIRST), *history, *own])
    reading = read(tmp_path, *history)
    fork = reading.sessions[SECOND]

    assert (reading.totals()["output"], reading.totals(SECOND)["output"]) == (80, 40)
    assert (fork.facts.forked_from, [part.copied for part in fork.parts]) == (FIRST, [True, True, False])


def test_a_subagent_is_neither_billed_nor_titled_for_what_it_inherits(tmp_path):
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": FIRST, "agent_path": "/root/check_prices"}}}
    head = meta(
        HELPER, source=spawn, forked_from_id=FIRST, session_id=FIRST, subagent_history_start_ordinal=4
    )
    lines = [
        head,
        meta(FIRST, cwd="/elsewhere"),
        user("Old"),
        record("resp-1"),
        assistant("Own"),
        record("resp-2"),
    ]
    write_jsonl(path(tmp_path, HELPER), [{**each, "ordinal": number} for number, each in enumerate(lines)])
    session = read_home("codex", tmp_path).sessions[HELPER]
    facts = session.facts

    assert (facts.parent, facts.forked_from, facts.folder) == (FIRST, "", "/src/shop")
    assert (facts.title, facts.prompt, [row.response for row in session.usages]) == (
        "check prices",
        "",
        ["resp-2"],
    )


def test_a_summary_appears_once_and_its_replacement_history_never(tmp_path):
    preamble = "Another language model started to solve this problem and so on:\n"
    flagged = {**assistant("First summary"), "metadata": {"compaction_output": True}}
    compactions = [
        line("compacted", {"message": message, "replacement_history": [user("Hi")["payload"]]})
        for message in (preamble + "First summary", "", preamble + "Second summary")
    ]

    assert read(tmp_path, flagged, *compactions).said(FIRST) == [
        ("system", "summary", "First summary"),
        ("system", "summary", "Second summary"),
    ]


@pytest.mark.parametrize(
    ("lines", "text", "failed"),
    [
        ([output("Chunk ID: 1\nWall time: 1\nProcess exited with code 3\nOutput:\n")], None, True),
        ([output("Exit code: 0\nWall time: 1\nOutput:\nExit code: 1")], None, False),
        ([event("patch_apply_end", call_id="a", success=False), output("Rejected")], None, True),
        ([output([{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}])], "[image]", False),
        (
            [
                event("exec_command_end", call_id="a", exit_code=0, aggregated_output="head middle " * 9),
                output("head …9 tokens truncated… tail"),
            ],
            "head middle " * 9,
            False,
        ),
    ],
)
def test_a_result_has_its_fullest_text_and_its_error_flag(tmp_path, lines, text, failed):
    _, result = read(tmp_path, call("a", "make"), *lines).sessions[FIRST].parts

    assert (result.text, result.is_error) == (text or lines[-1]["payload"]["output"], failed)


def test_a_command_inside_a_script_is_a_call_of_its_own_and_its_output_is_not_repeated(tmp_path):
    command = {"command": ["/bin/bash", "-lc", 'echo "hi"'], "aggregated_output": "hi\n", "exit_code": 1}
    printed = ["Script completed", json.dumps({"chunk_id": "1", "output": "hi\n"})]
    reading = read(
        tmp_path,
        item("custom_tool_call", name="exec", call_id="a", input="text(await run())"),
        event("item_completed", item={"type": "CommandExecution", "id": "exec-1", **command}),
        output([{"type": "input_text", "text": text} for text in printed], kind="custom_tool_call_output"),
    )

    assert [(part.tool, part.text, part.is_error) for part in reading.sessions[FIRST].parts] == [
        ("exec", "text(await run())", False),
        ("exec_command", 'cmd: echo "hi"', False),
        ("exec_command", "hi\n", True),
        ("exec", "Script completed", False),
    ]


def test_the_other_kinds_of_item(tmp_path):
    reading = read(
        tmp_path,
        item("reasoning", summary=[], encrypted_content="opaque"),
        item("function_call", name="shell", call_id="a", arguments='{"cmd": "cut'),
        item("web_search_call", action={"query": "tax law"}),
        item("tool_search_call", call_id="b", arguments={"query": "calendar"}),
        item("tool_search_output", call_id="b", tools=[{"name": "add_event"}]),
        item("image_generation_call", id="c", revised_prompt="A cart", result="AAAA"),
        item("ghost_snapshot"),
        item("new_kind"),
    )

    said = ['{"cmd": "cut', "query: tax law", "query: calendar", "add_event", "prompt: A cart", "[image]"]
    assert texts(reading) == said
    assert [skipped.reason for skipped in reading.skipped] == ["Unknown record type 'new_kind'."]


GOAL_EVENT = event("thread_goal_updated", goal={"objective": "Make a < b pass", "status": "active"})
GOAL_CONTEXT = user(
    '<codex_internal_context source="goal">\nKeep going.\n<objective>\nMake a &lt; b pass\n</objective>\n'
    "</codex_internal_context>"
)


@pytest.mark.parametrize("lines", [[GOAL_EVENT], [GOAL_CONTEXT], [GOAL_EVENT, GOAL_CONTEXT] * 2])
def test_a_goal_is_the_prompt_once(tmp_path, lines):
    reading = read(tmp_path, *lines, assistant("On it."))
    facts = reading.sessions[FIRST].facts

    assert texts(reading) == ["Make a < b pass", "On it."]
    assert (facts.prompt, facts.turns) == ("Make a < b pass", 1)


def test_xcodes_agent_is_a_store(tmp_path):
    root = tmp_path / "Library/Developer/Xcode/CodingAssistant/codex"
    write_jsonl(root / "sessions" / path(tmp_path).name, [meta(FIRST), user("Add a tab bar")])

    assert texts(read_home("codex", tmp_path)) == ["Add a tab bar"]


@pytest.mark.parametrize(
    "origin",
    [
        {"source": {"subagent": {"thread_spawn": {"parent_thread_id": FIRST}}}},
        {"source": {"subagent": "review"}, "parent_thread_id": FIRST},
    ],
)
def test_a_subagent_that_opens_with_its_parents_turn_pays_only_for_its_own(tmp_path, origin):
    def spent(total, last, at):
        usage = [{"input_tokens": tokens, "output_tokens": tokens // 10} for tokens in (total, last)]
        return event("token_count", at=at, info={"total_token_usage": usage[0], "last_token_usage": usage[1]})

    inherited = [turn(at="10:00:01.000"), user("Start", at="10:00:01.000"), spent(1000, 1000, "10:00:02.000")]
    write_jsonl(path(tmp_path), [meta(FIRST), *inherited])
    spawned = meta(HELPER, "10:00:03.000", **origin)
    own = [user("Scout", at="10:00:03.000"), spent(1010, 10, "10:00:03.500")]
    write_jsonl(path(tmp_path, HELPER), [spawned, *inherited, *own])
    reading = read_home("codex", tmp_path)

    assert (reading.totals()["input"], reading.totals()["output"]) == (1010, 101)
    assert [part.copied for part in reading.sessions[HELPER].parts] == [True, False]
