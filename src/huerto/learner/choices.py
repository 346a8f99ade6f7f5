"""The places in a micro-batch at which a token was chosen, and the distribution that it was chosen from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from huerto.chat.mask import Masks
from huerto.learner.packing import Stretch
from huerto.types import Example, Span


@dataclass(frozen=True)
class Choice:
    """A node of the tree at which the policy chose a token, and every example's choice there."""

    row: int  # of the token whose logits decide
    temperature: float
    top_p: float
    allowed: NDArray[np.bool_] | None
    made: list[tuple[Example, int]] = field(default_factory=list)  # an example, and the chosen token's index


def choices_in(stretches: Sequence[Stretch], masks: Masks) -> list[Choice]:
    """Those that are in some loss. A forced token is no choice, and needs neither logits nor a gradient."""
    choices: dict[object, Choice | None] = {}
    for stretch in stretches:
        for span in stretch.example.spans:
            _add(choices, stretch, span, masks)
    return [choice for choice in choices.values() if choice and choice.made]


def chunks(choices: Sequence[Choice], size: int) -> Iterator[Sequence[Choice]]:
    """Runs of choices that were drawn with the same settings."""

    def settings(choice: Choice) -> tuple[float, float, bool]:
        return choice.temperature, choice.top_p, choice.allowed is None

    for _, group in groupby(sorted(choices, key=settings), key=settings):
        alike = list(group)
        for start in range(0, len(alike), size):
            yield alike[start : start + size]


def _add(choices: dict[object, Choice | None], stretch: Stretch, span: Span, masks: Masks) -> None:
    example, settings = stretch.example, (span.sampling.temperature, span.sampling.top_p)
    first, stop = max(span.start, stretch.start + 1), min(span.stop, stretch.start + len(stretch.rows) + 1)
    if first >= stop:
        return
    mask, masked = masks.start(span.grammar) if span.grammar else None, span.start
    for index, row in zip(
        range(first, stop), stretch.rows[first - 1 - stretch.start :].tolist(), strict=False
    ):
        key = (row, span.start, span.grammar, settings)
        if key not in choices:
            allowed = None
            if mask:
                for token in example.ids[masked:index]:
                    mask.advance(token)
                allowed, masked = mask.allowed(), index
            choices[key] = None if isinstance(allowed, int) else Choice(row, *settings, allowed)
        if (choice := choices[key]) and (example.policy_weights[index] or example.imitation_weights[index]):
            choice.made.append((example, index))
