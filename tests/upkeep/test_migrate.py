"""The migration under kills, a full disk, damage and late writers, and as a server's readers see it."""

import json
import time

import pytest

from memhouse_engine.base.files import save_state
from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.keeper import Keeper
from memhouse_engine.bundled.migration_process import MigrationState, StillMigrating, waiting_at_most
from memhouse_engine.bundled.roster import Roster
from memhouse_engine.connect.connection import open_house
from memhouse_engine.editors import editor
from memhouse_engine.house import policies, resolved, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import House, outdated_owners, table_formats
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.teams import administrators
from memhouse_engine.teams.pinning import pinned
from memhouse_engine.teams.server import statements
from memhouse_engine.upkeep.migration import bundled as whole_house
from memhouse_engine.upkeep.migration import format1, member
from memhouse_engine.upkeep.migration.command import migrate
from memhouse_engine.upkeep.migration.tables import TableCopy
from tests.fixtures import codex
from tests.fixtures.claude_code import path
from tests.support.editing import Repo, Script
from tests.support.team import Team
from tests.teams.sessions import ok
from tests.upkeep import frozen
from tests.upkeep.houses import definitions

FORMAT_1_SHARED = ("sessions", "session_parts", "calls", "usage")


class Killed(BaseException):
    pass


def die_after(patch, owner, name, word=""):
    """Be killed after the first call of a function that has the word among its arguments."""
    function = getattr(owner, name)

    def call(*arguments, **named):
        result = function(*arguments, **named)
        if word in str(arguments):
            raise Killed
        return result

    patch.setattr(owner, name, call)


def thawed(instance, server):
    """Give an instance ada's format 1 tables, and return them as a house that is not checked."""
    name = instance.env["MEMHOUSE_USER"]
    frozen.build_team_tables(server.admin, instance.settings.database, {"ada": name})
    return House(instance.settings, server.admin, name)


def contents(house):
    """Read every table's current rows, less what tells when or by which run a row was written."""
    return {
        name: house.client.raw(
            f"SELECT * EXCEPT (written) FROM {home}.{name} FINAL ORDER BY ALL",
            "TSV",
        )
        for home, name in house.formats()
        if not name.endswith(("_events", "_access"))
    }


def test_killed_at_any_step_it_is_finished_by_the_next_run(instance, elsewhere, server, monkeypatch):
    house = thawed(instance, server)
    steps = [
        "_vectors` MODIFY COMMENT",
        "_sessions_migrating` (",
        "_calls_migrating` (ref",
        "_sessions_migrating` MODIFY COLUMN user_id LowCardinality(String) MATERIALIZED",
        "EXCHANGE TABLES",
        "_sessions_migrating` SYNC",
        "EXCHANGE TABLES",
        "_meta` MODIFY COMMENT",
        "_marks` MODIFY COMMENT",
    ]
    command = Client.command

    def die_after_the_step(client, sql, *rest, **named):
        command(client, sql, *rest, **named)
        if steps and steps[0] in sql:
            del steps[0]
            raise Killed

    monkeypatch.setattr(Client, "command", die_after_the_step)
    while steps:
        with pytest.raises(Killed):
            migrate(instance.settings)
        assert set(house.formats().values()) == {1, 2}, "both versions refuse it"
    migrate(instance.settings)

    undisturbed = thawed(elsewhere, server)
    migrate(elsewhere.settings)
    assert contents(house) == contents(undisturbed)
    assert definitions(instance) == definitions(elsewhere)


