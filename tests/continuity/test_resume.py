import json
import re
import shlex
import shutil
import subprocess

import pytest

from memhouse_engine.continuity import transcript_merge
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.editor import Command, NoCommand
from memhouse_engine.ship.roots import roots_setting
from tests.fixtures import GROWN
from tests.fixtures.claude_code import FIRST, SECOND, append, assistant, build, path, user
from tests.support.clones import clone
from tests.support.readers import fixture, read_fixture, write, write_jsonl

SECRET = "ghp_" + "aB3dE5" * 6


def install_editor(instance):
    """Put a stand-in for the editor on the PATH, which says where and how it was called."""
    program = write(instance.home / "bin/claude", '#!/bin/sh\necho "$PWD|$CLAUDE_CONFIG_DIR|$*"\n')
    program.chmod(0o755)
    instance.env["PATH"] = f"{program.parent}:/usr/bin:/bin"


def run(instance, command):
    install_editor(instance)
    return subprocess.run(
        command, shell=True, env=instance.env, text=True, capture_output=True, check=True
    ).stdout.strip()


def filed(instance, folder, id=FIRST):
    """Give the file in which Claude Code looks for a session of this folder."""
    return instance.home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(folder)) / f"{id}.jsonl"


@pytest.fixture
def went_on(instance, second_host):
    """The laptop's file of a session that holds a secret, and has since gone on in a server's folder."""
    file = filed(instance, instance.home)
    write_jsonl(
        file, [user(f"deploy with {SECRET}", cwd=str(instance.home)), assistant("deployed", minute=1)]
    )
    instance.ship()
    run(second_host, second_host.cli("resume", FIRST, "--folder", second_host.home).out)
    append(filed(second_host, second_host.home), [user("now the server part", minute=5)])
    second_host.ship()
    return file


def test_it_runs_in_the_folder_where_the_session_started(instance):
    folder = instance.home / "it's $HOME; here"
    folder.mkdir()
    write_jsonl(path(instance.home), [user("go", cwd=str(folder)), user("on", cwd="/elsewhere")])
    instance.ship()
    command = instance.cli("resume", FIRST[:6], "--json").json["command"]
    assert command == f"cd {shlex.quote(str(folder))} && claude --resume {FIRST}"
    assert run(instance, command) == f"{folder}||--resume {FIRST}"


def test_another_root_is_named_by_its_variable(instance):
    root = instance.home / "work/.claude"
    write_jsonl(path(root.parent), [user("go", cwd=str(instance.home))])
    instance.cli("ship", CLAUDE_CONFIG_DIR=str(root))
    assert run(instance, instance.cli("resume", FIRST).out) == f"{instance.home}|{root}|--resume {FIRST}"


def test_a_gone_session_is_copied_back_without_overwriting(instance):
    build(instance.home)
    path(instance.home).write_text(path(instance.home).read_text().replace("/src/shop", str(instance.home)))
    instance.ship()
    folder = path(instance.home).with_suffix("")
    original = path(instance.home).read_bytes()
    path(instance.home).unlink()
    shutil.rmtree(folder / "subagents")
    newer = write(folder / "tool-results/big.txt", "written since")

    resumed = instance.cli("resume", "a1b2c3d", "--json").json
    assert not path(instance.home).exists(), "memhouse itself never writes into the editor's store"
    assert run(instance, resumed["command"]).endswith(FIRST)
    assert path(instance.home).read_bytes() == original
    assert (folder / "subagents/agent-a1b2c3d.jsonl").exists()
    assert newer.read_text() == "written since"


