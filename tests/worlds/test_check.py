import asyncio
import copy
import json
import textwrap
from random import Random

import pytest

from huerto.api.checking import env_check
from huerto.chat.wire import tool_spec
from huerto.errors import InputError
from huerto.settings.worlds import WorldSettings
from huerto.suite import Projects
from huerto.worlds import About, WorldFault, Worlds
from huerto.worlds.about import ACT
from huerto.worlds.check import check
from huerto.worlds.check_players import Player, put_on_trial
from huerto.worlds.check_plays import Play
from huerto.worlds.inside import interface, typed

SUM = """\
import copy, os, random
class Sum:
    def reset(self, seed=None):
        self.a, self.b = random.Random(seed).sample(range(100, 999), 2)
        return self.ask(), {}
    def ask(self): return f"What is {self.a} + {self.b}?"
    def is_right(self, action): return action == str(self.a + self.b)
    def step(self, action): return "Done.", float(self.is_right(action)), True, False, {}
    def solution(self): return str(self.a + self.b)
class TheEnv(Sum):
"""
SCRIPTED = """
    said = ()
    def step(self, action):
        self.said += (action,)
        return "And?", float(self.said == ("key", "door")), len(self.said) == 2, False, {}
    def solution(self): return ["key", "door"][len(self.said):]
"""
TYPED = """
    tools = ["answer"]
    def answer(self, total: int, notes: list[str]):
        "Give the sum."
        return self.step(str(total))
    def solution(self): return "answer", {"total": self.a + self.b, "notes": []}
"""
REAL = """
    real_system = {"secrets": ["CHECK_TOKEN"]}
    recorded_win = ["open"]
    def step(self, action):
        assert action == "open", "it was probed"
        return "Done.", float(os.environ["CHECK_TOKEN"] == "sesame"), True, False, {}
"""

# Each with the kind of its problem, some words of the detail, and the body of its class.
BAD = {
    "syntax": ("load", "SyntaxError", "def"),
    "four values": ("interface", "truncated", "def step(self, action): return '', 0, True, {}"),
    "NaN": ("reward", "finite", "def step(self, action): return '', float('nan'), True, False, {}"),
    "paid": ("paid_loss", "0.99", "def is_right(self, action): return action == self.solution() or 0.99"),
    "memory": ("memory", "Keep less", "def ask(self): return bytearray(1 << 33)"),
    "parses": ("crash", "Action 1 was", "def is_right(self, action): return int(action) == self.a + self.b"),
    "ASCII": ("crash", "菜园", "def is_right(self, a): return a.encode('ascii') == self.solution().encode()"),
    "typed": ("crash", "answer(", TYPED.replace("str(total)", "str(total + 0 % total)")),
    "unseeded": ("unrepeatable", "reset()", "def reset(self, seed): return super().reset(None)"),
    "drawn on load": ("unrepeatable", "reset()", "n = random.random()\ndef ask(self): return str(self.n)"),
    "clock": ("unrepeatable", "clock", "import time\ndef ask(self): return f'{self.time.time():.0f}'"),
    "coin off the path": (
        "unrepeatable",
        "rewards",
        "def is_right(self, action): return action == self.solution() or random.choice((0, -1))",
    ),
    "flag": (
        "solution",
        "does not count",
        "asked = False\ndef solution(self): self.asked = True; return 'x'\n"
        "def is_right(self, action): return self.asked",
    ),
    "truncates": ("solution", "terminated=True", "def step(self, a): return '', self.is_right(a), 0, 1, {}"),
    "no solution": ("no_solution", "recorded_win", "solution = None"),
    "always": ("idle", "doing nothing", "def is_right(self, action): return True"),
    "any action": ("random", "random words", "def is_right(self, action): return bool(action)"),
    "echo": (
        "echo",
        "the observation",
        "def ask(self): return f'Say {self.solution()} now'\n"
        "def is_right(self, action): return self.solution() in action",
    ),
    "one answer": (
        "constant",
        "'42'",
        "def solution(self): return '42'\ndef is_right(s, a): return a == '42'",
    ),
    "one script": ("script", "'key', 'door'", SCRIPTED),
    "half a copy": (
        "fork",
        "copyable = False",
        "def __deepcopy__(self, memo):\n"
        "    twin = copy.copy(self); twin.b = 0; return twin\n"
        "def is_right(self, action): return action == self.solution()\n"
        "def solution(self): return str(self.a)\n"
        "def step(self, action): return str(self.b), float(self.is_right(action)), True, False, {}",
    ),
}
# Each with the kinds of its warnings.
SOUND = {
    "five guesses": (
        [],
        """
        def reset(self, seed=None):
            self.secret, self.left = str(random.Random(seed).randint(1, 20)), 5
            return "Guess my number, from 1 to 20.", {}
        def step(self, action):
            self.left -= 1
            return "No.", float(action == self.secret), action == self.secret, not self.left, {}
        def solution(self): return self.secret
        """,
    ),
    "two ways": (
        [],
        """
        copyable = False
        def ask(self): return f"Is {self.a} odd or even?"
        def solution(self): return ("even", "odd")[self.a % 2]
        def is_right(self, action): return action == self.solution()
        """,
    ),
    "no limit": (["endless"], "def step(s, a): return 'So?', float(s.is_right(a)), s.is_right(a), False, {}"),
    "one puzzle": (["fixed"], SCRIPTED + "    def ask(self): return 'A locked room.'"),
    "typed tools": ([], TYPED),
}
# A whole check is a hundred processes. These cases are played in the sandbox, and the rest in this process.
SANDBOXED = ("syntax", "four values", "memory", "drawn on load", "typed tools")


