"""Sums an episode up once it has gone quiet, and has its follow-ups judged."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from huerto.live.ledger import Ledger
from huerto.live.signals import summary_of
from huerto.progress import Progress
from huerto.store.records import standing
from huerto.store.traffic import Traffic, Use

Judge = Callable[[Sequence[str]], Awaitable[Sequence[bool | None]]]

_AT_ONCE = 32


@dataclass
class Settling:
    ledger: Ledger
    judge: Judge | None
    quiet_s: float
    progress: Progress
    _has_warned: bool = False

    async def __call__(self) -> None:
        started = time.time()
        while uses := await self.ledger.call(
            Traffic.unsettled, self.quiet_s + time.time() - started, _AT_ONCE
        ):
            for use in uses:
                await self._settle(use)

    async def _settle(self, use: Use) -> None:
        if not (records := await self.ledger.call(Traffic.records, use)):
            await self.ledger.call(Traffic.drop, use, "lost")
            return
        texts = [record.follow_up for record in standing(records) if record.follow_up.strip()]
        found = await self.judge(texts) if texts and self.judge and use.dissatisfied is None else ()
        verdicts = [verdict for verdict in found if verdict is not None]
        if len(verdicts) < len(found) and not self._has_warned:
            self.progress.say("The --judge gave no verdict on a follow-up. Check its URL, model and key.")
            self._has_warned = True
        summary = await asyncio.to_thread(summary_of, use, records, any(verdicts) if verdicts else None)
        await self.ledger.call(Traffic.summarise, use, summary)
