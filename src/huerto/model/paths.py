"""The slow path, which is right for any model: its own attention and cache, on one branch at a time."""

from collections import Counter
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from huerto.model.layout import Branch, Layout
from huerto.model.pool import Pool

_MOST_CACHES = 96


class PathRunner:
    """A recurrent state cannot be cut back, so a cache serves only a branch that goes on from its end."""

    def __init__(self, decoder: Any, device: torch.device) -> None:
        self._decoder = decoder
        self._device = device
        # A path cannot be cut into micro-batches, so each layer is run again in the backward pass.
        for layer in decoder.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                vars(layer)["forward"] = partial(checkpoint, layer.forward, use_reentrant=False)

    def hidden(self, layout: Layout, pool: Pool) -> Tensor:
        if torch.is_grad_enabled():
            return torch.cat([self._run(b, 0, use_cache=False)[0] for b in layout.branches])
        caches, states = pool.caches, []
        prefixes = [tuple(branch.ids[: branch.start]) for branch in layout.branches]
        users = Counter(prefixes)
        for branch, prefix in zip(layout.branches, prefixes, strict=True):
            users[prefix] -= 1
            cache = deepcopy(caches.get(prefix)) if users[prefix] else caches.pop(prefix, None)
            first = 0 if cache is None else branch.start
            new, caches[tuple(branch.ids)] = self._run(branch, first, cache=cache, use_cache=True)
            states.append(new)
        while len(caches) > _MOST_CACHES or sum(map(len, caches)) > pool.capacity:
            del caches[next(iter(caches))]
        return torch.cat(states)

    def _run(self, branch: Branch, first: int, **options: Any) -> tuple[Tensor, Any]:
        output = self._decoder(input_ids=torch.tensor([branch.ids[first:]], device=self._device), **options)
        return output.last_hidden_state[0, -branch.new :], output.get("cache")
