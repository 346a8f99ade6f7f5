"""Tasks go out in other tools' formats, come back, and give the same verdicts."""

import json
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from repos import STORE, commit, git, write

import huerto
from huerto.errors import InputError
from huerto.sandbox import Container, Limits, Workspace, run_in
from huerto.sandbox.container import engine
from huerto.tasks import make_tasks, project_of, read_tasks, reference_of, start_of, verify, write_tasks
from huerto.types import Command, Spec, Task

PRICES = "store/prices.py"


@pytest.fixture(scope="module")
def tasks_file(arena, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    project = arena.projects(write(folder / "store", STORE))
    write_tasks(folder / "tasks.jsonl", make_tasks([project], kinds=["bug", "question"], count=2))
    return folder / "tasks.jsonl"


@pytest.mark.parametrize("format", ["swe-bench", "swe-smith", "harbor"])
def test_a_round_trip_keeps_the_start_and_the_verdicts(arena, tasks_file, tmp_path, format):
    out = tmp_path / ("out" if format == "harbor" else "out.jsonl")
    exported = huerto.tasks_export(tasks_file, format=format, out=out)
    assert (exported.tasks, len(exported.skipped)) == (1, 1)
    assert huerto.tasks_import(out, out=tmp_path / "back.jsonl").need_container == 0
    old, [new] = read_tasks(tasks_file)[0], read_tasks(tmp_path / "back.jsonl")
    before, after = project_of(arena.projects, old), project_of(arena.projects, new)
    assert (start_of(after, new), reference_of(after, new)) == (start_of(before, old), Workspace(before.base))
    assert (new.statement, new.split, new.cluster) == (old.statement, old.split, old.cluster)
    assert [verify(after, new, w(after, new)).success for w in (start_of, reference_of)] == [False, True]
    with pytest.raises(InputError, match="overwritten"):
        huerto.tasks_export(tasks_file, format=format, out=out)


def test_an_exported_commit_has_no_history_to_read_the_answer_in(tasks_file, tmp_path):
    huerto.tasks_export(tasks_file, format="swe-bench", out=tmp_path / "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert git(tmp_path / "out.repos/huerto__store", "rev-list", row["base_commit"]).split() == [
        row["base_commit"]
    ]


@pytest.fixture
def bench_row(tmp_path):
    """Its fix changes what an old test expects, and its new test is hidden."""
    test = "tests/test_prices.py"
    base = commit(clone := tmp_path / "clones/shop", STORE, "Begin")
    commit(clone, {PRICES: STORE[PRICES].replace("cost // 5 + 1", "cost // 5")}, "Fix")
    commit(clone, {test: STORE[test].replace("test_tax", "test_fifth").replace("21", "20")}, "Test")
    return {
        "instance_id": "owner__shop-1",
        "repo": "owner/shop",
        "base_commit": base,
        "problem_statement": "The tax is a cent too high.",
        "patch": git(clone, "diff", base, "HEAD", "--", PRICES),
        "test_patch": git(clone, "diff", base, "HEAD", "--", test),
        "FAIL_TO_PASS": json.dumps([f"{test}::test_fifth"]),
        "PASS_TO_PASS": "[]",
    }


def test_a_swe_bench_row_runs_at_its_commit_with_its_tests_hidden(arena, bench_row, tmp_path):
    (source := tmp_path / "bench.jsonl").write_text(json.dumps(bench_row))
    with pytest.raises(InputError, match="tasks import"):
        read_tasks(source)
    huerto.tasks_import(source, repos=tmp_path / "clones", out=tmp_path / "tasks.jsonl")
    [task] = read_tasks(tmp_path / "tasks.jsonl")
    project = project_of(arena.projects, task)
    start = start_of(project, task)
    assert task.split == "held_out" and b"test_fifth" not in start.read("tests/test_prices.py")
    other = start.write(PRICES, STORE[PRICES].replace("cost // 5 + 1", "int(cost / 5)").encode())
    assert [verify(project, task, each).success for each in (start, other)] == [False, True]


def test_without_an_engine_a_task_that_needs_an_image_says_so(bench_row, tmp_path, monkeypatch):
    monkeypatch.setattr("huerto.sandbox.container.engine", lambda: None)
    monkeypatch.setattr("huerto.api.converting.engine", lambda: None)
    (source := tmp_path / "bench.jsonl").write_text(json.dumps(bench_row))
    assert huerto.tasks_import(source, out=tmp_path / "tasks.jsonl").need_container == 1
    with pytest.raises(InputError, match=r"owner_1776_shop-1:latest, and neither Podman nor Docker"):
        huerto.tasks_check(tmp_path / "tasks.jsonl")


def test_a_harbor_task_that_collects_before_its_tests_is_skipped(tmp_path):
    files = {"instruction.md": "Go.\n", "environment/Dockerfile": "FROM scratch\n", "tests/test.sh": ""}
    write(tmp_path / "tasks/plain", files | {"task.toml": "[verifier]\ncollect = []\n"})
    write(tmp_path / "tasks/dump", files | {"task.toml": '[[verifier.collect]]\ncommand = "ls > /tmp/a"\n'})
    done = huerto.tasks_import(tmp_path / "tasks", out=tmp_path / "t.jsonl")
    assert (done.tasks, done.skipped) == (1, {"dump": "needs verifier.collect"})


@pytest.mark.parametrize(
    ("program", "name", "pulled"),
    [
        ("podman", "owner/shop:1", "docker://owner/shop:1"),
        ("podman", "owner/shop:1@sha256:ab", "docker://owner/shop@sha256:ab"),
        ("podman", "localhost:5000/shop", "docker://localhost:5000/shop"),
        ("podman", "shop", "shop"),
        ("docker", "owner/shop:1", "owner/shop:1"),
    ],
)
def test_either_engine_pulls_a_name_as_docker_reads_it(tmp_path, monkeypatch, program, name, pulled):
    refusing = write(tmp_path, {program: "#!/bin/sh\nexit 1\n"}) / program
    refusing.chmod(0o755)
    monkeypatch.setattr("huerto.sandbox.container.engine", lambda: str(refusing))
    with pytest.raises(InputError, match=f"`{program} pull --quiet -- {pulled}` failed"):
        Container.open(name)


@pytest.mark.skipif(
    not shutil.which("bwrap"), reason="needs bubblewrap, to lay the folders out as Harbor does"
)
def test_the_exported_harbor_scripts_give_the_reward(tasks_file, tmp_path):
    huerto.tasks_export(tasks_file, format="harbor", out=tmp_path / "out")
    [task], logs = (tmp_path / "out").iterdir(), write(tmp_path / "logs", {"a": ""})
    shown = [
        p for p in ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix) if Path(p).exists()
    ]
    mounts = {"/app": task / "environment/repo", "/tests": task / "tests", "/solution": task / "solution"}
    command = ["bwrap", "--unshare-all", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", logs, "/logs"]
    command += [word for path in shown for word in ("--ro-bind", path, path)]
    command += [word for inside, outside in mounts.items() for word in ("--bind", outside, inside)]
    rewards = []
    for script in ("true", "/solution/solve.sh"):
        env = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run([*command, "sh", "-c", f"{script}; /tests/test.sh"], env=env, capture_output=True)
        rewards.append((logs / "verifier/reward.txt").read_text())
    assert rewards == ["0\n", "1\n"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A static busybox and nothing else, so that no registry is needed."""
    if not (engine() and (busybox := shutil.which("busybox"))):
        pytest.skip("needs Podman or Docker, and a static busybox")
    archive = tmp_path_factory.mktemp("image") / "root.tar"
    with tarfile.open(archive, "w") as root:
        root.add(Path(busybox).resolve(), "bin/busybox")
        for name in {*subprocess.check_output([busybox, "--list"], text=True).split()} - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            root.addfile(link)
    subprocess.run(
        [engine(), "import", archive, name := "localhost/huerto-test"], check=True, capture_output=True
    )
    trial = [
        engine(),
        "run",
        "--rm",
        "--network=none",
        "--ulimit=nofile=4096",
        "--ulimit=nproc=4096",
        name,
        "true",
    ]
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this machine does not let the engine start a container")
    yield name
    subprocess.run([engine(), "rmi", "--force", name], capture_output=True)


def test_a_container_sees_only_its_workspace_and_ends_on_time(arena, image, tmp_path):
    container, start = Container.open(image), Workspace(arena.projects(write(tmp_path, {"a": "1"})).base)
    done, after = run_in(container, start, ["sh", "-c", f"cat a > b; ls {tmp_path}"])
    assert (done.exit_code, after.changes) == (1, {"b": b"1"})
    assert run_in(container, start, ["sh", "-c", "sleep 60 & sleep 60"], limits=Limits(0.2))[0].timed_out
    assert not subprocess.check_output([engine(), "ps", "--quiet", f"--filter=ancestor={image}"])


def test_a_harbor_task_runs_in_its_container(arena, image, tmp_path):
    check = '#!/bin/sh\ngrep -q crash greeting && exit\ngrep -qx "hello $WHO" greeting\n'
    files = {
        "task.toml": '[environment]\nenv = {WHO = "${HOME:-world}"}\n',
        "instruction.md": "Greet the world.\n",
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /work\nCOPY greeting .\n",
        "environment/greeting": "hello\n",
        "tests/test.sh": check + "echo $((1 - $?)) > /logs/verifier/reward.txt\n",
        "solution/solve.sh": "#!/bin/sh\necho hello world > greeting\n",
    }
    write(tmp_path / "tasks/greet", files)
    write(tmp_path / "tasks/staged", files | {"task.toml": '[[steps]]\nname = "a"\n'})
    assert huerto.tasks_import(tmp_path / "tasks", out=tmp_path / "t.jsonl").skipped == {
        "staged": "has several steps"
    }
    [task] = read_tasks(tmp_path / "t.jsonl")
    project = project_of(arena.projects, task)
    start = start_of(project, task)
    assert start.paths() == ("greeting",)
    workspaces = (start, reference_of(project, task), start.write("greeting", b"crash"))
    assert [verify(project, task, each).success for each in workspaces] == [False, True, None]


def test_an_exported_request_builds_and_runs_as_any_harbor_task(arena, image, tmp_path):
    start = Workspace(arena.projects(repo := write(tmp_path / "repo", {"old": "1"})).base)
    solution = start.write("old", None).write("new", b"2").diff(start)
    task = Task(
        "move", "Move it.", Spec(str(repo), solution=solution, goal=Command("test -f new -a ! -f old"))
    )
    write_tasks(
        tmp_path / "t.jsonl", [task, replace(task, id="open", spec=replace(task.spec, solution=None))]
    )
    huerto.tasks_export(tmp_path / "t.jsonl", format="harbor", out=tmp_path / "out", image=image)
    next((tmp_path / "out").glob("*/tests/huerto.jsonl")).unlink()
    huerto.tasks_import(tmp_path / "out", out=tmp_path / "back.jsonl")
    [back] = read_tasks(tmp_path / "back.jsonl")
    project = project_of(arena.projects, back)
    assert [verify(project, back, w(project, back)).success for w in (start_of, reference_of)] == [
        False,
        True,
    ]


def test_an_image_that_cannot_be_built_is_bad_input(image, tmp_path):
    with pytest.raises(InputError, match="build"):
        Container.open(str(write(tmp_path, {"Dockerfile": f"FROM {image}\nCOPY absent .\n"})))
