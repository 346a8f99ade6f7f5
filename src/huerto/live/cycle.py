"""The live loop: collect, update, gate, canary, promote. Each part first asks the run where it stands."""

import asyncio
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from huerto.live import canary
from huerto.live.deployment import CANDIDATE, Deployment
from huerto.live.ledger import Ledger
from huerto.live.nursery import Nursery
from huerto.live.signals import has_signal
from huerto.progress import Progress
from huerto.settings import ServeSettings
from huerto.store.releases import Decision, Releases, Trial, decide, decisions
from huerto.store.run import Run
from huerto.store.traffic import Traffic, Use

LEAST_EPISODES = 16  # for a cycle by the clock

_LOOK_EVERY_S = 1.0
_RETRY_S, _TRIES = 60, 3
_MOST_BATCHES = 4  # times --cycle-episodes, in one update
_RECENT_EPISODES = 5000
_RECENT_S = 7 * 86400
_PACE_EPISODES = 200
_OVERTAKEN = "The version that it came from was rolled back."
_UNITS = ((86400, "days"), (3600, "h"), (60, "min"))


@dataclass
class Outlook:
    """What the loop is doing. The times are for the present traffic, and None while there is none."""

    stage: str = "collecting"
    share_done: float = 0
    seconds_left: float | None = None  # in this stage
    canary_seconds: float | None = None  # that a whole canary takes
    canary: canary.Look | None = None
    problem: str = ""