def test_a_failure_leaves_the_house_to_the_older_version(instance, server, monkeypatch):
    house = thawed(instance, server)
    before = contents(house)
    command = Client.command
    run = TableCopy.run

    def lose_rows(client, sql, *rest, **named):
        command(client, f"{sql} LIMIT 1" if sql.startswith("INSERT") else sql, *rest, **named)

    def write_meanwhile(copy, on_bytes):
        run(copy, on_bytes)
        command(house.client, f"INSERT INTO {house.table(schema.SESSIONS)} (ref) VALUES ('late')")

    failures = [
        ("MB of disk space; 1 MB are free", (member, "free_bytes", lambda _: 1 << 20)),
        ("differs from it", (Client, "command", lose_rows)),
        ("was written to while it was copied", (TableCopy, "run", write_meanwhile)),
    ]
    for message, fault in failures:
        assert contents(house) == before
        with monkeypatch.context() as patch:
            patch.setattr(*fault)
            assert message in instance.cli("migrate").err
        assert set(house.formats().values()) == {1}
    ok(instance.cli("migrate"))
    assert ("late",) in instance.select("ref", "sessions")


def as_format_1(instance):
    """Replace an instance's tables with format 1's, holding the same rows as far as those have columns."""
    client = instance.house.client
    database = instance.settings.database
    name = instance.house.member
    for home in (database, f"{database}_archive"):
        client.command(f"RENAME DATABASE {home} TO {home}_new")
    frozen.build_team_tables(client, database, {"dee": name})
    for home, table in instance.house.formats():
        columns = ", ".join(
            client.column(
                str,
                f"SELECT name FROM system.columns WHERE database IN ('{home}', '{home}_new')"
                f" AND table = '{table}' AND name != 'user_id' GROUP BY name HAVING count() = 2",
            )
        )
        values = columns.replace("manifest", "replaceRegexpOne(manifest, ',\"checkouts\".*', '}')")
        if columns:  # Format 2 has no table of vectors.
            client.command(f"INSERT INTO {home}.{table} ({columns}) SELECT {values} FROM {home}_new.{table}")
    for home in (database, f"{database}_archive"):
        client.command(f"DROP DATABASE {home}_new")


@pytest.fixture
def shop(instance):
    """A shipped session that works in two repositories on this disk, and one whose subfolder is gone."""
    shop, lib = (Repo(instance.home / "src" / name) for name in ("shop", "lib"))
    shop.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    lib.commit("Start", "2026-03-01T09:00:00Z", util="")
    work = Script("work", shop.folder).ask("Fix the Café").write("cart.py", "TAX = 1\n")
    work.run(f"cat {lib.folder}/util.py").run("pytest", "1 passed").say("Fixed.").save(instance)
    (shop.folder / "build").mkdir()
    Script("deep", shop.folder / "build").ask("Clean up").save(instance)
    codex.build(instance.home)
    instance.ship()
    (shop.folder / "build").rmdir()
    return work


def test_a_migrated_house_holds_what_a_fresh_ship_does(instance, shop):
    fresh = contents(instance.house)
    as_format_1(instance)
    ok(instance.cli("migrate"))
    migrated = contents(instance.house)
    assert b"github.com/acme/shop" in fresh[f"{instance.house.member}_sessions"]
    for name, rows in fresh.items():
        assert migrated[name].splitlines() == rows.splitlines()
    assert instance.ship(full=True).sessions == instance.cli("rederive", "--json").json["sessions"] == 0


def test_what_only_a_rederive_masked_stays_masked_though_the_reader_has_changed(instance, monkeypatch):
    badge = "Zq7vK2mX9pL4wR8tB3nY"
    script = Script("badge", "/src/shop").ask("Hello").ask(f"My badge {badge} is lost")
    script.write("door.txt", f"open to {badge}\n").say("Done.").save(instance)
    instance.ship()
    (patterns := instance.settings.home / "secrets.conf").write_text(r"mask Zq7\w+")
    ok(instance.cli("rederive"))
    patterns.unlink()
    as_format_1(instance)
    derive = editor("claude-code").derive

    def with_one_more_part(capture):
        capture.session().notice("Welcome", None)
        derive(capture)

    monkeypatch.setattr(editor("claude-code"), "derive", with_one_more_part)
    ok(instance.cli("migrate"))
    house = instance.house
    for table in (schema.PARTS, schema.CALLS, schema.TURNS, schema.CHANGES):
        live = house.client.raw(
            f"SELECT t.* FROM {resolved.live(house, house.member, table)}", "TSV"
        ).decode()
        assert "[masked:custom]" in live
        assert badge not in live


