"""An environment that starts after some turns have been played."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from huerto.chat.calls import checked, render
from huerto.errors import BadWrapper
from huerto.types import Call, Offer, Riggable, Score, Stage, Step


@dataclass
class Staged:
    _inner: Riggable
    _stage: Stage
    _task: str  # its id, for messages

    async def reset(self) -> str:
        inner = self._inner
        lines, is_over = [await inner.reset()], False
        for turn in self._stage.moves:
            tools = inner.offer().tools
            step = await inner.step([checked(call, tools) for call in turn])
            if refused := next((result for result in step.results if result.refused), None):
                raise BadWrapper(
                    f"The stage of {self._task} does not replay: {refused.calls[0].name} gives "
                    f"{refused.text[:200]!r}. Correct its moves, or rig the task again."
                )
            lines += [f"> {render(turn, tools)}", *(result.text for result in step.results)]
            if is_over := step.done:
                break
        if is_over or (await inner.score()).success:
            raise BadWrapper(
                f"The stage of {self._task} wins or ends it, and so "
                "leaves nothing to do. Take its last moves out."
            )
        inner.settle(shown=self._stage.shown)
        return "\n".join(lines[: None if self._stage.shown else 1])

    async def step(self, calls: Sequence[Call]) -> Step:
        return await self._inner.step(calls)

    def offer(self) -> Offer:
        return self._inner.offer()

    async def solution(self) -> Sequence[Call] | None:
        return await self._inner.solution()

    def settle(self, *, shown: bool) -> None:
        self._inner.settle(shown=shown)

    def fork(self) -> Staged:
        return replace(self, _inner=self._inner.fork())

    async def score(self) -> Score:
        return await self._inner.score()

    async def close(self) -> None:
        await self._inner.close()
