"""One thing that the Designer wrote, and what became of it."""

from dataclasses import dataclass

from huerto.rigger.acceptance import is_in_band
from huerto.types import Task

BUG = "bug"  # the skill of breaking a repository's code


@dataclass(frozen=True)
class Design:
    id: str
    skill: str
    cohort: str  # those that were written together, and are paid together
    episode: str  # the Designer's
    turn: int  # of that episode
    lineage: tuple[str, ...]
    text: str = ""  # the program, or the edits
    refusal: str = ""  # the kind
    problem: str = ""  # the checker's message, or why a visit was not scored
    hint: str = ""
    bug: Task | None = None
    chance: float = 0  # the win rate of the best player that only guesses
    horizon: int = 0  # turns of its solution
    behaviour: str = ""  # equal for two that play alike
    win_rate: float | None = None  # at its first visit, without the hint
    regret: float | None = None  # if the hint was tried
    reward: float | None = None  # the Designer's. None before its first visit, or if that was not scored
    visits: int = 0
    last_rate: float | None = None
    is_paid: bool = False

    @property
    def is_in_band(self) -> bool:
        rate = self.win_rate
        return rate is not None and rate > self.chance and is_in_band(rate)
