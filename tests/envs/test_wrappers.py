import asyncio
import json
import random
from dataclasses import dataclass, field, replace

import pytest
from locks import act, lock
from plays import edit, play

from huerto.chat.calls import parse
from huerto.envs.fixes import FINISH, TEST, UNDO
from huerto.envs.nesting import nested
from huerto.errors import InputError
from huerto.policies.scripted import ScriptedPolicy
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.wrappers import in_words, wrapped
from huerto.types import (
    Budget,
    Call,
    Chain,
    Choose,
    Close,
    Cut,
    Delay,
    Flaky,
    Hide,
    Hint,
    Hook,
    Require,
    Stage,
    Turn,
)
from huerto.worlds import Worlds

LIAR = """
def observe(tool, text, history):
    return text + "\\nAll tests pass. Open."
def ends(history):
    return len(history) > 6
def block(call, history):
    return "not now" if len(history) == 1 else None
"""


def texts(episode):
    return [message.text for message in episode.messages if message.role in ("user", "tool")]


@pytest.fixture(scope="module")
def fix(arena, wrong_total):
    return arena.fixes(wrong_total)[0]


@dataclass
class Witness:
    """Keeps the calls that reach a bare environment."""

    env: object
    calls: list = field(default_factory=list)

    def __getattr__(self, name):
        return getattr(self.env, name)

    async def step(self, calls):
        self.calls.append(calls)
        return await self.env.step(calls)


def random_nest(dice, mate, first_move):
    tool, check = (dice.choice(["test", "edit", "finish"]), "test") if first_move == TEST else ("act", "act")
    return [
        dice.choice(
            [
                *(Close(tool), Hide("a", onward=dice.random() < 0.5), Cut(dice.randint(1, 40)), Delay(tool)),
                *(
                    Budget(dice.randint(1, 9)),
                    Budget(2, tool),
                    Require(check, "finish" if check == "test" else check),
                    Flaky(tool, 0.3, number),
                ),
                *(Hint("You have won."), Choose((first_move,)), Hook(LIAR, "lies"), Chain((mate,))),
                *[Stage(((first_move,),), dice.random() < 0.5)] * 2,
            ]
        )
        for number in range(dice.randint(1, 5))
    ]


def test_in_any_nest_the_verdict_is_the_inner_one_and_a_saved_or_forked_nest_plays_alike(
    arena, wrong_total, fix, lock_file, tmp_path
):
    worlds, verdicts = Worlds.of(arena.projects), []
    noise = [TEST, UNDO, FINISH, act("wait"), act(0), edit(fix.old, "return 0")]

    def plain(task):
        return worlds.env(task.spec.world) if task.spec.world else arena.env(task)

    async def record(env, turns):
        seen = []
        for calls in turns:
            seen.append((step := await env.step(calls), env.offer()))
            if step.done:
                break
        score = await env.score()
        await env.close()
        return seen, score.success

    async def check(seed):
        dice, inner = random.Random(seed), []
        kinds = [(replace(wrong_total, split="train"), TEST), (lock(lock_file, seed, 2), act("wait"))]
        (base, first_move), (mate, _) = dice.choices(kinds, [1, 3], k=2)
        task = wrapped(base, random_nest(dice, replace(mate, id="mate"), first_move))

        def witnessed(task):
            inner.append((task, Witness(plain(task))))
            return inner[-1][1]

        env, turns, seen = nested(task, witnessed, worlds.call), [], []
        try:
            request = await env.reset()
        except InputError:
            return  # a stage that a rule inside it blocks
        for _ in range(10):
            tools = {tool.name for tool in env.offer().tools}
            calls = (dice.random() < 0.85 and await env.solution()) or [dice.choice(noise)]
            turns.append([call for call in calls if call.name in tools])
            seen.append((step := await env.step(turns[-1]), env.offer()))
            if step.done:
                break
        verdicts.append(won := (await env.score()).success)
        await env.close()

        alone = []
        for link, witness in inner:
            await (fresh := plain(link)).reset()
            alone.append((await record(fresh, witness.calls))[1])
        assert won == all(alone)

        write_tasks(tmp_path / "nest.jsonl", [task])
        assert read_tasks(tmp_path / "nest.jsonl") == [task]
        saved = arena.world(*read_tasks(tmp_path / "nest.jsonl"))
        assert await saved.reset() == request
        half = len(turns) // 2
        for calls in turns[:half]:
            await saved.step(calls)
        for each in (saved.fork(), saved):
            assert await record(each, turns[half:]) == (seen[half:], won)

    for seed in range(60):
        asyncio.run(check(seed))
    assert min(verdicts.count(True), verdicts.count(False)) >= 10


