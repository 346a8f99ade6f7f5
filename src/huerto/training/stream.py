"""Keeps jobs running, and hands them over in batches as they finish."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from itertools import islice
from typing import Any


async def first_finished[T](
    play: Callable[[int], Coroutine[Any, Any, T]], places: Iterator[int], size: int, ahead: int = 0
) -> AsyncGenerator[dict[int, T]]:
    """Batches of `size` results, by place. `ahead` more jobs run meanwhile, so a slow one holds up nobody.

    With none ahead, a batch is the next places, whatever order they finish in.
    """
    running: dict[asyncio.Task[T], int] = {}
    finished: asyncio.Queue[asyncio.Task[T]] = asyncio.Queue()
    try:
        while True:
            for place in islice(places, size + ahead - len(running)):
                running[job := asyncio.create_task(play(place))] = place
                job.add_done_callback(finished.put_nowait)
            results: dict[int, T] = {}
            while len(results) < size:
                job = await finished.get()
                results[running.pop(job)] = job.result()
            yield dict(sorted(results.items()))
    finally:
        for job in running:
            job.cancel()
        await asyncio.gather(*running, return_exceptions=True)
