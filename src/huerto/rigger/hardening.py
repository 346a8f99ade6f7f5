"""Obstacles for a task that is too easy. One that changes too little stays, and the next goes on top."""

import random
from collections.abc import Iterator
from itertools import chain, islice

from huerto.envs.rules import REQUEST
from huerto.rigger.case import Case, Trial
from huerto.rigger.diagnosis import Diagnosis
from huerto.rigger.rivals import other_bugs, rivals
from huerto.tasks.wrappers import Nest, has_world
from huerto.tools.testing import LIKELIEST
from huerto.types import Budget, Chain, Cut, Delay, Hide, Stage, Wrapper

_DETOURS = 4
_NEAR_HALF = 0.3


def harder(case: Case) -> Iterator[Nest]:
    base = case.plain
    if budget := _budget(base):
        yield (budget,)
    for obstacle in _obstacles(case):
        starts = isinstance(obstacle, Stage | Chain)
        yield (obstacle, *base.nest) if starts else (*base.nest, obstacle)
        last = case.trials[-1]
        if last.verdict == "too easy" and not starts:
            base = last
        if last.verdict == "too easy" and (budget := _budget(last)):
            yield (*last.nest, budget)


def _budget(trial: Trial) -> Budget | None:
    """The number of turns within which about half of the episodes won."""
    turns = Diagnosis.of(trial, ()).winning_turns
    misses = {most: abs(sum(t <= most for t in turns) / len(trial.episodes) - 0.5) for most in turns[:-1]}
    best = min(misses, key=misses.__getitem__, default=0)
    return Budget(best) if best and best < turns[-1] and misses[best] <= _NEAR_HALF else None


def _obstacles(case: Case) -> Iterator[Wrapper]:
    dice, win = random.Random(case.task.id), case.win
    if not win:
        return
    calls = list(chain(*win.moves))
    if has_world(case.task):
        detours = [Stage(((call,),)) for call in rivals(case, calls[0])]
        delays = [Delay(name) for name in dict.fromkeys(call.name for call in calls[:-1])]
        cuts = [
            Cut(length) for share in (0.5, 0.25) if (length := int(share * _longest(win.observations[1:])))
        ]
        yield from (*delays, *cuts, *detours[:_DETOURS])
    else:
        said = "\n".join(win.observations)
        aids = Hide(LIKELIEST, "test", onward=True), Hide('"""', "test"), Hide("E ", REQUEST)
        yield from (aid for aid in aids if aid.containing in said)
        bugs = other_bugs(case)
        yield from (Stage(((bug,),), shown=False) for bug in islice(dice.sample(bugs, len(bugs)), _DETOURS))
    yield from (Chain((mate,)) for mate in case.mates)


def _longest(texts: tuple[str, ...]) -> int:
    return max(map(len, texts), default=0)