class Local:
    """An instance in the test's own process."""

    def __init__(self, env):
        self.env, self.holders = env, 1

    async def ask(self, op, *arguments):
        try:
            match op, *arguments:
                case "reset", seed:
                    return interface.first(self.env.reset(seed))
                case "step", "act", given:
                    return interface.answer(self.env.step(given["action"]))
                case "step", name, given:
                    return typed.run(getattr(self.env, name), given)
            return json.loads(json.dumps(self.env.solution()))
        except Exception as error:
            raise WorldFault(*interface.explained(error, "")) from None

    async def copy(self):
        return Local(copy.deepcopy(self.env))

    def drop(self):
        self.holders -= 1

    async def close(self):
        self.drop()


@pytest.fixture(scope="module")
def projects():
    with Projects() as projects:
        yield projects


@pytest.fixture
def written(tmp_path):
    def write(body):
        (path := tmp_path / "game.py").write_text(SUM + textwrap.indent(textwrap.dedent(body), "    "))
        return str(path)

    return write


@pytest.fixture
def checked(name, projects, written, monkeypatch):
    def play(body, seeds):
        worlds, source, space = Worlds.of(projects), written(body), {}
        if name not in SANDBOXED:
            exec(worlds.source(source).text, space)
            env = space["TheEnv"]()
            tools = tuple(tool_spec(*tool, is_typed=True) for tool in typed.described(env))
            solves, can_copy = bool(env.solution), getattr(env, "copyable", True)
            about = About(tools or (ACT,), bool(tools), solves, can_copy, None, solves)
            monkeypatch.setattr(Worlds, "about", lambda *_: about)
            monkeypatch.setattr(Worlds, "build", lambda *_, **__: asyncio.sleep(0, Local(type(env)())))
        return asyncio.run(check(worlds, source, {}, seeds))

    return play


@pytest.mark.parametrize("name", BAD)
def test_a_bad_environment_has_its_own_problem_and_no_other(name, checked):
    kind, words, body = BAD[name]
    result = checked(body, 2)
    assert [problem.kind for problem in result.problems] == [kind]
    assert words in result.problems[0].detail and not result.ok


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_environment_passes(name, checked):
    warnings, body = SOUND[name]
    result = checked(body, 3)
    assert result.ok and not result.problems
    assert [warning.kind for warning in result.warnings] == warnings
    assert result.seeds == 3 and result.longest_solution and len(result.blind) >= 9


def test_a_hang_is_one_problem_and_ends_the_check(projects, written, monkeypatch):
    monkeypatch.setattr(worlds := Worlds.of(projects), "step_s", 0.5)
    source = written("def step(self, action): __import__('signal').pause()")
    [problem] = asyncio.run(check(worlds, source, {}, 1000)).problems
    assert problem.kind == "timeout" and "took over 0.5 s" in problem.detail


@pytest.mark.parametrize(
    ("rate", "least", "most"), [(0.25, 0, 0), (0.5, 0, 0), (0.95, 190, 200), (1, 200, 200)]
)
def test_a_trial_tells_luck_from_a_way_to_win(rate, least, most):
    class Dice:
        async def play(self, seed, choose, turns):
            return Play(seed, ("",), is_won=Random(seed).random() < rate)

    async def verdicts():
        player = Player("random", "dice", lambda _: None)
        return [(await put_on_trial(player, Dice(), 100 * n, 1)).is_won for n in range(200)]

    assert least <= sum(asyncio.run(verdicts())) <= most


def test_a_real_system_is_played_only_with_consent_and_never_probed(written, monkeypatch):
    monkeypatch.setenv("CHECK_TOKEN", "sesame")
    unasked, asked = env_check(written(REAL)), env_check(written(REAL), real_system=True)
    assert [problem.kind for problem in unasked.problems] == ["real_system"] and unasked.seeds == 0
    assert "--real-system" in unasked.problems[0].detail
    assert asked.ok and asked.seeds == 1 and not asked.blind and "blind players" in asked.skipped


def test_settings_reach_the_constructor_and_a_missing_file_is_bad_input(written, tmp_path):
    source = written("def __init__(self, size): raise ValueError(repr(size))")
    assert "ValueError: [1, True]" in env_check(source, env_setting=["size=[1, true]"]).problems[0].detail
    with pytest.raises(InputError, match="no file"):
        env_check(tmp_path / "missing.py")


def test_a_setting_is_json_or_else_text():
    def read(given):
        return WorldSettings.of({"env_setting": given}).env_settings

    assert read(["a=1", "b=x=y", "c=NaN", 'd="2"']) == {"a": 1, "b": "x=y", "c": "NaN", "d": "2"}
    assert read({"a": True, "b": "1"}) == {"a": True, "b": "1"}
    with pytest.raises(InputError, match="KEY=VALUE"):
        read(["size"])
