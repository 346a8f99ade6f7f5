"""One step of sampling: extend the cached tree, run the new tokens, and draw from their logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from huerto.engine.prefixes import PrefixTree
from huerto.engine.request import Draw, Request
from huerto.model.attention import KVPool
from huerto.model.distribution import log_probabilities
from huerto.model.layout import Branch, lay_out
from huerto.model.network import Model

_STEP_TOKENS = {"cpu": 768, "cuda": 8192}
# A step costs much the same for a few tokens as for one, so a small batch guesses further ahead.
_FEW_REQUESTS = 12


@dataclass(frozen=True)
class _Ready:
    """A request whose tokens and draft have hidden states, from its last token on."""

    request: Request
    draft: list[int]
    slots: list[int]


class _Node:
    """The distribution at one node of the tree. Each rollout that stands there draws from it on its own."""

    def __init__(self, logits: Tensor, request: Request) -> None:
        allowed = None if request.allowed is None else torch.from_numpy(request.allowed).to(logits.device)
        sampling = request.sampling
        self._logprobs = (
            log_probabilities(logits, allowed, sampling.temperature, sampling.top_p).cpu().numpy()
        )
        # The rest have no mass that fp32 can hold beside the likeliest token's.
        self._tokens = np.flatnonzero(self._logprobs > -30)
        likely = self._logprobs[self._tokens].astype(np.float64)
        chances = np.exp(likely)
        self._cumulative = chances.cumsum()
        self._entropy = float(-(chances * likely).sum())

    def draw(self, request: Request) -> Draw:
        if request.sampling.temperature == 0:
            token, low, high = int(self._logprobs.argmax()), 0.0, 1.0
        else:
            ends, total = self._cumulative, self._cumulative[-1]
            at = ends[:-1].searchsorted(request.number * total, side="right")
            token, low, high = int(self._tokens[at]), ends[at - 1] / total if at else 0.0, ends[at] / total
        return Draw(token, low, high, float(self._logprobs[token]), self._entropy)


class Sampler:
    """The cache of one version of the weights."""

    def __init__(self, model: Model, capacity: int) -> None:
        model.prepare_to_sample()
        self.version = model.version
        self._model = model
        self._tree = PrefixTree(capacity)
        self._pool = KVPool(model.config.num_hidden_layers, capacity)
        self._hidden = torch.empty(capacity, model.config.hidden_size, dtype=model.dtype, device=model.device)

    @torch.inference_mode()
    def step(self, requests: Sequence[Request]) -> int:
        """Advance as many requests as there is room for, oldest first. Returns the tokens computed."""
        branches, ready = self._schedule(requests)
        if branches:
            layout = lay_out(branches)
            self._hidden[torch.from_numpy(layout.slots)] = self._model.hidden(layout, self._pool)
        if ready:
            self._draw(ready)
        return sum(len(branch.new_ids) for branch in branches)

    def _schedule(self, requests: Sequence[Request]) -> tuple[list[Branch], list[_Ready]]:
        self._tree.tick()
        budget = _STEP_TOKENS[self._model.device.type]
        branches, ready = [], []
        for request in requests:
            draft = request.draft(1 + min(_FEW_REQUESTS // len(requests), 2))
            wanted = request.tokens + draft
            path = self._tree.match(wanted)
            new = wanted[len(path) : len(path) + budget]
            if not self._tree.grow(path, new):
                break
            if new:
                branches.append((wanted, Branch(np.array(path), new)))
                budget -= len(new)
            if len(path) == len(wanted):
                ready.append(_Ready(request, draft, path[len(request.tokens) - 1 :]))
        return [branch for _, branch in sorted(branches, key=lambda pair: pair[0])], ready

    def _draw(self, ready: Sequence[_Ready]) -> None:
        rows = {
            slot: row for row, slot in enumerate(dict.fromkeys(s for entry in ready for s in entry.slots))
        }
        logits = self._model.logits(self._hidden[list(rows)])
        nodes: dict[object, _Node] = {}
        for entry in ready:
            request, start, taken = entry.request, len(entry.request.tokens), 0
            while not request.done and request.tokens[start:] == entry.draft[:taken]:
                slot, sampling = entry.slots[taken], request.sampling
                key = (slot, request.start, request.grammar, sampling.temperature, sampling.top_p)
                if key not in nodes:
                    nodes[key] = _Node(logits[rows[slot]], request)
                request.accept(nodes[key].draw(request), self.version)
                request.fast_forward(self.version)
                taken = len(request.tokens) - start