def test_a_gone_session_that_was_cut_short_is_offered_whole_too(instance):
    lines = [user("go", cwd=str(instance.home)), assistant("done")]
    file = write_jsonl(filed(instance, instance.home), lines)
    whole = file.read_bytes()
    instance.ship()
    cut = write_jsonl(file, lines[:1]).read_bytes()
    instance.ship()
    assert instance.cli("resume", FIRST, "--json").json["standing"] is None, "it may have been rewound"
    file.unlink()
    ran = instance.cli("resume", FIRST, "--json")
    assert "longer copy in an earlier version" in ran.err
    for command, expected in (("command", cut), ("other_command", whole)):
        run(instance, ran.json[command])
        assert file.read_bytes() == expected
        file.unlink()


def test_a_store_that_no_longer_exists_is_not_restored_into(instance):
    old = instance.home / "old/.claude"
    write_jsonl(path(old.parent), [user("go", cwd=str(instance.home))])
    instance.cli("ship", CLAUDE_CONFIG_DIR=str(old))
    shutil.rmtree(old.parent)
    assert run(instance, instance.cli("resume", FIRST).out) == f"{instance.home}||--resume {FIRST}"
    assert path(instance.home).exists() and not old.exists()


def test_a_session_that_went_on_in_a_renamed_project_resumes_there(instance):
    old, new = instance.home / "shop", instance.home / "store"
    (new / "docs").mkdir(parents=True)
    write_jsonl(filed(instance, old), [user("go", cwd=str(old))])
    instance.ship()
    run(instance, instance.cli("resume", FIRST, "--folder", new).out)
    append(filed(instance, new), [user("on", cwd=str(new)), user("below", cwd=str(new / "docs"))])
    instance.ship()
    found = instance.cli("resume", FIRST, "--json").json
    assert (found["command"], found["ready"]) == (f"cd {new} && claude --resume {FIRST}", True)


def test_a_session_from_another_host_is_restored_into_this_ones_store(instance, second_host):
    build(second_host.home)
    second_host.ship()
    ran = instance.cli("resume", SECOND)
    assert "/src/shop does not exist here" in ran.err
    run(instance, instance.cli("resume", SECOND, "--folder", instance.home).out)
    restored = filed(instance, instance.home, SECOND)
    assert restored.read_bytes() == path(second_host.home, SECOND).read_bytes()
    assert not path(instance.home, SECOND).exists()


def test_an_ambiguous_id_lists_its_matches(instance):
    for id in ("abc-1", "abc-2"):
        write_jsonl(path(instance.home, id), [user(f"about {id}")])
    instance.ship()
    ran = instance.cli("resume", "claude:abc")
    assert (ran.code, ran.out) == (1, "")
    assert "claude-code:abc-1  about abc-1" in ran.err and "claude-code:abc-2" in ran.err


@pytest.mark.parametrize(("id", "folder"), [("--help", "/src"), ("ok", "/src/\x1b[2J"), ("ok", "/src\nrm x")])
def test_an_id_or_folder_that_could_act_is_refused(instance, id, folder):
    write_jsonl(path(instance.home, id), [user("go", cwd=folder)])
    instance.ship()
    ran = instance.cli("resume", f"claude-code:{id}")
    assert (ran.code, ran.out) == (1, "")


def test_every_editor_gives_its_command_or_says_why_not(instance):
    for name in REGISTRY:
        fixture(name).build(instance.home)
        for root in getattr(fixture(name), "ROOTS", ()):
            instance.env[f"MEMHOUSE_{roots_setting(name)}"] = str(instance.home / root)
    instance.ship()
    for name in REGISTRY.keys() - {"zoo-code"}:  # Its fixture's tasks are Roo Code's too, which keeps them.
        id, how = next(iter(fixture(name).WORDS)), editor(name).resume
        ran = instance.cli("resume", f"{name}:{id}")
        path = str(read_fixture(name, instance.home).sources[id].path)
        if isinstance(how, Command) and not how.opens(path):
            assert (ran.code, ran.out) == (1, "") and "not known to open" in ran.err, name
        elif isinstance(how, Command):
            argv = [word.replace("{id}", id).replace("{path}", path) for word in how.argv]
            assert ran.out.rstrip().endswith(shlex.join(argv)), name
        else:
            assert ran.code == 1
            assert ("has no command" if isinstance(how, NoCommand) else "has been verified") in ran.err


