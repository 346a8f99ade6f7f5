"""Repositories as they come."""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from repos import STORE, commit, plain_failures, write

import huerto
from huerto.errors import InputError
from huerto.progress import Progress
from huerto.sandbox import Base, Limits, Workspace, open_sandbox
from huerto.suite import Projects, baseline, causes
from huerto.tasks import make_tasks, read_tasks, start_of, verify
from huerto.types import Setup

ADD = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
DOCTEST = ADD.replace(":\n", ':\n    """\n    >>> add(2, 3)\n    5\n    """\n')
UNITTEST = (
    "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    def test_add(self):\n"
    "        for a in (0, 2):\n            with self.subTest(a=a):\n"
    "                self.assertEqual(add(a, 3), a + 3)\n"
)
PLUGIN = "import pytest\n\ndef pytest_addoption(parser):\n    parser.addoption('--three', type=int)\n"
LAYOUTS = {
    "src, with addopts and colour": {
        "src/calc/__init__.py": ADD,
        "tests/test_a.py": TEST,
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--color=yes -x -n2 --strict-markers'\n",
    },
    "a plugin and its option": {
        "calc.py": ADD,
        "mine.py": PLUGIN,
        "test_a.py": TEST.replace("()", "(request)").replace("2, 3", "2, request.config.option.three"),
        "pytest.ini": "[pytest]\naddopts = -p mine --three=3\n",
    },
    "unittest with subtests, in tests.py": {"calc.py": ADD, "tests.py": UNITTEST},
    "doctests alone": {"calc.py": DOCTEST},
    "ids with spaces, and paths that are not ASCII": {
        "cálculo/__init__.py": "",
        "cálculo/añadir.py": ADD,
        "mis pruebas/test_ñ.py": "import pytest\nfrom cálculo.añadir import add\n\n"
        "@pytest.mark.parametrize('a', [2], ids=['two [or] so'])\n"
        "def test_add(a):\n    assert add(a, 3) == 5\n",
    },
}


