"""One turn while it is being sampled."""

from __future__ import annotations

import random
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from huerto.chat.mask import Mask
from huerto.types import Sampling

_LONGEST_MATCH = 4


@dataclass(frozen=True, slots=True)
class Draw:
    """A token, and the range of random numbers that give it. By default, one that the mask forces."""

    token: int
    low: float = 0.0
    high: float = 1.0
    logprob: float = 0.0
    entropy: float = 0.0
    after: Trail = field(default_factory=dict)


# What was drawn at one place, by token. A request whose number falls in a known range needs no logits.
Trail = dict[int, Draw]


class Request:
    """Its random numbers are its own, so what it draws does not depend on who shares its batch."""

    def __init__(
        self,
        context: Sequence[int],
        sampling: Sampling,
        grammar: str | None,
        start_mask: Callable[[str], Mask],
        end_ids: Sequence[int],
        phrases: Sequence[int],
        trail: Trail,
    ) -> None:
        self.tokens = list(context)
        self.start = len(context)
        self.sampling = sampling
        self.grammar = grammar
        self.logprobs: list[float] = []
        self.versions: list[int] = []
        self.entropy = 0.0
        self.ended = False
        self.allowed: NDArray[np.bool_] | None = None  # for the next token; None allows all
        self._random = random.Random(sampling.seed)
        self.number = self._random.random()  # that decides the next token
        self._start_mask = start_mask
        self._mask: Mask | None = None
        self._masked = len(context)  # how many tokens the mask has passed
        self._end_ids = end_ids
        self._trail = trail
        self._seen = array("i", [*phrases, *context])

    @property
    def done(self) -> bool:
        return self.ended or len(self.logprobs) >= self.sampling.max_tokens

    def accept(self, draw: Draw, version: int) -> None:
        self._trail = self._trail.setdefault(draw.token, draw).after
        self.number = self._random.random()
        self.tokens.append(draw.token)
        self._seen.append(draw.token)
        self.logprobs.append(draw.logprob)
        self.versions.append(version)
        self.entropy += draw.entropy
        self.ended = draw.token in self._end_ids

    def fast_forward(self, version: int) -> None:
        """Take the tokens that need no logits: those on the trail, and those that the mask forces."""
        while not self.done:
            draw = next((d for d in self._trail.values() if d.low <= self.number < d.high), None)
            if draw is None:
                allowed = mask.allowed() if (mask := self._current_mask()) else None
                if not isinstance(allowed, int):
                    self.allowed = allowed
                    return
                draw = Draw(allowed)
            self.accept(draw, version)

    def draft(self, reach: int) -> list[int]:
        """A guess at what comes next: what followed the last tokens when they last occurred.

        `reach` is how many tokens to guess for each that matched.
        A guess only decides which logits are ready early. Every token is still drawn from its own.
        """
        guess = self._after_match(reach)[: self.sampling.max_tokens - len(self.logprobs) - 1]
        return guess[: mask.accepts(guess)] if guess and (mask := self._current_mask()) else guess

    def _current_mask(self) -> Mask | None:
        if self.grammar:
            self._mask = self._mask or self._start_mask(self.grammar)
            for token in self.tokens[self._masked :]:
                self._mask.advance(token)
            self._masked = len(self.tokens)
        return self._mask

    def _after_match(self, reach: int) -> list[int]:
        seen, size = self._seen.tobytes(), self._seen.itemsize
        for length in range(_LONGEST_MATCH, 0, -1):
            at = seen.rfind(seen[-length * size :], 0, len(seen) - size)
            if at >= 0 and at % size == 0:
                start = at // size + length
                return self._seen[start : start + 1 + length * reach].tolist()
        return []
