"""What recall quotes, how sure it is, and how an error leads to its fix."""

import json

import pytest
from mcp import Client

from memhouse_engine.query.recall import recall
from memhouse_engine.query.request import Request
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.quoting import MAX_ANSWER_BYTES
from memhouse_tui.mcp.server import build
from memhouse_tui.text import answers
from tests.fixtures.claude_code import assistant, call, path, result, user
from tests.support.app import using
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

SLOW = "what made the integration suite so slow?"
CAUSE = "44 tests lacked `t.Parallel()`, so they ran one after another."
DETAILS = "\n\n".join(f"Step {n} of the work went as planned, and left nothing to tidy." for n in range(60))
POOL = "sqlalchemy.exc.TimeoutError: connection pool exhausted after 30s"
MODULE = "Error: Cannot find module 'left-pad'"


def thinking(text):
    return assistant([{"type": "thinking", "thinking": text}])


def edit(id, file):
    arguments = {"file_path": f"/src/shop/{file}", "old_string": "size = 1", "new_string": "size = 20"}
    return [assistant([{"type": "tool_use", "id": id, "name": "Edit", "input": arguments}]), result(id, "ok")]


def on(day, *lines):
    return [line | {"timestamp": f"{day}T10:00:00.000Z"} for line in lines]


SESSIONS = {
    "settled": [
        user("Why is the integration suite taking ages?"),
        thinking("Something made the integration suite slow."),
        call("a", "go test ./..."),
        result("a", "ok integration suite 212s slow"),
        assistant(CAUSE),
        user("thanks, bye"),
        assistant("Bye!"),
    ],
    "interrupted": on("2026-04-01", user(SLOW), user("[Request interrupted by user]")),
    "clueless": on("2026-04-02", user(SLOW), assistant("I don't have any record of that.")),
    "redis": [
        user("Which store should the job queue use?"),
        assistant("The job queue will use Redis as its store, because it is already deployed."),
    ],
    "postgres": on(
        "2026-04-10",
        user("We keep losing work on restarts."),
        assistant("I switched the job queue from Redis to Postgres as its store."),
    ),
    "choice": [
        user("Checkout double-charges."),
        assistant("Two ways:\n1. Lock the row\n2. Add an idempotency key\nWhich do you prefer?"),
        user("do 2"),
        assistant(f"{DETAILS}\n\nThe idempotency key is now the cart's UUID.\n\n{DETAILS}"),
    ],
    "fixer": [
        user("The tests fail."),
        call("t1", "pytest tests/db"),
        result("t1", f"{POOL}\n1 failed", error=True),
        *edit("e", "db/engine.py"),
        call("t2", "pytest tests/db"),
        result("t2", "12 passed"),
        call("c", "git commit -am 'Return connections'"),
        result("c", "[main 3f2a91c] Return connections\n 1 file changed"),
        assistant("Workers never gave their handles back. They do now."),
    ],
    "watcher": on("2026-04-03", user("Tail it."), *(result(f"l{n}", POOL) for n in range(20))),
    "quitter": on(
        "2026-04-04", user("Test."), call("q", "pytest"), result("q", f"{POOL}\n1 failed", error=True)
    ),
    "ledger": [
        user("Tidy up."),
        *(result(f"r{n}", "# Kept for the audit ledger.") for n in range(4)),
        call("l1", "make test"),
        result("l1", "wrote the audit ledger\n1 failed", error=True),
        call("l2", "make test"),
        result("l2", "2 passed"),
    ],
    "design": [user("Plan it."), assistant("The audit ledger is append-only.")],
    "installer": [
        user("Start it."),
        call("n1", "node server.js"),
        result("n1", MODULE, error=True),
        call("i", "npm install"),
        result("i", "added 1 package"),
        call("n2", "node server.js"),
        result("n2", "listening"),
    ],
    "steered": [
        user("Why is the invoice export failing?"),
        *(line for n in range(10) for line in (call(f"s{n}", "cat log"), result(f"s{n}", "..."))),
        assistant("Let me see why the invoice export is failing."),
        call("s", "cat more"),
        user("and keep going"),
        assistant("Each invoice has a null currency. " * 5),
        user("Would a retry help the invoice export?"),
        assistant("No, the export is failing the same way each time. " * 3),
    ],
    "scattered": [
        user("Tidy the build."),
        assistant(
            "I dropped the unused flag from the packaging script, and left the rest as it was for now. "
            "The Solaris job still runs each night."
        ),
    ],
    "oversight": [user("That was an oversight in the batch.")],
    "japanese": [
        line for n in range(12) for line in (user(f"質問{n}"), assistant("設定を変更しました。" * 300))
    ],
}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("answers"), **server.login())
    for id, lines in SESSIONS.items():
        write_jsonl(path(instance.home, id), lines)
    subagent = path(instance.home, "settled").with_suffix("") / "subagents/agent-a1.jsonl"
    write_jsonl(subagent, [user("Find what made the integration suite so slow. Report back.")])
    instance.ship()
    return instance


