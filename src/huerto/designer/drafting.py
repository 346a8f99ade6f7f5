"""Designing as an episode: each turn is a draft, and a refused one is answered with the reason."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.chat.calls import without_reasoning
from huerto.designer.design import Design
from huerto.designer.pay import REFUSED
from huerto.errors import passing_over_faults
from huerto.tools.desk import shorten
from huerto.types import Call, Episode, Message, Offer, Policy, Score, Step

_ASK_FOR_A_HINT = "Write a short hint on how to win it. Give no answer."
_HINT_TOKENS, _MAX_HINT_CHARS = 24, 400


@dataclass(frozen=True)
class Commission:
    skill: str
    request: str
    offer: Offer
    lineage: tuple[str, ...]
    judge: Callable[[Design, Sequence[Call]], Awaitable[Design]]  # fills a blank design in, or refuses it


@dataclass(frozen=True)
class Writer:
    """A policy in the Designer's role."""

    policy: Policy
    harness: Harness
    is_small: bool  # it is told little, builds on the bases, and does not reason

    @classmethod
    def of(cls, policy: Policy, harness: Harness, mends: int | None) -> Writer:
        is_small = is_taught(harness)
        turns = 1 + (2 * (not is_small) if mends is None else mends)
        tokens = 192 if is_small else 8192
        limits = replace(harness, max_turns=turns, max_stuck_turns=turns, max_turn_tokens=tokens)
        return cls(policy, replace(limits, max_summaries=0, skills=(), context_tokens=None), is_small)

    async def write(self, order: Commission, id: str, cohort: str) -> tuple[list[Design], Episode]:
        """Its drafts, of which the last may be admitted. The hint is a call of its own."""
        blank = Design(id, order.skill, cohort, f"{cohort}/{id}", 0, order.lineage)
        env = _Drafting(order, blank)
        episode = await run_episode(self.policy, env, self.harness, id=blank.episode, group=cohort)
        if episode.success:
            asked = (*episode.messages, Message("user", _ASK_FOR_A_HINT))
            sampling = self.harness.sampling(episode.turns[-1].sampling.seed + 1)
            sampling = replace(sampling, max_tokens=_HINT_TOKENS) if self.is_small else sampling
            with passing_over_faults(), self.policy.seat():  # it teaches without one too
                turn = await self.policy.act(asked, replace(order.offer, prose=True), sampling)
                episode = replace(episode, messages=(*asked, Message("assistant", turn.text, (), turn)))
                env.drafts[-1] = replace(
                    env.drafts[-1], hint=" ".join(without_reasoning(turn.text).split())[:_MAX_HINT_CHARS]
                )
        return env.drafts, episode


def is_taught(harness: Harness) -> bool:
    """A model with tool calls of its own is taken to write programs untaught."""
    return harness.syntax == "compact"


def refused(design: Design, kind: str, problem: str) -> Design:
    return replace(design, refusal=kind, problem=shorten(problem, 1000), reward=REFUSED)


@dataclass
class _Drafting:
    _order: Commission
    _blank: Design
    drafts: list[Design] = field(default_factory=list)

    async def reset(self) -> str:
        self.drafts = []
        return self._order.request

    async def step(self, calls: Sequence[Call]) -> Step:
        blank = self._blank
        if turn := len(self.drafts):
            lineage = (*blank.lineage, f"mended from {self.drafts[-1].id}")
            blank = replace(blank, id=f"{blank.id}_{turn}", turn=turn, lineage=lineage)
        error = next((call.error for call in calls if call.error), None if calls else "no tool was called")
        design = refused(blank, "malformed", error) if error else await self._order.judge(blank, calls)
        self.drafts.append(design)
        words = f"Refused: {design.problem}\nWrite it again." if design.refusal else "ok"
        if self.offer().prose:
            return Step((Message("user", words),) * bool(design.refusal), not design.refusal)
        return Step(tuple(Message("tool", words, (call,)) for call in calls), not design.refusal)

    def offer(self) -> Offer:
        return self._order.offer

    def fork(self) -> _Drafting:
        return replace(self, drafts=list(self.drafts))

    async def score(self) -> Score:
        """Of admission alone. The pay is known once the Agent has played."""
        is_admitted = any(not draft.refusal for draft in self.drafts)
        return Score(is_admitted, {"outcome": float(is_admitted)})

    async def close(self) -> None:
        """It holds nothing."""
