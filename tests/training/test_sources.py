import asyncio
from dataclasses import replace

import pytest
from parts import tiny_model, tokenizer
from repos import STORE, write

from huerto.chat.grammar import turn_grammar
from huerto.chat.template import Chat
from huerto.envs.fixes import FINISH, TEST
from huerto.evals.guessing import guesser
from huerto.policies.scripted import ScriptedPolicy
from huerto.policies.taught import TaughtPolicy
from huerto.tasks import make_tasks
from huerto.training.demonstrations import correct, demonstrate, demonstrate_by, habits
from huerto.training.embargo import Embargo
from huerto.training.order import TaskOrder
from huerto.training.sources import Demonstrations
from huerto.types import Call, Spec, Turn


def test_each_pass_has_every_task_once_whatever_step_it_is_asked_from():
    order = TaskOrder(list(range(10)), seed=3, per_step=4)
    drawn = [task for step in range(5) for _, task in order.at(step)]
    assert sorted(drawn[:10]) == sorted(drawn[10:]) == list(range(10)) and drawn[:10] != drawn[10:]
    assert [task for _, task in replace(order, start=6).at(1)] == drawn[10:14]


def test_a_demonstration_is_what_the_mask_would_have_allowed(arena, shop_tasks):
    model = tiny_model()

    async def replay(task, shown):
        env = arena.env(task)
        for turn in shown.episode.turns:
            assert model.masks.start(turn_grammar(env.offer())).accepts(turn.ids) == len(turn.ids)
            await env.step(turn.calls)
        return (await env.score()).success

    chat = Chat(tokenizer(), model.end_ids)
    found = [(task, asyncio.run(demonstrate(arena, chat, task, 1, "x"))) for task in shop_tasks]
    kept = [(task, shown) for task, shown in found if shown]
    assert len(kept) > 0.8 * len(shop_tasks) and any(shown.wrong_turns for _, shown in kept)
    assert all(asyncio.run(replay(task, shown)) for task, shown in kept)


def test_there_is_no_demonstration_if_the_tools_never_show_the_fault(arena, wrong_total):
    blind = replace(arena, harness=replace(arena.harness, max_output_chars=30))
    assert asyncio.run(demonstrate(blind, Chat(tokenizer(), [2]), wrong_total, 0, "x")) is None


def test_only_right_edits_are_imitated(arena, wrong_total):
    source = Demonstrations(
        "warm", TaskOrder([wrong_total], 0, 12), arena, Chat(tokenizer(), [2]), Embargo(frozenset())
    )
    batch = asyncio.run(anext(source([])))
    right = arena.fixes(wrong_total)[0]
    taught = [
        tokenizer().decode(
            [token for token, weight in zip(e.ids, e.imitation_weights, strict=True) if weight]
        )
        for e in batch.examples
    ]
    assert any("undo()" in text for text in taught)
    assert "".join(taught).count("edit(") == "".join(taught).count(f'"{right.new}")') == 12


def test_a_turn_that_quotes_a_held_out_function_is_kept_from_the_loss(arena, shop_tasks):
    tasks = [replace(t, split="held_out" if t.cluster.endswith("cheapest") else "train") for t in shop_tasks]
    olds = ["return paid - cost", "return min(prices)", "return 0"]
    turns = [Turn("", (Call("edit", {"path": "shop.py", "old": old, "new": "x"}),)) for old in olds]
    assert [n for n, turn in enumerate(turns) if not Embargo.over(tasks, arena).allows(turn)] == [1]


def test_random_edits_find_every_fix_given_turns_and_never_repeat(arena, shop_tasks):
    patient = replace(arena, harness=replace(arena.harness, max_turns=200))
    for task in shop_tasks[:8]:
        [played] = asyncio.run(patient.play(guesser(patient, task, 0), task, 1, "x"))
        edits = [str(call.arguments) for turn in played.turns for call in turn.calls if call.name == "edit"]
        assert played.success and len(set(edits)) == len(edits)


