"""Made tasks hold up under plain git and pytest, and a seed fixes them."""

import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from huerto.errors import InputError
from huerto.suite import Projects
from huerto.tasks import make_tasks


@pytest.fixture(scope="module")
def tasks(shop):
    return make_tasks([shop])


def test_plain_git_and_pytest_confirm_the_tasks(tasks, tmp_path):
    for task in tasks[:3]:
        copy = shutil.copytree(task.spec.repo, tmp_path / task.id)
        subprocess.run(["git", "apply"], input=task.spec.patch.encode(), cwd=copy, check=True)
        tests = [*task.spec.fail_to_pass, *task.spec.pass_to_pass]
        command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-rA", *tests]
        report = subprocess.run(command, cwd=copy, capture_output=True, text=True).stdout
        assert set(re.findall(r"^FAILED (\S+)", report, re.M)) == set(task.spec.fail_to_pass)
        assert set(re.findall(r"^PASSED (\S+)", report, re.M)) == set(task.spec.pass_to_pass)


def test_each_tested_function_is_a_cluster_in_one_split(tasks):
    assert {task.cluster for task in tasks} == {f"shop/shop.py::{f}" for f in ("total", "clamp", "shout")}
    assert len({(task.cluster, task.split) for task in tasks}) == 3
    assert {task.split for task in tasks[:3]} == {"train", "validation", "held_out"}
    assert len({task.id for task in tasks}) == len(tasks)
    assert max(Counter((task.cluster, task.kind) for task in tasks).values()) == 3


def test_the_statement_is_the_most_specific_failure(tasks):
    task = next(task for task in tasks if "text.lower()" in task.spec.patch)
    assert task.spec.fail_to_pass == ("test_shop.py::test_shout", "test_shop.py::test_all_together")
    assert task.statement.startswith("test_shop.py::test_shout fails:\n")
    assert "'hi' == 'HI'" in task.statement


def test_a_test_that_failed_before_is_in_no_task(tasks):
    used = {test for task in tasks for test in (*task.spec.fail_to_pass, *task.spec.pass_to_pass)}
    assert len(used) == 6
    assert "test_shop.py::test_already_failing" not in used


def test_a_smaller_count_is_the_beginning_and_a_seed_moves_no_split(shop, tasks):
    seen = []
    assert make_tasks([shop], count=4, progress=lambda *now: seen.append(now)) == tasks[:4]
    assert seen[-1] == (4, 4)
    other = make_tasks([shop], count=8, seed=1)
    assert other != tasks[:8]
    assert {(task.cluster, task.split) for task in other} == {(task.cluster, task.split) for task in tasks}


def test_a_second_call_is_answered_from_the_cache(shop, tasks):
    seen = []
    assert make_tasks([shop], progress=lambda *now: seen.append(now)) == tasks
    assert seen == [(len(tasks), len(tasks))]


def test_two_repositories_of_one_name_get_different_ids(shop, open_shop):
    both = make_tasks([shop, open_shop(), shop], count=8)
    assert len({task.id for task in both}) == 8
    assert len({task.spec.repo for task in both}) == 2


def test_a_patch_keeps_windows_line_endings(open_shop, tmp_path):
    tests = "from shop import f\n\ndef test_f():\n    assert f(3) == 9\n"
    (task,) = make_tasks([open_shop("def f(a):\r\n    return a * a  # ñ\r\n", tests)], count=1)
    copy = shutil.copytree(task.spec.repo, tmp_path / "copy")
    subprocess.run(["git", "apply"], input=task.spec.patch.encode(), cwd=copy, check=True)
    assert re.fullmatch(
        r"def f\(a\):\r\n    return a [+/]+ a  # ñ\r\n", (copy / "shop.py").read_bytes().decode()
    )


def test_a_mutant_that_breaks_the_import_or_survives_is_no_task(open_shop):
    code = "def f(a):\n    return a + 1\n\ndef g(a):\n    return a + 1\n\nassert f(1) == 2\n"
    tests = "from shop import f, g\n\ndef test_f():\n    g(1)\n    assert f(1) == 2\n"
    assert make_tasks([open_shop(code, tests)]) == []


def test_a_count_below_one_is_refused(shop):
    with pytest.raises(InputError, match="count is 0"):
        make_tasks([shop], count=0)


def test_a_repository_is_opened_once(shop):
    with Projects() as projects:
        assert projects(f"{shop.base.origin}/../shop") is projects(str(shop.base.origin))
