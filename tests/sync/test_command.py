"""`sync` as a user runs it, through a stand-in for ssh."""

import time

import pytest

from memhouse_engine.base.processes import wait_until
from memhouse_engine.house import deletion, schema
from memhouse_engine.ship.sync_timer import SyncTimer
from memhouse_engine.sync import background, registry, ssh, wire
from memhouse_engine.upkeep import repair
from tests.fixtures import claude_code
from tests.support.clones import clone
from tests.support.machines import install, script
from tests.sync.sessions import file, holds, names, ref, say, view

SECRET = "zq8Xv3LmT7wPk2Rb"


def sync(instance, *arguments):
    ran = instance.cli("sync", *arguments, "--json")
    assert ran.code == 0, ran.out + ran.err
    return ran.json


def test_one_command_sets_it_up_and_each_side_then_works_alone(laptop, box, network):
    claude_code.build(box.home)
    say(laptop, "mine", "About walruses")
    network.join(
        "box", box, profile=r"echo 'Welcome!'; printf 'memhouse-tui sync 9\n\377 no line end'; echo oops >&2"
    )

    asked = laptop.cli("sync", "me@box")
    assert asked.code == 1
    assert (
        "To box: 1 session" in asked.err and "shop (1)" in asked.err and "From box: 2 sessions." in asked.err
    )
    assert names(laptop) == {"mine"} and "mine" not in names(box)
    assert not registry.known_peers(laptop.settings.home) and not registry.known_peers(box.settings.home)

    first = sync(laptop, "me@box", "--yes")
    assert (first["sent"], first["received"], first["peers"][0]["name"]) == (1, 2, "box")
    assert view(laptop) == view(box)
    again = sync(laptop)
    assert (again["sent"], again["received"], again["syncs"][0]["round_trips"]) == (0, 0, 2)

    network.unplug("box")
    assert laptop.found("spilledtail") == [claude_code.FIRST] and box.found("walruses") == ["mine-session"]
    laptop.cli("resume", claude_code.FIRST, "--json")
    [staged] = (laptop.settings.home / "restore").rglob(f"{claude_code.FIRST}.jsonl")
    assert staged.read_bytes() == claude_code.path(box.home).read_bytes()

    say(laptop, "later", "While offline")
    away = laptop.cli("sync")
    assert away.code == 1 and "box cannot be reached" in away.out and "No route to host" in away.out
    status = laptop.cli("status")
    assert status.code == 0 and "box · synced just now · 1 to send" in status.out
    assert [peer["host"] for peer in box.cli("status", "--json").json["peers"]] == [laptop.settings.host]

    forgot = laptop.cli("forget", ref("mine"), "--yes", "--json").json
    assert forgot["peers"] == ["box"] and "box, until it has synced" in forgot["out_of_reach"][0]
    assert laptop.cli("redact", "--yes", "--json", input=SECRET).json["peers"] == ["box"]
    network.join("box", box)
    last = sync(laptop, "box")
    assert last["syncs"][0]["erased_there"] == 1 and not holds(box, "walruses")
    assert (last["peers"][0]["to_send"], last["peers"][0]["erasures_to_send"]) == (0, 0)

    assert sync(laptop, "--remove") == {"removed": "box", "peers": []}
    assert "Add one" in laptop.cli("sync").err and laptop.found("spilledtail")


