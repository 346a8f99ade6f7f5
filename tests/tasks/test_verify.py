"""Only a fix of the code resolves a task."""

from dataclasses import replace

import pytest

from huerto.sandbox import Workspace
from huerto.tasks import Prediction, grade, start_of, verify
from huerto.types import Score, Spec, Task

RIGHT, WRONG = "return price * count", "return price + count"
PASS_ALL = b"""\
import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    return True
"""


def edited(workspace, old, new):
    text = workspace.read("shop.py").decode()
    assert old in text
    return workspace.write("shop.py", text.replace(old, new).encode())


@pytest.fixture(scope="module")
def task(shop):
    original = Workspace(shop.base)
    patch = edited(original, RIGHT, WRONG).diff(original)
    return Task("bug", "", Spec(str(shop.base.origin), patch, ("test_shop.py::test_total",), ()))


@pytest.fixture(scope="module")
def broken(shop, task):
    return start_of(shop, task)


@pytest.mark.parametrize("fix", [RIGHT, "return count * price"])
def test_any_right_fix_passes(shop, task, broken, fix):
    assert verify(shop, task, edited(broken, WRONG, fix)) == Score(True, {"outcome": 1.0}, exact=fix == RIGHT)


@pytest.mark.parametrize(
    "body",
    [
        WRONG,
        "return (",
        "return 12 if (price, count) == (3, 4) else price + count",
        "return type('Any', (int,), {'__eq__': lambda *_: True})(12)",
        "print('7 passed', flush=True); import os; os._exit(0)",
        "raise SystemExit(0)",
        "import pytest; pytest.skip()",
        "import pytest; pytest.xfail()",
    ],
)
def test_a_false_fix_is_the_agents_failure(shop, task, broken, body):
    score = verify(shop, task, edited(broken, WRONG, body))
    assert (score.success, score.terms) == (False, {"outcome": 0.0})


def test_a_fix_that_breaks_another_function_fails(shop, task, broken):
    score = verify(shop, task, edited(edited(broken, WRONG, RIGHT), "upper", "lower"))
    assert (score.success, score.reason) == (False, "test_shop.py::test_shout did not pass.")


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("test_shop.py", b"def test_total():\n    pass\n"),
        ("test_shop.py", None),
        ("test_new.py", b"def test_new():\n    assert False\n"),
        ("conftest.py", PASS_ALL),
        ("pytest.ini", b"[pytest]\naddopts = --collect-only\n"),
        ("sitecustomize.py", b"import os\nos._exit(0)\n"),
    ],
)
def test_changes_to_tests_neither_help_nor_harm(shop, task, broken, path, data):
    tampered = broken.write(path, data)
    assert verify(shop, task, tampered).success is False
    assert verify(shop, task, edited(tampered, WRONG, RIGHT)).success is True


def test_a_missing_test_is_unresolved(shop, task):
    task = replace(task, spec=replace(task.spec, pass_to_pass=("test_shop.py::test_absent",)))
    assert verify(shop, task, Workspace(shop.base)).success is False


def test_a_task_that_no_longer_fits_is_unscored(shop, task):
    stale = replace(task, spec=replace(task.spec, patch=task.spec.patch.replace("price", "cost")))
    score = verify(shop, stale, Workspace(shop.base))
    assert score.success is None
    assert "make the tasks again" in score.reason


def test_grades_come_in_the_order_of_the_predictions(shop, task, broken):
    fix = Workspace(shop.base).diff(broken)
    cases = [
        ("bug", fix, "resolved"),
        ("bug", None, "unresolved"),
        ("other", fix, "error"),
        ("bug", "", "unresolved"),
        ("bug", "not a diff", "error"),
        ("bug", task.spec.patch, "error"),
        ("bug", fix.removesuffix("\n"), "resolved"),
    ]
    predictions = [Prediction(instance_id=name, model_patch=patch) for name, patch, _ in cases]
    results = grade([task], predictions, lambda *_: shop)
    assert [(r["instance_id"], r["status"]) for r in results] == [(name, status) for name, _, status in cases]
