"""What the check finds, in words that say how to mend it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from huerto.worlds.check_players import Trial
from huerto.worlds.check_plays import MAX_SOLUTION_TURNS, Play, shown

_DRAW = "Draw the problem from random.Random(seed), so that each seed needs another answer."
_REMEDIES = {
    "idle": "Give a reward of 1 only for reaching the goal, and start away from it.",
    "random": "Give a reward of 1 only for the right answer, and allow too few tries to find it by luck.",
    "echo": "Keep the answer out of the observation, and compare the whole action with it, not a part.",
    "constant": _DRAW,
    "script": _DRAW,
}


@dataclass(frozen=True)
class Problem:
    kind: str
    detail: str


@dataclass(frozen=True)
class Tally:
    """A trial stops as soon as its verdict is known, so this is no estimate of a rate."""

    player: str
    wins: int
    plays: int


@dataclass(frozen=True)
class EnvChecked:
    ok: bool
    problems: list[Problem]
    warnings: list[Problem]
    skipped: list[str]  # because it is a real system
    seeds: int  # on which the solution was asked for
    longest_solution: int  # in turns
    blind: list[Tally]
    seconds: float


NO_SOLUTION = Problem(
    "no_solution",
    "Nothing shows that it can be won. Define solution(), which returns the next action or a list of "
    "actions that wins, or set recorded_win. A real system needs recorded_win.",
)
FIXED = Problem("fixed", f"Every seed poses the same puzzle, so held-out tasks measure only memory. {_DRAW}")
ENDLESS = Problem(
    "endless",
    "An episode of empty actions did not end, so only the harness's limit of turns ends a lost one. "
    "To end it sooner, return truncated=True after some number of steps.",
)


def lost(plays: Sequence[Play], tried: int) -> Problem:
    play = plays[0]
    if play.is_over and play.rewards[-1] >= 1:
        how, fix = "was truncated", "Return terminated=True with a win."
    elif play.is_over:
        how = f"ended with the reward {play.rewards[-1]:g}"
        fix = "Correct solution() or step(): a win is terminated=True with a reward of 1."
    elif len(play.calls) == MAX_SOLUTION_TURNS:
        how, fix = (
            "had not ended",
            f"Return terminated=True with a reward of 1 within {len(play.calls)} steps.",
        )
    else:
        how, fix = "had no more actions, and had not ended", "Give every action up to terminated=True."
    return Problem(
        "solution",
        f"The solution loses on {len(plays)} of {tried} seeds. On seed {play.seed} it {how} after action "
        f"{len(play.calls)}, {shown(play.calls[-1])}, which was answered {play.seen[-1][:100]!r}. {fix} "
        "What solution() changes in the environment does not count.",
    )


def unknown(seeds: Sequence[int]) -> Problem:
    listed = ", ".join(map(str, seeds[:10]))
    return Problem("unproved", f"These seeds may have no win: {listed}. Give a solution for each.")


def paid_loss(reward: float) -> Problem:
    return Problem(
        "paid_loss",
        f"Blind players who lose end with a reward of {reward:.2g} on average, nearly that of a win. "
        "Pay a loss only for its progress.",
    )


def too_easy(trial: Trial) -> Problem:
    kind, name = trial.player.kind, trial.player.name
    return Problem(
        kind, f"It was won on {trial.wins} of {len(trial.plays)} seeds by {name}. {_REMEDIES[kind]}"
    )


def unrepeatable(play: Play, again: Play) -> str:
    return (
        f"Seed {play.seed} did not repeat itself in another process: {_difference(play, again)}. Draw all "
        "chance from a random.Random(seed) that reset() makes, and use no clock or temporary path."
    )


def bad_fork(play: Play, again: Play) -> Problem:
    return Problem(
        "fork",
        f"Seed {play.seed} went otherwise after a fork: {_difference(play, again)}. Let __deepcopy__ copy "
        "all of the state, or set copyable = False to fork by replay.",
    )


def _difference(play: Play, again: Play) -> str:
    for number, (first, second) in enumerate(zip(play.seen, again.seen, strict=False)):
        if first != second:
            start = max(next(n for n, (a, b) in enumerate(zip_longest(first, second)) if a != b) - 30, 0)
            where = f"action {number}, {shown(play.calls[number - 1])}," if number else "reset()"
            return f"{where} gave {first[start : start + 80]!r} and then {second[start : start + 80]!r}"
    if play.rewards != again.rewards:
        return f"the rewards ended {list(play.rewards[-12:])} and then {list(again.rewards[-12:])}"
    return "terminated or truncated changed"