class Log(Progress):
    def __init__(self):
        self.said = []

    def say(self, text):
        self.said.append(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tasks_are_made_and_plain_pytest_agrees(arena, tmp_path, layout):
    [task] = make_tasks([arena.projects(write(tmp_path / "mí repo", LAYOUTS[layout]))], count=1)
    assert "\x1b" not in task.statement
    options = ["--doctest-modules"] if "doctest" in layout else ["-pxdist", "-n0"]
    assert plain_failures(task, tmp_path, *options) == set(task.spec.fail_to_pass)


def test_a_doctest_cannot_be_rewritten_to_fit_and_may_be_dropped_by_a_fix(arena, tmp_path):
    project = arena.projects(write(tmp_path, {"calc.py": DOCTEST}))
    [task] = make_tasks([project], count=1)
    start = start_of(project, task)
    rewritten = start.write("calc.py", start.read("calc.py").replace(b"add(2, 3)", b"5"))
    dropped = start.write("calc.py", b"def add(a, b):\n    return b + a\n")
    assert [verify(project, task, each).success for each in (rewritten, dropped)] == [False, True]


def test_left_out_tests_are_reported_by_cause_and_are_in_no_task(tmp_path):
    tests = {
        "fails": "assert False",
        "luck": "import random; assert add(2, 3) == 5 and random.random() > 0.5",
        "slow": "sum(range(10**8))",
        "socket": "import socket; socket.socket()",
        "skip": "import pytest; pytest.skip()",
    }
    source = TEST + "".join(f"\ndef test_{name}():\n    {body}\n" for name, body in tests.items())
    repo = write(tmp_path / "a", {"calc.py": ADD, "test_a.py": source, "test_b.py": "import no_such_thing\n"})
    made = huerto.tasks_make(repo, out=tmp_path / "t.jsonl", count=1, progress=(log := Log()))
    assert made.left_out == {
        causes.FAILS: ["test_a.py::test_fails"],
        causes.FLAKY: ["test_a.py::test_luck"],
        causes.SLOW: ["test_a.py::test_slow"],
        causes.NO_NETWORK: ["test_a.py::test_socket"],
        "is skipped": ["test_a.py::test_skip"],
        causes.NO_MODULE: ["test_b.py"],
    }
    assert "is slow: 1 (see --max-test-seconds)" in log.said[0]
    [task] = read_tasks(tmp_path / "t.jsonl")
    assert (task.spec.fail_to_pass, task.spec.pass_to_pass) == (("test_a.py::test_add",), ())


@pytest.mark.parametrize("has_git", [True, False])
def test_a_snapshot_has_uncommitted_work_and_nothing_ignored(tmp_path, has_git):
    files = {
        ".gitignore": "data/\n.env\n_version.py\nnode_modules\n",
        "pkg/__init__.py": "",
        "package.json": "{}",
    }
    commit(tmp_path, files, "Begin") if has_git else write(tmp_path, files)
    others = (
        "pkg/new.py",
        "pkg/_version.py",
        ".env",
        "data/big",
        "node_modules/a/index.js",
        "build/lib/a.py",
    )
    write(tmp_path, dict.fromkeys(others, "") | {"pkg/__init__.py": "changed = 1\n"})
    rows = ('\ufeff{"request": "a", "check": "b"}\r\n', '{"messages": [], "episode": "a", "harness": "b"}')
    write(tmp_path, dict(zip(("requests.jsonl", "chats.jsonl"), rows, strict=True)))
    with (tmp_path / "data/big").open("wb") as big:
        big.truncate(1 << 34)
    base = Base.snapshot(tmp_path)
    assert {*base.paths} == {*files, "pkg/new.py", "pkg/_version.py", "node_modules"}
    assert (base.read("pkg/__init__.py"), base.dependencies) == (
        b"changed = 1\n",
        (tmp_path / "node_modules",),
    )


def test_neither_an_editable_install_nor_a_copy_nor_history_holds_the_answer(arena, tmp_path):
    repo = tmp_path / "repo"
    commit(repo, {"code/calc.py": ADD, "test_a.py": TEST, ".gitignore": ".venv\n"}, "Begin")
    venv.create(repo / ".venv", symlinks=True)
    [site] = repo.glob(".venv/lib/python*/site-packages")
    paths = f"{repo / 'code'}\n{sysconfig.get_path('purelib')}\n"
    write(site, {"editable.pth": paths, "calc.py": ADD, "other/_vendor/calc.py": ADD})
    project = arena.projects(repo)
    [task] = make_tasks([project], count=1)
    look = f"cat {repo}/code/calc.py {site}/calc.py {site}/other/_vendor/calc.py; git log -p; cd /; "
    done, _ = project.site.run(
        start_of(project, task), look + "python -c 'import calc; print(calc)'", Limits()
    )
    assert "a + b" not in done.output and "from 'code/calc.py'" in done.output


def test_a_given_import_path_follows_the_repositorys_own_and_moves_to_the_copy(arena, tmp_path):
    files = {"calc.py": ADD, "one/calc.py": "", "one/a.py": "", "two/b.py": ""}
    repo = write(tmp_path / "repo", files)
    project = arena.projects(repo, Setup(env=(f"PYTHONPATH=one:{repo}/two",)))
    look = "python -c 'import calc, a, b; print(calc.__file__, a.__file__, b.__file__)'"
    assert (
        project.site.run(Workspace(project.base), look, Limits())[0].output == "calc.py one/a.py two/b.py\n"
    )
    with pytest.raises(InputError, match=r"PYTHONPATH names .*\.pth"):
        _ = arena.projects(repo, Setup(env=("PYTHONPATH=..",))).site


def test_a_monorepo_is_scoped(tmp_path):
    files = {f"libs/store/{path}": text for path, text in STORE.items()} | {
        "libs/store/pyproject.toml": "[tool.pytest.ini_options]\npython_functions = 'test_t*'\n",
        "apps/web/tests/test_web.py": "raise SystemExit('never imported')\n",
    }
    repo, out = write(tmp_path / "all", files), tmp_path / "t.jsonl"
    assert huerto.tasks_make(repo, include="libs/store", out=out, count=1).left_out == {}
    huerto.tasks_make(repo, include="*/prices.py", tests="libs/store/tests/test_prices.py", out=out, count=3)
    assert {task.cluster.split("::")[0] for task in read_tasks(out)} == {"all/libs/store/store/prices.py"}
    assert huerto.tasks_check(out, count=1).ok
    with pytest.raises(InputError, match="--include libs/shop matches no file"):
        huerto.tasks_make(repo, include="libs/shop", out=out)


def test_a_baseline_is_estimated_first_and_goes_on_after_an_interruption(tmp_path, monkeypatch):
    many = "import pytest\n\n@pytest.mark.parametrize('n', range(40))\ndef test_n(n):\n    pass\n"
    repo, ran, run = write(tmp_path, {"test_a.py": many}), [], baseline._Trial._run
    monkeypatch.setattr(causes, "_WORTH_TELLING_S", 0)
    monkeypatch.setattr(baseline, "BATCH", 10)

    def counted(self, tests, *rest):
        ran.append((tuple(tests), *rest))
        if len(ran) == 40:
            raise KeyboardInterrupt
        return run(self, tests, *rest)

    monkeypatch.setattr(baseline._Trial, "_run", counted)
    with Projects(progress=(log := Log())) as projects:
        with pytest.raises(KeyboardInterrupt):
            _ = projects(repo).suite
        assert len(projects(repo).suite.tests) == 40
    assert len(log.said) == 1 and "measuring 40 tests will take about" in log.said[0]
    assert not {*ran[:39]} & {*ran[40:]}


def test_an_environment_is_offered_and_built_outside_the_repository(tmp_path, monkeypatch):
    """pip is the real one. To need no network, it is given a wheel that leads to this pytest."""
    wheel = {
        "pytest-9.dist-info/METADATA": "Metadata-Version: 2.1\nName: pytest\nVersion: 9\n",
        "pytest-9.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "pytest-9.dist-info/RECORD": "",
    }
    needed = {
        path.replace("pytest", "needed"): text.replace("pytest", "needed") for path, text in wheel.items()
    }
    contents = {
        "pytest": wheel | {"a.pth": sysconfig.get_path("purelib")},
        "needed": needed | {"needed.py": ""},
    }
    for name, files in contents.items():
        archive = shutil.make_archive(str(tmp_path / name), "zip", write(tmp_path / name, files))
        Path(archive).rename(tmp_path / f"{name}-9-py3-none-any.whl")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    files = {"calc.py": ADD, "test_a.py": f"import needed\n{TEST}", "requirements-test.txt": "needed\n"}
    repo, out = write(tmp_path / "repo", files), tmp_path / "t.jsonl"
    with pytest.raises(InputError, match=r"(?s)No module named 'needed'.*--build-env"):
        huerto.tasks_make(repo, out=out)
    log = Log()
    log.confirm = lambda question: "Build one?" in question
    assert huerto.tasks_make(repo, out=out, count=1, progress=log).tasks == 1
    assert {path.name for path in repo.iterdir()} == {*files}
    with Projects() as projects:
        assert projects(repo).site.interpreter.path != Path(sys.executable)


LEDGER = {
    "ledger.py": "def deposit(db, cents):\n    db.execute('INSERT INTO moves VALUES (%s)', [cents * 2])\n",
    "test_ledger.py": """\
import os

import psycopg

from ledger import deposit

db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
db.execute("CREATE TABLE moves (cents int)")  # fails if an earlier run left one


def test_deposit():
    deposit(db, 5)
    assert db.execute("SELECT sum(cents) FROM moves").fetchone() == (10,)
""",
}


@pytest.mark.skipif(
    not (shutil.which("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb"))),
    reason="needs PostgreSQL",
)
def test_a_real_postgresql_is_private_and_new_for_each_run(arena, tmp_path):
    if open_sandbox().name != "bubblewrap":
        pytest.skip("services need bubblewrap")
    project = arena.projects(write(tmp_path, LEDGER), Setup(services=("postgres",)))
    [task] = make_tasks([project], count=1)
    start = start_of(project, task)
    fixed = start.write("ledger.py", LEDGER["ledger.py"].replace("cents * 2", "2 * cents").encode())
    assert verify(project, task, fixed).success
    for _ in range(2):
        done, _ = project.site.run(start, "psql -c 'CREATE TABLE a (b int)'; ls /sys/class/net", Limits())
        assert done.output.startswith("CREATE TABLE\n")


def test_a_service_that_cannot_start_is_named_and_landlock_refuses_them(tmp_path):
    repo, setup = write(tmp_path, {"calc.py": ADD, "test_a.py": TEST}), Setup(services=("echo oh no; false",))
    with (
        Projects(sandbox=open_sandbox("landlock")) as projects,
        pytest.raises(InputError, match="bubblewrap"),
    ):
        _ = projects(repo, setup).suite
    if open_sandbox().name == "bubblewrap":
        with Projects() as projects:
            with pytest.raises(InputError, match="oh no"):
                _ = projects(repo, setup).suite
            with pytest.raises(huerto.HuertoError, match="oh no"):
                projects(repo, setup).site.run(Workspace(projects(repo, setup).base), "true", Limits())
