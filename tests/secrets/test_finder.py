"""Secrets are masked by their context, and what only looks like one is not."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.errors import MemhouseError
from memhouse_engine.ingest.held_text import alike
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.secrets import patterns
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.excerpt import Excerpt
from memhouse_engine.secrets.finder import Finder, masked
from memhouse_engine.secrets.patterns import Patterns
from memhouse_engine.secrets.redactions import Redactions
from tests.secrets.cases import cases, filled, is_masked, through_json

mask = Masker().mask_text
DEPTHS = range(3)


@pytest.mark.parametrize("depth", DEPTHS)
def test_everyday_secrets_are_masked(depth):
    results = {case.line: is_masked(case, through_json(mask, case.text, depth)) for case in cases("secrets")}
    assert [line for line, ok in results.items() if not ok] == []


@pytest.mark.parametrize("depth", DEPTHS)
def test_look_alikes_stay(depth):
    assert [c.line for c in cases("look_alikes") if through_json(mask, c.text, depth) != c.text] == []


def test_masking_again_changes_nothing():
    once = [mask(case.text) for case in cases("secrets")]
    assert [text for text in once if Masker().mask(text.encode()) != (text.encode(), 0)] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("PGPASSWORD=«password» psql", "PGPASSWORD=[masked:password] psql"),
        ("PGPASSWORD=postgres psql postgres", "PGPASSWORD=[masked:password] psql postgres"),
        ("a://b:«token:4»@«token:4»@db/x", "a://b:[masked:url-password]@db/x"),
        ("?user=a&password=«chosen»&ssl=1", "?user=a&password=[masked:password]&ssl=1"),
        ("Cookie: a=dark; sid=«token»; b=1", "Cookie: a=dark; sid=[masked:cookie]; b=1"),
        ("TOKEN=«gh·p_token:36»", "TOKEN=[masked:github-token]"),
        ('f(password="«token:5»\\"«token:5»", a=1)', 'f(password="[masked:password]", a=1)'),
        ("DB_PASSWORD=«token:5»&<«token:5»é\nA=1", "DB_PASSWORD=[masked:password]\nA=1"),
    ],
)
def test_the_whole_value_goes_and_nothing_else(line, expected):
    text = filled(line, random.Random(1)).text
    assert mask(text) == expected
    as_go_writes_it = json.dumps(text).replace("&", "\\u0026").replace("<", "\\u003c")
    assert json.loads(mask(as_go_writes_it)) == expected


@pytest.mark.parametrize(
    "line",
    [
        "password, I think «chosen»",
        "«token:12» (password)",
        'token = "maple12345"',
        "the password is sunshine",
        "The password for staging is Marmalade, thanks",
        "das Passwort lautet sonnenschein.",
    ],
)
def test_what_is_doubtful_is_flagged_and_not_masked(line):
    text = filled(line, random.Random(1)).text
    assert mask(text) == text
    assert [secret.sure for secret in Finder().find(text)] == [False]


@pytest.mark.parametrize("words", ["required.", "incorrect, so", "optional", "different now", "hashed with"])
def test_a_word_that_describes_a_password_is_not_flagged(words):
    assert Finder().find(f"the password is {words}") == []


@pytest.mark.parametrize("unit", ["password is ", "env add "])
def test_repeated_text_is_read_once_and_hides_no_secret(unit, monkeypatch):
    reads = []
    read = Excerpt.__init__
    monkeypatch.setattr(Excerpt, "__init__", lambda *args, **more: reads.append(read(*args, **more)))
    text = f"{unit * 5000}; PGPASSWORD=maple-42x\n{unit * 5000}"
    assert mask(text) == text.replace("maple-42x", "[masked:password]")
    assert len(reads) < 2500


FRAGMENTS = [
    *(piece for case in cases("secrets")[::3] for piece in (case.text, *case.text.partition(case.values[0]))),
    *"\\\"'`\n\v\f\x85:=,;@ ",
    "password",
    "token:",
    "12345678",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)


def shape_of(value):
    return [shape_of(item) for item in value] if isinstance(value, list) else type(value)


@given(st.lists(st.tuples(TEXTS, TEXTS | st.integers() | st.none() | st.lists(TEXTS, max_size=3))))
def test_json_keeps_its_structure(pairs):
    for separators in ((",", ":"), (", ", ": ")):
        written = "{" + ",".join(json.dumps({k: v}, separators=separators)[1:-1] for k, v in pairs) + "}"
        read = json.loads(mask(written), object_pairs_hook=lambda found: [value for _, value in found])
        assert shape_of(read) == shape_of([value for _, value in pairs])


def test_a_number_under_a_secret_name_stays_a_number():
    assert json.loads(mask('{"password":12345678,"api_key": 1234567890123456}'))["password"] == 12345678


def with_patterns(home, text):
    (home / patterns.FILE).write_bytes(text.encode())
    finder = Finder(Patterns.load(home))
    return lambda data: masked(data.encode(), finder.find(data)).decode()


@pytest.mark.parametrize("depth", DEPTHS)
def test_the_users_patterns_mask_and_allow(tmp_path, depth):
    rules = '\ufeff# ours\r\n\r\nmask \\bacme_\\S+\r\n  mask badge="(\\w+)"\nallow Maple2024x\n'
    apply = with_patterns(tmp_path, rules)
    text = 'badge="b7" DB_PASSWORD=Maple2024x\nacme_1'
    expected = 'badge="[masked:custom]" DB_PASSWORD=Maple2024x\n[masked:custom]'
    assert through_json(apply, text, depth) == expected


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"^acme_\w{8}$", "acme_abcd1234", "#"),
        (r"\Aacme_\w{8}\z", "é acme_abcd1234 acme_abcd1235.\nk=acme_abcd1236", "é # #.\nk=#"),
        (r"^acme_\w{8}$", "xacme_abcd1234 acme_abcd12345 acme_abcd1234-x", None),
        (r"^badge (\d+)$|(^\$[^$ ]{3}[$^]$)", "badge 77, $abc$ a$abc$", "badge #, # a$abc$"),
        (r"(?m)^pin (\d+)$", "pin 1\na pin 2\npin 3", "pin #\na pin 2\npin #"),
    ],
)
def test_an_anchor_matches_at_the_edge_of_a_value(tmp_path, pattern, text, expected):
    apply = with_patterns(tmp_path, f"mask {pattern}")
    for depth in DEPTHS:
        assert through_json(apply, text, depth) == (expected or text).replace("#", "[masked:custom]")


def test_an_anchored_pattern_leaves_the_records_own_numbers(tmp_path):
    apply = with_patterns(tmp_path, r"mask ^\d{6}$")
    record = {"tokens": 123456, "at": "03:04:05.123456+00:00", "text": "123456"}
    assert json.loads(apply(json.dumps(record))) == record | {"text": "[masked:custom]"}


def test_a_pattern_cannot_break_a_json_number(tmp_path):
    apply = with_patterns(tmp_path, r"mask 4\d{15}")
    card = "4" + "12345" * 3
    read = json.loads(apply(f'{{"n":{card},"s":"card {card}"}}'))
    assert read == {"n": 0, "s": "card [masked:custom]"}


@pytest.mark.parametrize("line", ["mask (open", r"mask (?<=a)b", "mask .*", "mask [a-z]+", "mask", "hide x"])
def test_a_bad_rule_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(MemhouseError, match=r"secrets\.conf, line 3: "):
        with_patterns(tmp_path, f"# ours\nallow x\n{line}\n")


@pytest.mark.parametrize("text", ["plainSecret1", 'q"uo\\te/é&<😀x', "n3xt-line\nand more", "тайное слово"])
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_redacted_text_is_known_in_every_spelling(text, depth, ensure_ascii):
    erased = Eraser(Redactions().fingerprints_for([text])).erased
    after = through_json(erased, f"a {text}{text} b", depth, ensure_ascii=ensure_ascii)
    assert after == "a [masked:redacted][masked:redacted] b"


def test_a_redacted_text_that_starts_inside_an_escape_leaves_json_valid():
    erased = Eraser(Redactions().fingerprints_for(["n3xtSecret"])).erased
    assert json.loads(erased(json.dumps("a\n3xtSecret"))) == "a[masked:redacted]"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("pw=abc and tok=[masked:a]", "pw=[masked:b] and tok=[masked:c]", True),
        ("a://u:[masked:a]@ss@db", "a://u:[masked:a]@db", True),
        ("pw=[masked:a]", "pw=[masked:a] and more", False),
        ("pw=[masked:a]", "pw=[masked:a] and tok=[masked:a]", False),
        ("pw=[masked:a] one", "pw=abc two", False),
        ("pw=[masked:a]", "pw=abc\nmore", False),
    ],
)
def test_texts_are_alike_only_if_masks_are_all_that_differs(one, other, expected):
    assert alike(one.encode(), other.encode()) == alike(other.encode(), one.encode()) == expected
