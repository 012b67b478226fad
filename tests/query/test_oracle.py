"""Search against plain substrings: terms that contain, repeat and negate each other, and odd spellings."""

import random
import unicodedata
from collections import defaultdict

import pytest

from memhouse_engine.base.text import fold, straightened
from memhouse_engine.query.language.parser import parse
from memhouse_engine.query.search import finder, searcher
from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.sessions import parts
from tests.fixtures.claude_code import assistant, call, path, result, user
from tests.support.instance import ROUNDS, Instance
from tests.support.readers import write_jsonl


def nfd(text):
    return unicodedata.normalize("NFD", text)


PHRASES = [
    "connection refused by peer",
    "src/db/pool",
    "db_pool.py",
    "a pool of peers",
    "peer::pool",
    "refused 100%",
    "缓存pool",
    "Übersicht pool",
    nfd("Übersicht"),
    "proﬁle.py",
    "profile",
    "Straße",
    "ＰＯＯＬ",
    "the pool's 'peer'",
    "the pool’s ‘peer’",
]
# As stored, as typed, and the stretch that is highlighted.
LOOK_ALIKES = [
    (nfd("die Änderung"), "änderung", nfd("Änderung")),
    ("die Größe", nfd("GRÖSSE"), "Größe"),
    ("an eﬃcient way", "efficient", "eﬃcient"),
    ("one waﬄe", "fle", "ﬄe"),
    ("the workflow", "workﬂow", "workflow"),
    ("ｗｉｄｔｈ", "width", "ｗｉｄｔｈ"),
    ("Maßstab", "massstab", "Maßstab"),
    (nfd("한국어 문서"), "한국어", nfd("한국어")),
    ("ｶﾞｲﾄﾞ", "ガイド", "ｶﾞｲﾄﾞ"),
    ("Viê\u0323t", "việt", "Viê\u0323t"),
    ("one\nДВА\nthree", '"ONE\nдва\nthree"', "one ДВА three"),
    ("y " * 3000 + "I’ll inspect it", '"i\'ll inspect"', "I’ll inspect"),
    ("we won't", "won’t", "won't"),
    ("no\xa0break", '"no break"', "no break"),
    ("é " * 20_000 + "deﬂate " + "y " * 20_000, "deflate", "deflate"),
]
TITLE = {"type": "custom-title", "customTitle": "Work"}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("oracle"), **server.login())
    rng = random.Random(1)
    writers = [user, assistant, lambda text: call("t", text), lambda text: result("t", text)]
    for number in range(40):
        lines = [rng.choice(writers)(" ".join(rng.sample(PHRASES, rng.randint(1, 2)))) for _ in range(3)]
        write_jsonl(path(instance.home, f"s{number}"), [TITLE, user("go"), *lines])
    for number, (stored, _, _) in enumerate(LOOK_ALIKES):
        write_jsonl(path(instance.home, f"like{number}"), [TITLE, user("go"), assistant(stored)])
    write_jsonl(path(instance.home, "titled"), [user("go"), TITLE | {"customTitle": nfd("Chef’s crème ﬂan")}])
    placed = user("go", cwd=nfd("/src/Café"), gitBranch="Straße/Ü")
    write_jsonl(path(instance.home, "placed"), [TITLE, placed])
    instance.ship()
    return instance


def random_query(rng):
    phrases = rng.sample(PHRASES, 2)
    terms = []
    for _ in range(rng.randint(1, 5)):
        text = rng.choice(phrases)
        if rng.random() < 0.7:
            start = rng.randrange(len(text))
            text = text[start : start + rng.randint(1, 12)]
        terms.append(f'{rng.choice(["", "", "", "", "", "-", "file:"])}"{text}"')
    return " ".join([*terms, rng.choice(["", "", "", "in:user,assistant", "in:tool"])])


