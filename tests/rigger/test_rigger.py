import asyncio
import json
import random
from dataclasses import replace
from itertools import cycle

import pytest
from locks import act, lock, player
from parts import completion, endpoint

import huerto
from huerto.api.playing import fitted
from huerto.envs.fixes import FINISH, TEST
from huerto.policies.scripted import ScriptedPolicy
from huerto.rigger.acceptance import OneGroup, Sequential
from huerto.rigger.case import unrigged
from huerto.rigger.proposers import search
from huerto.rigger.rigger import Rigger
from huerto.settings import HarnessSettings
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.splits import draw
from huerto.training.rigging import Rigging
from huerto.types import Budget, Call, Choose, Stage


def scripted(answer):
    return ScriptedPolicy(lambda messages, _: [act(answer(m.text for m in messages if not m.turn))])


def served(answer):
    """It replies in plain words, as a text game's player may."""
    return lambda request: completion(text=answer(m["content"] for m in request["messages"]))


def rig(arena, policy, task):
    return asyncio.run(Rigger(arena, policy, search, Sequential(10), 8).rig(task, "x"))


def chance_of_acceptance(test, rate):
    """Exact, over every path of rounds."""
    from scipy.stats import binom

    open_paths, plays, accepted = {0: 1.0}, 0, 0.0
    odds = binom.pmf(range(test.round + 1), test.round, rate)
    while open_paths:
        plays, after = plays + test.round, {}
        for wins, chance in open_paths.items():
            for more, odd in enumerate(odds):
                after[wins + more] = after.get(wins + more, 0) + chance * odd
        accepted += sum(chance for wins, chance in after.items() if test(wins, plays) == "in band")
        open_paths = {wins: chance for wins, chance in after.items() if not test(wins, plays)}
    return accepted


@pytest.mark.parametrize("candidates", [1, 18, 258])
def test_extreme_candidates_are_accepted_rarely_however_many_are_tried(candidates):
    test = Sequential(candidates)
    assert all(candidates * chance_of_acceptance(test, rate) < 0.05 for rate in (0.02, 0.1, 0.9, 0.98))
    assert chance_of_acceptance(test, 0.5) > 0.85
    assert (test(0, 8), test(8, 8), test(4, 8)) == ("too hard", "too easy", None)


def test_an_endpoint_gets_a_hard_environment_eased_and_held_out_tasks_stay(lock_file, tmp_path):
    out = tmp_path / "rigged.jsonl"
    with endpoint(served(player(0.5))) as (policy, _):
        found = huerto.rig(
            policy=policy, tasks=lock_file, env_tasks=4, env_setting="length=5", out=out, samples=24
        )
    rows, rest = read_tasks(out), read_tasks(found.rest)
    assert (found.in_band_before, found.in_band_after, found.eased) == (0, 1, len(rows))
    assert {type(row.spec.wrappers[0]) for row in rows} == {Stage} and {row.split for row in rows} == {
        "train"
    }
    assert len(rows + rest) == 4 and not any(task.spec.wrappers for task in rest)
    assert all(unrigged(row)[1] == row.spec.wrappers for row in rows)


def test_an_easy_task_is_made_harder_by_how_its_wins_went(arena, lock_file):
    case = rig(arena, scripted(player(1, dawdling=0.3)), lock(lock_file, length=2))
    assert case.plain.verdict == "too easy" and case.accepted.nest == (Budget(2),)


def test_a_repair_that_is_never_found_is_offered_among_rivals(arena, wrong_total):
    dice, [fix] = random.Random(0), arena.fixes(wrong_total)

    def script(messages, offer):
        if "edit" in offer.closed:
            return [TEST]
        wrong = Call("edit", {**fix.call.arguments, "new": "return 0"})
        return [dice.choice(offer.options[:2] or [wrong]), FINISH]

    case = rig(arena, ScriptedPolicy(script), replace(wrong_total, split="train"))
    menu, budget = case.accepted.nest
    assert (
        case.plain.rate == 0 and isinstance(menu, Choose) and fix.call in menu.options and budget == Budget(2)
    )


def test_a_model_proposes_and_only_a_proved_candidate_gets_rollouts(arena, lock_file, tmp_path):
    moves = asyncio.run(arena.win(lock(lock_file, length=5))).moves
    staged = [[{"name": "act", "arguments": call.arguments}] for (call,) in moves]
    dice = "import os\ndef observe(tool, text, history):\n    return text + str(os.urandom(4))"
    replies = [
        "Make it easier!",
        json.dumps([{"type": "stage", "moves": staged}]),
        json.dumps([{"type": "budget", "most": 1}]),
        json.dumps([{"type": "hook", "about": "dice", "source": dice}]),
        f"Here:\n```json\n{json.dumps([{'type': 'stage', 'moves': staged[:4]}])}\n```",
    ]
    write_tasks(tmp_path / "tasks.jsonl", [lock(lock_file, length=5)])
    with (
        endpoint(served(player(0.5))) as (policy, _),
        endpoint(lambda request: completion(text=replies[len(request["messages"]) // 2 - 1])) as (
            model,
            asked,
        ),
    ):
        found = huerto.rig(
            policy=policy,
            proposer=model,
            tasks=tmp_path / "tasks.jsonl",
            out=tmp_path / "out.jsonl",
            samples=0,
        )
    first, *told = (json.loads(m["content"]) for m in asked[-1]["messages"] if m["role"] == "user")
    assert first["verdict"] == "too hard" and first["failures"]
    for words, reply in zip(("no JSON", "nothing to do", "no longer wins", "not always"), told, strict=True):
        assert words in reply["refused"]
    assert read_tasks(found.out)[0].spec.wrappers == (Stage(moves[:4]),)


def test_a_recorded_win_stands_in_for_a_solution(arena, lock_file, tmp_path):
    (path := tmp_path / "unsolved.py").write_text(lock_file.read_text().partition("    def solution")[0])
    players, task = cycle([player(1), *[player(0)] * 7]), lock(path, length=1)
    case = rig(arena, scripted(lambda texts: next(players)(texts)), task)
    assert case.plain.verdict == "too hard" and not asyncio.run(arena.win(task))
    assert asyncio.run(arena.win(case.result)).moves == case.result.spec.world.win


def test_in_training_help_is_remembered_across_a_resume_and_fades(arena, lock_file):
    task = lock(lock_file)

    def visit(skill, steps, label):
        rigging = Rigging(Rigger(arena, scripted(player(skill)), search, OneGroup(8), 3))
        rigging.resume(json.loads(json.dumps(steps)))
        return asyncio.run(rigging.play(task, 0, label))

    first = visit(0.5, [], "a")
    (plain, lost), (helped, mixed) = first.groups
    assert plain == task and not any(e.success for e in lost) and {e.success for e in mixed} == {True, False}
    steps, label = [{"rigged": first.rigged}], next(label for label in "bcdef" if draw(label) > 0.5)
    assert [each for each, _ in visit(0.5, steps, label).groups] == [helped]
    assert visit(1, steps, label).rigged == {task.id: []}
    with pytest.raises(AssertionError):
        rig(arena, scripted(player(1)), replace(task, split="held_out"))


@pytest.mark.parametrize(("own", "flag", "turns"), [(12, None, 20), (10, None, 10), (9, None, 20), (9, 9, 9)])
def test_a_long_environment_gets_the_turns_that_it_needs(arena, lock_file, own, flag, turns):
    arena = replace(arena, harness=replace(arena.harness, max_turns=own))
    settings = HarnessSettings.of({"max_turns": flag})
    assert asyncio.run(fitted(arena, settings, [lock(lock_file, length=10)])).harness.max_turns == turns
