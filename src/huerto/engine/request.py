"""One turn while it is being sampled."""

from __future__ import annotations

import math
import random
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from huerto.chat.mask import Mask
from huerto.errors import HuertoError
from huerto.types import Sampling


@dataclass(frozen=True, slots=True)
class Draw:
    """A token, and the range of random numbers that give it. By default, one that the mask forces."""

    token: int
    low: float = 0.0
    high: float = 1.0
    logprob: float = 0.0
    entropy: float = 0.0
    after: Trail = field(default_factory=dict)

    @classmethod
    def of(cls, fields: Sequence[float]) -> Draw:
        token, low, high, logprob, entropy = fields
        if math.isnan(logprob):
            raise HuertoError("The model's logits are not finite. Use weights from before it diverged.")
        return cls(int(token), low, high, logprob, entropy)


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
        version: int,
    ) -> None:
        self.tokens = list(context)
        self.start = len(context)
        self.sampling = sampling
        self.grammar = grammar
        self.logprobs: list[float] = []
        self.versions: list[int] = []
        self.entropy = 0.0
        self.ended = False
        self.failure: HuertoError | None = None  # of its own mask, which must not end its neighbours
        self.watch: Callable[[list[int]], object] | None = None
        self.is_live = False
        self.allowed: NDArray[np.bool_] | None = None  # for the next token; None allows all
        self._random = random.Random(sampling.seed)
        self._numbers: list[float] = []  # that decide its tokens, one each
        self._start_mask = start_mask
        self._mask: Mask | None = None
        self._masked = len(context)  # how many tokens the mask has passed
        self._end_ids = end_ids
        self._trail = trail
        self._version = version
        self.seen = array("i", [*phrases, *context])  # from which to draft

    @property
    def done(self) -> bool:
        return self.ended or not self.tokens_left or self.failure is not None

    @property
    def tokens_left(self) -> int:
        return self.sampling.max_tokens - len(self.logprobs)

    @property
    def settings(self) -> tuple[float, float, bool]:
        """Requests that agree in these can draw together."""
        return self.sampling.temperature, self.sampling.top_p, not self.grammar

    def numbers(self, count: int) -> list[float]:
        """The random numbers of its next tokens."""
        drawn = len(self.logprobs)
        self._numbers += [self._random.random() for _ in range(drawn + count - len(self._numbers))]
        return self._numbers[drawn : drawn + count]

    def follows(self, ids: list[int]) -> bool:
        """Whether it goes on, and its tokens so far begin `ids`."""
        return not self.done and self.tokens[self.start :] == ids[self.start : len(self.tokens)]

    def accept(self, draw: Draw, version: int) -> None:
        if version != self._version:  # the weights changed in flight, and the trail is that of the old ones
            self._trail, self._version = {}, version
        self._trail = self._trail.setdefault(draw.token, draw).after
        self.tokens.append(draw.token)
        self.seen.append(draw.token)
        self.logprobs.append(draw.logprob)
        self.versions.append(version)
        self.entropy += draw.entropy
        self.ended = draw.token in self._end_ids

    def fast_forward(self, version: int) -> None:
        """Take the tokens that need no logits: those on the trail, and those that the mask forces."""
        while not self.done:
            [number] = self.numbers(1)
            draw = next((d for d in [*self._trail.values()] if d.low <= number < d.high), None)
            if draw is None:
                try:
                    allowed = mask.allowed() if (mask := self._current_mask()) else None
                except HuertoError as error:
                    self.failure = error
                    return
                if not isinstance(allowed, int):
                    self.allowed = allowed
                    return
                draw = Draw(allowed)
            self.accept(draw, version)

    def feasible(self, guess: list[int]) -> list[int]:
        """As much of a guess as could be followed by another token."""
        guess = list(takewhile(lambda token: token not in self._end_ids, guess[: self.tokens_left - 1]))
        return guess[: mask.accepts(guess)] if guess and (mask := self._current_mask()) else guess

    def _current_mask(self) -> Mask | None:
        if self.grammar:
            self._mask = self._mask or self._start_mask(self.grammar)
            for token in self.tokens[self._masked :]:
                self._mask.advance(token)
            self._masked = len(self.tokens)
        return self._mask
