"""May a program that a model wrote enter the pool?"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from huerto.worlds import Worlds
from huerto.worlds.check import check


@dataclass(frozen=True)
class Admission:
    kind: str = ""  # of the refusal; empty if admitted
    problem: str = ""  # for the Designer to mend from
    chance: float = 0  # the win rate of the best player that only guesses, plus one standard error
    horizon: int = 0  # turns of the longest solution
    behaviour: str = ""  # a hash of the solved plays, so it is equal for renamed copies


async def admit(worlds: Worlds, file: Path) -> Admission:
    checked = await check(worlds, str(file), {})
    for problem in checked.problems:
        return Admission(problem.kind, problem.detail)
    return Admission(horizon=checked.longest_solution)
