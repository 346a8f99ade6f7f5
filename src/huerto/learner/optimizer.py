"""Adam, for weights that may be kept in bf16."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_BETAS = (0.9, 0.98)
_MAX_NORM = 1.0


class Adam:
    """An update is usually too small for a bf16 weight to hold.

    So such a weight has a remainder, in which updates gather until they can move it (Kahan summation). That
    does the work of an fp32 master copy in half the memory, and the sampler reads the weights as they are.
    The moments are always stored in bf16, and updated in the weight's precision.
    """

    def __init__(self, weights: Mapping[str, nn.Parameter]) -> None:
        self._weights = weights
        self.state: dict[str, Tensor] = {}
        for name, weight in weights.items():
            self.state[f"steps/{name}"] = torch.zeros((), device=weight.device)
            for part in ("mean", "square", "remainder")[: 2 if weight.dtype == torch.float32 else 3]:
                self.state[f"{part}/{name}"] = torch.zeros_like(weight, dtype=torch.bfloat16)

    @torch.no_grad()
    def step(self, learning_rate: float, give_way: Callable[[], None] | None = None) -> float:
        """Apply and clear the gradients. Returns their norm; if it is not finite, nothing changes."""
        gradients = {name: w.grad for name, w in self._weights.items() if w.grad is not None}
        norm = torch.nn.utils.get_total_norm(gradients.values()).float()
        scale = (norm / _MAX_NORM).clamp(min=1)
        finite = bool(norm.isfinite())
        for name, gradient in gradients.items():
            if give_way:
                give_way()
            weight = self._weights[name]
            weight.grad = None
            if not finite:
                continue
            remainder = self.state.get(f"remainder/{name}", weight)
            stored = self.state[f"mean/{name}"], self.state[f"square/{name}"]
            mean, square = (moment.to(weight.dtype) for moment in stored)
            adam(
                [remainder], [gradient], [mean], [square], [], [self.state[f"steps/{name}"]],
                fused=True, grad_scale=scale,
                lr=learning_rate, beta1=_BETAS[0], beta2=_BETAS[1], eps=1e-8,
                weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip
            if remainder is weight:
                stored[0].copy_(mean)
                stored[1].copy_(square)
            else:
                before = gradient.copy_(weight)
                weight.add_(remainder)
                remainder.add_(before.sub_(weight))
        return float(norm)