def test_a_stale_file_is_brought_up_to_date_and_keeps_its_secret(instance, second_host, went_on):
    before = went_on.read_bytes()
    ran = instance.cli("resume", FIRST, "--json")
    assert (ran.json["standing"], ran.json["ready"]) == ("behind", False) and "is behind" in ran.err
    assert went_on.read_bytes() == before
    run(instance, ran.json["command"])
    added = filed(second_host, second_host.home).read_bytes().splitlines(keepends=True)[-1]
    assert went_on.read_bytes() == before + added
    assert [file.read_bytes() for file in went_on.parent.glob("*.old-1")] == [before]

    append(went_on, [user("back on the laptop", minute=9)])
    after = went_on.read_bytes()
    subprocess.run(ran.json["command"], shell=True, env=instance.env, capture_output=True)
    assert went_on.read_bytes() == after, "the same command, run again from the shell's history"
    assert instance.cli("resume", FIRST, "--json").json["ready"]
    instance.ship()
    there = second_host.cli("resume", FIRST, "--folder", second_host.home, "--json").json
    run(second_host, there["command"])
    text = filed(second_host, second_host.home).read_text()
    assert "back on the laptop" in text and SECRET not in text


def test_diverged_copies_are_both_offered(instance, went_on):
    append(went_on, [user("meanwhile on the laptop", minute=3)])
    before = went_on.read_text()
    install_editor(instance)
    found = instance.cli("resume", FIRST, "--json").json
    assert found["standing"] == "diverged"
    assert found["command"] == f"cd {instance.home} && claude --resume {FIRST}"
    assert "--take" in instance.cli("resume", FIRST, "--run", "--yes").err
    assert instance.cli("resume", FIRST, "--take", "house").out.strip() == found["other_command"]
    run(instance, found["other_command"])
    text = went_on.read_text()
    assert SECRET in text and "the server part" in text and "meanwhile" not in text
    assert next(went_on.parent.glob("*.old-1")).read_text() == before


def test_records_that_are_no_messages_are_no_divergence(instance, went_on):
    append(went_on, [{"type": "last-prompt"}])
    instance.ship()
    assert instance.cli("resume", FIRST, "--json").json["standing"] == "behind"


def test_run_takes_the_steps_only_after_a_yes(instance, went_on):
    install_editor(instance)
    refused = instance.cli("resume", FIRST, "--run")
    assert refused.code == 1 and "--yes" in refused.err and "server part" not in went_on.read_text()
    out, _ = instance.spawn("resume", FIRST, "--run", "--yes").communicate()
    assert out.splitlines()[-1] == f"{instance.home}||--resume {FIRST}"
    assert "server part" in went_on.read_text()


def test_a_session_that_went_on_in_another_folder_here_is_not_resumed_stale(instance):
    other = instance.home / "other"
    other.mkdir()
    first = write_jsonl(filed(instance, instance.home), [user(f"use {SECRET}", cwd=str(instance.home))])
    instance.ship()
    run(instance, instance.cli("resume", FIRST, "--folder", other).out)
    assert filed(instance, other).read_bytes() == first.read_bytes()
    append(filed(instance, other), [user("over here", minute=4)])
    instance.ship()
    run(instance, instance.cli("resume", FIRST).out)
    assert first.read_bytes() == filed(instance, other).read_bytes()


def test_the_local_clone_is_suggested_and_never_a_folder_above_home(instance, second_host, monkeypatch):
    theirs = clone(second_host.home / "shop", "https://example.com/team/shop")
    write_jsonl(path(second_host.home), [user("go", cwd=str(theirs))])
    second_host.ship()
    shutil.rmtree(theirs)
    monkeypatch.chdir(instance.home.parent)
    assert instance.cli("resume", FIRST, "--json").json["other_folders"] == []
    clone(instance.home / "code/shop", "git@example.com:team/shop.git")
    assert f"--folder {instance.home}/code/shop" in instance.cli("resume", FIRST).err