@dataclass
class Cycle:
    settings: ServeSettings
    run: Run
    deployment: Deployment
    ledger: Ledger
    nursery: Nursery
    settle: Callable[[], Awaitable[None]]
    progress: Progress
    outlook: Outlook = field(default_factory=Outlook)

    async def forever(self) -> None:
        """A failure stops neither the gateway nor the loop, and promotes nothing."""
        failures = 0
        while True:
            try:
                await (self._try_out() if self.deployment.releases.trial else self._grow())
                failures = 0
            except Exception as error:
                self.outlook = Outlook("failed", problem=f"{type(error).__name__}: {error}")
                self.progress.say(f"The cycle failed, and goes on in a minute. {self.outlook.problem}")
                if (failures := failures + 1) % _TRIES == 0:
                    with suppress(sqlite3.Error):
                        self._give_up(f"It failed {_TRIES} times. {self.outlook.problem}")
                await asyncio.sleep(_RETRY_S)

    def _give_up(self, reason: str) -> None:
        seen = self.deployment.releases
        if seen.trial:
            self._decide(seen, Decision("rolled back", seen.trial.candidate, seen.promoted, reason))
        else:
            self._decide(
                seen, Decision("refused", f"{CANDIDATE}{_next(decisions(self.run))}", seen.promoted, reason)
            )

    async def _grow(self) -> None:
        number = _next(past := decisions(self.run))
        uses = await self.ledger.call(Traffic.claimed, number) or await self._collect(number, past)
        seen, name, evidence = self.deployment.releases, f"{CANDIDATE}{number}", dict[str, Any]()
        trial, reason = None, _OVERTAKEN
        if uses[0].version == seen.promoted:
            self.outlook = Outlook("updating")
            evidence["update"] = await self.nursery.grow(name, seen, uses, number)
            reason = "Its episodes all earned the same, so they teach nothing."
        if uses[0].version == seen.promoted and self.run.checkpoint(name).exists():
            self.outlook = Outlook("gate")
            found = await self.nursery.examine(name, seen.promoted, number)
            evidence["gate"], reason, s = asdict(found), found.reason, self.settings
            if found.passed:
                recent = await self._recent(_RECENT_EPISODES)
                trial = canary.plan(name, recent, s.canary_share, s.canary_stints)
        decision = Decision("canary" if trial else "refused", name, seen.promoted, reason, evidence)
        while not self._decide(seen, decision, trial):
            seen, trial = self.deployment.releases, None
            decision = Decision("refused", name, seen.promoted, _OVERTAKEN, evidence)

    async def _collect(self, number: int, past: Sequence[Decision]) -> list[Use]:
        s = self.settings
        due = (past[-1].at if past else self.run.latest("began")) + 60 * s.cycle_minutes
        while True:
            await self.settle()
            most = _MOST_BATCHES * s.cycle_episodes
            quiet = await self.ledger.call(Traffic.unclaimed, self.deployment.releases.promoted, 4 * most)
            uses, least = list(filter(has_signal, quiet))[-most:], min(LEAST_EPISODES, s.cycle_episodes)
            if len(uses) >= (least if time.time() > due else s.cycle_episodes):
                await self.ledger.call(Traffic.claim, uses, number)
                return uses
            recent = await self._recent()
            left = None
            if gap_s := _gap_s(recent, has_signal):
                by_clock = max(due - time.time(), (least - len(uses)) * gap_s)
                left = min((s.cycle_episodes - len(uses)) * gap_s, by_clock)
            greedy = sum(not use.summary.is_sampled for use in recent if use.summary)
            problem = (
                f"{greedy} recent episodes have a temperature of 0, and teach nothing. Give --temperature."
                * (greedy > len(recent) / 2)
            )
            self._tell(
                Outlook(
                    "collecting", len(uses) / s.cycle_episodes, left, self._canary_s(recent), None, problem
                )
            )
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _try_out(self) -> None:
        seen = self.deployment.releases
        trial = seen.trial
        assert trial
        before = await self.ledger.call(
            Traffic.between, trial.began - _RECENT_S, trial.began, _RECENT_EPISODES
        )
        while self.deployment.releases.serves_as(seen):
            await self.settle()
            uses = await self.ledger.call(Traffic.between, trial.began, math.inf)
            self.deployment.begun |= Counter(
                (trial.salt, use.user) for use in uses if use.stint
            )  # after a restart
            look = await asyncio.to_thread(canary.look, trial, uses, before)
            whole_s = self._canary_s([*before, *uses])
            if not trial.stint_episodes and look.share_done:  # a crowd's pace is that of new users
                whole_s = (time.time() - trial.began) / look.share_done
            self._tell(
                Outlook("canary", look.share_done, whole_s and whole_s * (1 - look.share_done), whole_s, look)
            )
            evidence = {"trial": asdict(trial), "canary": asdict(look)}
            if look.harms:
                reason = f"The canary shows harm to {' and '.join(look.harms)}."
                self._decide(seen, Decision("rolled back", trial.candidate, seen.promoted, reason, evidence))
            elif look.share_done == 1:
                reason = "The canary shows no harm."
                self._decide(seen, Decision("promoted", trial.candidate, trial.candidate, reason, evidence))
            else:
                await asyncio.sleep(_LOOK_EVERY_S)

    def _decide(self, seen: Releases, decision: Decision, trial: Trial | None = None) -> bool:
        if is_made := decide(self.run, seen, decision, trial):
            self.progress.say(f"{decision.candidate}: {decision.action}. {decision.reason}")
        if decision.candidate not in self.deployment.releases.names:
            self.deployment.unload(decision.candidate)
        return is_made

    async def _recent(self, most: int = _PACE_EPISODES) -> list[Use]:
        return await self.ledger.call(Traffic.between, time.time() - _RECENT_S, math.inf, most)

    def _canary_s(self, recent: Sequence[Use]) -> float | None:
        """It ends when enough stints have had feedback, or four times as many have not."""
        episodes = self.settings.canary_stints * canary.STINT_EPISODES
        told = _gap_s(recent, lambda use: (use.kept, use.reward, use.is_dissatisfied) != (None, None, None))
        every = _gap_s(recent, lambda use: True)
        return every and episodes * min(told or math.inf, canary.PATIENCE * every)

    def _tell(self, outlook: Outlook) -> None:
        if outlook.problem and not self.outlook.problem:
            self.progress.say(outlook.problem)
        self.outlook, times = (
            outlook,
            {"left": outlook.seconds_left, "a canary takes": outlook.canary_seconds},
        )
        self.progress.show(outlook.stage, outlook.share_done, {k: _span(s) for k, s in times.items() if s})


def _next(past: Sequence[Decision]) -> int:
    """The number of the first cycle that has had no decision."""
    return 1 + max((int(d.candidate.removeprefix(CANDIDATE)) for d in past), default=0)


def _gap_s(recent: Sequence[Use], counts: Callable[[Use], bool]) -> float | None:
    """The mean time between such episodes, of late."""
    latest = recent[-_PACE_EPISODES:]
    count = sum(map(counts, latest))
    return (time.time() - latest[0].began) / count if count > 1 else None


def _span(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= 2 * size), (1, "s"))
    return f"{seconds / size:.0f} {unit}"
