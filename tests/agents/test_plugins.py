import json
import os
import re
import shlex
import subprocess
import tomllib

import msgspec
import pytest

from memhouse_engine.plugins.settings_files import without_comments
from tests.fixtures import claude_code as claude
from tests.support.editing import Repo
from tests.support.instance import Instance
from tests.support.readers import write

SKILLS = [
    "memhouse-access",
    "memhouse-admin",
    "memhouse-house",
    "memhouse-recall",
    "memhouse-rules",
    "memhouse-sql",
]


@pytest.fixture
def me(tmp_path):
    """Plugins need no house."""
    return Instance(tmp_path / 'it\'s "my" $HOME é')


def tree(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def states(instance):
    return [plugin["state"] for plugin in instance.cli("plugins", "list", "--json").json["plugins"]]


def settings_in(path):
    return json.loads(without_comments(path.read_text("utf-8-sig")))


def servers(path):
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text("utf-8-sig"))["mcp_servers"]
    return settings_in(path)["mcpServers"]


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("claude", {}),
        ("claude", {".claude.json": "{}", ".claude/skills/mine/SKILL.md": "Mine"}),
        ("claude", {".claude.json": '{"mcpServers": {}}\n'}),
        ("claude", {".claude.json": '\ufeff{\r\n\t"n": 1.50,\r\n\t"s": "\\ud83d é }"\r\n}\r\n'}),
        ("claude", {".claude.json": '{"a":{"mcpServers":{}},"mcpServers":{"b":{"command":"b"}},"z":[]}'}),
        ("codex", {}),
        ("codex", {".codex/config.toml": "", ".codex/AGENTS.md": ""}),
        ("codex", {".codex/config.toml": 'model = "o3" # mine', ".codex/AGENTS.md": "Be brief."}),
        ("codex", {".codex/config.toml": '[mcp_servers.memhouse2]\r\ncommand = "b"\r\n\r\n# last\r\n'}),
        ("codex", {".codex/config.toml": "\ufeff", ".codex/AGENTS.md": "\ufeff# Rules\r\n\r\n"}),
    ],
)
def test_installing_twice_changes_nothing_and_removal_restores_every_byte(me, agent, files):
    for name, text in files.items():
        put(me.home / name, text)
    before = tree(me.home)
    assert me.cli("plugins", "install", agent).code == 0
    installed = tree(me.home)
    entry = servers(me.home / {"claude": ".claude.json", "codex": ".codex/config.toml"}[agent])["memhouse"]
    assert (entry["env"], entry["args"][-1]) == ({"MEMHOUSE_HOME": me.env["MEMHOUSE_HOME"]}, "mcp")
    assert states(me) == ["installed"]
    assert me.cli("plugins", "install", agent, "--json").json["plugins"][0]["changed"] == []
    assert tree(me.home) == installed
    assert me.cli("plugins", "remove").code == 0
    assert tree(me.home) == before


THEIRS = '{"hooks": [{"type": "command", "command": "echo hi"}]}'
COMMENTED = '{\r\n  // a "note", [1]\r\n  "url": "http://a/*b*/", /* c */\r\n  "z": [1,], // d\r\n}\r\n'
HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "qwen": ".qwen/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".copilot/hooks/memhouse.json",
    "opencode": ".config/opencode/plugins/memhouse-brief.js",
}


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        *((agent, {}) for agent in HOOK_FILES),
        ("claude", {".claude/settings.json": f'{{"hooks": {{"SessionStart": [\n  {THEIRS}\n]}}}}'}),
        ("claude", {".claude/settings.json": '{"hooks": {"SessionStart": [ ]}}'}),
        ("codex", {".codex/hooks.json": f'{{"hooks": {{"Stop": [{THEIRS}]}}}}'}),
        ("gemini", {".gemini/settings.json": COMMENTED}),
        ("qwen", {".qwen/settings.json": "{ // nothing yet\n}"}),
        ("opencode", {".config/opencode/opencode.jsonc": COMMENTED}),
        ("cursor", {".cursor/hooks.json": '{"version": 1, "hooks": {}}'}),
    ],
)
def test_the_brief_is_added_when_asked_for_and_leaves_no_trace(me, agent, files):
    for name, text in files.items():
        put(me.home / name, text)
    before = tree(me.home)
    assert me.cli("plugins", "install", agent).code == 0
    plain = tree(me.home)
    assert b"--hook" not in b"".join(filter(None, plain.values()))
    assert me.cli("plugins", "install", agent, "--brief").code == 0
    hooked = tree(me.home)
    file = me.home / HOOK_FILES[agent]
    hooks = file.read_text() if agent == "opencode" else json.dumps(settings_in(file)["hooks"])
    assert hooks.count(f" brief --hook {agent} ") == (2 if agent == "gemini" else 1)
    assert me.cli("plugins", "install", agent, "--json").json["plugins"][0]["brief"]
    assert tree(me.home) == hooked and states(me) == ["installed"]
    me.cli("plugins", "install", agent, "--no-brief")
    assert {name: data for name, data in tree(me.home).items() if data} == {
        n: d for n, d in plain.items() if d
    }
    me.cli("plugins", "install", agent, "--brief")
    assert me.cli("plugins", "remove").code == 0
    assert tree(me.home) == before


