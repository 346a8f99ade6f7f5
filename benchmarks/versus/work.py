"""The work that both sides are given, and the seam through which each side plays it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from huerto.types import Episode, Example, Sampling, Turn

Batches = AsyncGenerator[tuple[Sequence[Episode], Sequence[Example]], None]
Player = Callable[[int], Awaitable[list[Episode]]]  # a group, by its place in the order


class Sampler(Protocol):
    """huerto's engine, or TRL's generation made to look like it."""

    async def sample(self, context: Sequence[int], sampling: Sampling) -> Turn: ...

    def seat(self) -> AbstractContextManager[object]: ...


class World(Protocol):
    """Where episodes take place: the bundled tasks, or a script."""

    @property
    def groups(self) -> int:
        """In a step."""

    @property
    def group_size(self) -> int: ...

    @property
    def sampling(self) -> Sampling:
        """Of a turn."""

    def for_huerto(self, model: Any) -> AbstractContextManager[tuple[Any, Batches]]:
        """An engine, and each step's episodes and examples."""

    def for_trl(self, sampler: Sampler, trainer: Any) -> AbstractContextManager[Player]: ...


@dataclass(frozen=True)
class Work:
    model: str
    world: World
    steps: int
    warm_up: int = 0  # of the steps, how many are left out of the figures
    learning_rate: float = 3e-5
