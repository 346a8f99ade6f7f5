"""A policy that takes an episode's first turns again, and then lets another go on from there."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from huerto.types import Episode, Message, Offer, Policy, Sampling, Turn


class Forked:
    """It stops replaying early if the world answers otherwise than it did."""

    def __init__(self, policy: Policy, episode: Episode, turns: int) -> None:
        self.replayed = 0
        self._policy = policy
        self._last: tuple[list[Message], Turn] | None = None
        starts = [at for at, message in enumerate(episode.messages) if message.turn]
        self._turns = episode.turns[:turns]
        self._seen = [_plain(episode.messages[:at]) for at in starts[:turns]]

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        # The loop draws a futile turn again, and the episode had to take this one in the end.
        if self._last and self._last[0] == list(messages):
            return self._last[1]
        if self.replayed < len(self._turns):
            turn = self._turns[self.replayed]
            # A rewind or a summary takes messages out of the context, so it holds only some of the record.
            if turn.is_summary == offer.prose and _plain(messages) <= self._seen[self.replayed]:
                self.replayed, self._last = self.replayed + 1, (list(messages), turn)
                return turn
            self._turns = ()
        self._last = None
        return await self._policy.act(messages, offer, sampling)

    @property
    def max_context(self) -> int | None:
        return self._policy.max_context

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        return self._policy.tokens(messages, offer)

    def seat(self) -> AbstractContextManager[object]:
        return self._policy.seat()


def _plain(messages: Sequence[Message]) -> set[tuple[str, str]]:
    return {(message.role, message.text) for message in messages}
