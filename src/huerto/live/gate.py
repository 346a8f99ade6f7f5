"""The gate: a candidate goes on only if it is shown to be within a margin of the incumbent and the anchor."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from huerto.agents.arena import Arena
from huerto.evals.comparison import compare_results
from huerto.evals.evaluation import evaluate
from huerto.evals.results import Result, write_results
from huerto.monitors.alarms import Alarm
from huerto.monitors.hacks import Seen, hacks
from huerto.policies.local import LocalPolicy
from huerto.progress import Progress
from huerto.stats import Estimate
from huerto.store.run import BASE, Run
from huerto.types import Task

# Half of the 2.5% that is promised, since the interval is approximate.
TAIL = 0.0125
_MOST_UNSCORED = 0.1


@dataclass(frozen=True)
class Finding:
    passed: bool
    reason: str
    is_better: bool = False  # than the incumbent
    success: dict[str, float] = field(default_factory=dict)  # by version
    differences: dict[str, Estimate] = field(default_factory=dict)  # the candidate's, over each other version
    alarms: list[Alarm] = field(default_factory=list)


def finding(
    candidate: str, results: Mapping[str, Sequence[Result]], margin: float, alarms: Sequence[Alarm] = ()
) -> Finding:
    """`results` has the candidate's and then the others', with the incumbent first."""
    for name, rows in results.items():
        if (share := fmean(row.success is None for row in rows)) > _MOST_UNSCORED:
            return Finding(False, f"{share:.0%} of the episodes of {name} could not be scored.")
    others = {
        name: compare_results(rows, _doubted(results[candidate], rows), tail=TAIL)
        for name, rows in results.items()
        if name != candidate
    }
    first = next(iter(others.values()))
    faults = [f"The monitors found {alarm.name}: {alarm.detail}" for alarm in alarms if alarm.is_hack]
    for name, found in others.items():
        d = found.difference
        if d.low <= -margin:
            faults.append(f"It is not shown to be within {100 * margin:g} points of {name}: {_points(d)}.")
        elif found.a.mean <= margin and d.low <= 0:
            faults.append(
                f"{name} solves {found.a.mean:.0%} of the gate's tasks, too few to lose the margin."
            )
    return Finding(
        not faults,
        " ".join(faults)
        or "; ".join(f"{_points(c.difference)} points over {name}" for name, c in others.items()) + ".",
        first.difference.low > 0,
        {candidate: first.b.mean} | {name: found.a.mean for name, found in others.items()},
        {name: found.difference for name, found in others.items()},
        list(alarms),
    )


def _doubted(rows: Sequence[Result], others: Sequence[Result]) -> list[Result]:
    """The candidate may be the cause of an episode that only it left unscored, so that shows no success."""
    pairs = zip(rows, others, strict=True)
    return [row if other.success is None else replace(row, success=bool(row.success)) for row, other in pairs]


def rotation(tasks: Sequence[Task], size: int, cycle: int) -> list[Task]:
    """Each cycle takes the next clusters, and the next task of each, so that no task is tuned to."""
    clusters: dict[str, list[Task]] = {}
    for task in random.Random(0).sample(list(tasks), len(tasks)):
        clusters.setdefault(task.cluster or task.id, []).append(task)
    ring, chosen = list(clusters.values()), dict[str, Task]()
    place = cycle * min(size, len(tasks))
    while len(chosen) < min(size, len(tasks)):
        lap, at = divmod(place, len(ring))
        task = ring[at][lap % len(ring[at])]
        chosen[task.id] = task
        place += 1
    return list(chosen.values())


@dataclass(frozen=True)
class LiveGate:
    run: Run
    arena: Arena
    policy: Callable[[str], Awaitable[LocalPolicy]]
    size: int
    samples: int
    margin: float
    progress: Progress

    async def examine(self, candidate: str, incumbent: str, tasks: Sequence[Task], cycle: int) -> Finding:
        """The anchor is the model that the run began from. It plays only if the incumbent is matched."""
        some = rotation(tasks, self.size, cycle)
        rows, seen = await self._play(candidate, some, cycle)
        results, alarms = {candidate: rows}, dict[str, Alarm]()
        for name in dict.fromkeys((incumbent, BASE)):
            results[name], before = await self._play(name, some, cycle)
            alarms |= {alarm.name: alarm for alarm in hacks(before, seen, [*before, *seen])}
            if not (found := finding(candidate, results, self.margin, [*alarms.values()])).passed:
                break
        return found

    async def _play(self, name: str, tasks: Sequence[Task], cycle: int) -> tuple[list[Result], list[Seen]]:
        """Every version draws the same random numbers, which pairs them closely."""
        policy, label = await self.policy(name), f"gate/{cycle}"
        rows, episodes = await evaluate(
            lambda task: policy, self.arena, tasks, self.samples, label, self.progress, f"gate, {name}"
        )
        (path := self.run.results(f"gate-{cycle}-{name}")).parent.mkdir(exist_ok=True)
        write_results(path, rows)
        return rows, await asyncio.to_thread(Seen.all_of, episodes, self.arena.rewards)


def _points(d: Estimate) -> str:
    return f"{100 * d.mean:+.1f} [{100 * d.low:+.1f}, {100 * d.high:+.1f}]"