@pytest.mark.parametrize(
    ("name", "place", "names_folder"),
    [
        ("gemini-cli", ".gemini/tmp/my-clone-1/chats", False),
        ("qwen-code", ".qwen/projects/*-my-clone/chats", True),
        ("pi", ".pi/agent/sessions/--*-my_clone--", True),
    ],
)
def test_each_editor_gets_the_files_where_it_looks(instance, second_host, name, place, names_folder):
    fixture(name).build(second_host.home)
    second_host.ship()
    write(instance.home / ".gemini/tmp/my-clone/.project_root", "/another/my_clone")
    folder = instance.home / "my_clone"
    folder.mkdir()
    command = instance.cli("resume", f"{name}:{next(iter(fixture(name).WORDS))}", "--folder", folder).out
    run(instance, command.partition(" && cd ")[0])
    [file, *_] = instance.home.glob(f"{place}/*.json*")
    if names_folder:
        assert json.loads(file.read_text().splitlines()[0])["cwd"] == str(folder)
    else:
        assert (file.parents[1] / ".project_root").read_text() == str(folder)


def test_a_long_folder_gets_the_name_that_claude_code_gave_it(tmp_path):
    folder = "/home/dev/work/sh_op é" + ("/" + "x" * 120) * 2
    assert editor("claude-code").layout.name_for(tmp_path, folder) == "-home-dev-work-sh-op---" + (
        "x" * 120 + "-" + "x" * 56 + "-4rky0f"
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "standing"),
    [
        (b"a\nb\n", b"a\nb", "same"),
        (b"a\n", b"a\nb\n", "behind"),
        (b"a\nbo", b"a\nboth\n", "behind"),
        (b"a\nb\n", b"a\n", "ahead"),
        (b"a\nb\n", b"a\nc\nd\n", "diverged"),
        (b'"k 123 z"\n', b'"k [masked:jwt] z"\nb\n', "behind"),
        (b'"k [masked:jwt] z"\n', b'"k 123 z"\n', "same"),
        (b'"k 123 y"\n', b'"k [masked:jwt] z"\n', "diverged"),
        (b'{"cwd":"/a"}\n', b'{"cwd": "/b"}\nb\n', "behind"),
    ],
)
def test_how_two_logs_stand(ours, theirs, standing):
    in_bytes = (theirs[at : at + 1] for at in range(len(theirs)))
    assert (
        transcript_merge.standing(transcript_merge.lines_of([ours]), transcript_merge.lines_of(in_bytes))
        == standing
    )


def test_a_document_that_is_written_anew_keeps_our_secret():
    ours = json.dumps({"updated": 1, "messages": [f"use {SECRET}"]})
    theirs = json.dumps({"updated": 2, "messages": ["use [masked:github-token]", "done"]})
    joined = json.loads(transcript_merge.merged_document(ours.encode(), theirs.encode()))
    assert joined == {"updated": 2, "messages": [f"use {SECRET}", "done"]}


def test_every_editor_with_files_catches_up(instance, second_host):
    names = ("cline", "codex", "copilot-cli", "gemini-cli", "pi", "qwen-code")
    for name in names:
        fixture(name).build(instance.home)
    shutil.copytree(instance.home, second_host.home, dirs_exist_ok=True)
    for name in names:
        fixture(name).grow(second_host.home)
    instance.ship()
    second_host.ship()
    grown = [hit.session.ref for hit in instance.search(GROWN).hits]
    assert len(grown) == len(names)
    for ref in grown:
        found = instance.cli("resume", ref, "--json").json
        assert found["standing"] == "behind", ref
        run(instance, found["command"].partition(" && cd ")[0])
        assert instance.cli("resume", ref, "--json").json["standing"] is None, ref
