"""GRPO and DAPO, as settings of the one loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from huerto.types import Episode


@dataclass(frozen=True)
class Objective:
    clip: tuple[float, float] = (0.8, 1.28)
    by_spread: bool = False  # an advantage is divided by the standard deviation of its group's rewards
    mean_over: Literal["nothing", "episode", "batch"] = "nothing"  # whose tokens divide a token's weight
    refills: bool = False  # further tasks take the place of groups without signal

    def weights(self, episodes: Sequence[Episode], counted: Sequence[Episode]) -> dict[str, float]:
        """Of each token, in a mean over the `counted` episodes. One left out of the loss counts too."""
        sizes = {e.id: max(sum(len(turn.ids) for turn in e.turns), 1) for e in episodes}
        if self.mean_over == "batch":
            return dict.fromkeys(sizes, 1 / sum(sizes[episode.id] for episode in counted))
        return {id: 1 / len(counted) / (n if self.mean_over == "episode" else 1) for id, n in sizes.items()}


OBJECTIVES = {
    "default": Objective(),
    "grpo": Objective((0.8, 1.2), by_spread=True, mean_over="episode"),
    "dapo": Objective((0.8, 1.28), by_spread=True, mean_over="batch", refills=True),
}
