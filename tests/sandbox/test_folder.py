"""A folder holds exactly its workspace, whatever a command did to it before."""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from huerto.sandbox import Base, Folder, Workspace, open_sandbox, run_in
from huerto.sandbox.entry import EXECUTABLE, LINK, Entry

FILES = {"a.py": b"a = 1\n", "pkg/b.py": b"b = 1\n", "pkg/c.py": b"c = 1\n"}


@pytest.fixture(params=["searched", "watched"])
def start(request, make_workspace, monkeypatch):
    if request.param == "watched":
        monkeypatch.setattr("huerto.sandbox.folder.WATCHED_FROM_FILES", 0)
        monkeypatch.setattr("huerto.sandbox.folder._idle", {})
    return make_workspace(FILES)


@pytest.fixture
def folder(start):
    with Folder() as folder:
        folder.sync(start)
        time.sleep(0.06)  # so that file times are trusted, as in a long run
        folder.sync(start)
        yield folder
    assert not folder.path.exists()


def listing(folder):
    return sorted(path.relative_to(folder.path).as_posix() for path in folder.path.rglob("*"))


def test_sync_touches_only_what_differs(folder, start):
    before = (folder.path / "pkg/b.py").stat()
    changed = start.update({"a.py": Entry(b"a = 2\n", EXECUTABLE), "pkg/c.py": None, "d/e": Entry(b"")})
    folder.sync(changed)
    assert (folder.path / "pkg/b.py").stat().st_ctime_ns == before.st_ctime_ns
    assert Workspace(Base.snapshot(folder.path)) == changed


@pytest.mark.parametrize(
    "script",
    [
        "cp -p a.py t; echo 'a = 2' > a.py; touch -r t a.py; rm t",
        "chmod +x a.py; chmod 0 pkg/b.py pkg .",
        "rm -r pkg a.py; mkdir a.py; touch pkg",
        "rm a.py; mkfifo a.py; mkdir pkg/__pycache__ .git; touch pkg/__pycache__/b.pyc",
        "rm pkg/c.py; ln pkg/b.py pkg/c.py",
        "mkdir -p $(printf 'd/%.0s' $(seq 1200)); chmod 0 d/d",
    ],
)
def test_sync_undoes_any_command(folder, start, script):
    subprocess.run(["sh", "-ec", script], cwd=folder.path, check=True)
    folder.capture(start)
    folder.sync(start)
    assert listing(folder) == ["a.py", "pkg", "pkg/b.py", "pkg/c.py"]
    assert Workspace(Base.snapshot(folder.path)) == start


def test_a_write_in_the_same_tick_as_a_look_is_seen(folder, start):
    for digit in range(200):
        data = b"a = %d\n" % (digit % 10)
        (folder.path / "a.py").write_bytes(data)
        assert folder.capture(start).read("a.py") == data


def test_links_are_never_followed(folder, start, tmp_path):
    (tmp_path / "b.py").write_text("outside")
    script = f"rm -r a.py pkg; ln -s {tmp_path}/b.py a.py; ln -s {tmp_path} pkg"
    subprocess.run(["sh", "-ec", script], cwd=folder.path, check=True)
    assert folder.capture(start).entries() == {
        "a.py": Entry(bytes(tmp_path / "b.py"), LINK),
        "pkg": Entry(bytes(tmp_path), LINK),
    }
    folder.sync(start)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.py", "outside")]
    assert folder.capture(start) is start


def test_capture_passes_over_pipes_caches_and_huge_files(folder, start):
    os.mkfifo(folder.path / "pipe")
    for name in ("huge", "a.pyc", "kept", os.fsdecode(b"\xff")):
        (folder.path / name).write_text("x")
    os.truncate(folder.path / "huge", 1 << 36)
    assert folder.capture(start).changes == {"kept": b"x"}


def test_run_in_returns_what_the_command_changed(sandbox, start):
    _, changed = run_in(sandbox, start, ["sh", "-ec", "echo 'echo hi' > run; chmod +x run; rm a.py"])
    assert changed.changes == {"a.py": None, "run": b"echo hi\n"}
    assert run_in(sandbox, changed, ["./run"])[0].output == "hi\n"
    assert run_in(sandbox, start, ["ls"])[0].output == "a.py\npkg\n"


def test_a_write_through_a_hard_link_is_seen_and_undone(sandbox, start):
    for _ in range(3):  # the later ones trust the watch
        _, changed = run_in(sandbox, start, ["sh", "-ec", "ln pkg/b.py t; echo x >> t; rm t"])
        assert changed.changes == {"pkg/b.py": b"b = 1\nx\n"}
    _, linked = run_in(sandbox, start, ["ln", "a.py", "twin"])
    assert run_in(sandbox, linked, ["sh", "-c", "echo x >> twin"])[1].read("a.py") == FILES["a.py"]


def test_capture_and_sync_agree_with_the_disk_after_any_commands(folder, start):
    dice, seen = random.Random(0), [start]
    names = ["a.py", "pkg", "pkg/b.py", "pkg/sub", "pkg/sub/d", "other", "other/b.py"]
    forms = ["echo $$ >> {0}", "rm -r {0}", "mv {0} {1}", "mkdir -p {0}", "cp -r {0} {1}", "chmod +x {0}"]
    for _ in range(150):
        folder.sync(workspace := dice.choice(seen))
        assert Workspace(Base.snapshot(folder.path, ignored=True)) == workspace
        script = "; ".join(dice.choice(forms).format(*dice.sample(names, 2)) for _ in range(4))
        subprocess.run(["sh", "-c", script], cwd=folder.path, capture_output=True)
        seen.append(folder.capture(workspace))
        assert Workspace(Base.snapshot(folder.path, ignored=True)) == seen[-1], script


def test_a_command_cannot_read_another_workspace(sandbox, start, folder):
    result, _ = run_in(sandbox, start, ["cat", folder.path / "a.py", start.base.origin / "a.py"])
    assert result.exit_code == 1 and "a = 1" not in result.output


def test_concurrent_runs_do_not_mix(start):
    def run(number):
        result, after = run_in(
            open_sandbox(), start.write("n", b"%d" % number), ["sh", "-c", "cat n | tee m"]
        )
        return int(result.output), int(after.read("m"))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, range(24))) == [(number, number) for number in range(24)]
