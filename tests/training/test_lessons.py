"""What is taught beside the policy gradient, and what never is."""

import asyncio
from dataclasses import replace

import pytest
from parts import SHOP, tokenizer, write_shop
from plays import edit, play

from huerto.chat.template import Chat
from huerto.envs.fixes import FINISH, TEST
from huerto.policies.scripted import ScriptedPolicy
from huerto.tasks import make_tasks
from huerto.training.corpus import Pieces, split_code
from huerto.training.embargo import Embargo
from huerto.training.observations import Observations
from huerto.types import Call


@pytest.fixture
def chat():
    return Chat(tokenizer(), [2])


def texts(turns):
    return [tokenizer().decode(turn.ids).strip() for turn in turns]


def test_only_what_the_world_wrote_is_predicted(arena, wrong_total, chat):
    fix = arena.fixes(wrong_total)[0]
    played = play(
        arena, wrong_total, [TEST], [Call("read", {"path": "nope.py"})], [fix.call, TEST], chat=chat
    )
    [turns] = Observations(1, chat, Embargo(frozenset())).of([played]).values()
    assert texts(turns) == [
        *("Failed as reported.", "def total(price, count):", '"""Return the cost."""', fix.old),
        "All tests pass.",
    ]
    last = played.turns[-1].context
    assert all(last[: len(turn.context + turn.ids)] == turn.context + turn.ids for turn in turns)


def test_output_that_shows_a_held_out_line_is_not_predicted(arena, wrong_total, chat):
    looks = [Call("read", {"path": "shop.py"})], [Call("grep", {"pattern": "min"})]
    played = play(arena, wrong_total, *looks, [Call("grep", {"pattern": "paid -"})], chat=chat)
    [turns] = Observations(1, chat, Embargo(frozenset({"return min(prices)"}))).of([played]).values()
    assert texts(turns) == ["shop.py:10:    return paid - cost"]


def test_the_control_teaches_the_same_tokens_in_other_contexts(arena, wrong_total, chat):
    played = play(
        arena, wrong_total, *([Call("grep", {"pattern": p})] for p in ("min", "paid -", "len")), chat=chat
    )
    [real], [shuffled] = (
        Observations(1, chat, Embargo(frozenset()), s).of([played]).values() for s in (0, 1)
    )
    assert sorted(texts(real)) == sorted(texts(shuffled)) and texts(real) != texts(shuffled)
    assert [turn.context for turn in real] == [turn.context for turn in shuffled]


def test_pretraining_sees_no_held_out_function_nor_any_copy_of_one(arena, tmp_path):
    repo = write_shop(tmp_path / "shop", SHOP + "\n\nRATE = 3\n")
    (repo / "legacy.py").write_text(
        "def lowest(values):\n    'Renamed.'\n"
        "    if not values:\n        return 0\n    return min(values)\n\n\n"
        "def partly(prices):\n    prices = list(prices)\n    return min(prices)\n\n\nLIMIT = 7\n"
    )
    made = make_tasks([arena.projects(repo)], count=10)
    tasks = [replace(t, split="held_out" if t.cluster.endswith("cheapest") else "train") for t in made]
    tasks += [
        replace(made[0], cluster=f"shop/legacy.py::{name}", split="train") for name in ("lowest", "partly")
    ]
    texts, embargo = split_code(tasks, arena, Embargo.over(tasks[: len(made)], arena))
    assert embargo.is_in("legacy.py:5:    return min(values)")
    text = "".join(texts)
    assert all(part in text for part in ("price * count", "RATE = 3", "LIMIT = 7"))
    assert not any(part in text for part in ("min(", "cheapest", "lowest", "partly", "assert"))


def test_a_pass_over_text_predicts_each_token_once():
    pieces = Pieces.of([range(600), range(1000, 1010)], 2, seed=0)
    rows = [row for step in range(2) for row in pieces.at(step, 1)]
    taught = [
        token for row in rows for token, weight in zip(row.ids, row.imitation_weights, strict=True) if weight
    ]
    assert sorted(taught) == [*range(1, 600), *range(1001, 1010)]


def test_a_fork_takes_the_first_turns_again_and_then_goes_its_own_way(arena, wrong_total):
    fix = arena.fixes(wrong_total)[0]
    lost = play(arena, wrong_total, [TEST], [edit(fix.old, "return 0")])
    better = ScriptedPolicy(lambda *_: [fix.call, FINISH])
    fork = asyncio.run(arena.fork(better, wrong_total, lost, 1, 7))
    assert fork.success and (fork.replayed_turns, fork.group, fork.turns[0]) == (1, lost.group, lost.turns[0])
    other = replace(
        lost, messages=tuple(replace(m, text="else") if m.role == "tool" else m for m in lost.messages)
    )
    assert asyncio.run(arena.fork(better, wrong_total, other, 2, 7)).replayed_turns == 1