def test_a_host_finds_the_repositories_that_the_migrating_host_could_not(instance, second_host, shop):
    as_format_1(instance)
    ok(second_host.cli("migrate"))
    path(instance.home, shop.id).unlink()
    for checkpoints in instance.settings.home.glob("checkpoints.db*"):
        checkpoints.unlink()
    where = f"WHERE ref = '{shop.ref}'"
    assert instance.select("repository", "sessions", where) == [(f"folder:{shop.folder}",)]
    instance.ship()
    assert instance.select("repository, epoch", "sessions", where) == [("github.com/acme/shop", 0)]


def test_a_ship_derives_again_what_an_older_reader_read_though_its_file_is_gone(instance, shop, monkeypatch):
    path(instance.home, shop.id).unlink()
    instance.ship()
    reader = editor("claude-code")
    derive = reader.derive

    def better(capture):
        derive(capture)
        capture.session().facts.title = "Read anew"

    monkeypatch.setattr(reader, "derive", better)
    monkeypatch.setattr(reader, "revision", reader.revision + 1)
    instance.ship()
    assert instance.select("title, gone", "sessions", f"WHERE ref = '{shop.ref}'") == [("Read anew", True)]


def test_a_damaged_bundled_house_is_migrated_even_if_killed_and_is_healed_from_its_archive(bundled):
    folder = HouseFolder(bundled.settings.home)
    folder.create_identity()
    with Keeper(bundled.settings).engine(Roster(), time.time()) as engine:
        frozen.build_team_tables(engine.admin, "mem", {"ada": "ada"})
        [part] = engine.admin.column(str, "SELECT path FROM system.parts WHERE table = 'ada_session_parts'")
    data = folder.path / part / "data.bin"
    data.write_bytes(bytes(data.stat().st_size))

    opening = bundled.spawn("recent")
    assert wait_until(lambda: folder.migration.pid() and "copying" in state_of(folder), 120)
    folder.migration.stop()
    assert "The migration was interrupted" in opening.communicate()[1]
    assert len(bundled.found("缓存")) == 1
    assert list(folder.path.rglob("detached/*/data.bin")), "the damaged part is kept"


def test_killed_while_its_shares_are_converted_the_bundled_house_ends_with_the_same(bundled, monkeypatch):
    frozen.build_team(bundled)
    folder = HouseFolder(bundled.settings.home)
    stored = format1.read_roster(folder).shares
    steps = [(whole_house, "pinned"), (whole_house, "write_private"), (member.MemberMigration, "finish")]
    with Keeper(bundled.settings).engine(Roster(), time.time()) as engine:
        for step in steps:
            with monkeypatch.context() as patch, pytest.raises(Killed):
                die_after(patch, *step)
                whole_house.migrate_house(bundled.settings, engine.admin)
            assert outdated_owners(table_formats(engine.admin, "mem")), "so the keeper lets nobody in"
        whole_house.migrate_house(bundled.settings, engine.admin)
        houses = [House(bundled.settings, engine.admin, share.owner) for share in stored]
        expected = [
            pinned(house, share, same_names=True) for house, share in zip(houses, stored, strict=True)
        ]
    assert Roster.load(folder).shares == expected
    assert any(share.pins.repositories for share in expected)
    assert not format1.roster_file(folder).exists()


def state_of(folder):
    return folder.migration_file.read_text() if folder.migration_file.exists() else ""


