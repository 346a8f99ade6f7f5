"""Obstacles for a task that is too easy. A rule that changes too little stays, and the next goes on top."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from huerto.envs.rules import REQUEST
from huerto.rewards.actions import actions
from huerto.rigger.case import Case, Trial
from huerto.rigger.diagnosis import Diagnosis
from huerto.rigger.easing import easier
from huerto.rigger.rivals import near_misses, other_bugs
from huerto.tasks.wrappers import Nest, has_world
from huerto.tools.testing import LIKELIEST
from huerto.types import Budget, Chain, Close, Cut, Delay, Hide, Stage, Wrapper

_DETOURS = 4
_STEPS_BACK = 7  # candidates that help with a stage, before the next obstacle
_NEAR_HALF = 0.3


def harder(case: Case) -> Iterator[Nest]:
    base = case.plain
    if budget := _budget(base):
        yield (budget,)
    aids = _aids(case)
    if aids:
        yield aids
        if case.trials[-1].verdict == "too easy":
            base, aids = case.trials[-1], ()
    for obstacle in (*aids[: len(aids) * (len(aids) > 1)], *_starts(case)):
        yield (obstacle, *base.nest) if isinstance(obstacle, Stage) else (*base.nest, obstacle)
        last = case.trials[-1]
        if last.verdict == "too easy" and obstacle in aids:
            base = last
        if last.verdict == "too easy" and (budget := _budget(last)):
            yield (*last.nest, budget)
        # Help with a chain would stage the task itself away, and leave a copy of its mate.
        if last.verdict == "too hard" and isinstance(obstacle, Stage):
            yield from islice(easier(case, last), _STEPS_BACK)


def _budget(trial: Trial) -> Budget | None:
    """The number of turns within which about half of the episodes won."""
    turns = Diagnosis.of(trial, ()).winning_turns
    misses = {most: abs(sum(t <= most for t in turns) / len(trial.episodes) - 0.5) for most in turns[:-1]}
    best = min(misses, key=misses.__getitem__, default=0)
    return Budget(best) if best and best < turns[-1] and misses[best] <= _NEAR_HALF else None


def _aids(case: Case) -> Nest:
    """Rules that take away what its wins leaned on."""
    if not (win := case.win):
        return ()
    needed = [call.name for call in chain(*win.moves)]
    used = {
        action.call.name for episode in case.plain.wins for action in actions(episode) if not action.refused
    }
    closed = tuple(map(Close, sorted(used - {*needed})))
    if has_world(case.task):
        length, tools = max(map(len, win.observations[1:]), default=0) // 2, dict.fromkeys(needed[:-1])
        return (*closed, *(Cut(length, tool) for tool in tools if length), *map(Delay, tools))
    said = "\n".join(win.observations)
    hints = Hide(LIKELIEST, "test", onward=True), Hide('"""', "test"), Hide("E ", REQUEST)
    return (*closed, *(hint for hint in hints if hint.containing in said))


def _starts(case: Case) -> Iterator[Wrapper]:
    """More to do: a wrong move or a second bug, and by turns with them another task."""
    first = next((call for call in chain(*case.win.moves if case.win else ()) if call.arguments), None)
    is_world = has_world(case.task)
    wrong = near_misses(case, first) if first and is_world else other_bugs(case)
    stages = (
        Stage(((call,),), shown=is_world) for call in case.dice.sample(wrong, min(len(wrong), _DETOURS))
    )
    pairs = zip_longest(stages, (Chain((mate,)) for mate in case.mates))
    yield from filter(None, chain(*pairs))
