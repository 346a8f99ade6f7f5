"""Environments in series. All must be won."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from huerto.chat.calls import checked
from huerto.envs.results import noted
from huerto.types import Call, Change, Offer, Riggable, Score, Step


@dataclass
class Chained:
    _links: Sequence[Riggable]
    _scores: tuple[Score, ...] = ()  # of the links that are over and closed. The last is never among them

    @property
    def _link(self) -> Riggable:
        return self._links[len(self._scores)]

    async def reset(self) -> str:
        if self._scores:
            await self._link.close()
        self._scores = ()
        return await self._link.reset()

    async def step(self, calls: Sequence[Call]) -> Step:
        link, number = self._link, len(self._scores)
        step = await link.step([checked(call, link.offer().tools) for call in calls])
        results = tuple(replace(r, state=r.state and f"{number}/{r.state}") for r in step.results)
        if not step.done or number == len(self._links) - 1:
            return Step(results, step.done)
        guide, score = link.offer().guide, await link.score()
        await link.close()
        self._scores += (score,)
        request, new = await self._link.reset(), self._link.offer().guide
        return Step(noted(results, "The next task:", new * (new != guide), request))

    def offer(self) -> Offer:
        """Every link's tools, since they are told once. Only the present link's are open."""
        offers, now = [link.offer() for link in self._links], self._link.offer()
        tools = {tool.name: tool for offer in (*offers, now) for tool in offer.tools}
        others = (name for name in tools if name not in {tool.name for tool in now.tools})
        is_world = any(offer.is_world for offer in offers)
        return replace(now, tools=tuple(tools.values()), closed=(*now.closed, *others), is_world=is_world)

    async def solution(self) -> Sequence[Call] | None:
        return await self._link.solution()

    def settle(self, *, shown: bool) -> None:
        self._link.settle(shown=shown)

    def fork(self) -> Chained:
        over = len(self._scores)
        return replace(self, _links=[*self._links[:over], *(link.fork() for link in self._links[over:])])

    async def score(self) -> Score:
        scores = [*self._scores, await self._link.score()]
        if unscored := next((score for score in scores if score.success is None), None):
            return unscored
        share = sum(float(bool(s.success)) if s.share is None else s.share for s in scores) / len(self._links)
        won = len(scores) == len(self._links) and all(score.success for score in scores)
        reason = next((score.reason for score in scores if not score.success), "")
        exact = won and all(score.exact for score in scores)
        return Score(won, {"outcome": float(won)}, reason, exact, _joined(scores), share)

    async def close(self) -> None:
        await self._link.close()


def _joined(scores: Sequence[Score]) -> Change | None:
    if not (changes := [astuple(score.change) for score in scores if score.change]):
        return None
    patches, answers, *counts = zip(*changes, strict=True)
    return Change("".join(patches), any(answers), *map(sum, counts))
