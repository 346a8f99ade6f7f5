"""An environment's tasks: one for each seed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from huerto.errors import InputError
from huerto.tasks.splits import assign_splits
from huerto.types import Spec, Task, World
from huerto.worlds.about import WorldFault
from huerto.worlds.source import Source
from huerto.worlds.worlds import Worlds, blocking

MAX_TASKS = 100_000
_MAX_COMPARED, _MIN_DISTINCT = 2000, 10
_SLOW = ("textworld", "openenv")
_BENCHMARKS = {"human-eval": 164, "bfcl": 200}  # their problems, of which a seed names one


def world_tasks(name: str, worlds: Worlds, count: int, settings: Mapping[str, Any]) -> list[Task]:
    """Seeds that pose the same problem share a cluster, so that a held-out task is not one trained on."""
    if not 0 < count <= MAX_TASKS:
        raise InputError(f"--env-tasks is {count}. Give a number from 1 to {MAX_TASKS:,}.")
    try:
        source = worlds.source(Source.named(name).name)
        each = [World(source.name, seed, dict(settings)) for seed in range(count)]
        worlds.granted(each[0])
    except WorldFault as fault:
        raise InputError(str(fault)) from None
    if size := _BENCHMARKS.get(source.kind):
        return _benchmark(each[0], size, min(count, size))
    is_compared = not (worlds.about(each[0]).real or source.kind in _SLOW)
    problems = blocking(_problems(worlds, each[:_MAX_COMPARED])) if is_compared else []
    first_with: dict[str, int] = {}
    leaders = [first_with.setdefault(problem, seed) for seed, problem in enumerate(problems)]
    if problems and len(first_with) < min(_MIN_DISTINCT, count):
        leaders = []
        worlds.progress.say(
            f"The seeds of {source.label} begin in only {len(first_with)} ways. If that is all that "
            "differs, its held-out tasks repeat its training ones."
        )
    short = _short_name(source)
    clusters = [f"{short}/{seed}" for seed in (*leaders, *range(len(leaders), count))]
    splits = assign_splits((short, cluster, cluster) for cluster in set(clusters))
    return [
        Task(f"{short}-{world.seed}", "", Spec("", world=world), splits[cluster], cluster, short)
        for world, cluster in zip(each, clusters, strict=True)
    ]


def _benchmark(world: World, size: int, count: int) -> list[Task]:
    """All are held out. A sample is spread evenly, since neighbours are alike."""
    name = world.source.replace(":", "-")
    each = {f"{name}-{seed}": replace(world, seed=seed) for seed in (n * size // count for n in range(count))}
    return [Task(id, "", Spec("", world=one), "held_out", id, name) for id, one in each.items()]


async def _problems(worlds: Worlds, each: Sequence[World]) -> list[str]:
    """For each, its first observation and its solution. Empty if the environment fails."""
    problems, about = [], worlds.about(each[0])
    try:
        instance = await worlds.build(each[0])
        try:
            for world in each:
                first = await instance.ask("reset", world.seed)
                win = about.calls(await instance.ask("solution")) if about.can_solve else ()
                problems.append(repr((first, win, about.recorded_win(world.seed))))
        finally:
            await instance.close()
    except WorldFault:  # its episodes will say why
        return []
    return problems


def _short_name(source: Source) -> str:
    name = source.wanted or (source.file.stem if source.file else source.arguments[0].rpartition("://")[2])
    return re.sub(r"[^\w.]+", "-", name).strip("-") or source.kind
