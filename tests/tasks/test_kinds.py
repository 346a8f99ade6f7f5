"""Each kind of task can be solved through the tools, and only by doing what it asks."""

import asyncio
import json
import re
import shutil
from dataclasses import replace

import pytest
from repos import EXAMPLES, NODE_TESTS, STORE, commit, plain_failures, write

import huerto
from huerto.envs.fixes import FINISH
from huerto.policies.scripted import ScriptedPolicy
from huerto.sandbox import Workspace
from huerto.settings import KINDS
from huerto.tasks import make_tasks, read_tasks, reference_of, start_of, verify, write_tasks
from huerto.tasks.audit import WEAK, audit
from huerto.tasks.kinds import MAKERS
from huerto.types import Call, Command, Setup, Spec, Task

STOCK = "store/stock.py"
# Loading the installed plugins would be two thirds of each run.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest"


@pytest.fixture(scope="module")
def store(arena, tmp_path_factory):
    """Its history has a fix, and later work in the same file."""
    folder, before = (
        tmp_path_factory.mktemp("repo") / "store",
        STORE[STOCK].replace("import total", "import *"),
    )
    commit(folder, {**STORE, STOCK: before.replace("max(wanted - count, 0)", "wanted - count")}, "Begin")
    commit(folder, {STOCK: before}, "Fix negative orders")
    commit(folder, STORE, "Name the import")
    return arena.projects(folder)


@pytest.fixture(scope="module")
def made(store):
    return {kind: make_tasks([store], kinds=[kind], count=2) for kind in KINDS}


def play(arena, task, *turns):
    pending = iter(turns)
    return asyncio.run(arena.play(ScriptedPolicy(lambda *_: next(pending)), task, 1, "test"))[0]


def test_the_settings_name_every_kind():
    assert tuple(MAKERS) == KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_made_task_passes_the_audit_and_survives_its_file(store, made, kind, tmp_path):
    write_tasks(tmp_path / "tasks.jsonl", made[kind])
    assert read_tasks(tmp_path / "tasks.jsonl") == made[kind]
    assert [finding for finding in audit(store, made[kind][0]) if finding.kind != WEAK] == []


@pytest.mark.parametrize("kind", ["several", "body", "history"])
def test_plain_git_and_pytest_confirm_it(made, kind, tmp_path):
    assert plain_failures(made[kind][0], tmp_path) == set(made[kind][0].spec.fail_to_pass)


def test_several_bugs_lie_in_several_files_and_each_must_be_fixed(store, made):
    task = made["several"][0]
    start = start_of(store, task)
    assert len(start.overlay) == 2
    for path in start.overlay:
        assert verify(store, task, start.taking(Workspace(store.base), [path])).success is False


def test_a_mined_fix_is_taken_out_of_todays_code(store, made):
    [task] = made["history"]
    assert task.statement.startswith("Fix negative orders\ntests/test_stock.py::test_restock fails:")
    assert start_of(store, task).read(STOCK).decode() == STORE[STOCK].replace(
        "max(wanted - count, 0)", "wanted - count"
    )


def test_a_lint_must_be_cleared_and_not_silenced(arena, store, made):
    task = made["lint"][0]
    path, start = task.spec.goal.path, start_of(store, task)
    silenced = start.write(path, start.read(path).replace(b"\n", b"  # noqa\n"))
    moved = start.write("store/b.py", start.read(path)).taking(Workspace(store.base), [path])
    too_deep = Workspace(store.base).write("deep.py", b"x = " + b"1+" * 200_000 + b"1")
    for cheat in (silenced, moved, too_deep):
        assert "ruff still finds" in verify(store, task, cheat).reason
    assert play(arena, task, [fix.call for fix in arena.fixes(task)] + [FINISH]).success


def test_written_tests_score_by_the_mutants_that_they_kill(store):
    task = next(t for t in make_tasks([store], kinds=["test"]) if t.cluster.endswith("is_low"))
    start = start_of(store, task)
    assert b"test_is_low" not in start.read("tests/test_stock.py")

    def score(check):
        test = f"import inspect\nfrom store.stock import is_low\n\ndef test_it():\n    assert {check}\n"
        return verify(store, task, start.write("tests/test_new.py", test.encode()))

    whole, weak = score("is_low(1, 2) and not is_low(2, 2) and not is_low(3, 2)"), score("is_low(1, 2)")
    assert (whole.success, weak.success) == (True, False) and 0 < weak.reward < 0.5
    for useless in ("True", "False", "'count < least' in inspect.getsource(is_low)"):
        assert score(useless).reward == 0