@pytest.mark.parametrize("tool", ["undo", "test", "edit", "finish"])
def test_random_edits_call_only_the_tools_that_there_are(arena, wrong_total, tool):
    fewer = replace(arena, harness=replace(arena.harness, tools=tuple({*arena.harness.tools} - {tool})))
    [played] = asyncio.run(fewer.play(guesser(fewer, wrong_total, 0), wrong_total, 1, "x"))
    assert played.success is not None and all(c.name != tool for turn in played.turns for c in turn.calls)


def test_a_correction_is_the_fix_in_the_context_of_the_wrong_tries(arena, wrong_total):
    chat = Chat(tokenizer(), [2])
    fixes = arena.fixes(wrong_total)
    shown = asyncio.run(demonstrate(arena, chat, wrong_total, 2, "x"))
    [right] = correct(shown.episode, fixes, chat, arena.harness.specs)
    assert [shown.episode.turns[n].context for n in shown.wrong_turns] == [right.context] * 2
    assert right.ids == shown.episode.turns[-2].ids


def test_editing_on_is_corrected_to_undo_after_a_failure_and_to_finish_after_a_pass(arena, wrong_total):
    chat = Chat(tokenizer(), [2])
    [fix] = fixes = arena.fixes(wrong_total)
    for first, expected in (("pass", "undo()"), (fix.new, "finish()")):
        edits = replace(fix, new=first), replace(fix, old=first, new="return")
        turns = iter([[TEST], *([edit.call, TEST] for edit in edits), [FINISH]])
        policy = ScriptedPolicy(lambda messages, offer, turns=turns: next(turns), chat)
        [played] = asyncio.run(arena.play(policy, wrong_total, 1, "x"))
        last = correct(played, fixes, chat, arena.harness.specs)[-1]
        assert (last.context, tokenizer().decode(last.ids[:-1])) == (played.turns[2].context, expected)


def test_the_habits_of_an_episode_are_its_first_undo_and_its_finish(arena, wrong_total):
    shown = asyncio.run(demonstrate(arena, Chat(tokenizer(), [2]), wrong_total, 2, "x"))
    assert habits(shown.episode) == [shown.episode.turns[2], shown.episode.turns[-1]]
    assert [turn.text for turn in habits(shown.episode)] == ["undo()", "finish()"]


def test_no_correction_uses_what_the_agent_had_not_seen(arena, wrong_total):
    chat = Chat(tokenizer(), [2])
    blind = ScriptedPolicy(lambda messages, offer: [Call("edit", {"path": "a", "old": "", "new": "b"})], chat)
    [played] = asyncio.run(arena.play(blind, wrong_total, 1, "x"))
    turns = correct(played, arena.fixes(wrong_total), chat, arena.harness.specs)
    assert {tokenizer().decode(turn.ids[:-1]) for turn in turns} == {"undo()"}


@pytest.fixture
def chat():
    return Chat(tokenizer(), [2])


@pytest.mark.parametrize("kind", ["several", "body", "lint", "fact"])
def test_other_kinds_are_demonstrated_too(arena, chat, kind, tmp_path_factory):
    store = arena.projects(write(tmp_path_factory.getbasetemp() / "taught", STORE))
    shown = [
        asyncio.run(demonstrate(arena, chat, t, 0, "a")) for t in make_tasks([store], kinds=[kind], count=2)
    ]
    assert any(shown)


def test_a_teachers_successes_are_taught_in_the_students_tokens(arena, chat, wrong_total):
    fix, missed = arena.fixes(wrong_total)[0].call, Call("read", {"path": "nope.py"})

    def taught(*turns):
        pending = iter(turns)
        teacher = TaughtPolicy(ScriptedPolicy(lambda *_: next(pending)), chat)
        return asyncio.run(demonstrate_by(teacher, arena, wrong_total, "a"))

    shown = taught([missed], [fix, FINISH])
    assert shown.wrong_turns == {0} and taught([FINISH]) is None
    first, second = shown.episode.turns
    assert second.ids == chat.write([fix, FINISH], arena.harness.specs)
    assert second.context[: len(first.context + first.ids)] == first.context + first.ids


def test_a_held_out_function_is_closed_whatever_the_kind_of_its_task(arena, wrong_total):
    question = replace(wrong_total, split="held_out", kind="question", spec=Spec(wrong_total.spec.repo))
    assert "return price * count" in Embargo.over([question], arena).lines
