"""One update from a batch of examples, whatever losses their weights ask for."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from huerto.errors import HuertoError
from huerto.learner.choices import choices_in, chunks
from huerto.learner.examples import reinforce
from huerto.learner.loss import loss_of
from huerto.learner.objectives import Objective
from huerto.learner.optimizer import Adam
from huerto.learner.packing import MicroBatch
from huerto.learner.passes import passes, read, turn_starts
from huerto.learner.values import ValueHead
from huerto.model.hardware import upload
from huerto.model.layout import Layout
from huerto.model.network import Model
from huerto.model.pool import Pool
from huerto.types import Episode, Example


@dataclass
class Update:
    """What one batch did."""

    loss: float = 0.0
    tokens: int = 0  # in all examples
    distinct_tokens: int = 0  # that had a forward and a backward pass
    rerun_tokens: int = 0  # that had one more forward pass, because the tree was cut below them
    sampled_tokens: int = 0  # that the policy chose
    stale_tokens: int = 0  # of those, with earlier weights
    # Between the sampler's log-probabilities and the learner's, for tokens of the present weights.
    mean_gap: float = 0.0
    max_gap: float = 0.0
    stale_gap: float = 0.0  # the mean for the other tokens
    gradient_norm: float = 0.0


class Learner:
    def __init__(
        self,
        model: Model,
        max_tokens: int | None = None,
        *,
        clip: tuple[float, float] = Objective.clip,
        fits_values: bool = False,
        borrow: Callable[[], AbstractContextManager[Callable[[], None]]] | None = None,
    ) -> None:
        """`borrow` lends a device that has other work too, and gives what to call between operations."""
        self._borrow = borrow
        self.model = model
        self._max_tokens = max_tokens
        self.fits_values = fits_values
        self._clip = clip
        self._optimizer = Adam(model.trainable())
        self._head = ValueHead(model.config.hidden_size, model.device) if fits_values else None

    def update(self, examples: Sequence[Example], learning_rate: float) -> Update:
        if self._head:
            self._head.age()
        with self._on_device() as give_way:
            update = self.backward(examples)
            if examples:
                update.gradient_norm = self._optimizer.step(learning_rate, give_way)
        if not math.isfinite(update.gradient_norm):
            raise HuertoError("The gradient is not finite. Start a new run with a lower learning rate.")
        self.model.version += 1
        return update

    def backward(self, examples: Sequence[Example]) -> Update:
        """Add the batch's gradient to the weights' `grad`."""
        update = Update(tokens=sum(len(example.ids) for example in examples))
        batches = passes(self.model, examples, self._max_tokens)
        if found := [result for batch, pool in batches for result in self._run(batch, pool, update)]:
            losses, measures = zip(*found, strict=True)
            update.loss = float(torch.stack(losses).sum())
            drift, age = torch.cat(measures, dim=1).cpu()
            fresh, stale = drift[age == 0].abs(), drift[age > 0].abs()
            update.sampled_tokens, update.stale_tokens = len(fresh) + len(stale), len(stale)
            update.mean_gap, update.stale_gap = (float(gaps.mean().nan_to_num()) for gaps in (fresh, stale))
            update.max_gap = max(fresh.tolist(), default=0.0)
        return update

    def values(self, episodes: Sequence[Episode]) -> dict[str, list[float]] | None:
        """The value head's, before each turn. None until it has seen a batch."""
        if not (self._head and self._head.is_fitted):
            return None
        weights, bias = self._head.solve()
        rows = [row for e in episodes for row in reinforce(e, [0.0] * len(e.turns), 0, value=0)]
        found: dict[tuple[int, ...], float] = {}
        for batch, hidden in read(self.model, rows):
            starts = turn_starts(batch)
            values = hidden[[row for _, _, row in starts]].double() @ weights + bias
            found |= {e.ids[: span.start]: v for (e, span, _), v in zip(starts, values.tolist(), strict=True)}
        return {episode.id: [found[turn.context] for turn in episode.turns] for episode in episodes}

    @contextmanager
    def _on_device(self) -> Iterator[Callable[[], None] | None]:
        if not self._borrow:
            yield None
            return

        def hook(tensor: Tensor) -> Tensor:
            give_way()
            return tensor.detach()

        # Autograd saves a tensor in most operations of a forward pass, and fetches it in the backward.
        with self._borrow() as give_way, torch.autograd.graph.saved_tensors_hooks(hook, hook):
            yield give_way

    def _run(self, batch: MicroBatch, pool: Pool, update: Update) -> Iterator[tuple[Tensor, Tensor]]:
        """A micro-batch's forward and backward pass. Nothing here waits for the device."""
        model = self.model
        update.rerun_tokens += sum(branch.new for branch in batch.ancestors)
        choices, starts = choices_in(batch.stretches, model.masks), turn_starts(batch)
        if not choices and not starts and not batch.has_descendants:
            return
        # Made in the backward pass, gradients would land among the activations and break up the heap.
        for weight in model.trainable().values():
            if weight.grad is None and weight.is_cpu:
                weight.grad = torch.zeros_like(weight)
        hidden = model.hidden(Layout.of(batch.branches), pool)
        update.distinct_tokens += len(hidden)
        if self._head and starts:
            rewards = upload([span.value or 0.0 for _, span, _ in starts], model.device, torch.float64)
            self._head.add(hidden[[row for _, _, row in starts]], rewards)
        to_hidden = torch.zeros_like(hidden)
        # Logits are the largest tensors, so each chunk of them is gone before the next is made.
        for chunk in chunks(choices, model.budget.logit_rows):
            rows = upload([choice.row for choice in chunk], model.device)
            states = hidden.detach()[rows].requires_grad_()
            loss, measures = loss_of(model.logits(states), chunk, model.version, self._clip)
            loss.backward()
            assert states.grad is not None
            to_hidden.index_add_(0, rows, states.grad)
            yield loss.detach(), measures
        hidden.backward(to_hidden)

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
        weights = {f"weight/{name}": w.detach() for name, w in self.model.trainable().items()}
        return weights | self._optimizer.state | ({"values": self._head.sums} if self._head else {})
