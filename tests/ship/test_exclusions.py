"""Settings that keep things out, as people write them."""

import pytest

from memhouse_engine.base import envfile
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.plugins.install import Plugins
from memhouse_engine.secrets.patterns import Patterns
from memhouse_engine.settings import Settings
from memhouse_engine.ship import selection
from memhouse_engine.ship.exclusions import Exclusions
from tests.fixtures.claude_code import path, user
from tests.support.readers import write, write_jsonl


def exclusions(tmp_path, text, **env):
    write(tmp_path / "env", text)
    return Exclusions.of(Settings.load({"MEMHOUSE_HOME": str(tmp_path), "HOME": "/home/ada", **env}))


@pytest.mark.parametrize(
    ("value", "folder"),
    [
        ("~/clients  # under NDA", "/home/ada/clients/a"),
        ('"~/clients" # Bob\'s', "/home/ada/clients"),
        ("$HOME/clients", "/home/ada/clients"),
        ("'${HOME}/clients/'", "/home/ada/clients"),
        ("$WORK/a", "/srv/work/a"),
        ("~/Clients//", "/home/ada/clients"),
        ("~/caf\u00e9", "/home/ada/CAFE\u0301/x"),
        ("~\\clients\\**", "/home/ada/clients"),
        ("/a,C:\\work\\new", "c:/Work/new/x"),
        ('"C:\\temp\\new"', "/mnt/c/temp/new"),
        ("/mnt/d/work", "D:\\Work"),
        ("~/clients", "\\\\wsl.localhost\\Ubuntu\\home\\ada\\clients"),
        ("/a:/b", "/b"),
        ("/a; /b", "/b"),
        ("~/a ~/b", "/home/ada/b"),
        ("~/My Projects, /a", "/home/ada/My Projects"),
        ("~/My\\ Projects", "/home/ada/My Projects"),
        ("~/[client] shop", "/home/ada/[client] shop"),
        ("~/c#", "/home/ada/c#"),
        ("./secret-*", "/src/secret-plans/deep"),
        ("~/clients/initech", "/home/ada/clients/[masked:redacted]/src"),
        ("~/*/initech", "/home/ada/clients/[masked"),
    ],
)
def test_an_exclusion_holds_however_it_is_written(tmp_path, value, folder):
    found = exclusions(tmp_path, f"MEMHOUSE_EXCLUDE={value}\n", WORK="/srv/work")
    assert found.cover(folder)
    assert not found.cover("/home/ada/open")


def test_a_comma_in_the_name_of_a_real_folder_separates_nothing(tmp_path):
    (folder := tmp_path / "Acme, Inc").mkdir()
    found = exclusions(tmp_path, f"MEMHOUSE_EXCLUDE=/a,{folder},/b")
    assert all(map(found.cover, ("/a", str(folder), "/b"))) and not found.cover("/src/inc")


def test_the_variable_adds_to_the_file(tmp_path):
    found = exclusions(tmp_path, "MEMHOUSE_EXCLUDE=/a", MEMHOUSE_EXCLUDE="/b")
    assert found.cover("/a") and found.cover("/b")


