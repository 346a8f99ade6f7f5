"""Laws of the test runner, on small repositories in the real sandbox."""

import re
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Folder, Workspace
from huerto.suite import Suite
from huerto.suite.pool import Pool

CORE = "src/calc/core.py"
TESTS = "tests/test_core.py"
SOURCE = '''\
def add(a, b):
    """Sum."""
    return a + b


def double(x: int) -> int:
    return add(x, x)


def table():
    return {"one": 1}


TABLE = table()


class Shape:
    def area(self):
        return 1


class Square(Shape):
    def __init__(self, side):
        self.__side = side

    def area(self):
        return super().area() * self.__side**2


def clamp(x, top):
    if x > top:
        return top
    return x


def load():
    return [1, 2]
'''
CHECKS = """\
import time
import unittest

import pytest

from calc import core

seen = []


@pytest.fixture(scope="module")
def loaded():
    return core.load()


def test_add():
    assert core.add(1, 2) == 3


@pytest.mark.parametrize("x", [0, 3], ids=["zero", "a b"])
def test_double(x):
    assert core.double(x) == 2 * x


def test_table():
    assert core.TABLE == {"one": 1}


def test_loaded_first(loaded):
    assert loaded[0] == 1


def test_loaded_last(loaded):
    assert loaded[-1] == 2


def test_clamp_low():
    assert core.clamp(1, 5) == 1


def test_clamp_high():
    assert core.clamp(9, 5) == 5


class SquareTests(unittest.TestCase):
    def test_area(self):
        for side in (1, 2):
            with self.subTest(side=side):
                self.assertEqual(
                    core.Square(side).area(), side * side
                )
"""
UNUSABLE = """
def test_fails():
    assert core.add(1, 1) == 3


def test_slow():
    end = time.process_time() + 0.55
    while time.process_time() < end:
        sum(range(10000))


def test_leader():
    seen.append(1)


def test_follower():
    assert seen


def test_skipped():
    pytest.skip()
"""
ADD, AREA = f"{TESTS}::test_add", f"{TESTS}::SquareTests::test_area"


def make(folder: Path, files: dict[str, str]) -> Path:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def edit(workspace: Workspace, old: str, new: str, path: str = CORE) -> Workspace:
    text = workspace.read(path).decode()
    assert old in text
    return workspace.write(path, text.replace(old, new, 1).encode())


def in_add(suite: Suite, *statements: str) -> Workspace:
    return edit(Workspace(suite.base), "return a + b", "\n    ".join(statements))


def imported_anew(workspace: Workspace) -> Workspace:
    return workspace.write("notes.txt", b"A file that is not Python could be read by an import.")


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    files = {
        "src/calc/__init__.py": "",
        CORE: SOURCE,
        TESTS: CHECKS + UNUSABLE,
        "pytest.ini": "[pytest]\naddopts = -x --cov calc --cov-report=html -n auto --color=yes\n",
    }
    return make(tmp_path_factory.mktemp("calc"), files)


@pytest.fixture(scope="module")
def suite(repo):
    with Suite.open(repo) as opened:
        yield opened


@pytest.fixture
def tiers(monkeypatch):
    """The tier of each request that reaches a worker."""
    used, run = [], Pool.run

    def recording(pool, tier, *args, **kwargs):
        used.append(tier)
        return run(pool, tier, *args, **kwargs)

    monkeypatch.setattr(Pool, "run", recording)
    return used


def test_the_baseline_leaves_out_what_cannot_be_trusted(suite):
    assert {test.partition("::")[2]: cause for test, cause in suite.left_out.items()} == {
        "test_fails": "fails already",
        "test_slow": "is slow",
        "test_follower": "is flaky, or depends on other tests",
        "test_skipped": "is skipped",
    }
    assert len(suite.tests) == 10
    assert suite.check(Workspace(suite.base), locate=True).report.ok


def test_a_second_opening_runs_nothing(suite, repo, tiers):
    with Suite.open(repo) as again:
        assert (again.tests, again.covering(CORE, [3])) == (suite.tests, suite.covering(CORE, [3]))
    assert tiers == []
    with pytest.raises(HuertoError, match="closed"):
        again.run(Workspace(again.base), [ADD])


def test_affected_tests_follow_coverage(suite):
    base = Workspace(suite.base)
    doubles = (f"{TESTS}::test_double[zero]", f"{TESTS}::test_double[a b]")
    assert suite.covering(CORE, [7]) == doubles
    assert suite.affected(base) == ()
    assert suite.affected(edit(base, "a + b", "a - b")) == (ADD, *doubles)
    assert len(suite.affected(edit(base, "[1, 2]", "[1, 3]"))) == 2
    assert suite.affected(edit(base, '"one": 1', '"one": 2')) == suite.tests
    assert suite.affected(imported_anew(base)) == suite.tests


