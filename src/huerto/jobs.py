"""Runs coroutines at once."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any


async def together[T](jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but a failure ends the other jobs too."""
    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(job) for job in jobs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [job.result() for job in running]
