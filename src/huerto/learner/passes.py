"""Runs a model over a batch's tree: for the learner, and with no gradient for whatever only reads."""

from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from torch import Tensor

from huerto.learner.choices import choices_in, chunks
from huerto.learner.loss import logprobs_of
from huerto.learner.packing import MicroBatch, pack
from huerto.model.hardware import upload
from huerto.model.layout import Layout
from huerto.model.network import Model
from huerto.model.pool import Pool
from huerto.types import Example, Span


def passes(
    model: Model, examples: Sequence[Example], max_tokens: int | None = None
) -> Iterator[tuple[MicroBatch, Pool]]:
    """Each micro-batch, once its ancestors are in the pool."""
    model.prepare_to_learn()
    longest = max((len(example.ids) for example in examples), default=0)
    if model.slow_reason:
        size, batches = 0, chain.from_iterable(pack([example], longest) for example in examples)
    else:
        size = max_tokens or model.budget.pass_tokens(longest, model.activation_bytes_per_token)
        batches = chain(pack(examples, size))
    slots = min(longest + size, sum(len(example.ids) for example in examples))
    pool = Pool(slots, slots)
    for batch in batches:
        for branch in batch.ancestors:
            with torch.no_grad():
                model.hidden(Layout.of([branch]), pool)
        yield batch, pool


def turn_starts(batch: MicroBatch) -> list[tuple[Example, Span, int]]:
    """The turns that have a value, each with the row of the last token before it."""
    return [
        (stretch.example, span, int(stretch.rows[span.start - 1 - stretch.start]))
        for stretch in batch.stretches
        for span in stretch.example.spans
        if span.value is not None and 0 <= span.start - 1 - stretch.start < len(stretch.rows)
    ]


def read(model: Model, examples: Sequence[Example]) -> Iterator[tuple[MicroBatch, Tensor]]:
    """Each micro-batch and its final states."""
    for batch, pool in passes(model, examples):
        with torch.no_grad():
            hidden = model.hidden(Layout.of(batch.branches), pool)
        yield batch, hidden


def log_likelihoods(model: Model, examples: Sequence[Example]) -> dict[str, float]:
    """For each episode, of its tokens that are in a loss, under their own mask and temperature."""
    totals = dict.fromkeys((example.episode for example in examples), 0.0)
    for batch, hidden in read(model, examples):
        for chunk in chunks(choices_in(batch.stretches, model.masks), model.budget.logit_rows):
            with torch.no_grad():
                logits = model.logits(hidden[upload([choice.row for choice in chunk], model.device)])
            made = (example for choice in chunk for example, _ in choice.made)
            for example, logprob in zip(made, logprobs_of(logits, chunk).tolist(), strict=True):
                totals[example.episode] += logprob
    return totals
