"""Figures about what was designed."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from huerto.designer.design import BUG, Design
from huerto.designer.likeness import diversity
from huerto.designer.primer import is_primed

_COMPARED = 200  # the last programs, for their diversity


@dataclass(frozen=True)
class Harvest:
    proposed: int  # a mended draft counts again
    accepted: int
    played: int
    unscored: int  # admitted, but their trial failed
    without_hint: int
    in_band: int  # won from 25% to 75% of the time, and more often than by guessing
    refused: dict[str, int]  # by kind
    by_skill: dict[str, int]  # of the accepted
    new: int  # accepted programs that are no template of the warm start with other words or numbers
    diversity: float | None  # of the accepted programs
    horizon: float | None  # the mean turns of their solutions
    out: str

    @classmethod
    def of(cls, designs: Collection[Design], out: str) -> "Harvest":
        accepted = [design for design in designs if not design.refusal]
        programs = [design for design in accepted if design.skill != BUG]
        return cls(
            proposed=len(designs),
            accepted=len(accepted),
            played=sum(design.win_rate is not None for design in accepted),
            unscored=sum(design.visits > 0 and design.win_rate is None for design in accepted),
            without_hint=sum(not design.hint for design in accepted),
            in_band=sum(design.is_in_band for design in accepted),
            refused=dict(Counter(design.refusal for design in designs if design.refusal).most_common()),
            by_skill=dict(Counter(design.skill for design in accepted)),
            new=sum(not is_primed(design.text) for design in programs),
            diversity=diversity([design.text for design in programs[-_COMPARED:]]) if programs else None,
            horizon=fmean(design.horizon for design in programs) if programs else None,
            out=out,
        )