@pytest.mark.parametrize(
    ("changes", "tier"),
    [
        ([("a + b", "a - b")], ["hot"]),
        ([("side**2", "side**3")], ["hot"]),
        ([("return a + b", "c = a\n\n    return c + b"), ("return top", "return top.x")], ["hot"]),
        ([("    if x > top:\n        return top\n", ""), ("[1, 2]", "[1][2]")], ["hot"]),
        ([("super().area() * ", "2 * ")], ["hot", "warm"]),
        ([("return add(x, x)", "yield add(x, x)")], ["hot", "warm"]),
        ([('"one": 1', '"one": 2')], ["warm"]),
        ([("def add(a, b)", "def add(a)")], ["warm"]),
    ],
)
def test_both_tiers_agree_with_each_other_and_with_plain_pytest(suite, tiers, changes, tier):
    workspace = Workspace(suite.base)
    for old, new in changes:
        workspace = edit(workspace, old, new)
    report = suite.run(workspace, suite.tests, trace=True)
    assert tiers == tier
    assert report == suite.run(imported_anew(workspace), suite.tests, trace=True)
    assert report.failed

    folder = Folder()
    folder.sync(workspace)
    plain = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-oaddopts=", "-rfE", "--tb=no", *suite.tests],
        cwd=folder.path,
        env={"PYTHONPATH": "src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    folder.close()
    assert set(report.failed) == set(
        re.findall(r"^(?:\w*FAILED|ERROR)\S* (.*?)(?: - .*)?$", plain.stdout, re.M)
    )

    # The incremental check knows no more and no less than a run of everything.
    assert suite.check(workspace, locate=True).suspects == (
        suite.check(imported_anew(workspace), locate=True).suspects
    )


@pytest.mark.parametrize(
    ("old", "new", "test", "output"),
    [
        ("a + b", "a - b", ADD, "assert core.add(1, 2) == 3\nE -1 == 3"),
        ("a + b", "object()", ADD, "assert core.add(1, 2) == 3\nE <object object> == 3"),
        ("a + b", "{}[__file__]", ADD, f"assert core.add(1, 2) == 3\nE KeyError: '{CORE}'"),
        ("side**2", "side**3", AREA, "self.assertEqual(core.Square(side).area(), side * side)\nE 8 != 4"),
    ],
)
def test_output_is_the_statement_and_the_error(suite, old, new, test, output):
    assert suite.run(edit(Workspace(suite.base), old, new), [test]).outcomes[test].output == output


def test_the_best_suspect_is_the_line_that_only_failures_run(suite):
    workspace = edit(edit(Workspace(suite.base), "return top", "return -top"), "a + b", "(\n    a + b)")
    best = suite.check(workspace, locate=True).suspects[0]
    assert workspace.read(best.path).decode().splitlines()[best.line - 1].strip() == "return -top"


def test_fail_fast_stops_at_the_first_failure(suite):
    report = suite.run(in_add(suite, "return 0"), [AREA, ADD, f"{TESTS}::test_table"], fail_fast=True)
    assert [outcome.status for outcome in report.outcomes.values()] == ["passed", "failed", "missing"]


def test_a_module_that_only_a_running_test_imports_needs_no_new_collection(tmp_path, tiers):
    (tmp_path / "late.py").write_text("def one():\n    return 1\n")
    (tmp_path / "test_late.py").write_text("def test_one():\n    assert __import__('late').one() == 1\n")
    with Suite.open(tmp_path) as suite:
        tiers.clear()
        changed = Workspace(suite.base).write("late.py", b"def one():\n    return 2\n")
        assert suite.run(changed, suite.tests).failed == suite.tests and tiers == ["hot"]


def test_a_syntax_error_is_answered_without_a_run(suite, tiers):
    report = suite.run(in_add(suite, "return a +"), [ADD])
    assert (report.ok, report.broken, tiers) == (False, f"{CORE}:3\nE SyntaxError: invalid syntax", [])


def test_an_error_at_import_is_broken(suite):
    report = suite.check(edit(Workspace(suite.base), "= table()", "= tabel()"), locate=False).report
    assert report.broken == f"{CORE}:14\nE NameError: name 'tabel' is not defined"


def test_a_new_test_is_found(suite):
    workspace = Workspace(suite.base).write("tests/test_new.py", b"def test_new():\n    assert 0\n")
    assert suite.check(workspace, locate=False).report.failed == ("tests/test_new.py::test_new",)


@pytest.mark.parametrize(
    "statements",
    [
        ("import os", "print('1 passed')", "os._exit(0)"),
        ("raise SystemExit(0)",),
        ("import pytest", "pytest.skip()"),
        ("import pytest", "pytest.xfail()"),
        ("import pytest", "pytest.exit('done', 0)"),
        ("import pytest", "pytest.Function.runtest = lambda self: None", "return 3"),
        ("bytearray(3 << 30)", "return 3"),
    ],
)
def test_a_run_that_is_cut_short_or_rigged_is_not_a_pass(suite, statements):
    assert not suite.run(in_add(suite, *statements), [ADD]).ok
    assert suite.run(in_add(suite, f"return a + b  # {statements}"), [ADD]).ok


def test_a_missing_test_is_not_a_pass(suite):
    for test in (f"{TESTS}::test_absent", "tests/test_absent.py::test_absent"):
        report = suite.run(Workspace(suite.base), [test])
        assert (report.ok, report.outcomes[test].status) == (False, "missing")


def test_killing_the_worker_is_the_codes_crash(suite):
    report = suite.run(in_add(suite, "import os", "os.kill(os.getppid(), 9)", "return 3"), [ADD])
    assert "Crash" in report.broken
    assert suite.run(in_add(suite, "return b + a"), [ADD]).ok


def test_a_run_leaves_nothing_for_the_next(suite):
    marks = "marks = [pathlib.Path('mark'), pathlib.Path.home() / 'mark']"
    writer = ("while not os.fork():", "    while True: [m.touch() for m in marks]; time.sleep(0.001)")
    touch = "[m.touch() for m in marks]"
    for litter in ((touch,), writer):
        assert suite.run(in_add(suite, "import os, pathlib, time", marks, *litter, "return 3"), [ADD]).ok
        look = f"return 3 + sum(m.exists() for m in marks)  # {len(litter)}"
        assert suite.run(in_add(suite, "import pathlib, time", "time.sleep(0.05)", marks, look), [ADD]).ok


@pytest.mark.parametrize("hang", ["while True: pass", "sum(range(10**15))"])
def test_a_hang_times_out_and_is_not_remembered(suite, tiers, hang):
    for _ in range(2):
        report = suite.run(in_add(suite, hang), [ADD, AREA])
        assert (report.timed_out, report.failed) == (True, (ADD,))
        assert report.outcomes[ADD].output.endswith("E Timeout")
    assert tiers == ["hot", "hot"]


def test_equal_runs_happen_once(suite, tiers):
    with ThreadPoolExecutor(4) as threads:
        reports = list(threads.map(lambda _: suite.run(in_add(suite, "return 0 + a + b"), [ADD]), range(8)))
    assert all(report.ok for report in reports)
    assert tiers == ["hot"]


def test_without_quick_a_failing_test_is_the_point(repo):
    with Suite.open(repo, quick=False) as suite:
        base = Workspace(suite.base)
        assert (suite.left_out, len(suite.tests)) == ({}, 14)
        assert suite.check(base, locate=True).report.failed == (f"{TESTS}::test_fails",)
        assert f"{TESTS}::test_loaded_last" in suite.affected(edit(base, "[1, 2]", "[1, 3]"))
        assert suite.check(edit(base, "(1, 1) == 3", "(1, 1) == 2", TESTS), locate=False).report.ok


def test_a_module_that_pytest_imports_is_run_from_the_workspace(tmp_path):
    files = {
        "iniconfig.py": "SectionWrapper = IniConfig = None\n\ndef answer():\n    return 42\n",
        "test_it.py": "import iniconfig\n\ndef test_it():\n    assert iniconfig.answer() == 42\n",
    }
    with Suite.open(make(tmp_path, files)) as suite:
        report = suite.run(edit(Workspace(suite.base), "42", "41", "iniconfig.py"), suite.tests)
    assert report.outcomes["test_it.py::test_it"].output.endswith("E 41 == 42")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": ""}, "has no tests"),
        ({"test_a.py": "import absent_module"}, "No module named 'absent_module'"),
        ({"conftest.py": "import absent_module", "test_a.py": ""}, "No module named 'absent_module'"),
        ({"pytest.ini": "[pytest]\naddopts = --absent", "test_a.py": ""}, "--absent"),
        ({"test_a.py": "def test_a(): assert 0"}, "test_a fails already"),
    ],
)
def test_an_unusable_repository_is_named_with_its_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        Suite.open(make(tmp_path, files))


def test_a_missing_folder_or_pytest_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        Suite.open(tmp_path / "absent")
    venv.create(tmp_path / ".venv", symlinks=True)
    with pytest.raises(InputError, match="pip install pytest"):
        Suite.open(make(tmp_path, {"test_a.py": "def test_a(): pass"}))


def test_tests_configuration_and_hooks_are_test_files(suite):
    ours = [TESTS, "conftest.py", "pyproject.toml", "src/sitecustomize.py", "a.pth", "tests/data.json"]
    assert [p for p in [*ours, CORE, "src/calc/testing.py", "contest.py"] if suite.is_test_file(p)] == ours
