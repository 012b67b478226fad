"""What each editor's edit tools, and plain shell commands, are taken to do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.editors import tool_format
from memhouse_engine.editors.kit.edits import arguments, replies, shell
from memhouse_engine.editors.kit.edits.arguments import effects_of
from memhouse_engine.editors.kit.edits.diffs import located
from memhouse_engine.editors.kit.edits.patches import from_patch

OLD, NEW = "keep\nold", "keep\nnew\nmore"
REPLACED = [("a.py", "edit", 2, 1)]
CREATED = [("a.py", "create", 3, 0)]
ENVELOPE = "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n keep\n-old\n+new\n+more\n*** End Patch"
HUNK = "@@ -1,2 +1,3 @@\n keep\n-old\n+new\n+more\n"
UNIFIED = f"--- a/a.py\n+++ b/a.py\n{HUNK}"
BLOCK = f"<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}\n>>>>>>> REPLACE"
REMOVED = [("b/c", "delete", 0, 0), ("d", "delete", 0, 0)]
APPENDED = [("b", "edit", 1, 0)]
PAIR = {"old_string": OLD, "new_string": NEW}


def told(changes):
    return [(change.path, change.kind, change.added, change.removed) for change in changes]


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("Edit", {"file_path": "a.py", **PAIR}, REPLACED),
        ("MultiEdit", {"file_path": "a.py", "edits": [PAIR, PAIR]}, [("a.py", "edit", 4, 2)]),
        ("Write", {"file_path": "a.py", "content": NEW + "\n"}, CREATED),
        ("NotebookEdit", {"notebook_path": "a.ipynb", "new_source": NEW}, [("a.ipynb", "edit", 3, 0)]),
        ("replace", {"file_path": "a.py", "old_string": "", "new_string": NEW}, CREATED),
        ("edit", {"filePath": "a.py", "oldString": OLD, "newString": NEW}, REPLACED),
        ("edit", {"path": "a.py", "edits": [{"oldText": OLD, "newText": NEW}]}, REPLACED),
        ("edit", {"path": "a.py", "before": OLD, "after": NEW}, REPLACED),
        ("list_commits", {"path": "a.py", "before": "May", "after": "April"}, []),
        ("edit_file", {"path": "a.py", "old_str": OLD, "new_str": NEW}, REPLACED),
        ("StrReplaceFile", {"path": "a.py", "edit": {"old": OLD, "new": NEW}}, REPLACED),
        ("str_replace", {"path": "a.py", "replacements": [{"old": OLD, "new": NEW}]}, REPLACED),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "a.py", **PAIR}]}, REPLACED),
        (
            "replace_file_content",
            {"TargetFile": "a.py", "TargetContent": OLD, "ReplacementContent": NEW},
            REPLACED,
        ),
        ("write_to_file", {"TargetFile": "a.py", "CodeContent": NEW}, CREATED),
        ("code_action", {"path": "a.py", "original_content": OLD, "new_content": NEW}, REPLACED),
        ("text_editor", {"command": "write", "path": "a.py", "file_text": NEW}, CREATED),
        ("fs_write", {"command": "append", "path": "a.py", "new_str": NEW}, [("a.py", "edit", 3, 0)]),
        ("editor", {"path": "a.py", "new_text": NEW, "insert_line": 4}, [("a.py", "edit", 3, 0)]),
        (
            "edit_file",
            {"target_file": "a.py", "code_edit": "# ... existing code ...\nnew"},
            [("a.py", "edit", 1, 0)],
        ),
        ("edit_file_v2", {"relativeWorkspacePath": "a.py"}, [("a.py", "edit", 0, 0)]),
        ("edit", {"path": "a.py", "edits": [NEW]}, [("a.py", "edit", 3, 0)]),
        ("apply_patch", ENVELOPE, REPLACED),
        ("ApplyPatch", {"input": ENVELOPE}, REPLACED),
        ("patch", {"patchText": ENVELOPE}, REPLACED),
        ("shell", {"command": ["apply_patch", ENVELOPE]}, REPLACED),
        ("shell", {"command": ["bash", "-lc", "rm a.py"], "workdir": "/b"}, [("/b/a.py", "delete", 0, 0)]),
        ("apply_diff", {"path": "a.py", "diff": UNIFIED}, REPLACED),
        (
            "apply_diff",
            {"path": "a.py", "diff": BLOCK.replace("H\n", "H\n:start_line:4\n-------\n")},
            REPLACED,
        ),
        ("replace_in_file", {"path": "a.py", "diff": BLOCK.replace("<", "-").replace(">", "+")}, REPLACED),
        ("delete_file", {"target_file": "a.py"}, [("a.py", "delete", 0, 0)]),
        ("move_path", {"source_path": "b.py", "destination_path": "a.py"}, [("a.py", "rename", 0, 0)]),
        (
            "str-replace-editor",
            {"path": "a.py", "old_str_1": OLD, "new_str_1": NEW, "old_str_2": OLD, "new_str_2": NEW},
            [("a.py", "edit", 4, 2)],
        ),
        (
            "str-replace-editor",
            {"path": "a.py", "insert_line_1": 0, "new_str_1": NEW},
            [("a.py", "edit", 3, 0)],
        ),
        ("str-replace-editor", {"path": "a.py", "str_replace_entries": [PAIR]}, REPLACED),
        ("save-file", {"path": "a.py", "file_content": NEW}, CREATED),
        (
            "remove-files",
            {"file_paths": ["a.py", "b.py"]},
            [("a.py", "delete", 0, 0), ("b.py", "delete", 0, 0)],
        ),
        ("edit", {"input": "[a.py#1f0c]\nPUT 2.=2:\n+new\nPUT >$:\n+more"}, [("a.py", "edit", 2, 0)]),
        (
            "edit",
            {"input": "*** Begin Patch\n[a.py#1F0C]\nREM\n[b.py#77aa]\nMV c.py\n*** End Patch"},
            [("a.py", "delete", 0, 0), ("c.py", "rename", 0, 0)],
        ),
        ("search_replace", {"file_path": "a.py", "content": BLOCK}, REPLACED),
        ("write_file", {"file_path": "a.py", "content": BLOCK}, [("a.py", "create", 8, 0)]),
        ("edit", {"file_path": "a.py", "changes": [PAIR]}, REPLACED),
        ("file_system.search_replace", {"file_path": "a.py", "content": [PAIR]}, REPLACED),
        (
            "apply_file_diffs",
            {"edits": [{"file_path": "a.py", "mode": "delete"}]},
            [("a.py", "delete", 0, 0)],
        ),
        ("a_tool_of_next_year", {"filename": "a.py", "OldText": OLD, "NewText": NEW}, REPLACED),
        ("Read", {"file_path": "a.py"}, []),
        ("Grep", {"path": "a.py", "pattern": "new", "text": "new"}, []),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, []),
        ("TodoWrite", {"todos": [{"content": "new"}]}, []),
        ("Task", {"prompt": ENVELOPE}, []),
        ("edit_file", {"path": "a.py", "edits": [PAIR], "dryRun": True}, []),
        ("code_action", {"path": "a.py", "new_content": NEW, "acknowledgement_type": "TYPE_REJECT"}, []),
    ],
)
def test_an_edit_is_known_by_the_shape_of_its_arguments(tool, given, expected):
    assert told(effects_of(tool, given).changes) == expected


@pytest.mark.parametrize(
    ("editor", "tool", "given", "expected"),
    [
        ("codex", "apply_patch", {"a.py": {"type": "update", "unified_diff": HUNK}}, REPLACED),
        ("codex", "apply_patch", {"a.py": {"add": {"content": NEW}}}, CREATED),
        ("forge", "patch", {"path": "a.py", "search": OLD, "content": NEW, "operation": "replace"}, REPLACED),
        (
            "forge",
            "forge_tool_fs_patch",
            {"path": "a.py", "search": "keep\n", "content": "new", "operation": "append"},
            [("a.py", "edit", 1, 0)],
        ),
        ("forge", "write", {"path": "a.py", "content": NEW}, CREATED),
        ("chatgpt", "edit", {"path": "a.py", **PAIR}, REPLACED),
    ],
)
def test_an_editor_may_have_shapes_of_its_own(editor, tool, given, expected):
    assert told(tool_format(editor).effects(tool, given).changes) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"cat > a.py <<'EOF'\n{NEW}\nEOF\npytest 2>&1", CREATED),
        (f'mkdir -p x && cd x && cat <<EOF >"a b.py"\n{NEW}\nEOF', [("x/a b.py", "create", 3, 0)]),
        (f"cat <<EOF | tee -a a.py >/dev/null\n{NEW}\nEOF", [("a.py", "edit", 3, 0)]),
        ("cat > a.py <<EOF\nrm b.py\nmv c d\ngit commit -m x\nEOF", CREATED),
        ("echo done >> a.py; printf 'a\\nb\\n' > b.py", [("a.py", "edit", 1, 0), ("b.py", "create", 2, 0)]),
        (f"git apply <<'P'\n{UNIFIED}P", REPLACED),
        (f"git apply --check <<'P'\n{UNIFIED}P", []),
        ("git -C lib mv b.py a.py", [("lib/a.py", "rename", 0, 0)]),
        ("mv a.py b.py lib", [("lib/a.py", "rename", 0, 0), ("lib/b.py", "rename", 0, 0)]),
        ("sed -i '' 's/a/b/' a.py", [("a.py", "edit", 0, 0)]),
        ("sed -Ei 's/a/b/' a.py", [("a.py", "edit", 0, 0)]),
        ("perl -0pi -e 's/a/b/' a.py $(rg -l a)", [("a.py", "edit", 0, 0)]),
        ("perl -Mstrict -Ilib run.pl a.py", []),
        ("(cd web && npm test); echo done > notes.txt", [("notes.txt", "create", 1, 0)]),
        ("cd web; cd -; echo done > a; pushd b; rm c; popd; rm d", [("a", "create", 1, 0), *REMOVED]),
        ("echo done | tee a.txt; make | tee b.txt", [("a.txt", "create", 1, 0), ("b.txt", "edit", 0, 0)]),
        ("(cd web && echo done) > a; { echo 1; echo 2; } >> b", [("a", "create", 1, 0), *APPENDED * 2]),
        (
            "D=lib; echo 1 > \"$D/a\"; echo 2 > '$id.tsx'",
            [("lib/a", "create", 1, 0), ("$id.tsx", "create", 1, 0)],
        ),
        (
            "cd $WHERE && rm a; cd /x; bash -c 'cd y; rm b'; rm c",
            [("/x/y/b", "delete", 0, 0), ("/x/c", "delete", 0, 0)],
        ),
        ("if true; then sudo rm b/c; fi; f() { rm never; }; echo 'a > b'; rm d", REMOVED),
        ("sed -n 1,5p a.py; grep 'rm a.py > b' c; echo x >&2 # mv a b", []),
        ("rm -rf build; rm *.pyc $OLD; git rm --cached a.py; pytest > log", []),
    ],
)
def test_a_shell_edit_counts_where_it_is_plain(script, expected):
    assert told(shell.effects_of(script).changes) == expected


@pytest.mark.parametrize(
    ("script", "subjects"),
    [
        ("git add . && git commit -am 'Fix it; twice'", ["Fix it; twice"]),
        ('git commit -m "$(cat <<\'EOF\'\nSay "why" (it\'s due)\n\nBody\nEOF\n)"', ['Say "why" (it\'s due)']),
        ("git -c a=b commit --message=Tidy", ["Tidy"]),
        ("git commit --amend --no-edit", [""]),
        ("git log --grep commit; echo git commit -m no; git commit --dry-run", []),
    ],
)
def test_a_commit_is_asked_for_with_its_subject(script, subjects):
    assert shell.effects_of(script).subjects == subjects


def test_a_here_document_keeps_its_text():
    [change] = shell.effects_of("cat > a <<'EOF' && ls\n  é $x \\$y\n\n\tb\nEOF").changes
    assert change.diff == ["+  é $x \\$y", "+", "+\tb"]
    [change] = shell.effects_of('echo "one\n  $USER \\"two\\"" >> a').changes
    assert change.diff == ["+one", '+  $USER "two"']


@pytest.mark.parametrize(
    ("script", "kinds"),
    [
        ("uv run --with x python -m pytest -q", ["test"]),
        ("CI=1 timeout 60 .venv/bin/pytest", ["test"]),
        ("cargo fmt --check && cargo +nightly test -p x", ["lint", "test"]),
        ("mise run test:e2e cli/a", ["test"]),
        ("pnpm --filter web build; npx -y tsc@5 --noEmit", ["build", "lint"]),
        ("make -C lib -j 4", ["build"]),
        ("./gradlew clean check", ["lint"]),
        ("bash scripts/run-tests.sh", ["test"]),
        ("cargo fmt; make clean; npm ci; go run ./test; pytest --version; ruff format .", None),
        ("test -f a && grep pytest b; echo make test; pip install pytest; git checkout build", None),
        ("cat > a <<EOF\npytest\nEOF", None),
    ],
)
def test_what_counts_as_a_check(script, kinds):
    check = shell.effects_of(script).check
    assert (check and check.kinds) == kinds


def test_a_patch_may_create_delete_and_rename():
    envelope = "*** Add File: a\n+1\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n@@\n-1\n+2"
    unified = (
        "diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+1\n"
        "diff --git a/b b/b\ndeleted file mode 100644\n"
        "diff --git a/c b/d\nrename from c\nrename to d\n--- a/c\n+++ b/d\n@@ -1 +1 @@\n--- sql\n+++ count\n"
    )
    for patch in (envelope, unified):
        changes = from_patch(patch)
        assert told(changes) == [("a", "create", 1, 0), ("b", "delete", 0, 0), ("d", "rename", 1, 1)]
        assert changes[2].old_path == "c"


def test_aider_names_a_file_above_its_block_in_each_edit_format():
    blocks = (
        f"Two files.\n\na.py\n```python\n{BLOCK}\n```\n\n```python\n{BLOCK}\n```\n\nb.py\n```\n{BLOCK}\n```"
    )
    assert told(replies.changes_to("a.py", blocks)) == REPLACED * 2
    assert told(replies.changes_to("b.py", blocks)) == [("b.py", "edit", 2, 1)]
    assert told(replies.changes_to("a.py", f"```python\na.py\n{BLOCK}\n```")) == REPLACED
    assert told(replies.changes_to("a.py", f"a.py\n```\n{NEW}\n```\nRun:\n```\nmake\n```")) == CREATED
    assert told(replies.changes_to("a.py", f"```diff\n--- a.py\n+++ a.py\n{HUNK}```")) == REPLACED


def test_paths_of_any_machine_are_made_comparable():
    assert located("src\\a.py", "C:\\work") == "C:/work/src/a.py"
    assert located("file:///c%3A/my%20work/a.py", "/x") == "c:/my work/a.py"
    assert located("../lib/a.py", "/work/app") == "/work/lib/a.py"


NAMES = arguments._PATH[:2] + arguments._OLD[:1] + arguments._NEW[:1] + arguments._SEVERAL[:1]
KEYS = st.sampled_from([*NAMES, "content", "code", "diff", "command", "commands", "unified_diff", "cwd"])
WORDS = [
    "git",
    "commit",
    "-m",
    "-C",
    "cd",
    "mv",
    "cat",
    "<<E",
    "E",
    ">",
    "|",
    "'",
    '"',
    "\\",
    "\n",
    "\0",
    "@@",
]
TEXT = st.lists(st.sampled_from([*WORDS, ENVELOPE, UNIFIED, BLOCK, ""]), max_size=8).map(" ".join)
VALUES = st.recursive(
    TEXT | st.none() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(st.sampled_from(["apply_patch", "edit", "Bash"]), st.dictionaries(KEYS, VALUES | TEXT))
def test_any_arguments_give_well_formed_changes(tool, given):
    for change in effects_of(tool, given).changes:
        assert change.path
        assert all(line == "@@" or line[0] in "+- " for line in change.diff)
