"""The Sharing and Invites panes and the set-up screen, driven by keys."""

from textual.events import Key

from memhouse_engine.house import plan, schema
from memhouse_engine.ship.shipper import ship
from memhouse_engine.teams.invites import read_login
from memhouse_engine.teams.server import statements
from tests.support.app import using
from tests.support.instance import Instance
from tests.teams.sessions import bundled_only, write_session


async def fill(user, /, **fields):
    for id, text in fields.items():
        user.app.screen.query_one(f"#{id}").focus()
        await user.press("end", "ctrl+u")
        await user.type(text)


async def test_building_changing_and_revoking_a_share(team):
    pat, sql = team["pat"], f"SELECT DISTINCT native_id FROM {team.table('pat', schema.SESSIONS)}"
    write_session(pat.home, "one", "/work/[b]a,b"), write_session(pat.home, "two", "/work/shut")
    write_session(pat.home, "three", "/work/shut", text="zebra")
    pat.ship()
    async with using(pat, "Sharing") as user:
        assert "Nobody. n shares some or all" in user.text
        await user.press("n")
        await user.sees("3 of 3 sessions, and future ones")
        await user.type("dee")
        await user.press("down", "ctrl+l")
        assert "shut  2 sessions" in user.text
        await user.press("down", "enter")
        await user.sees("1 of 3 sessions")
        assert '"[b]a,b"' in user.text
        assert "About one" in user.text
        await fill(user, since="whenever")
        await user.sees("is not a time")
        await fill(user, since="")
        await user.press("enter")
        await user.sees("dee will read 1 of 3 sessions")
        await user.press("enter")
        assert "Share sessions" in user.text, "Enter alone is No"
        assert team.denied("dee", sql)

        await fill(user, project="", session="one")
        await user.press("enter", "y")
        await user.sees("dee now reads 1 session.")
        assert team.rows("dee", sql) == ["one"]
        await user.press("enter")
        await user.sees("claude-code:one")
        await user.press("escape")

        await user.go("Search")
        await user.type("zebra")
        await user.press("enter", "s")
        await user.sees("claude-code:three")
        await user.type("dee")
        await user.press("enter")
        await user.sees("dee will read 2 of 3 sessions")
        assert "Widen the share with dee?" in user.text
        await user.press("n", "escape")

        await user.press("d", "enter")
        assert team.rows("dee", sql) == ["one"]
        await user.press("d", "y")
        await user.sees("dee no longer reads your sessions.")
        assert team.denied("dee", sql)


async def test_inviting_joining_and_removing(team, tmp_path):
    newcomer = team.instance("zed")
    newcomer.env["MEMHOUSE_URL"] = team.url  # With no user, so that it is not set up.
    for project in ("shop", "diary"):
        write_session(newcomer.home, project, f"/work/{project}", f"2026-04-0{len(project)}")
    ship(newcomer.settings.as_home())
    async with using(team.ada, "Invites", folder=tmp_path) as user:
        assert team.url in user.text
        await user.press("n")
        await user.type("zed")
        await fill(user, url="http://localhost:1")
        await user.press("enter")
        await user.sees("leads to whichever machine")
        await fill(user, url=team.url)
        await user.press("down", "down", "space", "enter")
        await user.sees("Invite zed?")
        await user.press("enter")
        assert list(tmp_path.iterdir()) == []
        await user.press("enter", "y")
        await user.sees("zed is invited until")
        first = read_login(tmp_path / "invite-zed.env")[0]

        await user.press("ctrl+end")
        assert user.app.pane.table.selected.name == "zed"
        await user.press("r", "up", "up", "space", "enter")
        await user.sees("The old file stops working.")
        await user.press("y")
        assert team.ask("zed", "SELECT 1", first.password)[0] != 200

    async with using(newcomer, folder=tmp_path) as user:
        await user.sees("Take up an invitation")
        await user.press("enter")
        await user.sees("invite-zed.env")
        await user.press("enter", "y")
        await user.sees("[ ] shop")
        await user.press("end", "space")
        assert ("[x] shop" in user.text, "[ ] diary" in user.text) == (True, True)
        await user.press("enter")
        await user.sees(f"You are zed at {team.url}.")
        assert not (tmp_path / "invite-zed.env").exists()
    assert team.admin.client.column(str, f"SELECT project FROM {team.table('zed', schema.SESSIONS)}") == [
        "shop"
    ]
    newcomer.stop()

    async with using(team.ada, "Invites") as user:
        await user.press("ctrl+end")
        assert "re-issue" not in user.text
        await user.press("d", "y")
        await user.sees("removed, tables kept")


@bundled_only
async def test_a_member_of_a_bundled_house_is_sent_to_its_owner(team):
    async with using(team["eve"], "Invites") as user:
        await user.sees("You are not this house's administrator. Its owner invites")
        await user.press("n", "d")
        assert len(user.app.screen_stack) == 1


async def test_a_member_of_a_server_is_offered_the_sql(instance, tmp_path):
    assert instance.house
    async with using(instance, "Invites", folder=tmp_path) as user:
        await user.sees("You are not this house's administrator. n writes")
        await user.press("n")
        await fill(user, name="amy", url="https://house.example")
        await user.press("enter", "y")
        await user.sees("CREATE USER `amy`")
        await user.press("y")
        login = read_login(tmp_path / "invite-amy.env")[0]
        assert plan.digest_of(login.password) in user.app.clipboard

        await user.press("a")
        await fill(user, user=instance.house.member, password="wrong")
        await user.press("enter")
        await user.sees("refused the login")
        await fill(user, password=instance.env["MEMHOUSE_PASSWORD"])
        assert instance.env["MEMHOUSE_PASSWORD"] not in user.text
        await user.press("enter")
        await user.sees("Members reach this house at")


async def test_keys_that_arrive_in_one_burst_reach_the_field_that_they_were_typed_for(team):
    async with using(team.ada, "Invites") as user:
        await user.press("n")
        for key, character in [("z", "z"), *[("down", None)] * 3, ("space", " ")]:
            user.app.post_message(Key(key, character))
        await user.sees("[x] They are on this machine")
        assert user.app.screen.text("name") == "z"
        submitted = []
        form = user.app.screen
        form.action_submit = lambda: submitted.append(form.text("name"))
        for key, character in [*[("up", None)] * 3, ("o", "o"), ("e", "e"), ("enter", "\r")]:
            user.app.post_message(Key(key, character))
        await user.settle()
        assert submitted == ["zoe"]


async def test_setting_up_with_a_login(instance, tmp_path):
    url, name, password, db = (instance.env[f"MEMHOUSE_{key}"] for key in ("URL", "USER", "PASSWORD", "DB"))
    fresh = Instance(tmp_path / "fresh", MEMHOUSE_URL=url)
    async with using(fresh) as user:
        await user.sees("MEMHOUSE_USER is not")
        await user.press("down", "enter")
        await fill(user, user="dee", password="wrong", database=db)
        await user.press("ctrl+y")
        assert statements.USER_NAME_SETTING in user.app.clipboard
        await fill(user, user=name)
        await user.press("enter", "y")
        await user.sees("refused the login")
        assert fresh.settings.saved == {}
        await fill(user, password=password)
        await user.press("enter", "y")
        await user.sees("What goes to the team's house?")
        await user.press("enter")
        await user.sees(f"You are {name} at")
        del fresh.env["MEMHOUSE_URL"]
        assert fresh.cli("whoami", "--json").json["database"] == db
    fresh.stop()
