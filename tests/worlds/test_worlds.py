import asyncio
import socket
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from huerto.errors import InputError
from huerto.sandbox import open_sandbox, probe
from huerto.suite import Projects
from huerto.types import Call, World
from huerto.worlds import WorldFault, Worlds, world_tasks

EXAMPLES = Path(__file__).parents[2] / "examples"

DICE = """\ufeff
import os, random, signal, threading
from dataclasses import dataclass
from base import BaseEnv

@dataclass
class DiceEnv(BaseEnv):
    locked: bool = False
    seeded: bool = True
    seen = []

    def reset(self, seed=None):
        random.seed(seed if self.seeded else None)
        self.lock = self.locked and threading.Lock()
        print('1 {"value": "forged"}', flush=True)
        return str(random.random()), {}

    def step(self, action):
        self.seen.append(action)
        if action.startswith("="):
            return eval(action[1:])
        return f"{random.random()} {self.seen}", 0, False, False, {}

    def solution(self):
        self.seen.append("asked")
        return None if "off" in self.seen else [str(len(self.seen)), "last"]
""".replace("\n", "\r\n")

REAL = """
import os, socket

class RealEnv:
    real_system = {"hosts": ["localhost:%d"], "secrets": ["DB_KEY"], "concurrency": 1}
    recorded_win = {0: ["first", "second"]}

    def reset(self, seed=None):
        return f"{os.environ['DB_KEY']} {os.environ.get('OTHER_KEY')}", {}

    def step(self, port):
        with socket.create_connection(("localhost", int(port)), 5) as line:
            return line.recv(5).decode(), 0, False, False, {}
"""


@pytest.fixture(scope="module")
def worlds():
    with Projects() as projects:
        yield Worlds.of(projects)


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dice")
    (folder / "base.py").write_text("class BaseEnv: ...")
    (folder / ".env").write_text("KEY=1")
    (folder / "dice.py").write_bytes(DICE.encode())
    return World(str(folder / "dice.py"), 7)


def act(action):
    return [Call("act", {"action": action})]


async def said(env, action):
    return (await env.step(act(action))).results[0].text


async def begun(worlds, world):
    await (env := worlds.env(world)).reset()
    return env


def test_interleaved_episodes_share_no_state(worlds, dice):
    async def play():
        env = worlds.env(dice).fork()
        return await env.reset(), await said(env, "a"), await said(env, "b")

    async def many():
        return await asyncio.gather(*(play() for _ in range(6)))

    alone = asyncio.run(play())
    assert alone[2].endswith("['a', 'b']")
    assert set(asyncio.run(many())) == {alone}


@pytest.mark.parametrize("settings", [{"seeded": False}, {"locked": True}])
def test_a_fork_goes_on_as_its_parent_would_by_copy_or_by_replay(worlds, dice, settings):
    async def play():
        env = await begun(worlds, replace(dice, settings=settings))
        await said(env, "a")
        twin = env.fork()
        assert await said(env, "b") == await said(twin, "b")

    asyncio.run(play())


def test_a_replay_that_differs_is_a_fault(worlds, dice):
    env = asyncio.run(begun(worlds, replace(dice, settings={"locked": True, "seeded": False})))
    with pytest.raises(WorldFault, match="answered otherwise"):
        asyncio.run(said(env.fork(), "a"))


def test_a_solution_is_followed_and_changes_nothing(worlds, dice):
    async def play():
        env = await begun(worlds, replace(dice, win=tuple(tuple(act(a)) for a in ("1", "off", "kept"))))
        assert list(await env.solution()) == act("1")
        assert "asked" not in await said(env, "1")
        assert list(await env.solution()) == act("last")
        await said(env, "off")
        assert list(await env.solution()) == act("kept")
        await said(env, "astray")
        assert await env.solution() is None

    asyncio.run(play())


@pytest.mark.parametrize(
    ("ending", "success", "reward"),
    [
        ("2, True, False", True, 1),
        ("0.5, True, False", False, 0.25),
        ("-9, 1, 0", False, -0.5),
        ("1, 0, 1", False, 0),
    ],
)
def test_only_the_first_call_runs_and_the_last_reward_is_the_score(worlds, dice, ending, success, reward):
    async def play():
        env = await begun(worlds, dice)
        assert (await env.step([Call("act", {})])).results[0].refused
        step = await env.step(act(f"='end', {ending}, {{}}") + act("more"))
        assert step.done and [result.refused for result in step.results] == [False, True]
        assert (await env.step(act("more"))).results[0].refused and len(env.rewards) == 1
        return await env.score()

    score = asyncio.run(play())
    assert (score.success, score.reward) == (success, reward)


