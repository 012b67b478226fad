"""An export keeps each part's text as text, and no part runs into the next."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt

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
        user(f"{markup}\rsee /Users/ann/notes, /Users/anna and {instance.home}/x"),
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
    assert "\nsee ~/notes, /Users/anna and ~/x" in page.text
    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    links = [attrs["href"] for _, attrs in page.tags if "href" in attrs]
    assert [link for link in links if link[0] != "#"] == ["https://example.com/a.png"]
    assert {"kn", "gi", "gd"} <= {attrs.get("class") for _, attrs in page.tags}
    assert [attrs.keys() for tag, attrs in page.tags if tag == "details"] == [{"class"}] * 3
    assert "2 tool calls, 1 edit" in page.text
    assert "<details" not in instance.cli("export", FIRST, "--format", "html", "--prose").out
