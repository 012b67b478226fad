"""What the user types to refuse a call or answer a question is a prompt of theirs."""

import json

import pytest

from memhouse_engine.editors.kit.transcript import Facts, Transcript

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file"
    " edit, the new_string was NOT written to the file). "
)
SAID = f"{REFUSED}To tell you how to proceed, the user said:\n"
WORDS = 'use a "switch",\nnot ifs'


def parts_after(tool, output, *, error=False):
    session = Transcript(Facts("s"))
    session.call(tool, {}, 1, id="c")
    session.result(output, 2, id="c", error=error)
    return [(part.role, part.text) for part in session.parts[1:]]


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("Edit", SAID + WORDS),
        ("Edit", f"{SAID}{WORDS}\n\n<system-reminder>x</system-reminder>"),
        ("ExitPlanMode", f"{REFUSED}The user provided the following reason for the rejection:  {WORDS}"),
        (
            "bash",
            "The user rejected permission to use this specific tool call with the following"
            f" feedback: {WORDS}",
        ),
        ("bash", f"The user rejected this tool call. User feedback: {WORDS}"),
        ("Shell", f"The tool call is rejected by the user. User feedback: {WORDS}"),
        (
            "exit_plan_mode",
            f"Plan rejected. User feedback: {WORDS}\n\nThe plan is stored at: a.md\nRevise it.",
        ),
        (
            "Bash",
            f'Tool "Bash" was not run because the user rejected the approval request. Reason: {WORDS}'
            " Try a different approach — don't retry the same call.",
        ),
        ("exit_plan_mode", f"The user wants to revise the plan. The user said:\n{WORDS}"),
        ("ExitPlanMode", f"User rejected the plan. Feedback:\n\n{WORDS}"),
        ("ExitPlanMode", f"User wants to revise the plan. Stay in plan mode.\n\nUser feedback: {WORDS}"),
    ],
)
def test_feedback_on_a_refusal_moves_to_a_prompt(tool, output):
    (role, result), prompt = parts_after(tool, output, error="plan" not in tool.lower())
    assert (role, prompt) == ("tool", ("user", WORDS))
    assert "switch" not in result


PAIRS = '"Which "db"?"="Postgres", "Why?"="it has "jsonb""'


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("AskUserQuestion", f"User has answered your questions: {PAIRS}. You can now continue with them."),
        ("AskUserQuestion", f"The user answered: {PAIRS}. Read the answers carefully."),
        (
            "AskUserQuestion",
            'Your questions have been answered: "Db?"="Postgres" selected preview:\nx'
            ' user notes: it has "jsonb".'
            " You can now continue with these answers in mind.",
        ),
        (
            "question",
            f'User has answered your questions: "A?"="Unanswered", {PAIRS}. You can now continue with it.',
        ),
        (
            "request_user_input",
            json.dumps({"answers": {"db": {"answers": ["Postgres", 'user_note: it has "jsonb"']}}}),
        ),
        (
            "ask_user",
            json.dumps({"answers": {"0": "Postgres", "1": 'it has "jsonb"'}}) + "\nUser has answered.",
        ),
        ("ask_user", 'User responded: Postgres\nit has "jsonb"'),
        ("ask_user", [{"questionIndex": 0, "selectedOption": "Postgres"}, {"otherText": 'it has "jsonb"'}]),
        ("ask", 'User selected: Postgres\nUser provided custom input: it has "jsonb"'),
        ("ask-user", 'User responded: Postgres\nit has "jsonb"'),
        ("AskQuestion", 'User answered: "Postgres\nit has "jsonb""'),
        ("followup", "<feedback>Postgres\nit has &quot;jsonb&quot;</feedback>"),
        ("AskUser", '1. [question] Db?\n[answer] Postgres\n\n2. [question] Why?\n[answer] it has "jsonb"'),
        ("clarify", json.dumps({"question": "Db?", "user_response": 'Postgres\nit has "jsonb"'})),
        (
            "ask_user_question",
            'User has provided the following answers:\n\n**Db**: Postgres\n**Why**: it has "jsonb"',
        ),
        (
            "ask_user_question",
            """answers: [{'question': 'Db?', 'answer': 'Postgres'}, {'answer': 'it has "jsonb"'}]\n"""
            "cancelled: False",
        ),
        (
            "vscode_askQuestions",
            json.dumps({"answers": {"Db": {"selected": ["Postgres"], "freeText": 'it has "jsonb"'}}}),
        ),
        (
            "AskQuestion",
            "User questions responses:\nQuestion db: Selected option(s) Postgres\n"
            'Question why: it has "jsonb"',
        ),
    ],
)
def test_answers_to_questions_become_a_prompt(tool, output):
    assert parts_after(tool, output)[1:] == [("user", 'Postgres\nit has "jsonb"')]


@pytest.mark.parametrize(
    ("tool", "output", "error"),
    [
        ("Edit", f"{REFUSED}STOP what you are doing and wait for the user to tell you how to proceed.", True),
        (
            "AskUserQuestion",
            f'{SAID}The user wants to clarify these questions.\n- "Db?"\n  (No answer provided)',
            True,
        ),
        ("WebFetch", SAID + WORDS, False),
        ("Bash", f"Exit code 1\n{SAID}{WORDS}", True),
        ("Read", f"User has answered your questions: {PAIRS}.", False),
        ("ask_user", "User dismissed ask_user dialog without answering.", False),
        ("ask_user", '{"answers": {"0": ', False),
        ("ask", json.dumps({"error": "no terminal"}), False),
    ],
)
def test_the_editors_words_and_quotations_stay_tool_output(tool, output, error):
    assert parts_after(tool, output, error=error) == [("tool", output)]
