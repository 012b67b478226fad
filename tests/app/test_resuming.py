from tests.fixtures import claude_code as claude
from tests.fixtures import zed
from tests.support.app import using
from tests.support.readers import write, write_jsonl


async def test_the_pane_puts_this_repository_first_and_copies_the_command(in_demo, demo):
    async with in_demo("Resume") as user:
        sessions = [entry.hit.session for entry in user.app.pane.sessions.entries]
        assert [session.project for session in sessions[:6]] == ["shop-api"] * 5 + ["storefront"]
        assert len({session.ref for session in sessions}) == len(sessions)
        assert "ready to resume" in user.lines[3]
        await user.press("end")
        assert user.app.pane.sessions.index == len(sessions) - 1
        await user.press("home", "y")
        assert (
            user.app.clipboard
            == f"cd {demo.user_home}/src/shop-api && claude --resume {sessions[0].native_id}"
        )
        await user.sees("Sent the command to the terminal's clipboard.")


async def test_an_archived_session_is_restored_by_its_command_and_run_only_after_a_yes(in_demo):
    async with in_demo() as user:
        await user.type("spring sale")
        assert "archived" in user.text and "restore from archive" in user.text
        await user.press("ctrl+y")
        assert "✗ transcript" in user.text
        assert user.app.clipboard == "", "a failed check is shown before anything is copied"
        await user.press("r")
        assert "These steps run first" in user.text
        await user.press("enter", "r")
        assert user.app.return_value is None, "Enter alone is No"
        await user.pilot.press("y")
        departure = user.app.return_value
        assert "files.sh" in departure.plan.command and departure.run


async def test_a_folder_that_is_gone_can_be_replaced(instance):
    write_jsonl(claude.path(instance.home), [claude.user("Go", cwd=str(instance.home / "gone"))])
    instance.ship()
    async with using(instance, "Resume") as user:
        assert "folder is gone" in user.text
        await user.press("enter")
        assert "✗ folder      ~/gone does not exist here" in user.text
        await user.press("d", "enter", "y")
        assert user.app.clipboard.endswith(f" && cd {instance.home} && claude --resume {claude.FIRST}")


async def test_an_editor_with_no_command_offers_the_export_and_a_hand_over(instance):
    zed.build(instance.home)
    write(instance.home / "bin/codex", "#!/bin/sh\n").chmod(0o700)
    instance.env["PATH"] = str(instance.home / "bin")
    instance.ship()
    async with using(instance) as user:
        await user.press("ctrl+r")
        assert "has no command" in user.text and "y copy" not in user.text
        await user.press("e", "enter")
        await user.sees("Wrote")
        assert len(list(instance.home.glob("zed-*.md"))) == 1

        await user.press("h")
        assert "[codex]" in user.text and "Carry on:" in user.text and "r run" in user.text
        await user.press("right")
        assert "claude is not on PATH" in user.text and "r run" not in user.text
        await user.press("left")
        await user.pilot.press("r")
        departure = user.app.return_value
        program, prompt = departure.plan.launch.argv
        assert departure.run and program == "codex" and prompt.endswith(str(departure.plan.file))


async def test_either_of_two_copies_can_be_taken(instance, second_host):
    start = claude.user("Go", cwd=str(instance.home))
    write_jsonl(claude.path(instance.home), [start])
    write_jsonl(claude.path(second_host.home), [start, claude.user("On", minute=5)])
    instance.ship()
    second_host.ship()
    async with using(instance, "Resume") as user:
        assert "went on elsewhere" in user.text
        await user.press("enter")
        assert "✗ latest" in user.text and "caught-up.sh" in user.app.screen.plan.command
        await user.press("o", "y")
        assert user.app.clipboard == f"cd {instance.home} && claude --resume {claude.FIRST}"
