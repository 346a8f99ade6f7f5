"""Workspaces are values, and their patches agree with git's."""

import os
import random
import subprocess

import pytest

from huerto.errors import InputError
from huerto.sandbox import Base, Folder, Workspace
from huerto.sandbox.entry import EXECUTABLE, LINK, Entry

LINES = b"".join(b"line %d\n" % i for i in range(30))
FILES = {
    "a.py": LINES,
    "crlf.txt": b"a\r\nb\r\n",
    "open.txt": b"a\nb",
    "pkg/empty.py": b"",
    "blob": b"\0\xff",
}
TEXT_CHANGES = {
    "two hunks": {"a.py": Entry(LINES.replace(b"line 2\n", b"two\n").replace(b"line 25\n", b""))},
    "newline added": {"open.txt": Entry(b"a\nb\n")},
    "newline dropped": {"a.py": Entry(LINES[:-1])},
    "no newline in context": {"open.txt": Entry(b"c\nb")},
    "crlf": {"crlf.txt": Entry(b"a\r\nc\r\n")},
    "other line breaks": {"a.py": Entry("a\rb\x0cc\u2028d\n".encode())},
    "lines like headers": {"open.txt": Entry(b"-- a\n++ b\n@@ -1 +1 @@\n\\ x\n")},
    "created and deleted": {"new/b.py": Entry(b"b\n"), "a.py": None},
    "odd names": {name: Entry(b"x\n") for name in ("año/ü.py", "a b.py", 'q"\\\t.py')},
}
GIT_CHANGES = {
    "empty files": {"pkg/empty.py": None, "é mpty": Entry(b"", EXECUTABLE)},
    "mode": {"a.py": Entry(LINES, EXECUTABLE)},
    "binary": {"blob": Entry(random.Random(0).randbytes(200)), "new.bin": Entry(b"\0")},
    "renamed": {"a.py": None, "b c.py": Entry(LINES + b"more\n")},
    "file to link": {"open.txt": Entry(b"a.py", LINK)},
    "file to folder": {"open.txt": None, "open.txt/a": Entry(b"inside\n")},
}
CHANGES = TEXT_CHANGES | GIT_CHANGES


@pytest.fixture
def start(make_workspace):
    return make_workspace(FILES)


def git(folder, *arguments, patch="", check=True):
    env = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    return subprocess.run(
        ["git", *arguments], cwd=folder, env=env, input=patch.encode(), capture_output=True, check=check
    )


def applied_by_git(workspace, patch, *flags):
    with Folder() as folder:
        folder.sync(workspace)
        refused = git(folder.path, "apply", *flags, patch=patch, check=False).returncode
        return None if refused else folder.capture(workspace)


def test_a_write_leaves_the_original_alone_and_equal_content_is_equal(start, make_workspace):
    changed = start.write("./a.py", b"new").write("blob", None)
    assert (start.read("a.py"), changed.changes) == (LINES, {"a.py": b"new", "blob": None})
    with pytest.raises(FileNotFoundError):
        changed.read("blob")
    restored = changed.write("blob", FILES["blob"]).write("a.py", LINES)
    assert restored.changes == {} and restored.digest == start.digest != changed.digest
    assert make_workspace({path: changed.read(path) for path in changed.paths()}).digest == changed.digest


@pytest.mark.parametrize(
    "path", ["../x", "/x", "pkg/../../x", "", ".git/config", "a\0", "a.py/x", "pkg", "x" * 300]
)
def test_a_path_that_cannot_be_held_is_refused(start, path):
    with pytest.raises(InputError):
        start.write(path, b"x")


def test_nothing_is_written_through_a_link(start):
    linked = start.update({"link": Entry(b"pkg", LINK)})
    for path in ("link", "link/x"):
        with pytest.raises(InputError, match="link"):
            linked.write(path, b"x")


@pytest.mark.parametrize("name", CHANGES)
def test_git_takes_our_diff(start, name):
    end = start.update(CHANGES[name])
    patch = end.diff(start)
    assert applied_by_git(start, patch) == start.apply(patch) == end
    assert applied_by_git(end, start.diff(end)) == end.apply(patch, reverse=True) == start


