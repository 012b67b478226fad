"""The query language, which needs no house."""

import pytest

from memhouse_engine.errors import UsageError
from memhouse_engine.query.language.parser import Term, parse, parse_strict, with_options


@pytest.mark.parametrize(
    "text",
    [
        "project: until:2026-12-01",
        'project:"" pool',
        'project:" " pool',
        "project:shop, pool",
        "project:,shop",
        "-project: pool",
        'pool ""',
        "since:1w since:2w",
    ],
)
def test_what_a_search_passes_over_is_refused_by_whatever_erases(text):
    assert parse(text).checked().ignored
    with pytest.raises(UsageError, match=r"value missing|earlier time"):
        parse_strict(text)


@pytest.mark.parametrize("text", ["until:soon", "in:nowhere", "since:1w,2w"])
def test_a_wrong_value_is_refused(text):
    with pytest.raises(UsageError, match=text.partition(":")[0]):
        parse(text).checked()


def test_a_whole_query_is_strict():
    text = 'pool "a, b" project:"my shop",api dir:"/a,,b" since:2026-01-01 until:2026-02-01'
    assert parse_strict(text) == parse(text)


@pytest.mark.parametrize("flag", ["-m", "-rf", "-9", "-f?"])
def test_a_short_flag_is_text(flag):
    assert parse(f"run {flag}").terms == [Term(("run",)), Term((flag,))]


@pytest.mark.parametrize("text", ["-lah", '-"ci"', "-“ci”", "-缓存", "-c++"])
def test_any_other_dash_excludes(text):
    assert [term.negated for term in parse(text).terms] == [True]


def test_curly_quotes_mark_a_phrase_or_a_value():
    assert parse("“a b” -„c d“ project:“my shop”") == parse('"a b" -"c d" project:"my shop"')
    assert parse('"say “hi” now" 说“好”').words == ["say “hi” now", "说“好”"]


@pytest.mark.parametrize("text", ["pool -ci", "“a b”", "project:“shop”", "file:./a.py", "-wrote:b,../a.py"])
def test_whatever_erases_refuses_what_has_two_readings(text):
    with pytest.raises(UsageError, match=" may "):
        parse_strict(text)


def test_a_reversed_period_and_a_time_given_twice_are_refused():
    with pytest.raises(UsageError, match="ends before it begins"):
        parse("since:2026-07-15 until:2026-07-01").checked()
    assert parse("since:2026-07-15 until:2026-07-15").checked()
    with pytest.raises(UsageError, match="since is given twice"):
        with_options("since:2026-07-01", since="2026-07-15")
    assert with_options("until:1d", since="1w", until=None) == "since:1w until:1d"