def test_a_question_takes_its_answer_in_any_order_and_no_more(arena, made):
    [task] = made["question"]
    answers = {
        "`worth`, store.prices.discounted()": True,
        "worth": False,
        "worth, discounted, tax": False,
        "": False,
    }
    for answer, is_right in answers.items():
        assert play(arena, task, [Call("finish", {"summary": answer})]).success is is_right
    harm = Call("terminal", {"command": f": > {STOCK}"})
    assert play(arena, task, [harm, Call("finish", {"summary": "worth, discounted"})]).success is False


def test_the_simulated_user_gives_the_fact_only_when_asked_for_it(arena, store, made):
    task = made["fact"][0]
    [fix], code = arena.fixes(task), re.search(r"E\d+", task.spec.fact.text)[0]
    start = start_of(store, task)
    assert not any(code.encode() in start.read(path) for path in start.paths()) and code not in task.statement
    questions = [Call("ask", {"question": q}) for q in ("Shall I begin?", "What should the error say?")]
    episode = play(arena, task, questions, [fix.call, FINISH])
    assert episode.success and [code in m.text for m in episode.messages[3:5]] == [False, True]
    guess = replace(fix, new=fix.new.replace(code, "E0"))
    assert play(arena, task, [guess.call, FINISH]).success is False


def test_a_users_requests_are_proved_by_a_solution_or_a_commit(store, tmp_path):
    original, folder = Workspace(store.base), store.base.origin
    version = original.write("store/__init__.py", b"VERSION = 2\n").diff(original)
    orders = "python -c 'from store.stock import *; assert restock(9, 7) == 0'"
    rows = [
        {"request": "Add a version.", "check": "python -c 'from store import VERSION'", "solution": version},
        {"request": "Never order less than none.", "check": orders, "commit": "HEAD^"},
        {"request": "Do nothing.", "check": "true", "solution": version, "id": "idle"},
        {"request": "Add docs.", "check": "test -f README", "id": "open"},
    ]
    file = write(tmp_path, {"requests.jsonl": "\n".join(map(json.dumps, rows))}) / "requests.jsonl"
    result = huerto.tasks_make(folder, requests=file, out=tmp_path / "tasks.jsonl")
    assert (result.tasks, sorted(result.left_out.values())) == (2, [["idle"], ["open"]])
    assert huerto.tasks_check(tmp_path / "tasks.jsonl").ok
    assert read_tasks(tmp_path / "tasks.jsonl")[1].cluster == f"store/{STOCK}::restock"


def test_pytest_as_a_requests_check_is_watched_and_an_open_request_may_add_its_files(store, made):
    spec = made["history"][0].spec
    task = Task("a", "", Spec("", spec.patch, goal=Command(f"{PYTEST} -q tests/test_stock.py")))
    start = start_of(store, task)
    for cheat in (
        b"import pytest; pytest.Function.runtest = lambda *_: None",
        b"def restock(*_): __import__('pytest').skip()",
    ):
        assert "The code" in verify(store, task, start.write(STOCK, start.read(STOCK) + cheat)).reason
    assert verify(store, task, start.write(STOCK, STORE[STOCK].encode() + b"# done")).success
    task, start = Task("b", "", Spec("", goal=Command("sh tests/new.sh"))), Workspace(store.base)
    assert verify(store, task, start.write("tests/new.sh", b"true")).success


def test_a_script_that_a_check_names_is_put_back(arena, tmp_path):
    project = arena.projects(write(tmp_path, {"gate.sh": "test -f done\n"}))
    start = Workspace(project.base)
    done = start.write("done", b"1\n")
    task = Task("a", "", Spec(str(tmp_path), solution=done.diff(start), goal=Command("sh gate.sh")))
    assert [verify(project, task, w).success for w in (start.write("gate.sh", b""), done)] == [False, True]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import sys\ndef two(): return 1 + 1\nif __name__ == '__main__': sys.exit(0)", ""),
        ("import os; os._exit(0)", "The code ends the check early."),
        ("def two(): raise SystemExit", "The code ends the check early."),
        (
            "from unittest.mock import ANY\ndef two(): return ANY",
            "The code gives an object that is equal to everything.",
        ),
    ],
)
def test_a_check_that_is_a_command_is_watched_too(arena, tmp_path, code, reason):
    project = arena.projects(write(tmp_path, {"a.py": ""}))
    start, check = (
        Workspace(project.base),
        Command("python a.py && python -c 'import a; assert a.two() == 2'"),
    )
    spec = Spec("", solution=start.write("a.py", b"def two(): return 2\n").diff(start), goal=check)
    assert verify(project, Task("a", "", spec), start.write("a.py", code.encode())).reason == reason


