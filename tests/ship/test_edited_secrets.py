"""A mask stands for a secret, and not for whatever is later written in its place."""

import pytest

from memhouse_engine.ingest.held_text import alike
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.redactions import Redactions
from tests.fixtures.claude_code import FIRST, path, user
from tests.support.readers import write_jsonl

TOKEN = "ghp_" + "Zq3vT8mK1xW5jdHb7nR2pL9cY4fsWn4tB6xQ"


@pytest.mark.parametrize(
    ("masked", "text", "same"),
    [
        ("with [masked:github-token]", f"with {TOKEN}", True),
        ("PGPASSWORD=[masked:password] psql", "PGPASSWORD=falcon psql", True),
        ("with [masked:github-token]", "with staging", False),
        ("with [masked:redacted]", "with two words", True),
        ("with [masked:redacted]", "with Zq3vT8mK1xW5", False),
        ("with [masked:github-token]", f"with {TOKEN} or another", False),
        ("PGPASSWORD=[masked:password] psql", "PGPASSWORD=$SECRET psql", False),
    ],
)
def test_what_a_mask_stands_for(masked, text, same):
    pair = (masked.encode(), text.encode())
    eraser = Eraser(Redactions().fingerprints_for(["two words"]))
    assert alike(*pair, eraser) == alike(*reversed(pair), eraser) == same


def test_a_token_that_is_edited_into_other_words_ships(instance):
    file = write_jsonl(path(instance.home), [user(f"deploy with {TOKEN}")])
    instance.ship()
    file.write_text(file.read_text().replace(TOKEN, "the staging key"))
    assert instance.ship(full=True).sessions == 1
    assert (
        instance.select("text", "parts")
        == instance.select("title", "sessions")
        == [("deploy with the staging key",)]
    )
    assert instance.cli("export", FIRST, "--format", "raw").out == file.read_text()