def test_what_the_user_adds_to_the_hook_is_kept(me):
    me.cli("plugins", "install", "claude-code", "--brief")
    file = me.home / HOOK_FILES["claude"]
    settings = settings_in(file)
    group = settings["hooks"]["SessionStart"][0]["hooks"]
    wanted = group[0]["command"].replace(" 2>", " --team 2>")
    group[0]["command"] = re.sub(r"\S+ brief ", "/gone brief ", wanted)
    group.append(mine := {"type": "command", "command": "echo mine"})
    put(file, json.dumps(settings))
    assert states(me) == ["outdated"]
    me.cli("plugins", "install", "claude")
    assert settings_in(file)["hooks"]["SessionStart"][0]["hooks"][0]["command"] == wanted
    me.cli("plugins", "remove")
    assert settings_in(file) == {"hooks": {"SessionStart": [{"hooks": [mine]}]}}


def test_the_server_gets_the_project_in_cursor_and_the_password_in_gemini(me):
    for agent in ("cursor", "gemini"):
        me.cli("plugins", "install", agent)
    assert servers(me.home / ".cursor/mcp.json")["memhouse"]["args"][-2:] == [
        "--folder",
        "${workspaceFolder}",
    ]
    env = servers(me.home / ".gemini/settings.json")["memhouse"]["env"]
    assert env["MEMHOUSE_PASSWORD"] == "$MEMHOUSE_PASSWORD"


