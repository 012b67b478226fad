import pytest

from tests.fixtures.copilot_cli import FIRST, SECOND, event, path, record, shutdown, start, tokens
from tests.support.readers import read_home, write, write_jsonl


def read(home, *events, env=None):
    write_jsonl(path(home), [start(), *events])
    return read_home("copilot-cli", home, env=env)


def reply(output=40, **more):
    return event("assistant.message", content="Yes.", model="gpt-5", outputTokens=output, **more)


def test_shutdown_totals_are_cumulative_and_never_added_to_the_replies(tmp_path):
    reading = read(
        tmp_path, reply(), reply(), shutdown(2), shutdown(2), reply(), shutdown(3), reply(), shutdown(1)
    )

    assert reading.totals() == {"input": 200, "output": 160, "cache_read": 3600, "cache_write": 200}


def test_a_session_that_never_shut_down_has_unknown_input(tmp_path):
    reading = read(tmp_path, reply(apiCallId="a"), reply(apiCallId="a"), reply(5, apiCallId="b"))

    assert {(row.input, row.cache_read) for row in reading.sessions[FIRST].usages} == {(None, None)}
    assert reading.totals()["output"] == 45


def test_a_rewound_reply_and_a_compaction_are_billed_though_the_shutdown_leaves_them_out(tmp_path):
    compaction = event("session.compaction_complete", summaryContent="So far", compactionTokensUsed=tokens())
    reading = read(tmp_path, reply(7), compaction, reply(), shutdown(1))

    assert reading.totals()["output"] == 87
    assert ("system", "summary", "So far") in reading.said(FIRST)


def test_a_fork_takes_over_neither_the_usage_nor_the_subagent(tmp_path):
    history = [
        event("user.message", content="Delegate"),
        event("user.message", content="Look", agent="agent-7"),
        record(agent="agent-7"),
    ]
    link = event(
        "session.info", minute=5, infoType="fork", message=f'Forked from "A" ({FIRST}) as "B" ({SECOND}).'
    )
    write_jsonl(path(tmp_path, SECOND), [start(5), *history, link, record(minute=6), shutdown(2)])
    reading = read(tmp_path, *history)

    assert [reading.totals(id)["output"] for id in (None, "agent-7", SECOND)] == [80, 40, 40]
    assert (reading.sessions["agent-7"].facts.parent, reading.sessions[SECOND].facts.forked_from) == (
        FIRST,
        FIRST,
    )
    assert reading.said(SECOND)[:2] == [("user", "text", "Delegate"), ("system", "text", "Look")]


def test_a_subagent_known_only_by_its_parents_call(tmp_path):
    reading = read(
        tmp_path,
        event("user.message", content="Continue", isAutopilotContinuation=True),
        event("subagent.started", toolCallId="call-1"),
        event("assistant.message", content="Seen.", parentToolCallId="call-1"),
    )

    assert reading.said(FIRST) == [("system", "text", "Continue")]
    assert reading.said("call-1") == [("assistant", "text", "Seen.")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_is_one_part_whether_its_request_or_its_start_comes_first(tmp_path, order):
    request = event(
        "assistant.message", toolRequests=[{"toolCallId": "a", "name": "view", "arguments": '{"n": 1}'}]
    )
    began = event("tool.execution_start", toolCallId="a", toolName="view", arguments={"n": 1})

    assert read(tmp_path, *[request, began][::order]).said(FIRST) == [("assistant", "tool_call", "n: 1")]


@pytest.mark.parametrize(
    ("outcome", "text", "failed"),
    [
        ({"result": {"content": "Edited", "detailedContent": "Edited: +tax"}}, "Edited: +tax", False),
        ({"success": False, "error": {"message": "Denied"}}, "Denied", True),
        ({"success": True, "shellExecution": {"exitCode": 3}, "result": {"content": "No"}}, "No", True),
        ({"result": {"content": "Output too large. Saved to: /x/1-copilot-tool-output-a.txt"}}, "All", False),
    ],
)
def test_a_result_has_its_fullest_text_and_its_error_flag(tmp_path, outcome, text, failed):
    write(tmp_path / "temp/1-copilot-tool-output-a.txt", "All")
    done = event("tool.execution_complete", toolCallId="a", **outcome)
    (part,) = read(tmp_path, done, env={"TMPDIR": "~/temp"}).sessions[FIRST].parts

    assert (part.text, part.is_error) == (text, failed)


@pytest.mark.parametrize(
    ("workspace", "title"),
    [
        ("name: 'Fix: it''s late'\n", "Fix: it's late"),
        ("summary: >-\n  Two\n  lines\n", "Two lines"),
        ("name: [", ""),
    ],
)
def test_the_title_is_in_the_workspace_file_and_the_folder_form_wins(tmp_path, workspace, title):
    write(path(tmp_path).with_name("workspace.yaml"), workspace)
    write_jsonl(path(tmp_path).parent.with_suffix(".jsonl"), [event("user.message", content="Stale")])
    reading = read(tmp_path, event("user.message", content="Hi", transformedContent="<now/> Hi"))

    assert (reading.sessions[FIRST].facts.title, reading.said(FIRST)) == (title, [("user", "text", "Hi")])
    assert len(reading.skipped) == (not title)


@pytest.mark.parametrize(
    ("client", "mode", "automated"),
    [
        ("github/cli", "You are an interactive tool.", False),
        ("github/cli", "You are running in non-interactive mode.", True),
        ("sdk", "You are an interactive tool.", True),
    ],
)
def test_a_run_through_the_sdk_or_with_no_terminal_is_automated(tmp_path, client, mode, automated):
    write(path(tmp_path).with_name("workspace.yaml"), f"client_name: {client}\n")
    system = event("system.message", role="system", content=f"You are the GitHub Copilot CLI. {mode}")
    reading = read(tmp_path, system, event("user.message", content="Hi"))

    assert reading.sessions[FIRST].facts.automated == automated


def test_parts_follow_a_change_of_folder(tmp_path):
    moved = event("session.context_changed", cwd="/src/shop/web")
    asks = [event("user.message", content="Hi", agent=agent) for agent in (None, None, "agent-7")]
    sessions = read(tmp_path, start(), asks[0], moved, *asks[1:]).sessions

    folders = [part.folder for id in (FIRST, "agent-7") for part in sessions[id].parts]
    assert folders == ["/src/shop", "/src/shop/web", "/src/shop/web"]
