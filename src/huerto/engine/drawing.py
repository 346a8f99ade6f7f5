"""Draws tokens from logits, many at once and on their device, each by a random number that it is given."""

import torch
from torch import Tensor

from huerto.model.distribution import log_probabilities
from huerto.types import Sampling

# A running sum over a whole vocabulary is slow. So a block of tokens is drawn first, and then one of them.
_BLOCK = 128


def draw(
    logits: Tensor, allowed: Tensor | None, sampling: Sampling, nodes: Tensor, numbers: Tensor
) -> Tensor:
    """[R, 5] in fp64: the fields of a `Draw` for each of R numbers. `nodes` are their rows of logits."""
    logprobs = log_probabilities(logits, allowed, sampling.temperature, sampling.top_p)
    chances = logprobs.exp()
    entropy = -torch.linalg.vecdot(chances, logprobs)
    if sampling.temperature == 0:
        tokens, low, high = logprobs.argmax(-1)[nodes], torch.zeros_like(numbers), torch.ones_like(numbers)
    else:
        if padding := -chances.shape[1] % _BLOCK:
            chances = torch.nn.functional.pad(chances, (0, padding))
        blocks = chances.unflatten(1, (-1, _BLOCK))
        block, start, share = _pick(blocks.sum(-1)[nodes], numbers)
        token, offset, part = _pick(blocks[nodes, block], (numbers - start) / share)
        tokens, low = (block * _BLOCK + token).clamp(max=logits.shape[1] - 1), start + offset * share
        high = low + part * share
    return torch.stack(
        [part.double() for part in (tokens, low, high, logprobs[nodes, tokens], entropy[nodes])], 1
    )


def _pick(weights: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Lays a row's weights end to end over [0, 1). Gives its number's weight: index, start and size."""
    ends = torch.nn.functional.pad(weights.double().cumsum(-1), (1, 0))
    ends = ends / ends[:, -1:]
    index = torch.searchsorted(ends, numbers.clamp(0, 1 - 2**-53)[:, None], right=True)
    index = index.clamp(1, weights.shape[1])
    start, end = ends.gather(1, index - 1)[:, 0], ends.gather(1, index)[:, 0]
    return index[:, 0] - 1, start, end - start