def test_the_variable_at_a_plugins_install_holds_for_a_daemon_that_the_agent_starts(tmp_path):
    env = {"MEMHOUSE_HOME": str(tmp_path / "memhouse"), "HOME": str(tmp_path)}
    Plugins(Settings.load(env | {"MEMHOUSE_EXCLUDE": "~/clients"})).install("codex")
    assert Exclusions.of(selection.applied(Settings.load(env))).cover(str(tmp_path / "clients/a"))
    assert '"MEMHOUSE_AUTOSHIP", "MEMHOUSE_EXCLUDE"' in (tmp_path / ".codex/config.toml").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("MEMHOUSE_EXCLUDE=/a\nMEMHOUSE_EXCLUDE=/b", "Line 2 .* second time"),
        ('MEMHOUSE_EXCLUDE="/a","/b"', "Line 1 .* after a closing quote"),
        ("\nMEMHOUSE_EXCLUDE='/a", "Line 2 .* not closed"),
        ("MEMHOUSE_EXCLUDE=“/a”", "Line 1 .* quotation mark"),
        ("MEMHOUSE_PASSWORD=one #two", "Line 1 .* part of the password"),
        ("MEMHOUSE_EXCLUDE=$NOWHERE/a", "NOWHERE, which is not set"),
        ("MEMHOUSE_EXCLUDE=~/clients/{acme,initech}/*", "list in braces"),
        ("MEMHOUSE_EXCLUDE=../a", "depends on where"),
        ("MEMHOUSE_EXCLUDE=/usr# not ours", "may start a comment"),
        ("MEMHOUSE_EXCLUDES=/a", "MEMHOUSE_EXCLUDES is not a setting"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(MemhouseError, match=cause):
        exclusions(tmp_path, text)


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        (r"'a$HOME ${b} #c \\n'\''\'", "a$HOME ${b} #c \\\\n'\\"),
        ("pa#ss$word", "pa#ss$word"),
        ('"a\\tb"', "a\\tb"),
    ],
)
def test_a_password_is_never_expanded_or_unescaped(typed, password):
    assert envfile.parse(f"MEMHOUSE_PASSWORD={typed}") == {"MEMHOUSE_PASSWORD": password}


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        (r"mask acme_\d{8}  # our tokens", r"acme_\d{8}"),
        (r'mask "acme_\d{8}" #ours', r"acme_\d{8}"),
        (r"mask 'badge #\d{6}'", r"badge #\d{6}"),
        (r"mask badge#\d{6}", r"badge#\d{6}"),
        (r'mask "badge":"(\d+)"', r'"badge":"(\d+)"'),
    ],
)
def test_a_pattern_is_read_without_its_quotes_and_comment(tmp_path, line, pattern):
    write(tmp_path / "secrets.conf", f'{line}\nallow "Sandbox2024"  # public\n')
    patterns = Patterns.load(tmp_path)
    assert patterns.masks == (pattern,) and patterns.allows(b"Sandbox2024")


@pytest.mark.parametrize("rule", [r"acme_\d+ #ours", r"/acme_\d+/i", r"= acme_\d+", r"“acme_\d+”"])
def test_an_ambiguous_pattern_is_refused_by_its_line(tmp_path, rule):
    write(tmp_path / "secrets.conf", f"# ours\nmask {rule}\n")
    with pytest.raises(MemhouseError, match="line 2"):
        Patterns.load(tmp_path)


def test_a_session_that_enters_an_excluded_repository_by_any_name_is_left_out(instance):
    src = instance.home / "src"
    write(src / "payroll/.git/worktrees/fix/commondir", "../..\n")
    write(src / "fix/.git", f"gitdir: {src}/payroll/.git/worktrees/fix\n")
    write(src / "shop/.git/HEAD", "")
    (src / "link").symlink_to("payroll")
    start = user("hello", cwd=f"{src}/shop")

    def reads(file):
        call = {"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": f"{src}/{file}"}}
        return start | {"type": "assistant", "uuid": "2", "message": {"role": "assistant", "content": [call]}}

    for name, entering in {
        "moved": user("salaries", cwd=f"{src}/payroll/api"),
        "worktree": reads("fix/pay.py"),
        "linked": reads("link/pay.py"),
        "cased": reads("PayRoll/pay.py"),
        "stayed": reads("shop/tmp/notes.txt"),
    }.items():
        write_jsonl(path(instance.home, name), [start, entering])
    instance.env["MEMHOUSE_EXCLUDE"] = "~/src/payroll,notes,shop/tmp"
    assert instance.ship().excluded == 4
    assert instance.select("native_id", "sessions") == [("stayed",)]
    stored = instance.house.client.column(str, f"SELECT text FROM {instance.house.table(schema.PARTS)}")
    assert not any("pay.py" in text or "salaries" in text for text in stored)


def test_doctor_names_an_exclusion_that_matches_no_folder(instance):
    write_jsonl(path(instance.home), [user("private", cwd="/src/secret-plans")])
    instance.env["MEMHOUSE_EXCLUDE"] = f"secret-*,{instance.home},~/clinets"
    instance.ship()
    checks = instance.cli("doctor", "--json").json["checks"]
    [check] = [check for check in checks if check["name"] == "exclusions"]
    assert check["state"] == "warn" and "clinets" in check["detail"]