def ask(instance, question):
    return instance.cli("recall", question, "--json").json


def ids(answer):
    return [hit["ref"].removeprefix("claude-code:") for hit in answer["hits"]]


def test_the_conclusion_is_quoted_and_beats_later_sessions_that_only_asked(shipped):
    answer = ask(shipped, SLOW)
    first = answer["hits"][0]
    assert (ids(answer)[0], first["turn"], first["fix"]) == ("settled", 1, None)
    assert first["ask"] == "Why is the integration suite taking ages?"
    assert first["answer"] == {"seq": 4, "text": CAUSE}


def test_an_answer_on_one_line_has_no_signs_of_layout(shipped):
    [hit] = recall(shipped.cached, Request(SLOW, 1)).hits
    hit.passage = "`★ Insight ─────`\n## Cause\n| a | b |\n|---|:-:|\n```sh\nmake # all\n```"
    assert answers.plain(hit) == "Cause: | a | b | make # all"


def test_a_reversal_comes_before_the_decision_that_it_reversed(shipped):
    answer = ask(shipped, "which store does the job queue use?")
    assert ids(answer)[:2] == ["postgres", "redis"]
    assert answer["confident"] and answer["hits"][0]["date"].startswith("2026-04-10")


def test_a_short_ask_comes_with_what_it_chose_and_a_long_reply_is_quoted_where_it_answers(shipped):
    hit = ask(shipped, "is the idempotency key a cart UUID?")["hits"][0]
    assert hit["ask"] == "do 2 (in reply to: 2. Add an idempotency key)"
    assert "the cart's UUID" in hit["answer"]["text"] and len(hit["answer"]["text"]) <= 600
    assert hit["answer"]["text"] in SESSIONS["choice"][-1]["message"]["content"][0]["text"]


def test_an_interrupted_ask_is_answered_by_the_turn_that_carries_it_on(shipped):
    hits = ask(shipped, "why was the invoice export failing?")["hits"]
    assert {(hit["turn"], hit["answer"]["text"][:12]) for hit in hits[:2]} == {
        (2, "Each invoice"),
        (3, "No, the expo"),
    }
    assert "and keep going (after: Why is the invoice export failing?)" in [hit["ask"] for hit in hits]


def test_what_never_happened_is_not_confident(shipped):
    ran = shipped.cli("recall", "why did we move the job queue store to Kafka?")
    assert "job queue" in ran.out and "No confident answer" in ran.err


def test_a_few_words_give_confidence_only_where_they_stand_together(shipped):
    apart = ask(shipped, "why did we drop solaris")
    together = ask(shipped, "why did we drop the flag")
    assert ids(apart)[0] == ids(together)[0] == "scattered"
    assert (apart["confident"], together["confident"]) == (False, True)


def test_a_real_word_is_not_corrected_to_another(shipped):
    answer = ask(shipped, "overnight batch")
    assert (answer["corrections"], answer["missing"]) == ({}, ["overnight"])
    assert not shipped.cli("search", "overnight", "--json").json["corrections"]


@pytest.mark.parametrize("error", [POOL, "connection pool exhausted", f"Traceback:\n  at 0x7f3a9\n{POOL}"])
def test_an_error_leads_to_its_fix_and_those_that_only_saw_it_are_counted(shipped, error):
    answer = ask(shipped, error)
    assert (ids(answer), answer["only_saw"], answer["confident"]) == (["fixer"], 2, True)
    [hit] = answer["hits"]
    assert hit["fix"] == {"files": ["db/engine.py"], "command": "pytest tests/db", "commit": "3f2a91c"}
    assert hit["answer"]["text"].startswith("Workers never gave")


