"""The one loss: a clipped policy gradient and cross-entropy, mixed by the examples' weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from huerto.learner.choices import Choice
from huerto.model.distribution import log_probabilities
from huerto.model.hardware import upload

# The clip leaves a token with a negative advantage unbounded, however much likelier it has become since.
_MOST_IMPORTANCE = 2.0


def logprobs_of(logits: Tensor, choices: Sequence[Choice]) -> Tensor:
    """[T], for each token that was chosen, under the distribution that it was chosen from."""
    device, first = logits.device, choices[0]
    places = [(row, e.ids[i]) for row, choice in enumerate(choices) for e, i in choice.made]
    rows, tokens = upload(np.array(places), device).T
    flags = [choice.allowed for choice in choices if choice.allowed is not None]
    allowed = upload(np.stack(flags), device) if flags else None
    drawn = None
    if first.top_p < 1:
        drawn = torch.zeros_like(logits, dtype=torch.bool)
        drawn[rows, tokens] = True
    return log_probabilities(logits, allowed, first.temperature, first.top_p, drawn)[rows, tokens]


def loss_of(
    logits: Tensor, choices: Sequence[Choice], version: int, clip: tuple[float, float]
) -> tuple[Tensor, Tensor]:
    """The loss, and [2, T]: each sampled token's drift in log-probability and its staleness in updates."""
    made = [each for choice in choices for each in choice.made]
    fields = [(e.logprobs[i], e.advantages[i], e.policy_weights[i], e.imitation_weights[i]) for e, i in made]
    sampled, advantage, policy, imitation = upload(np.array(fields, np.float32), logits.device).T
    logprob = logprobs_of(logits, choices)
    drift = torch.where(policy != 0, logprob - sampled, 0)
    # The forward pass is shared, but the clip depends on the sign of each episode's advantage.
    ratio = (drift - drift.detach() + drift.detach().clamp(max=np.log(_MOST_IMPORTANCE))).exp()
    gain = torch.minimum(ratio * advantage, ratio.clamp(*clip) * advantage)
    ages = [(version - e.versions[i] if e.versions else 0) if e.policy_weights[i] else -1 for e, i in made]
    measures = torch.stack([drift.detach(), upload(np.array(ages, np.float32), logits.device)])
    return -torch.sum(policy * gain + imitation * logprob), measures
