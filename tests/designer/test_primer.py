import random
import re
from collections import Counter

import pytest

import huerto
from huerto.designer.bases import MANUAL, SKILLS, file_text, lay_bases, source
from huerto.designer.primer import is_primed, primed, templates
from huerto.errors import InputError
from huerto.worlds.check_players import ODD
from huerto.worlds.inside import typed

DOCUMENTS = (
    "The river floods each spring, and farmers plant barley on the silt that it leaves behind.",
    "def parseHeader(self, raw_line):\n    key, value = raw_line.split(':')\n    return key.strip(), value",
    "El ñandú corrió 菜园 🌱",
    "if not None: pass",
    "",
)
EACH = pytest.mark.parametrize("template", templates(), ids=lambda each: each.skill)


def built(program):
    space = {name: getattr(source, name) for name in source.__all__}
    exec(program, space)
    return next(value for name, value in space.items() if name.endswith("Env"))()


def act(env, action):
    name, arguments = action if isinstance(action, tuple) else ("act", {"action": action})
    return getattr(env, name)(**arguments) if name != "act" else env.step(action)


def wins(env, seed, actions):
    """`actions` is given the list of observations, which grows."""
    seen = [env.reset(seed)[0]]
    for action in actions(seen):
        text, reward, is_over, _, _ = act(env, action)
        if is_over:
            return reward == 1
        seen.append(text)
    return False


def saying(like, text):
    return (like[0], dict.fromkeys(like[1], text)) if isinstance(like, tuple) else text


@EACH
def test_a_solution_wins_and_odd_actions_lose(template):
    for number, document in enumerate(DOCUMENTS * 2):
        made = template.drawn(document, random.Random(number))
        env = built(made.program)
        assert is_primed(made.program)
        assert len(made.hint.split()) < 12
        for seed in range(4):
            assert wins(env, seed, lambda _, env=env: env.solution()), made.program
        env.reset(0)
        assert len(plan := env.solution()) <= 4
        odd = ODD[number % len(ODD)]
        assert not wins(env, 0, lambda _, plan=plan, odd=odd: [saying(each, odd * 2) for each in plan])


@EACH
def test_guessers_lose(template):
    dice, seeds = random.Random(0), range(120)
    env = built(template.drawn(DOCUMENTS[0], dice).program)
    plans = [env.reset(seed) and env.solution() for seed in range(1000, 1040)]
    endings = {repr(plan[-1]): plan[-1] for plan in plans}
    usual = [endings[key] for key, _ in Counter(repr(plan[-1]) for plan in plans).most_common(6)]

    def picking(place):
        return lambda seen: (saying(each, dice.choice(re.findall(r"\w+", seen[place]))) for each in plans[0])

    guessers = [lambda _: usual[:1] * 6, lambda _: usual, lambda _: plans[0][:-1] + usual]
    for guesser in (*guessers, picking(0), picking(-1)):
        assert sum(wins(env, seed, guesser) for seed in seeds) <= 0.35 * len(seeds)


def test_programs_take_their_words_from_the_document():
    for skill in SKILLS:
        assert sum(each.skill == skill for each in templates()) >= 10
        for seed in range(20):
            program = primed(skill, DOCUMENTS[0], random.Random(seed)).program
            words = " ".join(re.findall(r'(?<=class )\w+(?=Env)|(?<=words = ")[^"]*', program))
            assert all(word in DOCUMENTS[0] for word in words.lower().split())
    with pytest.raises(InputError, match="chess"):
        primed("chess", "", random.Random(0))


def test_only_another_structure_is_new():
    program = 'class XEnv(Puzzle):\n def draw(self, d):\n  z = d.words(7)\n  return f"End {z}", z[-2]'
    assert is_primed(program)
    assert is_primed(file_text(program))
    assert not is_primed(program.replace("z[-2]", "max(z)"))
    assert not is_primed("class (")


@pytest.mark.parametrize("reply", ["oak 7", ' "Oak,  7". ', r"So \boxed{oak 7}!", "Answer: ['oak', 7]"])
def test_an_answer_is_read_leniently(reply):
    env = built("class XEnv(Puzzle):\n def draw(self, r): return 'Q', ['oak', 7]")
    assert wins(env, 0, lambda _: [reply])
    assert not wins(env, 0, lambda _: [reply.replace("7", "-7")])


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        ("Puzzle", "return 'Q'", r"must return \(question, answer\)"),
        ("Puzzle", "return 'Q', None", "no answer"),
        ("Game", "return 'Q', 3", r"must return \(text, \[moves\]"),
        ("Game", "return 'Q', [1], 2\n def move(self, a): return b", "'b' is not defined"),
        ("Game", "return 'Q', [1], 2\n def move(self, a): return self.t", "own solution meets Attr"),
        ("Desk", "return 'Q', [('look', 1)], 2", "'look', but the tools are submit"),
    ],
)
def test_a_slip_is_named(base, body, message):
    env = built(f"class XEnv({base}):\n def draw(self, r): {body}")
    with pytest.raises(Exception, match=message):
        wins(env, 0, lambda _: env.solution())


def test_a_desk_derives_its_tools_and_its_own_calls_take_no_turn():
    env = built(
        "class XEnv(Desk):\n def draw(self, r): return 'Q', [('twice', 2)], self.twice(2)\n"
        " def once(self, n: int): return n\n def twice(self, n): return 2 * self.once(n)"
    )
    schemas = {name: schema["properties"] for name, _, schema in typed.described(env)}
    assert list(schemas) == ["once", "twice", "submit"]
    assert schemas["once"] == {"n": {"type": "integer"}}
    env.reset(0)
    assert env.twice(n=" 2 ")[0] == "4"
    assert env.solution() == [("submit", {"answer": 4})]


def test_a_base_is_imported_only_where_it_is_missing():
    program = "class XEnv(Game): pass"
    assert file_text(program) == f"from bases import Game\n{program}\n"
    assert compile(file_text(f"from __future__ import annotations\n{program}"), "", "exec")
    for whole in (file_text(program), f"class Game: pass\n{program}\n", "Game (\0\n", "Game\ud800\n"):
        assert file_text(whole) == whole
    assert len(MANUAL.splitlines()) <= 25


def test_a_primed_program_passes_the_real_check(tmp_path):
    lay_bases(tmp_path)
    (file := tmp_path / "one.py").write_text(file_text(primed("tools", "", random.Random(0)).program))
    checked = huerto.env_check(file, seeds=4)
    assert not checked.problems
    assert not checked.warnings