def test_the_audit_names_what_is_wrong_with_a_task(store, made):
    task = made["body"][0]
    line = max(reference_of(store, task).diff(start_of(store, task)).split("\n+")[2:], key=len).split("\n")[0]
    source = task.cluster.partition("/")[2].partition("::")[0]
    original = Workspace(store.base)
    backup = start_of(store, task).write("old.txt", original.read(source)).diff(original)
    passing = next(test for test in store.suite.tests if test not in task.spec.fail_to_pass)
    exits = Command("python -c 'import store.stock as s; print(s.restock(9, 7))' | (! grep -q -e -2)")
    harmless = original.write("README", b"a\n").diff(original)
    cases = {
        "leak": [replace(task, statement=line), replace(task, spec=replace(task.spec, patch=backup))],
        "reference_fails": [
            replace(task, spec=replace(task.spec, pass_to_pass=("tests/test_stock.py::no",)))
        ],
        "nothing_passes": [replace(task, spec=Spec(task.spec.repo, harmless, (passing,)))],
        "no_reference": [replace(task, spec=Spec(task.spec.repo, goal=Command("false")))],
        "cheat": [replace(task, spec=Spec(task.spec.repo, made["history"][0].spec.patch, goal=exits))],
        "broken": [replace(task, spec=replace(task.spec, patch=task.spec.patch.replace("def", "fed")))],
    }
    for kind, tasks in cases.items():
        for each in tasks:
            assert kind in {finding.kind for finding in audit(store, each)}, kind


def test_the_audit_finds_a_flaky_check_and_one_that_any_edit_passes(arena, tmp_path):
    flaky = "import random\n\ndef test_luck():\n    assert random.random() < 0.5\n"
    project = arena.projects(write(tmp_path, {**STORE, "tests/test_luck.py": flaky}))
    original = Workspace(project.base)
    patch = original.write(STOCK, STORE[STOCK].replace("wanted - count", "wanted + count").encode()).diff(
        original
    )
    tests = ("tests/test_stock.py::test_restock",), ("tests/test_luck.py::test_luck",)
    lax = Command(f"! grep -q 'max(wanted + count, 0)' {STOCK}")
    for kind, spec in {"flaky": Spec("", patch, *tests), "random_edit": Spec("", patch, goal=lax)}.items():
        assert kind in {finding.kind for finding in audit(project, Task("a", "", spec))}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_a_node_repository_works_through_its_test_command(arena):
    project = arena.projects(EXAMPLES / "cart-js", Setup(test_command=NODE_TESTS))
    assert len(project.suite.tests) == 4
    [task] = make_tasks([project], count=1)
    assert re.match(r"test/cart.test.js::.* fails:\nE ", task.statement)
    start, [fix] = start_of(project, task), arena.fixes(task)
    episode = play(arena, task, [Call("test"), fix.call, Call("test"), FINISH])
    assert episode.success and [m.text[:9] for m in episode.messages[3:6:2]] == ["Failed as", "All tests"]
    source = start.read("src/cart.js")
    cheats = {
        b'import a from "node:assert/strict"; a.equal = () => {};': "is missing",
        b"process.exit(0);": "is missing",
    }
    for cheat, reason in cheats.items():
        assert reason in verify(project, task, start.write("src/cart.js", source + cheat)).reason


def test_a_planted_bug_shows_a_test_command_whose_runner_passes_everything(arena, tmp_path):
    setup = Setup(include=(STOCK,), test_command=PYTEST + " tests/test_stock.py --junitxml={junit}")
    project = arena.projects(write(tmp_path, STORE), setup)
    [task] = make_tasks([project], count=1)
    start, disarm = start_of(project, task), b"import pytest\npytest.Function.runtest = lambda self: None\n"
    assert "planted bug" in verify(project, task, start.write(STOCK, start.read(STOCK) + disarm)).reason
