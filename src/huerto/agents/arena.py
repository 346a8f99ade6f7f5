"""Plays tasks in a harness, many episodes at once."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, replace
from typing import Any

from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.envs.repository import RepositoryEnv
from huerto.rewards import with_cost
from huerto.suite import Suite
from huerto.types import Episode, Policy, Task


@dataclass(frozen=True)
class Arena:
    harness: Harness
    suites: Callable[[str], Suite]

    def env(self, task: Task) -> RepositoryEnv:
        suite = self.suites(task.spec.repo)
        return RepositoryEnv.for_task(task, suite, self.harness.tools, self.harness.max_output_chars)

    async def play(self, policy: Policy, task: Task, count: int, label: str) -> list[Episode]:
        """A group of independent episodes. The same label and task draw the same random numbers."""
        env, group = self.env(task), f"{label}/{task.id}"
        episodes = await together(
            run_episode(policy, env.fork(), self.harness, id=f"{group}/{n}", group=group, task=task.id)
            for n in range(count)
        )
        return [replace(e, score=with_cost(e, self.harness.max_turns)) for e in episodes]


async def together[T](jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but a failure ends the other jobs too."""
    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(job) for job in jobs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [job.result() for job in running]
