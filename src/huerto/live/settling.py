"""Sums an episode up once it has gone quiet, and has its follow-ups judged."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from huerto.jobs import together
from huerto.live.ledger import Ledger
from huerto.live.signals import summary_of
from huerto.progress import Progress
from huerto.store.records import standing
from huerto.store.traffic import Traffic, Use

Judge = Callable[[Sequence[str]], Awaitable[Sequence[bool | None]]]

_AT_ONCE = 8
_LONGEST_S, _JUDGE_S = 2, 60


@dataclass
class Settling:
    ledger: Ledger
    judge: Judge | None
    quiet_s: float
    progress: Progress
    _has_warned: bool = False

    async def __call__(self) -> None:
        """It stops after a while, so that a slow judge does not keep the canary from being looked at."""
        until = time.monotonic() + _LONGEST_S
        while time.monotonic() < until and (
            uses := await self.ledger.call(Traffic.unsettled, self.quiet_s, _AT_ONCE)
        ):
            await together(map(self._settle, uses))
            if len(uses) < _AT_ONCE:
                return

    async def _settle(self, use: Use) -> None:
        if not (records := await self.ledger.call(Traffic.records, use)):
            await self.ledger.call(Traffic.drop, use, "lost")
            return
        texts = [record.follow_up for record in standing(records) if record.follow_up.strip()]
        found: Sequence[bool | None] = ()
        if texts and self.judge and use.dissatisfied is None:
            try:
                found = await asyncio.wait_for(self.judge(texts), _JUDGE_S)
            except Exception:  # the episode's other signals still count
                found = [None]
        verdicts = [verdict for verdict in found if verdict is not None]
        if len(verdicts) < len(found) and not self._has_warned:
            self.progress.say("The --judge gave no verdict on a follow-up. Check its URL, model and key.")
            self._has_warned = True
        summary = await asyncio.to_thread(summary_of, use, records, any(verdicts) if verdicts else None)
        await self.ledger.call(Traffic.summarise, use, summary)
