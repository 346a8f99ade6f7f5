"""One step of sampling: extend the cached tree, run the new tokens, and draw from their logits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from huerto.engine.drafting import Drafter
from huerto.engine.drawing import draw
from huerto.engine.prefixes import NO_PATH, PrefixTree
from huerto.engine.request import Draw, Request
from huerto.model.budget import PASS_TOKENS
from huerto.model.hardware import upload
from huerto.model.layout import Branch, Indices, Layout
from huerto.model.network import Model
from huerto.model.pool import Pool

_STEP_COST = {"cpu": 32, "cuda": 256}  # apart from its tokens, in tokens
_BURST_TOKENS = {"cpu": 0, "cuda": 16}  # drawn for each request without a word to the host
_MOST_REQUESTS = 256


@dataclass(frozen=True)
class _Ready:
    """A request whose tokens and draft all have hidden states."""

    request: Request
    wanted: list[int]  # its tokens and its draft
    path: Indices


class Sampler:
    """The cache of one version of the weights."""

    def __init__(self, model: Model, pool: Pool) -> None:
        model.prepare_to_sample()
        self.version = model.version
        self._computed = 0
        self._model = model
        self._pool = pool
        self._tree = PrefixTree()
        self._drafter = Drafter(_STEP_COST[model.device.type])
        self._paths: dict[Request, tuple[int, Indices]] = {}  # with the tree's evictions at the time

    @torch.inference_mode()
    def step(self, requests: Sequence[Request], room: int, budget: int | None = None) -> int:
        """Advance as many requests as `room` slots allow, oldest first. Returns the tokens computed."""
        budget = budget or PASS_TOKENS[self._model.device.type]
        self._computed, requests = 0, requests[:_MOST_REQUESTS]
        self._tree.tick(room)
        # Only the host can walk a mask, and the slow path can neither take back a draft nor run blind.
        blind = len({request.settings for request in requests}) == 1 and not requests[0].grammar
        burst = _BURST_TOKENS[self._model.device.type] if blind and not self._model.slow_reason else 0
        drafts = [[]] * len(requests) if burst or self._model.slow_reason else self._drafter.drafts(requests)
        branches, ready = self._schedule(requests, drafts, budget)
        if branches:
            self._run(branches)
        # Prompts that are still on their way go first, or the batch would stay small.
        is_full = sum(branch.new for branch in branches) == budget
        if ready and (is_full or not self._burst(ready, burst)):
            self._draw(ready)
        return self._computed

    def _schedule(
        self, requests: Sequence[Request], drafts: Sequence[list[int]], budget: int
    ) -> tuple[list[Branch], list[_Ready]]:
        tree = self._tree
        branches, ready = [], []
        earlier, self._paths = self._paths, {}
        # Paths are touched before any slot is taken, so that no request evicts one that is waiting.
        if sum(len(request.tokens) for request in requests) < tree.room:
            earlier = {r: (tree.evictions, self._match(r, r.tokens, earlier)) for r in requests}
        for request, draft in zip(requests, drafts, strict=True):
            wanted = request.tokens + draft
            path = self._match(request, wanted, earlier)
            new = wanted[len(path) : len(path) + budget]
            if (slots := tree.take(len(new))) is None:
                break
            if new:
                path = tree.attach(path, new, slots)
                branches.append(Branch(wanted[: len(path)], path, len(new)))
                budget -= len(new)
            self._paths[request] = tree.evictions, path[: len(request.tokens)]
            if len(path) == len(wanted):
                ready.append(_Ready(request, wanted, path))
        return sorted(branches, key=lambda branch: list(branch.ids)), ready

    def _match(self, request: Request, ids: list[int], paths: dict[Request, tuple[int, Indices]]) -> Indices:
        evictions, known = paths.get(request, (None, NO_PATH))
        return self._tree.match(ids, known if evictions == self._tree.evictions else NO_PATH)

    def _run(self, branches: Sequence[Branch], ids: Tensor | None = None) -> Tensor:
        layout = Layout.of(branches)
        states = self._model.hidden(layout, self._pool, ids)
        self._pool.tensor("states", states).index_copy_(0, upload(layout.slots, states.device), states)
        self._computed += len(states)
        return states

    def _logits(self, slots: Sequence[int]) -> Tensor:
        return self._model.logits(self._pool["states"][upload(slots, self._model.device)])

    def _draw(self, ready: Sequence[_Ready]) -> None:
        """In rounds: a request draws again for as long as it follows its draft."""
        slots = dict.fromkeys(s for e in ready for s in e.path[len(e.request.tokens) - 1 :].tolist())
        logits, rows = self._logits(list(slots)), {slot: row for row, slot in enumerate(slots)}
        alike: dict[object, list[_Ready]] = defaultdict(list)
        for entry in ready:
            alike[entry.request.settings].append(entry)
        for entries in alike.values():
            while entries:
                here = [(rows[entry.path[len(entry.request.tokens) - 1]], entry.request) for entry in entries]
                for entry, fields in zip(entries, _draw_at(logits, here), strict=True):
                    entry.request.accept(Draw.of(fields), self.version)
                    entry.request.fast_forward(self.version)
                entries = [entry for entry in entries if entry.request.follows(entry.wanted)]

    def _burst(self, ready: Sequence[_Ready], most: int) -> bool:
        """Draw several tokens for each request, each fed to the next pass on the device, if it can."""
        requests, device = [entry.request for entry in ready], self._model.device
        count = min(most, max(request.tokens_left for request in requests))
        count = min(count, self._model.max_context - max(len(request.tokens) for request in requests))
        if count < 2 or (slots := self._tree.take(count * len(ready))) is None:
            return False
        spare = np.array(slots).reshape(len(ready), count)
        paths = [np.concatenate([entry.path, own]) for entry, own in zip(ready, spare, strict=True)]
        ids = [request.tokens + [0] * count for request in requests]
        numbers = upload([request.numbers(count) for request in requests], device, torch.float64)
        nodes, draws = torch.arange(len(ready), device=device), []
        logits = self._logits([int(entry.path[-1]) for entry in ready])
        for step in range(count):
            draws.append(draw(logits, None, requests[0].sampling, nodes, numbers[:, step]))
            branches = [Branch(t, p[: len(p) - count + step + 1], 1) for t, p in zip(ids, paths, strict=True)]
            logits = self._model.logits(self._run(branches, draws[-1][:, 0].long()))
        for entry, drawn, own in zip(ready, torch.stack(draws, 1).tolist(), spare.tolist(), strict=True):
            request = entry.request
            for fields in drawn:
                if not request.done:
                    request.accept(Draw.of(fields), self.version)
            self._tree.attach(entry.path, request.tokens[len(entry.path) :], own)
        return True


def _draw_at(logits: Tensor, places: Sequence[tuple[int, Request]]) -> list[list[float]]:
    """Each request draws from its row. Those that stand at one node of the tree share its distribution."""
    keys = [(row, request.start, request.grammar) for row, request in places]
    nodes, device = dict(zip(keys, places, strict=True)), logits.device
    masks = [request.allowed for _, request in nodes.values() if request.allowed is not None]
    index = {key: number for number, key in enumerate(nodes)}
    return draw(
        logits[upload([row for row, _ in nodes.values()], device)],
        upload(np.stack(masks), device) if masks else None,
        places[0][1].sampling,
        upload([index[key] for key in keys], device),
        upload([request.numbers(1)[0] for _, request in places], device, torch.float64),
    ).tolist()
