"""The standalone back end's SQL, as text. `test_server.py` runs it."""

import re
from xml.etree import ElementTree

import pytest

from memhouse_engine.bundled.config import users_xml
from memhouse_engine.bundled.folder import Identity
from memhouse_engine.errors import HouseError, MemhouseError
from memhouse_engine.house import plan, schema
from memhouse_engine.house.plan import Account, Share
from memhouse_engine.house.scope import Pins, Scope, Selection
from memhouse_engine.teams import invites, members
from memhouse_engine.teams.server import ServerAdministrator, inspection, statements
from tests.support.instance import Instance
from tests.teams.sessions import HOSTILE

DIGEST = plan.digest_of("unused")
SCOPE = Scope(("codex:1",), (HOSTILE,), ("/a", "/b"), ("h",), ("codex",), 1, 2, Selection(folder=("/a/x",)))


def formatted(client, sql):
    return client.column(str, "SELECT formatQuerySingleLine({sql:String})", {"sql": sql})[0]


def test_filters_come_off_after_grants():
    verbs = [statement.split()[0] for statement in statements.revoke("mem", "amy", "bob")]
    assert verbs == ["REVOKE"] * len(plan.SHARED) + ["DROP"] * (len(plan.SHARED) + 1)


def test_a_table_that_is_not_ours_is_never_granted(server, instance):
    admin = ServerAdministrator(server.admin, instance.settings.database)
    admin.client.command(f"CREATE DATABASE {admin.database}")
    admin.client.command(f"CREATE TABLE {admin.database}.amy_usage (salary UInt32) ENGINE = Memory")
    with pytest.raises(MemhouseError, match="did not make it"):
        members.check_tables(admin, "amy")


def test_both_back_ends_render_the_same_grants_and_filters():
    shares = [
        Share("amy", "bob", SCOPE, 1_800_000_000, Pins(("github.com/a/b",))),
        Share("bob", "amy", Scope()),
    ]
    xml = users_xml(Identity("amy", "", "", ""), "mem", [Account("bob", DIGEST)], shares)
    users = [user for user in ElementTree.fromstring(xml).find("users") if user.tag in ("amy", "bob")]
    sql = [statement for name in ("amy", "bob") for statement in statements.equip_member("mem", name)]
    for share in shares:
        sql += statements.set_filters("mem", share) + statements.grant_reading("mem", share)

    # Only behind the gate, which refuses a subquery in a delete, may a member delete.
    grants = {f"{q.text.replace(', ALTER DELETE', '')} TO `{u.tag}`" for u in users for q in u.iter("query")}
    # On a server each member does for themselves what the keeper does for them in a bundled house.
    self_service = re.compile(r".*(WITH GRANT OPTION|ROW POLICY ON|ALTER USER ON)")
    assert {s for s in sql if s.startswith("GRANT") and not self_service.match(s)} == grants
    filters = {(t.tag, t.findtext("filter"), user.tag) for user in users for t in user.find("databases/mem")}
    policy = re.compile(r"CREATE ROW POLICY .* ON `mem`\.`(\w+)` FOR SELECT USING (.*) TO `(\w+)`")
    policies = {match.groups() for match in map(policy.fullmatch, sql) if match}
    excluding = {each for each in policies if each[1].endswith("AS RESTRICTIVE")}
    assert [(table, user) for table, _, user in excluding] == [("amy_sessions", "bob")]
    assert policies - excluding == filters


def test_printed_sql_parses_and_holds_no_password(server, tmp_path):
    dba = Instance(tmp_path)
    invite = ("invite", "amy", "--url", "https://house.example", "--out", tmp_path, "--print-sql")
    scripts = [dba.cli(*invite).out]
    password = invites.read_login(tmp_path / "invite-amy.env")[0].password
    scripts.append(dba.cli("install", "--user", "amy", "--print-sql", MEMHOUSE_PASSWORD=password).out)
    for script in scripts:
        assert password not in script
        assert plan.digest_of(password) in script
        assert "ALTER DELETE" not in script
        parsed = [formatted(server.admin, sql) for sql in script.split(";\n")[:-1]]
        assert sum(sql.startswith("CREATE TABLE") for sql in parsed) == len(schema.TABLES)
    assert formatted(server.admin, dba.cli(*invite, "--reissue").out).startswith("ALTER USER amy")
    assert not dba.settings.home.exists(), "nothing was started or saved"
    with pytest.raises(HouseError):
        formatted(server.admin, "GRANT SELEKT ON mem.x TO amy")


def test_a_replicated_house_has_replicated_databases_and_tables(server, tmp_path):
    script = Instance(tmp_path).cli("install", "--user", "amy", "--print-sql", "--replicated").out
    made = [formatted(server.admin, sql) for sql in script.split(";\n") if "ENGINE" in sql]
    engines = [re.search(r"ENGINE = (\w+)", sql)[1] for sql in made]
    assert engines[:2] == ["Replicated", "Replicated"]
    assert engines[2:] == [re.match(r"\w+", f"Replicated{table.engine}")[0] for table in schema.TABLES]


def test_a_server_that_is_too_old_is_refused_before_anything_is_made(instance, server, tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "OLDEST_VERSION", (99, 10))
    url, user, db, password = (instance.env[f"MEMHOUSE_{name}"] for name in ("URL", "USER", "DB", "PASSWORD"))
    fresh = Instance(tmp_path / "fresh", MEMHOUSE_PASSWORD=password)
    ran = fresh.cli("install", "--url", url, "--user", user, "--db", db)
    assert re.search(r"runs ClickHouse \d+\.\d+.*needs 99.10 or later", ran.err)
    assert server.admin.column(int, f"EXISTS DATABASE {db}") == [0]
    assert fresh.settings.saved == {}
