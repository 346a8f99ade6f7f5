import asyncio
from contextlib import aclosing
from dataclasses import replace
from itertools import count

import pytest
from parts import tiny_model

from huerto.policies.local import LocalPolicy
from huerto.training.embargo import Embargo
from huerto.training.lessons import Lessons
from huerto.training.order import TaskOrder
from huerto.training.sources import Rollouts
from huerto.training.stream import first_finished


def take(stream, batches, between=lambda: None):
    async def taken():
        found = []
        async with aclosing(stream):
            for _ in range(batches):
                found.append(await anext(stream))
                between()
        return found

    return asyncio.run(taken())


def test_with_none_ahead_a_batch_is_the_next_places_however_they_finish():
    async def later_ones_first(place):
        for _ in range(20 - place):
            await asyncio.sleep(0)
        return -place

    batches = take(first_finished(later_ones_first, count(), 3), 2)
    assert [list(batch.items()) for batch in batches] == [
        [(0, 0), (1, -1), (2, -2)],
        [(3, -3), (4, -4), (5, -5)],
    ]


def test_a_job_that_never_ends_holds_up_nobody_and_is_cancelled_at_the_end():
    cancelled = []

    async def play(place):
        if place == 0:
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.append(place)

    batches = take(first_finished(play, count(), 2, ahead=2), 4)
    assert [place for batch in batches for place in batch] == list(range(1, 9)) and cancelled == [0]


def test_a_job_that_fails_ends_the_stream_with_its_error():
    async def play(place):
        return 1 / place

    with pytest.raises(ZeroDivisionError):
        take(first_finished(play, count(), 2, ahead=2), 1)


def test_a_resumed_run_plays_the_places_that_were_in_flight():
    order = TaskOrder(list(range(10)), seed=0, per_step=2)
    left = order.places_left([{}, {"places": [3, 5]}])
    assert [next(left) for _ in range(3)] == [2, 4, 6]


@pytest.mark.parametrize(("age", "learns"), [(2, True), (3, False)])
def test_a_turn_older_than_the_bound_is_not_learned_from(arena, wrong_total, age, learns):
    model = tiny_model()
    brief = replace(arena, harness=replace(arena.harness, max_turns=2, max_turn_tokens=8))
    policy = LocalPolicy.of(model, None)

    class Late(Rollouts):
        async def _group(self, task, label):
            loser, winner = await super()._group(task, label)
            model.version += age if (is_first := label.endswith("/0")) else 0
            await (asyncio.sleep(0) if is_first else asyncio.Event().wait())
            return [loser, replace(winner, score=replace(winner.score, success=True, terms={"outcome": 1}))]

    order = TaskOrder([wrong_total], 0, 1)
    source = Late("rl", order, Lessons(brief, policy, Embargo.over([wrong_total], brief), max_staleness=2), 2)
    [batch] = take(source([]), 1)
    assert (bool(batch.examples), bool(batch.expired_turns)) == (learns, not learns)