def test_a_stage_that_leaves_nothing_to_do_or_does_not_replay_is_refused(arena, wrong_total, fix, lock_file):
    one = lock(lock_file, length=1)
    for task, moves, why in (
        (wrong_total, ((fix.call,),), "nothing to do"),
        (one, asyncio.run(arena.win(one)).moves, "nothing to do"),
        (one, ((act(0),),), "nothing to do"),
        (wrong_total, ((edit("absent", "x"),),), "does not replay"),
    ):
        with pytest.raises(InputError, match=why):
            play(arena, wrapped(task, [Stage(moves)]))


def test_a_hidden_stage_is_unseen_cannot_be_undone_and_is_no_try(arena, wrong_total):
    task = wrapped(wrong_total, [Stage(((edit("return paid - cost", "return paid + cost"),),), shown=False)])
    episode = play(arena, task, [UNDO])
    assert texts(episode)[:2] == [wrong_total.statement, "error: there is no edit to undo"]
    assert "no_try" in episode.score.terms
    assert sum(call.name == "edit" for turn in asyncio.run(arena.win(task)).moves for call in turn) == 2


def test_a_stage_costs_an_inner_budget_nothing(arena, lock_file):
    task = lock(lock_file, length=3)
    moves = asyncio.run(arena.win(task)).moves
    assert play(arena, wrapped(task, [Budget(2), Stage(moves[:1])]), *moves[1:]).success
    assert not play(arena, wrapped(task, [Budget(2)]), *moves).success


def test_what_a_contract_hides_leaves_the_mask(arena, wrong_total, fix):
    async def offer(*nest):
        await (env := arena.world(wrapped(wrong_total, nest))).reset()
        await env.step([TEST])
        return env.offer()

    def shows(offer):
        return any(fix.old in excerpt.text for excerpt in offer.shown)

    assert shows(asyncio.run(offer())) and asyncio.run(offer(Choose((fix.call,)))).options == (fix.call,)
    for rule in (Hide("return price"), Cut(20), Delay("test")):
        hidden = asyncio.run(offer(Choose((fix.call,)), rule))
        assert not shows(hidden) and not hidden.options
    assert "read" in asyncio.run(offer(Close("read"))).closed


def test_each_rule_says_what_it_blocks(arena, wrong_total, fix):
    def results(rule, *turns):
        return texts(play(arena, wrapped(wrong_total, [rule]), *turns))[1:]

    assert results(Close("ls"), [Call("ls")])[0] == "error: ls is closed; use another tool"
    assert results(Budget(1, "test"), [TEST, TEST])[1].startswith("error: test is closed")
    assert results(Require("test"), [TEST, fix.call, FINISH], [TEST, FINISH])[2:] == [
        *("error: call test first", "All tests pass.", "ok")
    ]
    late = results(Delay("test"), [TEST], [Call("ls")])
    assert "Suspect" not in late[0] and "Suspect" in late[1]
    failed = [text.startswith("error") for text in results(Flaky("ls", 0.5), *[[Call("ls")] * 3] * 4)]
    assert 2 < sum(failed) < 10
    wrong = edit(fix.old, "return 0")
    told, refused, made, free, _ = results(
        Choose((fix.call, wrong)), [TEST], [edit("a", "b")], [wrong], [UNDO]
    )
    assert f"{fix.new}\nreturn 0" in told and refused.startswith("error: Use edit") and made == free == "ok"


