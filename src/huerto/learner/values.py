"""The value head: what an episode will earn, from the policy's final state before a turn."""

import torch
from torch import Tensor

_MEMORY = 0.8  # the weight that earlier turns keep at each update, since the policy moves
_RIDGE = 4.0  # in units of the states' variance for each dimension and turn


class ValueHead:
    """Linear, and solved by least squares. It has no learning rate, and sends the policy no gradient."""

    def __init__(self, width: int, device: torch.device) -> None:
        # Sums of products over the turns seen, of the state, a constant 1, and the reward.
        self.sums = torch.zeros(width + 2, width + 2, dtype=torch.float64, device=device)

    @property
    def is_fitted(self) -> bool:
        return bool(self.sums[-2, -2] > 0)

    def age(self) -> None:
        self.sums *= _MEMORY

    def add(self, states: Tensor, rewards: Tensor) -> None:
        rows = torch.cat([states.detach().double(), torch.stack([torch.ones_like(rewards), rewards], 1)], 1)
        self.sums += rows.T @ rows

    def solve(self) -> tuple[Tensor, Tensor]:
        """The weights [H] and the bias."""
        count, means = self.sums[-2, -2], self.sums[-2] / self.sums[-2, -2]
        spread = self.sums - count * torch.outer(means, means)
        states = spread[:-2, :-2]
        ridge = _RIDGE * states.diagonal().mean() / count * len(states) ** 0.5 + 1e-9
        weights = torch.linalg.solve(states + ridge * torch.eye(len(states)).to(states), spread[:-2, -1])
        return weights, means[-1] - weights @ means[:-2]