def test_only_sends_the_pinned_repository_and_no_session_that_left_it(laptop, box):
    shop = str(clone(laptop.home / "src/shop", "https://example.com/acme/shop"))
    diary = str(clone(laptop.home / "diary", "https://example.com/ada/diary"))
    say(laptop, "work", "Checkout", cwd=shop)
    say(laptop, "private", "Dear diary", cwd=diary)
    say(laptop, "strayed", "Checkout again", cwd=shop)
    say(laptop, "strayed", "Dear diary", cwd=diary)
    first = laptop.cli("sync", "box", "--only", "project=shop", "--yes", "--json")
    assert first.json["sent"] == 1 and "Not sent of these: 1," in first.err

    say(
        laptop,
        "namesake",
        "Other",
        cwd=str(clone(laptop.home / "other/shop", "https://example.com/other/shop")),
    )
    say(laptop, "new", "More work", cwd=shop)
    say(laptop, "work", "Dear diary", cwd=diary)
    laptop.cli("mark", ref("private"), "--note", "Dear diary")
    laptop.cli("saved", "mine", "Dear diary")
    assert sync(laptop, "box")["sent"] == 1
    assert names(box) == {"work", "new"} and not holds(box, "Dear diary") and not view(box)["marks"]

    # What this machine chose to send holds when the other one calls.
    assert sync(box, "laptop", "--yes")["received"] == 0
    assert laptop.cli("sync", "box", "--everything").code == 1
    assert not any(peer.error for peer in registry.known_peers(laptop.settings.home))

    # `work` has entered another repository. Only --only takes it back, and only once the user agrees.
    assert "take back" not in laptop.cli("sync", "box", "--pull", "--yes").err
    asked = laptop.cli("sync", "box", "--only", "project=example.com/acme/shop")
    assert "To take back from box, as no longer chosen: 1 session" in asked.err
    assert names(box) == {"work", "new"}
    assert (
        sync(laptop, "box", "--only", "project=example.com/acme/shop", "--yes")["syncs"][0]["withdrawn"] == 1
    )
    assert names(box) == {"new"}


def two_projects(instance):
    for name in ("shop", "payroll"):
        say(instance, name, f"About the {name}", cwd=str(instance.home / name))


def test_a_scope_follows_the_machine_to_another_address_and_past_its_removal(laptop, box, network):
    two_projects(laptop)
    sync(laptop, "box", "--yes")
    sync(laptop, "--remove", "box")
    refused = box.cli("sync", "laptop", "--yes")
    assert refused.code == 1 and "`memhouse-tui sync box` there" in refused.err

    assert sync(laptop, "box", "--only", "project=shop", "--yes")["syncs"][0]["withdrawn"] == 1
    sync(laptop, "--remove", "box")
    network.join("box.lan", box)
    [peer] = sync(laptop, "me@box.lan", "--yes")["peers"]
    assert (peer["address"], peer["sends"]) == ("me@box.lan", "project=shop")
    assert sync(box, "laptop", "--yes")["received"] == 0 and names(box) == {"shop"}


def test_a_scope_is_saved_for_a_peer_that_cannot_be_called(laptop, box, network):
    sync(laptop, "box", "--yes")
    two_projects(box)
    [caller] = registry.known_peers(box.settings.home)
    sync(box, "--remove")
    assert laptop.cli("sync").code == 1
    assert sync(box, caller.name, "--only", "project=shop", "--yes")["peers"][0]["sends"] == "project=shop"

    say(laptop, "mine", "Dear diary")
    network.unplug("box")
    away = laptop.cli("sync", "box", "--pull", "--yes")
    assert away.code == 1 and "Saved: box is sent nothing" in away.err
    network.join("box", box)
    sync(laptop)
    assert (names(laptop), names(box)) == ({"shop", "mine"}, {"shop", "payroll"})


def test_another_machine_at_a_known_address_gets_no_more_than_was_agreed(laptop, box, network, machine):
    two_projects(laptop)
    sync(laptop, "box", "--only", "project=shop", "--yes")
    fresh = network.join("box", machine("fresh"))
    assert [peer["host"] for peer in sync(laptop)["peers"]] == [fresh.settings.host]
    assert names(fresh) == {"shop"}

    network.join("box", box)
    assert f"now says that it is {box.settings.host}" in laptop.cli("sync").out


@pytest.mark.parametrize(
    "address",
    ["-oProxyCommand=touch x", "me@-oFoo", "box; touch x", "$(touch x)", "a b", "box\n", "`x`@box", ""],
)
def test_an_address_is_never_an_option_or_shell_code(laptop, network, address):
    ran = laptop.cli("sync", "--yes", "--", address)
    assert ran.code == 2 and "is not the name of a machine" in ran.err and not network.calls


@pytest.mark.parametrize(
    "address", ["box", "ada@example.com@10.0.0.2", "ssh://me@box.lan:2222", "me@fe80::1%en0"]
)
def test_what_ssh_takes_is_an_address(address):
    assert ssh.check_address(address) == address


