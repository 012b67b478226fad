"""An export keeps each part's text as text, and no part runs into the next."""

from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from memhouse_engine.base.home_paths import HomePaths
from memhouse_engine.query.sessions.parts import call_target
from memhouse_engine.query.sessions.questions import as_markdown
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.tools import Tools
from tests.fixtures.claude_code import FIRST, assistant, call, path, result, user
from tests.support.readers import write_jsonl

MAKEFILE = "all:\n\tcc main.c"
UNCLOSED = [
    "```py\nx = 1",
    "~~~~\nx\n~~~",
    "- item\n  ```\n  x",
    "<!-- a note",
    "<pre>\nx",
    "```\na\n```\n````",
]


def test_tabs_stay_and_an_open_block_swallows_no_heading(instance):
    records = [user(MAKEFILE), call("t", "cat Makefile"), result("t", MAKEFILE), *map(assistant, UNCLOSED)]
    write_jsonl(path(instance.home), [*records, user("thanks")])
    instance.ship()
    markdown = instance.cli("export", FIRST).out
    assert markdown.count(MAKEFILE) == 2 and all(text in markdown for text in UNCLOSED)
    tokens = MarkdownIt().parse(markdown)
    assert sum(token.type == "heading_open" and token.tag == "h2" for token in tokens) == len(records) + 1


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_a_page_folds_tools_colours_code_shortens_homes_and_keeps_text_as_text(instance, tmp_path):
    markup = "</pre></details><script>alert(1)</script><img src=//example.com/a onerror=alert(1)>"
    links = "![a](https://example.com/a.png) [b](javascript:alert(1)) [c](/etc/hosts) &#x202e;"
    edit = {"file_path": "/Users/ann/shop/pool.py", "old_string": "size = 1", "new_string": markup}
    records = [
        user(f"{markup}\rsee /Users/ann/notes, /home/bob and {instance.home}/x"),
        assistant(f'{markup} {links}\n\n```python\nimport os\n```\n```"><b>\n{markup}\n```'),
        call("t", f"echo {markup}"),
        result("t", markup),
        assistant([{"type": "tool_use", "id": "e", "name": "Edit", "input": edit}]),
        result("e", "The file has been updated."),
    ]
    write_jsonl(path(instance.home), [record | {"cwd": "/Users/ann/shop"} for record in records])
    instance.ship()
    instance.cli("export", FIRST, "--out", tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text())

    assert page.text.count(markup) == 9 and "\u202e" not in page.text
    assert "\nsee ~/notes, ~ and ~/x" in page.text
    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    links = [attrs["href"] for _, attrs in page.tags if "href" in attrs]
    assert [link for link in links if link[0] != "#"] == ["https://example.com/a.png"]
    assert {"kn", "gi", "gd"} <= {attrs.get("class") for _, attrs in page.tags}
    assert [attrs.keys() for tag, attrs in page.tags if tag == "details"] == [{"class"}] * 3
    assert "2 tool calls, 1 edit" in page.text
    assert "<details" not in instance.cli("export", FIRST, "--format", "html", "--prose").out


@pytest.mark.parametrize(
    ("text", "shortened"),
    [
        ("c:/Users/Mina Ko/x", "~/x"),
        ("cd /c/Users/Mina Ko/y", "cd ~/y"),
        (r'"C:\\Users\\Mina Ko"', '"~"'),
        (r"c:\users\mina ko\src", r"~\src"),
        (r"/mnt/c/Users/Mina\ Ko/z", "~/z"),
        ("file:///c%3A/Users/Mina%20Ko/z", "file://~/z"),
        (r"\\wsl$\Ubuntu\home\mina\z", r"~\z"),
        ("projects/C--Users-Mina-Ko-src-app/a.jsonl", "projects/~-src-app/a.jsonl"),
        (r"/home/bob/a:/var/home/bob.\n/Users/Jo Bloggs/b", r"~/a:~.\n~/b"),
        ("**/home/bob** and src/a", "**~** and src/a"),
        ("cc -I/home/bob/include /root/a /srv/me/b", "cc -I~/include ~/a ~/b"),
        ("https://example.com/home/about", None),
        ("src/home/index.ts ./home/a app/(tabs)/home/b GET /users/7 /rooted /srv/meal", None),
    ],
)
def test_a_home_is_shortened_however_it_is_spelt(text, shortened):
    homes = HomePaths(Path("/srv/me"), [r"C:\Users\Mina Ko\src\app"])
    assert homes.shortened(text) == (shortened or text)


def test_a_call_names_files_from_the_sessions_folder():
    assert call_target(r"file_path: C:\src\app\a\b.py", "C:/src/app") == r"a\b.py"
    assert call_target("cmd: cat /app/a /app2/b /x/app/c", "/app") == "cat a /app2/b /x/app/c"


def test_questions_and_plans_are_prose(instance):
    def asked(id, tool, **given):
        return assistant([{"type": "tool_use", "id": id, "name": tool, "input": given}])

    options = [{"label": "Now", "description": "Simple."}, {"label": "Later"}]
    records = [
        user("Plan it"),
        asked(
            "q", "AskUserQuestion", questions=[{"question": "When?", "header": "Time", "options": options}]
        ),
        result("q", 'User has answered your questions: "When?"="Later". You can now continue with it.'),
        asked("p", "ExitPlanMode", allowedPrompts=[{"tool": "Bash"}], plan="1. Defer the write"),
        result("p", "User has approved your plan."),
    ]
    write_jsonl(path(instance.home), records)
    instance.ship()
    markdown = instance.cli("export", FIRST, "--prose").out
    assert markdown.endswith(
        "## Assistant\n\nWhen?\n\n- Now: Simple.\n- Later\n\n## You\n\nLater\n\n"
        "## Assistant\n\nProposed plan:\n\n1. Defer the write\n"
    )
    for text in (
        instance.cli("export", FIRST, "--format", "html", "--prose").out,
        instance.cli("show", FIRST, "--prose").out,
        Tools(Connection(instance.settings, instance.home)).read(FIRST),
    ):
        assert "Now: Simple." in text and "Defer the write" in text and "allowedPrompts" not in text
    assert instance.cli("show", FIRST, "--json").json["parts"][1]["kind"] == "tool_call"


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("ask_user", {"question": "Hue?", "choices": ["Red", "Sky blue"], "allow_freeform": True}),
        ("AskQuestion", {"questions": [{"prompt": "Hue?", "options": [{"label": "Red"}, "Sky blue"]}]}),
        ("ask_followup_question", {"question": "Hue?", "options": '["Red", "Sky blue"]'}),
        (
            "ask_followup_question",
            {"question": "Hue?", "follow_up": "<suggest>Red</suggest><suggest>Sky blue"},
        ),
        ("followup", {"question": "Hue?", "option1": "Red", "option2": "Sky blue"}),
    ],
)
def test_each_agents_question_reads_the_same(tool, given):
    assert as_markdown(tool, given) == "Hue?\n\n- Red\n- Sky blue"


def test_a_question_for_a_search_service_stays_a_call():
    assert as_markdown("ask_question", {"repoName": "a/b", "question": "How?"}) == ""