def test_an_agent_is_told_of_a_migration_and_does_not_wait_for_it(bundled, caplog):
    folder = HouseFolder(bundled.settings.home)
    with folder.keeper.hold(), folder.migration.hold():
        save_state(folder.migration_file, MigrationState(0.4, "copying"))
        with waiting_at_most(0), pytest.raises(StillMigrating, match="40%"):
            open_house(bundled.settings)
    assert not caplog.records


def add_format_1_member(team, name):
    """Give `name` ada's frozen tables, the right to delete of the earliest versions, and two shares."""
    client = team.admin.client
    frozen.build_team_tables(client, team.database, {"ada": name})
    team.passwords[name] = "an-old-password"
    client.command(statements.create_user(team._account(name)))
    for home, table in team.admin.formats():
        if table.startswith(f"{name}_"):
            client.command(f"GRANT SELECT, INSERT, ALTER DELETE ON `{home}`.`{table}` TO `{name}`")

    def share(reader, **scope):
        return json.dumps({"owner": name, "reader": reader, "scope": scope})

    ledger = Ledger(client, team.database, name)
    ledger.clear()
    ledger.publish(
        {
            "share:bob": share("bob", project=["diary"]),
            "share:cy": share("cy", session=["(update memhouse-tui to see this share)"]),
            "exact:cy": share("cy", without={"project": ["shop", "diary"]}),
            "share:dee": share("dee"),  # It was never granted.
        }
    )
    conditions = {name: "1", "bob": "project IN ('diary')", "cy": "NOT (project IN ('shop', 'diary'))"}
    for suffix in FORMAT_1_SHARED:
        table = f"`{team.database}`.`{name}_{suffix}`"
        for reader, condition in conditions.items():
            client.command(policies.show(table, reader, condition))
            client.command(f"GRANT SELECT ON {table} TO `{reader}`")


def test_on_a_server_readers_never_see_more_than_before(tmp_path, monkeypatch):
    team = Team(tmp_path, "bob", "cy", "dee", stand_in=True)

    def visible(reader):
        tables = (table for table in schema.TABLES if table.shared)
        answers = [
            team.ask(reader, f"SELECT DISTINCT ref FROM {team.table('old', table)}") for table in tables
        ]
        return {ref for status, text in answers if status == 200 for ref in text.split()}

    def watched(function):
        def call(*arguments, **named):
            function(*arguments, **named)
            assert all(visible(reader) <= refs for reader, refs in before.items())

        return call

    try:
        add_format_1_member(team, "old")
        old = team.log_in(team.instance("old"), "old")
        before = {reader: visible(reader) for reader in ("bob", "cy", "dee")}
        assert [len(refs) for refs in before.values()] == [1, 1, 0]
        assert "--admin-user" in old.cli("migrate").err

        monkeypatch.setattr(
            member.MemberMigration, "replace_tables", watched(member.MemberMigration.replace_tables)
        )
        monkeypatch.setattr(statements, "give", watched(statements.give))
        for step in (statements, "run", "_sessions` FOR SELECT"), (Ledger, "publish", "share:cy"):
            with monkeypatch.context() as patch, pytest.raises(Killed):
                die_after(patch, *step)
                migrate(team.ada.settings, team.admin)
            assert all(visible(reader) <= refs for reader, refs in before.items())
        assert [m["member"] for m in ok(team.ada.cli("migrate", "--json")).json["members"]] == ["old"]
        assert {reader: visible(reader) for reader in before} == before
        assert team.rows("bob", f"SELECT ask FROM {team.table('old', schema.TURNS)}") == ["Dear diary"]
        assert team.ada.cli("migrate", "--json").json["members"] == []
        assert team.denied("old", f"ALTER TABLE {team.table('old', schema.PARTS)} DELETE WHERE 1")
        assert administrators.access_faults(old.house) == administrators.access_faults(team.ada.house) == []
        assert len(old.found("缓存")) == 1
        ok(old.cli("forget", "diary", "--yes"))
    finally:
        team.stop()