def test_what_another_release_installed_is_brought_up_to_date_by_its_first_hook(me):
    for agent in ("gemini", "opencode", "codex", "claude"):
        me.cli("plugins", "install", agent, "--brief")
    gemini = me.home / HOOK_FILES["gemini"]
    script = me.home / HOOK_FILES["opencode"]
    codex = me.home / HOOK_FILES["codex"]
    wanted = settings_in(gemini), script.read_text()
    old = settings_in(gemini)
    del old["hooks"]["BeforeAgent"], old["mcpServers"]["memhouse"]["env"]["MEMHOUSE_PASSWORD"]
    old["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 3000
    put(gemini, json.dumps(old))
    put(script, script.read_text().partition("\n")[0])
    trusted = put(codex, re.sub(r'"timeout": \d+', '"timeout": 3', codex.read_text())).read_text()
    (rules := me.home / ".claude/skills/memhouse-rules/SKILL.md").unlink()
    put(me.home / ".claude.json", "{}")
    records = me.settings.home / "plugins.json"
    put(records, re.sub(r',"version":"[^"]*"', "", records.read_text()))

    hook = old["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    subprocess.run(hook, shell=True, env=me.env, input=b'{"source": "resume"}', check=True)
    assert (settings_in(gemini), script.read_text()) == wanted and rules.exists()
    # The user took this server out, and Codex would stop running a hook that had changed.
    assert (me.home / ".claude.json").read_text() == "{}" and codex.read_text() == trusted


def test_a_blank_file_has_no_settings(me):
    files = [put(me.home / ".cursor" / name, "\n") for name in ("mcp.json", "hooks.json")]
    assert me.cli("plugins", "install", "cursor", "--brief").code == 0
    assert "memhouse" in servers(files[0]) and settings_in(files[1])["version"] == 1


def test_an_unknown_agent_is_refused(me):
    ran = me.cli("plugins", "install", "zed")
    assert ran.code == 2 and "claude, codex" in ran.err and tree(me.home) == {}


def test_every_shipped_config_folder_gets_the_skills_and_the_server(me):
    work, old, named = me.home / "work", me.home / ".config/claude", me.home / "named"
    for folder in (me.home / ".claude", work):
        folder.mkdir()
    put(old / ".config.json", "{}")
    me.env["CLAUDE_CONFIG_DIR"] = str(work)
    before = tree(me.home)
    me.cli("plugins", "install", "claude")
    me.cli("plugins", "install", "claude", "--target", named)
    for file in (
        me.home / ".claude.json",
        work / ".claude.json",
        old / ".config.json",
        named / ".claude.json",
    ):
        assert "memhouse" in servers(file)
    for folder in (me.home / ".claude", work, old, named):
        heads = [file.read_text().split("---")[1] for file in sorted(folder.glob("skills/*/SKILL.md"))]
        assert [msgspec.yaml.decode(head)["name"] for head in heads] == SKILLS
    assert states(me) == ["installed"] * 4
    del me.env["CLAUDE_CONFIG_DIR"]
    me.cli("plugins", "remove", "claude")
    assert tree(me.home) == before
    assert "--target" in me.cli("plugins", "install", "claude", MEMHOUSE_EDITORS="codex").err


def test_what_others_write_in_between_is_kept(me):
    config, rules = put(me.home / ".codex/config.toml", "a = 1"), put(me.home / ".codex/AGENTS.md", "First.")
    me.cli("plugins", "install", "codex")
    moved = re.sub(r"command = .*", 'command = "/gone"', config.read_text())
    theirs = '\n# Trusted\n[projects."/src"]\ntrust_level = "trusted"\n'
    put(config, f'{moved}{theirs}\n[mcp_servers.memhouse.tools.sql]\napproval_mode = "approve"\n')
    put(rules, rules.read_text() + "Last.\n")
    assert states(me) == ["outdated"]
    me.cli("plugins", "install", "codex")
    entry = servers(config)["memhouse"]
    assert entry["command"] != "/gone" and entry["tools"] == {"sql": {"approval_mode": "approve"}}
    me.cli("plugins", "remove")
    assert (config.read_text(), rules.read_text()) == ("a = 1\n" + theirs, "First.\nLast.\n")

    me.cli("plugins", "install", "claude")
    file = me.home / ".claude.json"
    put(file, json.dumps({"mcpServers": servers(file) | {"b": {}}, "userID": "u"}, indent=2))
    me.cli("plugins", "remove")
    assert file.read_text() == json.dumps({"mcpServers": {"b": {}}, "userID": "u"}, indent=2)


@pytest.mark.parametrize(
    ("agent", "name", "data", "said"),
    [
        ("claude", ".claude.json", b'{"a": 1,}', "does not parse"),
        ("claude", ".claude.json", b'{"mcpServers": []}', "as a table"),
        ("claude", ".claude.json", b'{"mcpServers": {"memhouse": {"command": "x"}}}', "did not put there"),
        ("claude", ".claude/skills/memhouse-sql/SKILL.md", b"Mine", "did not put there"),
        ("codex", ".codex/config.toml", b"model = ", "does not parse"),
        ("codex", ".codex/config.toml", b'mcp_servers = { a = { command = "a" } }', "changed safely"),
        ("codex", ".codex/AGENTS.md", "Rules".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_folder_with_a_file_that_cannot_be_changed_is_left_alone(me, agent, name, data, said):
    put(me.home / name, "").write_bytes(data)
    before = tree(me.home)
    ran = me.cli("plugins", "install", agent)
    assert ran.code == 1 and said in ran.err and name in ran.err
    me.cli("plugins", "remove")
    assert tree(me.home) == before


def test_one_instance_leaves_anothers_plugin_alone(me, tmp_path):
    other = Instance(tmp_path / "other", HOME=me.env["HOME"])
    for agent in ("claude", "codex"):
        me.cli("plugins", "install", agent)
    installed = tree(me.home)
    assert other.cli("plugins", "install", "codex").code == 1
    assert other.cli("plugins", "remove").code == 0
    assert tree(me.home) == installed


def test_after_the_data_folder_moves_its_plugins_are_renewed_or_removed(me, tmp_path):
    for agent in ("claude", "codex"):
        me.cli("plugins", "install", agent, "--brief")
    moved = Instance(tmp_path / "moved", HOME=me.env["HOME"])
    me.settings.home.rename(moved.settings.home)
    assert states(moved) == ["outdated", "outdated"]
    [renewed] = moved.cli("plugins", "install", "claude", "--json").json["plugins"]
    assert renewed["brief"] and states(moved) == ["installed", "outdated"]
    assert servers(me.home / ".claude.json")["memhouse"]["env"]["MEMHOUSE_HOME"] == str(moved.settings.home)
    moved.cli("plugins", "remove")
    assert tree(me.home) == {}


def test_skills_in_a_shared_folder_stay_until_the_last_agent_is_removed(me):
    (me.home / "skills").mkdir()
    for agent in ("codex", "gemini"):
        (me.home / f".{agent}").mkdir()
        (me.home / f".{agent}/skills").symlink_to(me.home / "skills")
        me.cli("plugins", "install", agent)
    me.cli("plugins", "remove", "gemini")
    assert states(me) == ["installed", "not installed"]
    me.cli("plugins", "remove", "codex")
    assert not list(me.home.rglob("SKILL.md"))


def test_a_linked_file_stays_a_link_and_keeps_its_mode(me):
    real = write(me.home / "dotfiles/claude.json", "{}")
    real.chmod(0o640)
    (me.home / ".claude.json").symlink_to(real)
    me.cli("plugins", "install", "claude")
    assert "memhouse" in servers(real) and real.stat().st_mode & 0o777 == 0o640


def commands(text):
    return [line for block in re.findall(r"```sh\n(.*?)```", text, re.S) for line in block.splitlines()]


def test_a_shell_finds_this_instance_by_the_printed_command(me):
    me.cli("plugins", "install", "claude")
    search = commands(me.cli("prompt").out)[0]
    line = search.partition(" search ")[0] + " plugins list"
    ran = subprocess.run(line, shell=True, env={"HOME": me.env["HOME"]}, capture_output=True, text=True)
    assert ran.stdout.split()[-2:] == [str(me.home / ".claude").split()[-1], "installed"]


def test_every_command_that_an_agent_is_shown_runs(bundled, tmp_path, monkeypatch):
    claude.build(bundled.home)
    project = bundled.home / "shop"
    Repo(project).commit("Start", "2026-03-01T09:00:00Z", pool="size = 5\n")
    monkeypatch.chdir(project)
    first = claude.path(bundled.home)
    put(first, first.read_text().replace("/src/shop", str(project)))
    put(bundled.home / "bin/claude", "#!/bin/sh\n").chmod(0o700)
    bundled.env["PATH"] += f"{os.pathsep}{bundled.home / 'bin'}"
    bundled.ship()
    url = "https://house.example"
    assert bundled.cli("invite", "bob", "--url", url, "--out", tmp_path / "bob.env").code == 0
    for agent in ("claude", "codex"):
        bundled.cli("plugins", "install", agent)
    shown = {line: None for file in sorted(bundled.home.rglob("*.md")) for line in commands(file.read_text())}
    assert set(commands(bundled.cli("prompt").out)) < set(shown) and len(shown) > 20
    blanks = {
        "N": 1,
        "REF": claude.FIRST,
        "MEMBER": "bob",
        "NAME": "eve",
        "URL": url,
        "FILE": tmp_path / "eve.env",
    }
    blanks["PATH"] = put(project / "cart.py", "total = 0\n")
    for line in sorted(shown, key=lambda line: " forget " in line):
        home, _, *words = shlex.split(line)
        assert home == f"MEMHOUSE_HOME={bundled.env['MEMHOUSE_HOME']}"
        ran = bundled.cli(*(blanks.get(word, word) for word in words))
        # With no shipper running, these two may report that something is wrong.
        assert ran.code == 0 or (words[0] in ("status", "doctor") and "error" not in ran.json), (line, ran)
