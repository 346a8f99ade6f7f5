"""The same edit is found in every agent's way of writing it."""

import time

import pytest

from huerto.gateway.edits import Edit, edits_of
from huerto.types import Call

OLD, NEW = "def f():\n    return 1\n", "def f():\n    return 2\n"
HUNK = "@@ -1,2 +1,2 @@\n def f():\n-    return 1\n+    return 2\n"
DIFF = f"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n{HUNK}"
PATCH = f"*** Begin Patch\n*** Update File: a.py\n{HUNK}*** End Patch\n"
BLOCK = f"<<<<<<< SEARCH\n{OLD}=======\n{NEW}>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("edit", {"path": "a.py", "old": OLD, "new": NEW}),
        ("Edit", {"file_path": "a.py", "old_string": OLD, "new_string": NEW, "replace_all": False}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": OLD, "new_string": NEW}]}),
        ("str_replace_editor", {"command": "str_replace", "path": "a.py", "old_str": OLD, "new_str": NEW}),
        ("edit", {"filePath": "a.py", "oldString": OLD, "newString": NEW}),
        ("edit_file", {"path": "a.py", "edits": [{"oldText": OLD, "newText": NEW}]}),
        ("apply_patch", {"input": PATCH}),
        ("apply_patch", {"operation": {"type": "update_file", "path": "a.py", "diff": HUNK}}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}EOF\n"]}),
        ("bash", {"command": f"git apply <<EOF\n{DIFF}EOF"}),
        ("patch", {"diff": DIFF.replace("\n", "\r\n")}),
        ("replace_in_file", {"path": "a.py", "diff": BLOCK}),
        ("edit", {"input": f"a.py\n```python\n{BLOCK}```"}),
    ],
)
def test_a_replacement(name, arguments):
    assert edits_of(Call(name, arguments)) == [Edit("a.py", OLD, NEW)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("edit", {"path": "a.py", "old": "", "new": BLOCK}),
        ("Write", {"file_path": "a.py", "content": BLOCK}),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": BLOCK}),
        ("bash", {"command": f"mkdir -p b && cat > a.py <<'EOF'\n{BLOCK}EOF\npython a.py > log"}),
        ("bash", {"command": f'cat <<END >"a.py"\n{BLOCK}END'}),
    ],
)
def test_a_whole_file_whose_content_is_not_read_as_edits(name, arguments):
    assert edits_of(Call(name, arguments)) == [Edit("a.py", "", BLOCK)]


def test_a_patch_of_several_files():
    expected = [Edit("a.py", OLD, NEW), Edit("b.py", "", "x\n")]
    assert (
        edits_of(Call("patch", {"diff": f"{DIFF}--- /dev/null\n+++ b/b.py\n@@ -0,0 +1 @@\n+x\n"})) == expected
    )
    added = PATCH.replace("*** End", "*** Add File: b.py\n+x\n*** End")
    assert edits_of(Call("apply_patch", {"input": added})) == expected


def test_an_addition_is_not_taken_for_the_whole_file():
    insert = Call("editor", {"command": "insert", "path": "a.py", "insert_line": 3, "new_str": "x\n"})
    append = Call("bash", {"command": "cat >> a.py <<EOF\nx\nEOF"})
    assert edits_of(insert) == edits_of(append) == [Edit("a.py", "\n", "\nx\n")]


@pytest.mark.parametrize(
    "call",
    [
        Call("edit", {"path": "a.py", "old": OLD, "new": NEW}, error="malformed"),
        Call("edit", {"path": 3, "old": None, "new": [{}], 4: 5}),
        Call("edit", {"path": "a.py", "old": OLD, "new": OLD}),
        Call("grep", {"path": "a.py", "text": "x"}),
        Call("bash", {"command": "python <<EOF > out.txt\nprint(1)\nEOF"}),
        Call("bash", {"command": "cat > $DIR/a.py <<EOF\nx\nEOF"}),
    ],
)
def test_other_calls_have_none(call):
    assert edits_of(call) == []


@pytest.mark.parametrize("piece", ["<<a ", "<<a\n", "> ", "--- a\n", "<<<<<<< SEARCH\n", "*** Begin Patch\n"])
def test_long_nonsense_takes_little_time(piece):
    start = time.process_time()
    assert edits_of(Call("bash", {"command": piece * 50_000})) == []
    assert time.process_time() - start < 1
