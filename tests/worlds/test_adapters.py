"""Each adapter against its real library. A library that is absent skips its tests."""

import copy
import importlib.util
import socket
import tempfile
import threading
from pathlib import Path
from typing import Literal

import pytest


def adapter(kind, name, library=None):
    """Loaded as a lone file, as it is in the sandbox."""
    pytest.importorskip(library or kind)
    file = Path(__file__).parents[2] / f"src/huerto/worlds/adapters/{kind}_env.py"
    spec = importlib.util.spec_from_file_location("environment", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return getattr(module, name)


@pytest.fixture
def gym():
    return adapter("gymnasium", "GymnasiumEnv")


@pytest.fixture
def reasoning():
    return adapter("reasoning_gym", "ReasoningGymEnv")


def test_frozen_lake_shows_where_the_player_is_and_is_won_with_numbers(gym):
    env = gym("FrozenLake-v1", is_slippery=False)
    assert env.reset(0)[0] == "[red:S]FFF\nFHFH\nFFFH\nHFFG\nAct with a number from 0 to 3."
    assert "[red:F]HFH" in env.step("1")[0]
    assert [env.step(move)[1:3] for move in "12122"] == [(0, False)] * 4 + [(1, True)]
    assert not hasattr(env, "solution")


def test_an_action_that_is_no_number_of_the_space_costs_a_turn(gym):
    env = gym("FrozenLake-v1", max_episode_steps=4)
    env.reset(0)
    steps = [env.step(action) for action in ("left", "4", "²", "9" * 5000)]
    assert {step[:3] for step in steps} == {("Act with a number from 0 to 3.", 0, False)}
    assert [step[3] for step in steps] == [False, False, False, True]


def test_a_copy_of_a_slippery_lake_slips_alike(gym):
    env = gym("FrozenLake-v1", map_name="8x8")
    env.reset(5)
    fork = copy.deepcopy(env)
    assert [env.step(move) for move in "2222"] == [fork.step(move) for move in "2222"]


@pytest.mark.parametrize(("name", "why"), [("CartPole-v1", "shows a Box"), ("Pendulum-v1", "takes Box")])
def test_what_is_not_text_is_refused(gym, name, why):
    with pytest.raises(ValueError, match=why):
        gym(name)


SPELL = """
import gymnasium
class Spell(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Text(20)
    def reset(self, seed=None, options=None):
        self.word = f"word{seed}"
        return self.word, {}
    def step(self, action):
        return "Done", action == self.word[::-1], True, False, {}
    def solution(self):
        return self.word[::-1]
gymnasium.register("Spell-v0", Spell)
"""


def test_a_text_environment_of_a_module_keeps_its_solution(gym, tmp_path, monkeypatch):
    (tmp_path / "spelling.py").write_text(SPELL)
    monkeypatch.syspath_prepend(tmp_path)
    env = gym("spelling:Spell-v0")
    assert env.reset(7)[0] == "word7"
    assert copy.deepcopy(env).solution() == "7drow"
    assert env.step(env.solution())[1:3] == (1, True)


@pytest.mark.parametrize(
    ("reply", "wins"),
    [
        (" N\n", True),
        ("So \\boxed{N}.", True),
        ("<answer>\\boxed{N}</answer>", True),
        ("\\boxed{N} or \\boxed{none}", False),
        ("\\boxed{N", False),
        ("", False),
    ],
)
def test_only_the_last_wrapped_answer_is_scored(reasoning, reply, wins):
    env = reasoning("chain_sum", min_terms=2, max_terms=2)
    assert env.reset(1) == env.reset(1) != env.reset(2)
    _, reward, terminated, *_ = env.step(reply.replace("N", env.solution()))
    assert (reward == 1, terminated) == (wins, True)


def test_an_answer_that_the_scorer_cannot_parse_is_wrong(reasoning):
    assert reasoning("prime_factorization").step("banana")[1:3] == (0, True)


def test_a_mistyped_data_set_or_setting_is_named(reasoning):
    with pytest.raises(ValueError, match="nearest names are chain_sum"):
        reasoning("chain_sun")
    with pytest.raises(ValueError, match=r"no setting 'seed'.*max_terms"):
        reasoning("chain_sum", seed=1)


def test_a_textworld_game_is_compiled_once_and_won_by_its_solution(tmp_path, monkeypatch):
    make = adapter("textworld", "TextWorldEnv")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    env = make("treasure_hunter", level=1)
    opening = env.reset(0)
    assert "$$" not in opening[0]
    assert env.reset(0) == opening
    [file] = tmp_path.glob("*/game.z8")
    env = make(str(file))
    assert env.reset(9) == opening
    for action in ("*** The End ***", "look then restart", "look\nsave", ""):
        assert env.step(action)[:3] == ("Give one short command, such as: go north", 0, False)
    assert [env.step(command) for command in env.solution()][-1][1:3] == (1, True)
    with pytest.raises(ValueError, match="one of custom, coin_collector"):
        make("chess")


@pytest.fixture(scope="module")
def url():
    """A real OpenEnv server with room for one session: count up to the seed."""
    server = pytest.importorskip("openenv.core.env_server")
    import uvicorn

    class Move(server.Action):
        way: Literal["up", "stop", "break"]

    class Seen(server.Observation):
        left: int

    class Count(server.Environment):
        state = server.State()

        def reset(self, seed=None):
            self.left = seed
            return Seen(left=seed, metadata={"secret": 1})

        def step(self, action):
            self.left -= {"up": 1, "stop": 0}[action.way]
            done = action.way == "stop"
            return Seen(left=self.left, done=done, reward=10 * (self.left == 0) if done else None)

    app = uvicorn.Server(uvicorn.Config(server.create_fastapi_app(Count, Move, Seen), log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=app.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        app.should_exit = True
        thread.join()


def test_an_openenv_session_is_an_episode(url):
    make = adapter("openenv", "OpenEnvEnv", "websockets")
    env = make(url, win_reward=10)
    assert [env.reset(seed)[0] for seed in (5, 1)] == ["5", "1"]
    assert env.step("down")[:3] == ("Input should be 'up', 'stop' or 'break'", 0, False)
    with pytest.raises(RuntimeError, match="refused a step"):
        env.step("break")
    with pytest.raises(RuntimeError, match="max_concurrent_envs"):
        make(url).reset(0)
    assert [env.step(way)[:3] for way in ("up", "stop")] == [("0", 0, False), ("0", 1, True)]
    env.close()
    with pytest.raises(ValueError, match=r"fields \['way'\]"):
        make(url, action_field="text")