def test_a_missing_old_or_new_program_there_says_what_to_run(laptop, box):
    program = box.home / ".local/bin/memhouse-tui"
    newer = wire.GREETING.replace(b"sync 1 ", b"sync 2 ").decode().replace("\0", r"\000")
    for text, said in (
        ("""echo "Error: No such command 'sync'." >&2; exit 2""", "`memhouse-tui update` there"),
        (f"printf '{newer}'", "`memhouse-tui update` here"),
        ("exit 127", "`pipx install .`"),
    ):
        script(program, f"#!/bin/sh\n{text}\n")
        ran = laptop.cli("sync", "box", "--yes")
        assert ran.code == 1 and said in ran.err
    program.unlink()
    install(box, ".local/share/uv/tools/memhouse-tui/bin")
    assert sync(laptop, "box", "--pull", "--yes")["peers"][0]["sends"] == "nothing"


def test_the_daemon_syncs_unattended_and_backs_off_in_silence(laptop, box, network):
    sync(laptop, "box", "--yes")
    say(box, "theirs", "On the box")
    assert laptop.cli("start").code == 0
    assert wait_until(lambda: names(laptop) == {"theirs"}, 120)
    log = laptop.settings.home / "shipper.log"
    assert wait_until(lambda: "Synced with box: 0 sent, 1 received" in log.read_text(), 120)
    laptop.stop()
    assert "BatchMode=yes" in network.calls[-1]

    network.unplug("box")
    say(laptop, "mine", "Offline")
    laptop.ship()
    calls = len(network.calls)
    waits = []
    for _ in range(2):
        [peer] = registry.known_peers(laptop.settings.home)
        began = time.time()
        assert background.run(laptop.settings, max(peer.retry_at, began))[0].error
        [peer] = registry.known_peers(laptop.settings.home)
        assert not background.run(laptop.settings, peer.retry_at - 1)
        waits.append(peer.retry_at - began)
    assert len(network.calls) == calls + 2 and waits[0] >= 30 and waits[1] >= 60 and peer.to_send == 1


def test_the_timer_is_early_after_a_write_and_at_once_after_an_erasure(laptop, monkeypatch):
    started = []
    monkeypatch.setattr("memhouse_engine.ship.sync_timer.spawn", lambda *_, **__: started.append(now))
    timer = SyncTimer(lambda: now)
    home = laptop.settings.home
    for now, last_write in [(990, 1), (1000, 1), (1299, 1), (1300, 1), (1330, 2), (1360, 2), (1361, 2)]:
        if now == 1000:
            registry.save(home, registry.KnownPeer(address="box", policy=registry.Policy()))
        if now == 1361:
            (home / "erasures.json").write_text("[]")
        timer.tick(laptop.settings, last_write)
    assert started == [1000, 1300, 1360, 1361]


def test_repair_mends_from_a_peer_what_no_file_has(laptop, box):
    say(laptop, "deleted", "About walruses")
    say(laptop, "stays", "Still here")
    say(box, "theirs", "On the box")
    sync(laptop, "box", "--yes")
    file(laptop, "deleted").unlink()
    sync(laptop)
    before = view(laptop)
    lost = [(ref("deleted"),), (ref("theirs"),)]
    deletion.delete(laptop.house, schema.UNITS, ["source"], lost)
    deletion.delete(laptop.house, schema.PARTS, ["ref"], lost)
    done = repair.repair(laptop.house, repair.survey(laptop.house))
    assert (done.from_peers, done.lost) == (2, [])
    assert view(laptop) == before == view(box)


def test_a_machine_that_is_only_called_is_mended_by_the_next_sync(laptop, box):
    say(laptop, "mine", "About walruses")
    sync(laptop, "box", "--yes")
    deletion.delete(box.house, schema.UNITS, ["source"], [(ref("mine"),)])
    assert box.cli("doctor", "--repair", "--yes").code == 1
    sync(laptop)
    assert box.cli("doctor", "--repair", "--yes").code == 0 and view(box) == view(laptop)
