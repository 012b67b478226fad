"""Different sessions with one id are both kept, and a moved or copied session counts once."""

import shutil

import pytest

from memhouse_engine.editors import REGISTRY
from memhouse_engine.ship.roots import roots_setting
from memhouse_engine.ship.shipper import Shipper
from memhouse_engine.upkeep.erase import forget
from tests.fixtures import goose
from tests.fixtures.claude_code import FIRST, append, assistant, user
from tests.support.readers import fixture, write, write_jsonl, write_sqlite

PLAIN = f"claude-code:{FIRST}"


def file_in(instance, project):
    return instance.home / f".claude/projects/-src-{project}/{FIRST}.jsonl"


def session_in(instance, project, *words):
    return write_jsonl(file_in(instance, project), [user(word, cwd=f"/src/{project}") for word in words])


def sessions(instance):
    """Each session's text, by ref."""
    said = {}
    for ref, text in instance.select("ref, text", "parts", "ORDER BY ref, seq"):
        said[ref] = f"{said.get(ref, '')} {text}".strip()
    return said


def lose_checkpoints(instance):
    for file in instance.settings.home.glob("checkpoints.db*"):
        file.unlink()


def test_both_are_found_and_keep_their_refs_as_they_grow_move_and_go(instance):
    shop = session_in(instance, "shop", "apples", "more")
    blog = session_in(instance, "blog", "pears")
    assert instance.ship().sessions == 2
    [other] = sessions(instance).keys() - {PLAIN}
    assert sessions(instance) == {PLAIN: "apples more", other: "pears"}
    assert instance.cli("show", other, "--json").json["parts"][0]["text"] == "pears"

    append(blog, [user("and"), user("plums")])
    write(file_in(instance, "moved"), blog.read_bytes())
    blog.unlink()
    shop.unlink()
    lose_checkpoints(instance)
    session_in(instance, "wiki", "figs")
    assert instance.ship().gone == 1
    [third] = sessions(instance).keys() - {PLAIN, other}
    assert sessions(instance) == {PLAIN: "apples more", other: "pears and plums", third: "figs"}
    assert instance.select("max(epoch)", "sessions") == [(0,)]
    assert instance.ship(full=True).sessions == 0


def test_a_copy_counts_once_until_both_have_been_continued(instance):
    original = write_jsonl(file_in(instance, "shop"), [user("edit /src/shop/a.py"), assistant("done")])
    copy = write(file_in(instance, "store"), original.read_text().replace("/src/shop", "/src/store"))
    append(original, [user("left")])
    shipper = Shipper(instance.settings)
    assert shipper.sweep().sessions == 1

    append(copy, [user("right")])
    shipper.update([("claude-code", instance.home / ".claude")], [])
    shipper.close()
    assert sorted(text.split()[-1] for text in sessions(instance).values()) == ["left", "right"]
    assert instance.totals()["output"] == 100


def test_what_two_continued_copies_of_a_pi_session_share_counts_once(instance):
    fixture("pi").build(instance.home)
    instance.ship()
    totals, refs = instance.totals(), sessions(instance).keys()
    store = instance.home / ".pi/agent/sessions"
    original = next(store.rglob(f"*{next(iter(fixture('pi').WORDS))}.jsonl"))
    copy = write(store / "--copy--" / original.name, original.read_bytes())
    for file, text in ((original, "left"), (copy, "right")):
        append(file, [{"type": "message", "message": {"role": "user", "content": text}}])
    instance.ship()
    assert (instance.totals(), len(sessions(instance))) == (totals, len(refs) + 1)


def test_a_second_copy_of_every_editors_store_adds_nothing(instance):
    for name in REGISTRY:
        fixture(name).build(instance.home)
    instance.ship()
    before = sessions(instance).keys(), instance.totals()
    stores = {}
    for name, root in instance.select("DISTINCT editor, root", "sessions"):
        stores.setdefault(name, []).append(root)
    elsewhere = shutil.copytree(instance.home, instance.home.with_name("elsewhere"))

    def ship_from(*homes):
        for name, roots in stores.items():
            moved = [root.replace(str(instance.home), str(home)) for home in homes for root in roots]
            instance.env[f"MEMHOUSE_{roots_setting(name)}"] = ",".join(moved)
        instance.ship()
        return sessions(instance).keys(), instance.totals()

    assert ship_from(elsewhere) == before
    assert ship_from(instance.home, elsewhere) == before


def test_another_host_gives_them_the_same_refs(instance, second_host):
    session_in(instance, "shop", "apples", "more")
    session_in(instance, "blog", "pears")
    instance.ship()
    refs = sessions(instance).keys()
    shutil.copytree(instance.home, second_host.home, dirs_exist_ok=True)
    append(file_in(second_host, "blog"), [user("and"), user("plums")])
    second_host.ship()
    assert sessions(instance).keys() == refs
    assert sessions(instance)[PLAIN] == "apples more"


@pytest.mark.parametrize("forgotten", ["apples", "pears"])
def test_forgetting_one_leaves_the_other_and_lasts(instance, forgotten):
    session_in(instance, "shop", "apples")
    session_in(instance, "blog", "pears")
    instance.ship()
    kept = {ref: text for ref, text in sessions(instance).items() if text != forgotten}
    [ref] = sessions(instance).keys() - kept.keys()
    forget.forget(instance.house, forget.plan(instance.house, ref))
    lose_checkpoints(instance)
    instance.ship(full=True)
    assert sessions(instance) == kept


def test_two_databases_of_one_machine_may_use_the_same_ids(instance):
    roots = []
    for home in (instance.home / "one", instance.home / "two"):
        goose.build(home)
        database = next(home.rglob("sessions.db"))
        roots.append(str(database.parent))
    write_sqlite(database, "UPDATE sessions SET created_at = '2025-01-01 08:00:00';")
    instance.env["MEMHOUSE_GOOSE_ROOTS"] = ",".join(roots)
    instance.ship()
    counts = instance.select("count()", "sessions", "WHERE path LIKE '%.db' GROUP BY root")
    assert len(counts) == 2 and counts[0] == counts[1]
