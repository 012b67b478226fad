"""Claude Code may carry a conversation on in a new file, which repeats the old one and does not name it."""

import pytest

from tests.support.editing import Repo, Script
from tests.support.instance import Instance

DRAFT = "SHIPPING = flat_rate_for_everyone(order.country)\n"
FINAL = "SHIPPING = rate_by_weight(order.country, order.kilograms)\n"
TAX = "def tax(order):\n    return order.subtotal * vat_rate_of(order.country)\n"
EXPLANATION = "Shipping is a flat rate, because the courier bills by the parcel."


@pytest.fixture(scope="module")
def ada(tmp_path_factory, server):
    login = server.login()
    made = Instance(tmp_path_factory.mktemp("continued"), **login)
    repo = Repo(made.home / "shop")
    repo.commit("Start", "2026-03-01T09:00:00Z", empty="")
    first = Script("first000", repo.folder).ask("Add shipping and tax")
    first.write("shipping.py", DRAFT).write("tax.py", TAX).say(EXPLANATION).save(made)
    second = Script("second00", repo.folder)
    second.records = list(first.records)
    second.minute = first.minute
    second.ask("Go by weight").edit("shipping.py", DRAFT, FINAL)
    second.run("make test", "3 passed").say("It goes by weight now.").save(made)
    repo.commit("Charge for shipping", "2026-03-02T11:00:00Z", shipping=FINAL, tax=TAX)
    made.ship()
    yield made
    made.stop()
    server.drop(login)


def test_review_and_blame_take_it_for_one_conversation(ada, monkeypatch):
    monkeypatch.chdir(ada.home / "shop")
    review = ada.cli("review", "HEAD", "--json").json
    assert [hunk["checked"] for hunk in review["hunks"]] == ["passed", "passed"]
    assert "overwrites" not in ada.cli("review", "HEAD").out
    assert ada.cli("blame", "HEAD", "--json").json["total"] == 1


def test_the_repeated_responses_and_calls_are_the_first_sessions(ada):
    for table, count in (("usage", 3), ("calls", 2)):
        sql = f"SELECT count() AS n FROM {table} WHERE ref LIKE '%first000%'"
        assert ada.cli("sql", sql, "--json").json["rows"] == [{"n": count}]


def test_the_digest_lists_it_once_with_all_its_work(ada):
    [project] = ada.cli("digest", "--since", "2026-03-02", "--json").json["projects"]
    [entry] = project["sessions"]
    assert "second00" in entry["ref"] and entry["active_seconds"] == 7 * 60
    assert [file["path"] for file in entry["files"]] == ["shipping.py", "tax.py"]
    assert entry["cost_usd"] == ada.cli("stats", "--json").json["cost_usd"]


def test_recall_quotes_a_repeated_answer_once(ada):
    hits = ada.cli("recall", "courier parcel", "--json").json["hits"]
    assert [hit["answer"]["text"] for hit in hits] == [EXPLANATION]
