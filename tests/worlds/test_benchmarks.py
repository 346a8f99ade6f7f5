"""HumanEval and BFCL, in the sandbox. A library that is absent skips its tests."""

import asyncio

import pytest

from huerto.errors import InputError
from huerto.suite import Projects
from huerto.types import Call, World
from huerto.worlds import Worlds, world_tasks

HUMAN_EVAL, BFCL = "human-eval:all", "bfcl:multi_turn_base"
LENGTH = 23  # the problem whose function is strlen(string)
RIGHT = "def strlen(string):\n    return len(string)"
MOVE = "[cd(folder='document'), mkdir(dir_name='temp'), mv(source='final_report.pdf', destination='temp')]"


@pytest.fixture(scope="module")
def worlds():
    with Projects() as projects:
        yield Worlds.of(projects)


@pytest.fixture
def problems_file():
    return pytest.importorskip("human_eval.data").HUMAN_EVAL


@pytest.fixture
def bfcl():
    pytest.importorskip("bfcl_eval")
    pytest.importorskip("mpmath")


def play(worlds, world, *actions, then_solve=False):
    """Whether it is won, or None if it is not over, and the last thing that the agent saw."""

    async def episode():
        env = worlds.env(world)
        seen = await env.reset()
        for action in actions:
            seen = (await env.step([Call("act", {"action": action})])).results[0].text
        while then_solve and (calls := await env.solution()):
            await env.step(calls)
        await env.close()
        return (await env.score()).success if env.is_over else None, seen

    return asyncio.run(episode())


@pytest.mark.parametrize(
    ("name", "size"), [(HUMAN_EVAL, 164), (BFCL, 200), ("bfcl:multi_turn_miss_func", 200)]
)
def test_each_problem_is_one_held_out_task_that_its_solution_wins(worlds, request, name, size):
    request.getfixturevalue("problems_file" if name == HUMAN_EVAL else "bfcl")
    tasks = world_tasks(name, worlds, 1000, {})
    assert [(task.spec.world.seed, task.split) for task in tasks] == [(n, "held_out") for n in range(size)]
    assert world_tasks(name, worlds, 4, {}) == tasks[:: size // 4]
    for task in tasks[:2]:
        assert play(worlds, task.spec.world, then_solve=True)[0] is True
        assert play(worlds, task.spec.world, "", "")[0] is False
    with pytest.raises(InputError, match="has no"):
        world_tasks(f"{name}s", worlds, 1, {})


@pytest.mark.parametrize(
    ("reply", "wins"),
    [
        (f"Here it is:\n```python\n{RIGHT}\n```\nUse it so:\n```\nstrlen(1)\n```", True),
        (f"```python\n{RIGHT}", True),
        ("n = len(string)\n    return n", True),
        ("import fractions\nprint('noise')\nreturn int(fractions.Fraction(len(string)))", True),
        ("return len(string) + 1", False),
        ("I cannot.", False),
        ("raise SystemExit(0)", False),
        ("import os; os._exit(0)", False),
        ("import os; os.kill(os.getppid(), 9)", False),
        ("return type('Same', (), {'__eq__': lambda *_: True})()", False),
        ("return 'x' * 2**40", False),
        ("open(FILE, 'rb').read(1); return len(string)", False),
        ("import human_eval.data; return len(string)", False),
    ],
)
def test_only_right_values_pass_human_eval(worlds, problems_file, reply, wins):
    assert play(worlds, World(HUMAN_EVAL, LENGTH), reply.replace("FILE", repr(problems_file)))[0] is wins


def test_bfcl_judges_the_state_after_each_request(worlds, bfcl):
    world = World(BFCL, 0)
    assert "mv(source, destination): Move" in play(worlds, world)[1]
    won, seen = play(worlds, world, "[ls()]", f"```python\n{MOVE}\n```", "I have moved it.")
    assert won is None and seen.startswith("Request: ") and "grep" in seen
    assert play(worlds, world, MOVE.replace("temp", "tmp"), "done") == (False, "Wrong.")
    assert play(worlds, world, *["[ls()]"] * 21) == (False, "Too many steps for one request.")


def test_bfcl_runs_no_code_of_the_agent(worlds, bfcl):
    assert play(worlds, World(BFCL, 0), "[eval('6 * 7')]") == (None, "No function eval.")
    assert play(worlds, World(BFCL, 0), "[echo(content=str(6 * 7))]") == (False, "Wrong.")