def test_a_subject_that_a_failure_happens_to_name_is_no_error(shipped):
    answer = ask(shipped, "audit ledger")
    assert ids(answer)[0] == "design" and not any(hit["fix"] for hit in answer["hits"])


def test_a_command_that_is_no_check_counts_as_fixed_when_it_later_runs(shipped):
    fix = ask(shipped, MODULE)["hits"][0]["fix"]
    assert fix == {"files": [], "command": "node server.js", "commit": None}


def test_the_printed_command_opens_the_answer(shipped):
    printed = shipped.cli("recall", SLOW, "--limit", 1).out.splitlines()
    assert "2026-03-01" in printed[0] and printed[-1].strip() == "memhouse-tui show settled --seq 4"

    def seqs(*options):
        return [part["seq"] for part in shipped.cli("show", "settled", *options, "--json").json["parts"]]

    assert seqs("--seq", 4) == [0, 2, 3, 4]
    assert seqs("--seq", 4, "--prose") == [0, 4]
    assert seqs("--turn", 2) == [5, 6]
    assert seqs("--prose") == [0, 4, 5, 6]
    assert "has no part 99" in shipped.cli("show", "settled", "--seq", 99).err


def test_a_list_previews_the_last_real_conclusion(shipped):
    snippets = {hit["ref"]: hit["snippet"] for hit in shipped.cli("recent", "--json").json["hits"]}
    assert snippets["claude-code:settled"] == CAUSE
    assert snippets["claude-code:interrupted"] == SLOW


def test_a_programs_repeated_runs_are_folded_into_the_latest(instance):
    for n in range(6):
        write_jsonl(path(instance.home, f"ping{n}"), [user(f"ping {n}", entrypoint="sdk-ts", minute=n)])
        write_jsonl(path(instance.home, f"typed{n}"), [user("review my branch", entrypoint="cli")])
    instance.ship()
    recent = instance.cli("recent", "--json")
    assert sorted(ids(recent.json)) == ["ping5", *(f"typed{n}" for n in range(6))]
    assert "5 automated hidden" in recent.err
    assert len(instance.found("ping")) == 6


def test_a_question_with_a_phrase_and_a_filter_has_the_same_answer(shipped):
    for question in (SLOW, f'{SLOW} "taking ages" project:shop'):
        assert recall(shipped.cached, Request(question)).hits[0].passage == CAUSE


async def test_the_app_lists_a_question_as_recall_does_and_enter_lands_on_the_answer(shipped):
    question = "is the idempotency key a cart UUID?"
    async with using(shipped) as person:
        person.app.pane.box.set(SLOW)
        await person.sees("asked: Why is the integration suite")
        listed = [entry.hit.session.native_id for entry in person.app.pane.sessions.entries]
        assert listed == ids(ask(shipped, SLOW))
        assert "44 tests lacked t.Parallel()" in person.text
        person.app.pane.box.set(question)
        await person.sees("in reply to: 2. Add")
        await person.press("enter")
        await person.sees("is now the cart's UUID")
        await person.press("o")
        await person.sees("→ Two ways: 1. Lock the row")


async def test_an_agent_gets_the_answer_in_one_call_and_every_result_is_bounded_in_bytes(shipped):
    async with Client(build(Connection(shipped.settings, shipped.home))) as client:
        tools = (await client.list_tools()).tools
        [found] = (await client.call_tool("recall", {"question": POOL, "scope": "all"})).content
        [prose] = (await client.call_tool("read", {"ref": "settled"})).content
        for mode in ("prose", "window", "outline"):
            [long] = (await client.call_tool("read", {"ref": "japanese", "mode": mode})).content
            assert len(long.text.encode()) <= MAX_ANSWER_BYTES and "answer was cut" not in long.text
    assert "confident=true" in found.text and "> Workers never gave" in found.text
    assert "changed db/engine.py; `pytest tests/db` then passed; commit 3f2a91c" in found.text
    assert CAUSE in prose.text and "212s" not in prose.text
    listed = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in tools]
    assert len(json.dumps(listed, separators=(",", ":"))) < 4800