@pytest.mark.parametrize("name", CHANGES)
def test_we_take_gits_diff(start, name, tmp_path):
    end = start.update(CHANGES[name])
    git(tmp_path, "init", "--bare")
    with Folder() as folder:
        trees, here = [], (f"--git-dir={tmp_path}", "--work-tree=.")
        for workspace in (start, end):
            folder.sync(workspace)
            git(folder.path, *here, "add", "-A")
            trees.append(git(folder.path, *here, "write-tree").stdout.decode().strip())
    patch = git(tmp_path, "diff", "--binary", "-M", *trees).stdout.decode()
    assert (start.apply(patch), end.apply(patch, reverse=True)) == (end, start)


@pytest.mark.parametrize("name", TEXT_CHANGES)
def test_we_take_diff_u(start, name):
    end = start.update(CHANGES[name])
    with Folder() as a, Folder() as b:
        a.sync(start)
        b.sync(end)
        patch = subprocess.run(
            ["diff", "-ruN", a.path.name, b.path.name], cwd=a.path.parent, capture_output=True
        )
    assert start.apply(patch.stdout.decode()) == end


def test_a_patch_on_changed_files_applies_exactly_where_git_applies_it(start):
    draw, outcomes = random.Random(0), set()

    def edited(lines):
        lines = list(lines)
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(lines))
            lines[at : at + draw.randint(0, 1)] = [b"new\n"] * draw.randint(1, 2)
        return start.write("a.py", b"".join(lines))

    for _ in range(150):
        lines = [draw.choice([b"a\n", b"b\n", b"\n"]) for _ in range(draw.randint(0, 40))]
        patch, drifted = edited(lines).diff(start.write("a.py", b"".join(lines))), edited(lines)
        try:
            ours = drifted.apply(patch)
        except InputError:
            ours = None
        assert ours == applied_by_git(drifted, patch), patch
        outcomes.add(ours is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "patch",
    [
        "not a patch",
        "@@ -1 +1 @@\n-a\n+b\n",
        "--- a/a.py\n+++ b/a.py\n",
        "--- a/a.py\n+++ b/a.py\n@@ -1,5 +1,5 @@\n line 0\n",
        "--- a/a.py\n+++ b/a.py\n@@ nonsense @@\n",
        "--- a/gone.py\n+++ b/gone.py\n@@ -1 +1 @@\n-a\n+b\n",
        "--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+b\n",
        "--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+b\n",
        "diff --git a/a.py b/a.py\ndeleted file mode 100644\n",
        "diff --git a/blob b/blob\nindex 1..2\nBinary files a/blob and b/blob differ\n",
    ],
)
def test_a_bad_patch_is_refused(start, patch):
    with pytest.raises(InputError):
        start.apply(patch)


def test_a_snapshot_leaves_out_where_old_source_hides(make_workspace):
    kept = ["pkg/build/a.py", "pkg/core.py"]
    dropped = [
        "build/lib/a.py",
        "dist/a.whl",
        "pkg/__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "env/a.py",
        ".git/x",
    ]
    workspace = make_workspace(dict.fromkeys(kept + dropped, b"old"))
    (workspace.base.origin / "pkg/core.py").write_text("new")
    assert (list(workspace.paths()), workspace.read("pkg/core.py")) == (kept, b"old")


def test_a_snapshot_of_a_checkout_follows_git_and_no_link(tmp_path):
    repo = tmp_path / "repo"
    (repo / "ignored").mkdir(parents=True)
    for name in ("tracked.log", "ignored.log", "deleted", "untracked", "ignored/a", "../outside"):
        (repo / name).write_text("text")
    (repo / ".gitignore").write_text("*.log\nignored\n")
    (repo / "link").symlink_to("..")
    os.mkfifo(repo / "pipe")
    git(repo, "init")
    git(repo, "add", "-f", "tracked.log", "deleted")
    (repo / "deleted").unlink()
    base = Base.snapshot(repo)
    assert (base.paths, base.read("link")) == ((".gitignore", "link", "tracked.log", "untracked"), b"..")
    assert Workspace(Base.snapshot(repo / "ignored")).paths() == ("a",)
    with pytest.raises(InputError, match="missing"):
        Base.snapshot(repo / "missing")
