"""One update from a batch of examples, whatever losses their weights ask for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from huerto.errors import HuertoError
from huerto.learner.optimizer import Adam
from huerto.learner.packing import Choice, pack
from huerto.model.distribution import log_probabilities
from huerto.model.network import Model
from huerto.types import Example

_CLIP = (0.8, 1.28)
_LOGITS_AT_ONCE = 128


@dataclass
class Update:
    """What one batch did."""

    loss: float = 0.0
    tokens: int = 0  # in all examples
    distinct_tokens: int = 0  # that were computed
    sampled_tokens: int = 0  # that the policy chose
    total_gap: float = 0.0  # between the sampler's log-probabilities and the learner's
    max_gap: float = 0.0
    gradient_norm: float = 0.0

    @property
    def mean_gap(self) -> float:
        return self.total_gap / max(self.sampled_tokens, 1)


class Learner:
    def __init__(self, model: Model, max_tokens: int | None = None) -> None:
        self.model = model
        self._max_tokens = max_tokens or model.working_bytes() // model.activation_bytes_per_token()
        self._optimizer = Adam(model.trainable())

    def update(self, examples: Sequence[Example], learning_rate: float) -> Update:
        update = self.backward(examples)
        if examples:
            update.gradient_norm = self._optimizer.step(learning_rate)
            if not math.isfinite(update.gradient_norm):
                raise HuertoError("The gradient is not finite. Start a new run with a lower learning rate.")
        self.model.version += 1
        return update

    def backward(self, examples: Sequence[Example]) -> Update:
        """Add the batch's gradient to the weights' `grad`."""
        self.model.prepare_to_learn()
        update = Update(tokens=sum(len(example.ids) for example in examples))
        for tree in pack(examples, self.model.masks, self._max_tokens):
            choices = [choice for choice in tree.choices if choice.made]
            if not choices:
                continue
            update.distinct_tokens += len(tree.layout.ids)
            hidden = self.model.hidden(tree.layout)
            # Logits are the largest tensors, so each chunk of them is gone before the next is made.
            cut = hidden.detach().requires_grad_()
            for chunk in _chunks(choices):
                loss = self._loss(cut, chunk, update)
                loss.backward()
                update.loss += loss.item()
            hidden.backward(cut.grad)
        return update

    def _loss(self, hidden: Tensor, choices: Sequence[Choice], update: Update) -> Tensor:
        device, first = hidden.device, choices[0]
        made = [(row, e, i) for row, choice in enumerate(choices) for e, i in choice.made]
        rows, tokens = torch.tensor([(row, e.ids[i]) for row, e, i in made], device=device).T
        sampled, advantage, policy, imitation = torch.tensor(
            [
                (e.logprobs[i], e.advantages[i], e.policy_weights[i], e.imitation_weights[i])
                for _, e, i in made
            ],
            device=device,
        ).T
        logits = self.model.logits(hidden[[choice.row for choice in choices]])
        flags = [choice.allowed for choice in choices if choice.allowed is not None]
        allowed = torch.from_numpy(np.stack(flags)).to(device) if flags else None
        drawn = None
        if first.top_p < 1:
            drawn = torch.zeros_like(logits, dtype=torch.bool)
            drawn[rows, tokens] = True
        logprob = log_probabilities(logits, allowed, first.temperature, first.top_p, drawn)[rows, tokens]
        drift = torch.where(policy != 0, logprob - sampled, 0)
        update.sampled_tokens += int((policy != 0).sum())
        update.total_gap += float(drift.detach().abs().sum())
        update.max_gap = max(update.max_gap, float(drift.detach().abs().max()))
        # The forward pass is shared, but the clip depends on the sign of each episode's advantage.
        ratio = drift.exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(*_CLIP) * advantage)
        return -torch.sum(policy * gain + imitation * logprob)

    def save(self, path: Path) -> None:
        """The trainable weights and the optimiser's state."""
        save_file(self._state(), path, metadata={"version": str(self.model.version)})

    def restore(self, path: Path) -> None:
        self.model.prepare_to_learn()
        with safe_open(path, "pt") as saved:
            for name, tensor in self._state().items():
                tensor.copy_(saved.get_tensor(name))
            self.model.version = int(saved.metadata()["version"])

    def _state(self) -> dict[str, Tensor]:
        return {
            f"weight/{name}": w.detach() for name, w in self.model.trainable().items()
        } | self._optimizer.state


def _chunks(choices: Sequence[Choice]) -> Iterator[Sequence[Choice]]:
    """Runs of choices that were drawn with the same settings."""

    def settings(choice: Choice) -> tuple[float, float, bool]:
        return choice.temperature, choice.top_p, choice.allowed is None

    for _, group in groupby(sorted(choices, key=settings), key=settings):
        alike = list(group)
        for start in range(0, len(alike), _LOGITS_AT_ONCE):
            yield alike[start : start + _LOGITS_AT_ONCE]