def test_a_fault_has_its_kind_and_spares_other_episodes(dice):
    faults = {
        "1 / 0": "crash",
        "os._exit(0)": "crash",
        "open(os.path.dirname(__file__) + '/.env').read()[0]": "crash",
        "bytearray(1 << 31)": "memory",
        "'', float('nan'), True, False, {}": "reward",
        "'', 0, True, {}": "interface",
        "'x' * 200_000, 0, True, False, {}": "interface",
        "signal.pause()": "timeout",
    }

    async def play(worlds):
        bystander = await begun(worlds, dice)
        await said(bystander, "a")
        for code, kind in faults.items():
            with pytest.raises(WorldFault) as caught:
                await said(await begun(worlds, dice), f"={code}")
            assert caught.value.kind == kind, caught.value
        worlds.close()  # as if its sandbox had died
        assert (await said(bystander, "b")).endswith("['a', 'b']")

    with Projects() as projects:
        Worlds.of(projects).step_s = 1
        asyncio.run(play(Worlds.of(projects)))


def test_a_function_keeps_no_state_between_calls(worlds):
    text = "seen = []\ndef add(x):\n    seen.append(x)\n    return seen"
    assert [asyncio.run(worlds.call(text, name, 1)) for name in ("add", "add", "other")] == [[1], [1], None]


def test_tasks_with_one_problem_share_a_split(worlds, tmp_path):
    tasks = world_tasks(str(EXAMPLES / "guess.py"), worlds, 30, {"largest": 12})
    assert tasks[17].id == "guess-17" and len({task.split for task in tasks}) == 3
    assert len({(task.cluster, task.split) for task in tasks}) == len({task.cluster for task in tasks}) < 28
    with pytest.raises(InputError, match="largest, tries"):
        world_tasks(str(EXAMPLES / "guess.py"), worlds, 3, {"most": 1})
    (tmp_path / "two.py").write_text("class AEnv: ...\nclass BEnv: ...")
    with pytest.raises(InputError, match=r"FILE\.py:CLASS"):
        world_tasks(str(tmp_path / "two.py"), worlds, 3, {})


def test_typed_tools_refuse_bad_calls_and_a_migration_must_keep_its_data(worlds):
    async def play():
        env = await begun(worlds, World(str(EXAMPLES / "migration.py"), 1, {"kinds": ["convert"]}))
        assert [tool.name for tool in env.offer().tools] == ["schema", "sql", "submit"]
        for statement in (5, "SELEKT"):
            assert (await env.step([Call("sql", {"statement": statement})])).results[0].refused
        await env.step(await env.solution())
        await (lossy := env.fork()).step([Call("submit")])
        while calls := await env.solution():
            await env.step(calls)
        assert [(await each.score()).success for each in (env, lossy)] == [True, False]

    asyncio.run(play())


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_real_system_gets_only_what_it_declares(backend, tmp_path, monkeypatch):
    if not next(found.ok for found in probe() if found.name == backend):
        pytest.skip(f"this machine has no {backend}")

    async def play(worlds, world, port, other):
        env = worlds.env(world).fork()
        assert await env.reset() == "[DB_KEY] None"
        assert list(await env.solution()) == act("first")
        second = asyncio.create_task(begun(worlds, world))
        assert await said(env, str(port)) == "hello"
        with pytest.raises(InputError, match="forked"):
            env.fork()
        assert not (await asyncio.wait([second], timeout=0.2))[0]
        await env.close()
        env = await second
        with pytest.raises(WorldFault, match="unreachable"):
            await said(env, str(other))
        with pytest.raises(WorldFault, match="never replayed"):
            await said(env, str(port))

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(("127.0.0.1", 0)) as other,
        Projects(sandbox=open_sandbox(backend)) as projects,
    ):

        def greet():
            with server.accept()[0] as line:
                line.send(b"hello")

        threading.Thread(target=greet, daemon=True).start()
        ports = [each.getsockname()[1] for each in (server, other)]
        (tmp_path / "real.py").write_text(REAL % ports[0])
        worlds, world = Worlds.of(projects), World(str(tmp_path / "real.py"))
        with pytest.raises(InputError, match=f"localhost:{ports[0]}.*DB_KEY.*--real-system"):
            world_tasks(world.source, worlds, 3, {})
        projects.real_system = True
        with pytest.raises(InputError, match="needs DB_KEY"):
            asyncio.run(begun(worlds, world))
        monkeypatch.setenv("DB_KEY", "hunter2")
        monkeypatch.setenv("OTHER_KEY", "private")
        asyncio.run(play(worlds, world, *ports))
