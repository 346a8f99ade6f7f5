"""One turn while it is being sampled."""

import random
from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from huerto.chat.mask import Mask
from huerto.types import Sampling

_LONGEST_MATCH = 4
# A step reads the whole context, so the longer that is, the more wrong guesses a saved step pays for.
_CONTEXT_A_GUESS = 300


class Request:
    """Its random numbers are its own, so what it draws does not depend on who shares its batch."""

    def __init__(
        self,
        context: Sequence[int],
        sampling: Sampling,
        grammar: str | None,
        mask: Mask | None,
        end_ids: Sequence[int],
        phrases: Sequence[int],
    ) -> None:
        self.tokens = list(context)
        self.start = len(context)
        self.sampling = sampling
        self.grammar = grammar
        self.random = random.Random(sampling.seed)
        self.logprobs: list[float] = []
        self.versions: list[int] = []
        self.entropy = 0.0
        self.ended = False
        self.allowed: NDArray[np.bool_] | None = None  # for the next token; None allows all
        self._mask = mask
        self._end_ids = end_ids
        self._seen = array("i", [*phrases, *context])

    @property
    def done(self) -> bool:
        return self.ended or len(self.logprobs) >= self.sampling.max_tokens

    def accept(self, token: int, logprob: float, entropy: float, version: int) -> None:
        self.tokens.append(token)
        self._seen.append(token)
        self.logprobs.append(logprob)
        self.versions.append(version)
        self.entropy += entropy
        self.ended = token in self._end_ids
        if self._mask and not self.ended:
            self._mask.advance(token)

    def fast_forward(self, version: int) -> None:
        """Take the tokens that the mask leaves no choice about. They need no logits."""
        while self._mask and not self.done:
            allowed = self._mask.allowed()
            if not isinstance(allowed, int):
                self.allowed = allowed
                return
            self.accept(allowed, 0.0, 0.0, version)

    def draft(self) -> list[int]:
        """A guess at what comes next: what followed the last tokens when they last occurred.

        A guess only decides which logits are ready early. Every token is still drawn from its own.
        """
        seen, size = self._seen.tobytes(), self._seen.itemsize
        reach = min(1 + len(self.tokens) // _CONTEXT_A_GUESS, 4)
        for length in range(_LONGEST_MATCH, 0, -1):
            at = seen.rfind(seen[-length * size :], 0, len(seen) - size)
            if at >= 0 and at % size == 0:
                start = at // size + length
                room = self.sampling.max_tokens - len(self.logprobs) - 1
                guess = self._seen[start : start + min(1 + length * reach, room)].tolist()
                return guess[: self._mask.accepts(guess)] if self._mask else guess
        return []