def oracle(sessions, catalog, query):
    def place(role, kind):
        return "tool" if kind.startswith("tool_") else role

    def labels(family):
        head = family.head
        own = (label for m in family.members for label in (m.title, *m.tools, *m.tags, m.notes))
        return fold("\n".join([head.folder, head.project, head.branch, *own]))

    def has(ref, term):
        anywhere = term.negated or len(query.places) == 3
        if term.calls_only:
            texts = [text for _, kind, text in sessions[ref] if kind == "tool_call"]
        else:
            texts = [
                text for role, kind, text in sessions[ref] if anywhere or place(role, kind) in query.places
            ]
            texts += [labels(catalog.families[catalog.member, ref])] if anywhere else []
        return any(straightened(fold(term.text)) in straightened(text) for text in texts)

    return {ref for ref in sessions if all(has(ref, term) != term.negated for term in query.terms)}


def test_search_finds_what_a_substring_search_finds(shipped, monkeypatch):
    sessions = defaultdict(list)
    for ref, role, kind, text in shipped.select("ref, role, kind, text", "parts"):
        # A word is also found in the letters as they are stored: `u` in a decomposed `ü`.
        sessions[ref] += [(role, kind, fold(text)), (role, kind, text.lower())]
    catalog = shipped.cached.catalog()
    monkeypatch.setattr(finder, "SPARE_FAMILIES", 3)
    monkeypatch.setattr(finder, "MIN_BATCH_PARTS", 0)
    rng = random.Random(2)
    reported = [
        '"connection refused by peer" peer',
        "pool src/db/pool",
        "src/db/pool -pool",
        "pool pool -pool",
    ]
    for text in reported + [random_query(rng) for _ in range(ROUNDS)]:
        monkeypatch.setattr(searcher, "SMALL_HOUSE_PARTS", rng.choice([0, 10**9]))
        monkeypatch.setattr(finder, "FEW_CANDIDATES", rng.choice([0, 0, 5]))
        monkeypatch.setattr(searcher, "MANY_SESSIONS", rng.choice([0, 10**9]))
        expected = oracle(sessions, catalog, parse(text))
        results = shipped.search(text, limit=100)
        found = set() if results.corrections else {hit.session.ref for hit in results.hits}
        assert found == expected, text
        assert shipped.search(text, limit=2).hits == results.hits[:2], text


@pytest.mark.parametrize("number", range(len(LOOK_ALIKES)))
def test_text_that_looks_the_same_is_found_and_highlighted(shipped, number):
    _, typed, marked = LOOK_ALIKES[number]
    results = shipped.search(typed)
    [hit] = results.hits
    assert (hit.session.native_id, hit.seq, results.corrections) == (f"like{number}", 1, {})
    assert [hit.snippet[start:end] for start, end in Highlighter(results.query.words).spans(hit.snippet)] == [
        marked
    ]
    assert parts.matching_seqs(shipped.house, hit.session, results.query.words) == [1]


def test_titles_and_exclusions_see_look_alikes_too(shipped):
    assert shipped.found("chef's crème flan") == ["titled"]
    assert shipped.found("way") == ["like2"]
    assert shipped.found("project:cafÉ branch:STRASSE/") == shipped.found("strasse/ü") == ["placed"]
    assert shipped.found("way -efficient") == []


def test_a_highlight_does_not_take_an_accented_letter_for_a_plain_one():
    assert not Highlighter(["cafe"]).first(f"café {nfd('café')}")


def test_a_highlight_stays_in_place_after_text_that_folding_lengthens_or_shortens():
    text = f"ﬃ İ {nfd('한국 é')} Straße ПУЛ Pool"
    marked = Highlighter(["strasse", "пул pool", "국"]).marked(text, "[{}]".format)
    assert marked == f"ﬃ İ {nfd('한[국] é')} [Straße] [ПУЛ Pool]"


def test_a_look_alike_is_found_anywhere_in_a_long_part(instance):
    far = "plain " * 30
    texts = {"short": "the proﬁler", "long": f"{far}conﬁg{far}ﬂag", "huge": "ﬁx " * 20_000 + "ﬁnale"}
    texts["wordy"] = "a" * 50 + "ﬁ" + "b" * 50
    for id, text in texts.items():
        write_jsonl(path(instance.home, id), [user("go"), assistant(text)])
    instance.ship()
    assert instance.found("fiction") == []
    assert instance.found("profiler") == ["short"]
    assert instance.found("config flag") == ["long"]
    assert instance.found("finale") == ["huge"]
    assert instance.found("a" * 50 + "fib") == ["wordy"]
