"""The distribution that a token is drawn from. The sampler and the learner both get it here."""

import torch
from torch import Tensor

# Adding this is several times quicker than choosing -inf, and has the same exponential.
_BARRED = -1e30


def log_probabilities(
    logits: Tensor, allowed: Tensor | None, temperature: float, top_p: float, drawn: Tensor | None = None
) -> Tensor:
    """[..., V] in fp32, normalised over the allowed tokens of the nucleus.

    `drawn` flags tokens that are known to be in the nucleus: rounding must not push one over its edge.
    """
    logits = logits.float()
    if temperature not in (0, 1):
        logits = logits / temperature
    if allowed is not None:
        logits = logits.add((~allowed).view(torch.uint8), alpha=_BARRED)
    if top_p < 1:
        ranked, order = logits.detach().softmax(-1).sort(-1, descending=True)
        inside = torch.empty_like(order, dtype=torch.bool).scatter_(
            -1, order, ranked.cumsum(-1) - ranked < top_p
        )
        logits = torch.where(inside if drawn is None else inside | drawn, logits, _BARRED)
    return logits.log_softmax(-1)
