"""Guesses a request's next tokens from its context, since an edit mostly copies what was just read.

A guess only decides which logits are ready early. Every token is still drawn from its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from huerto.engine.request import Request

_MATCHES = (8, 6, 4, 3, 2, 1)
_LONGEST_DRAFT = 16
_PRIOR_WEIGHT = 8


@dataclass(frozen=True)
class Guess:
    """What followed a request's last `matched` tokens when they last occurred."""

    request: Request
    at: int  # how many tokens it had
    matched: int
    ids: list[int]


class Drafter:
    """Learns how often a guess is right after a match of each length, and drafts only where that pays."""

    def __init__(self, step_cost: float) -> None:
        """`step_cost` is what a step costs apart from its tokens, in tokens."""
        self._step_cost = step_cost
        self._hits = [_PRIOR_WEIGHT * length / (length + 2) for length in range(_MATCHES[0] + 1)]
        self._tries = [_PRIOR_WEIGHT] * len(self._hits)
        self._guesses: list[Guess] = []

    def drafts(self, requests: Sequence[Request]) -> list[list[int]]:
        for guess in self._guesses:
            self._record(guess)
        self._guesses = [_guess(request) for request in requests]
        # A wrong token wastes its own cost. A right one saves its rollout's share of a step.
        distinct = len({(len(request.tokens), *request.tokens[-32:]) for request in requests})
        least = 1 / (1 + self._step_cost / distinct)
        return [guess.request.feasible(self._likely(guess, least)) for guess in self._guesses]

    def _likely(self, guess: Guess, least: float) -> list[int]:
        chance = 1.0
        for count in range(len(guess.ids)):
            length = min(guess.matched + count, _MATCHES[0])
            if (chance := chance * self._hits[length] / self._tries[length]) < least:
                return guess.ids[:count]
        return guess.ids

    def _record(self, guess: Guess) -> None:
        pairs = zip(guess.ids, guess.request.tokens[guess.at :], strict=False)
        for length, (guessed, drawn) in enumerate(pairs, guess.matched):
            self._tries[min(length, _MATCHES[0])] += 1
            if guessed != drawn:
                return
            self._hits[min(length, _MATCHES[0])] += 1


def _guess(request: Request) -> Guess:
    seen, size = request.seen.tobytes(), request.seen.itemsize
    for length in _MATCHES:
        at = seen.rfind(seen[-length * size :], 0, len(seen) - size)
        if at >= 0 and at % size == 0:
            start = at // size + length
            return Guess(
                request, len(request.tokens), length, request.seen[start : start + _LONGEST_DRAFT].tolist()
            )
    return Guess(request, len(request.tokens), 0, [])
