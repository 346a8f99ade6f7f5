"""Measures a policy on tasks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from huerto.agents.arena import Arena
from huerto.errors import HuertoError
from huerto.evals.results import Result
from huerto.jobs import together
from huerto.progress import Progress
from huerto.types import Episode, Policy, Task

_EPISODES_AT_ONCE = 32


async def evaluate(
    policy_for: Callable[[Task], Policy],
    arena: Arena,
    tasks: Sequence[Task],
    samples: int,
    label: str,
    progress: Progress,
    activity: str = "evaluating",
) -> tuple[list[Result], list[Episode]]:
    """The episodes and a row for each, in the order of the tasks. `label` seeds them."""
    groups: dict[str, list[Episode]] = {}
    pending = iter(tasks)

    async def work() -> None:
        for task in pending:
            groups[task.id] = await arena.play(policy_for(task), task, samples, label)
            progress.show(activity, len(groups) / len(tasks))

    progress.show(activity, 0)
    await together(work() for _ in range(max(_EPISODES_AT_ONCE // samples, 1)))
    episodes = [episode for task in tasks for episode in groups[task.id]]
    if all(episode.success is None for episode in episodes) and (score := episodes[0].score):
        raise HuertoError(f"No episode could be scored. The first failed so: {score.reason}")
    first, *rest = (_result(task, episode) for task in tasks for episode in groups[task.id])
    return [replace(first, harness_parts=arena.harness.parts), *rest], episodes


def _result(task: Task, episode: Episode) -> Result:
    cluster, kind = task.cluster or None, task.kind or None
    exact = episode.score.exact if episode.score else None
    return Result(
        task.id, episode.success, cluster, episode.reward, episode.harness, kind, len(episode.turns), exact
    )
