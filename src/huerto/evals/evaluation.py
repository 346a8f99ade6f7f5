"""Measures a policy on tasks."""

from collections.abc import Callable, Sequence

from huerto.agent.arena import Arena, together
from huerto.evals.results import Result
from huerto.types import Episode, Policy, Task

_EPISODES_AT_ONCE = 48


async def evaluate(
    policy_for: Callable[[Task], Policy],
    arena: Arena,
    tasks: Sequence[Task],
    samples: int,
    label: str,
    played: Callable[[list[Episode]], None] = lambda group: None,
) -> list[Result]:
    """A row for each episode, in the order of the tasks. `played` is told of each task's episodes."""
    results: dict[str, list[Result]] = {}
    pending = iter(tasks)

    async def work() -> None:
        for task in pending:
            group = await arena.play(policy_for(task), task, samples, label)
            results[task.id] = [_result(task, episode) for episode in group]
            played(group)

    await together(work() for _ in range(max(_EPISODES_AT_ONCE // samples, 1)))
    return [result for task in tasks for result in results[task.id]]


def _result(task: Task, episode: Episode) -> Result:
    reward = episode.score.reward if episode.score and episode.success is not None else None
    cluster, kind = task.cluster or None, task.kind or None
    return Result(task.id, episode.success, cluster, reward, episode.harness, kind, len(episode.turns))