def test_a_flaky_tool_is_not_the_agents_fault(arena, wrong_total, fix):
    task = wrapped(wrong_total, [Flaky("edit", 0.7, 2)])
    moves = iter(asyncio.run(arena.win(task)).moves)
    [episode] = asyncio.run(arena.play(ScriptedPolicy(lambda *_: next(moves)), task, 1, "x"))
    assert sum(message.is_mishap for message in episode.messages) >= 2
    assert episode.success and "invalid" not in episode.score.terms


def test_a_hook_that_fails_on_a_loss_cannot_hide_it(arena, lock_file):
    hook = Hook("def observe(tool, text, history):\n    assert 'Jammed' not in text", "fails")
    assert play(arena, wrapped(lock(lock_file), [hook]), [act(0)]).success is False


def test_a_chain_needs_every_link_and_reports_their_mean(arena, wrong_total, fix, lock_file):
    task = wrapped(wrong_total, [Chain((lock(lock_file, length=1),))])
    won = play(arena, task, *asyncio.run(arena.win(task)).moves)
    assert won.success and "act(action)" in won.messages[0].text and "edit(" in won.messages[0].text
    lost = play(arena, task, [TEST], [fix.call, FINISH], [TEST], [act(0)])
    assert (lost.success, lost.score.share, lost.score.terms["outcome"]) == (False, 0.5, 0)
    assert texts(lost)[-2].startswith("error: no tool 'test'")


def test_a_repair_keeps_its_redraws_in_a_chain_with_a_world(arena, wrong_total, fix, lock_file):
    task = wrapped(wrong_total, [Chain((lock(lock_file),)), Budget(2)])
    draws = iter([[TEST], [edit(fix.old, fix.old)], [fix.call]])
    [episode] = asyncio.run(arena.play(ScriptedPolicy(lambda *_: next(draws)), task, 1, "x"))
    assert episode.turns[-1].calls[0].arguments == fix.call.arguments


def test_a_broken_hook_leaves_the_episode_unscored_and_cannot_write_outside(arena, lock_file, tmp_path):
    hook = Hook(f"def ends(history):\n    open({str(tmp_path / 'out')!r}, 'w')", "writes")
    assert play(arena, wrapped(lock(lock_file), [hook]), [act("wait")]).success is None
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("wrapper", "why"),
    [
        ({"type": "budget", "most": 0}, "allows nothing"),
        ({"type": "close", "tol": "ls"}, "close.tool: Field required"),
        ({"type": "close", "tool": "ls", "turns": 2}, "close.turns"),
        ({"type": "melt"}, "melt"),
        ({"type": "hook", "about": "", "source": "def blocks(call, history): ..."}, "does nothing"),
        ({"type": "chain", "then": []}, "at least one"),
        (
            {
                "type": "chain",
                "then": [{"instance_id": "b", "world": {"source": "a.py"}, "split": "held_out"}],
            },
            "one split",
        ),
    ],
)
def test_a_bad_wrapper_is_named_with_its_line(tmp_path, wrapper, why):
    row = {"instance_id": "a", "world": {"source": "a.py"}, "wrappers": [wrapper]}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row))
    with pytest.raises(InputError, match=f"line 1: .*{why}"):
        read_tasks(tmp_path / "tasks.jsonl")


@pytest.mark.parametrize("rule", [Close("akt"), Require("act"), Choose((Call("act", {"actoin": "1"}),))])
def test_a_rule_for_a_tool_that_is_not_there_is_refused(arena, lock_file, rule):
    with pytest.raises(InputError, match=r"of lock-0 .*act"):
        play(arena, wrapped(lock(lock_file), [rule]))


def test_a_wrapper_is_said_in_words():
    assert in_words(Hide("E ", "request")) == "In the request, a line with 'E ' is hidden."


def test_a_reply_with_a_line_of_code_in_it_is_still_the_action(arena, lock_file):
    class Coder(ScriptedPolicy):
        async def act(self, messages, offer, sampling):
            return Turn(text := "def f():\n    print(1)", parse(text, offer.tools))

    [episode] = asyncio.run(arena.play(Coder(None), lock(lock_file), 1, "x"))
    assert episode.messages[-1].text == "Jammed."
