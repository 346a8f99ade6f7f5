"""`rig`: adapts training tasks to a policy."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import Any

from huerto.agents.arena import Arena
from huerto.api.blocking import with_own_loop
from huerto.api.playing import fitted, open_proposer
from huerto.api.sourcing import find_tasks, open_projects, rest_of
from huerto.api.wiring import Tools, check_writable, open_policy, open_tools
from huerto.errors import HuertoError, InputError
from huerto.jobs import together
from huerto.progress import Progress
from huerto.rigger.acceptance import ROUND, Sequential, is_in_band
from huerto.rigger.case import Case, Trial, unrigged
from huerto.rigger.rigger import Rigger
from huerto.settings import RigSettings
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.splits import spread
from huerto.tasks.wrappers import in_words
from huerto.types import Task

_TASKS_AT_ONCE = 32 // ROUND
_UNSCORED = "they could not be scored"


@dataclass(frozen=True)
class Rigged:
    in_band_before: float  # the share of the tasks that are won from 25% to 75% of the time
    in_band_after: float
    near_half_before: float  # from 40% to 60%
    near_half_after: float
    samples: int
    tasks: int
    eased: int
    hardened: int
    left: dict[str, int]  # by cause
    candidates: int
    rollouts: int  # the rigger's, without those that measure it
    out: str
    rest: str | None
    changes: dict[str, list[str]]  # by task, in words
    rates: dict[str, tuple[float, float]]  # by task, before and after


@dataclass(frozen=True)
class _Outcome:
    """A case, less its episodes."""

    task: Task
    change: list[str]
    fate: str
    rates: tuple[float, float]
    candidates: int
    rollouts: int


@with_own_loop
def rig(
    *, functions: Sequence[Callable[..., Any]] = (), progress: Progress | None = None, **options: Any
) -> Rigged:
    """Reshape training tasks until a policy wins about half. Takes the fields of `RigSettings`."""
    s = RigSettings.of(options)
    for path in (s.out, rest_of(s.out)):
        check_writable(path, read_tasks)
    with open_tools(s, functions) as tools:
        tasks, done = asyncio.run(_rig_all(s, tools, progress or Progress()))
    rest = [task for task in tasks if task.split != "train"]
    before, after = zip(*(each.rates for each in done.values()), strict=True)
    fates = Counter(each.fate for each in done.values())
    return Rigged(
        in_band_before=fmean(map(is_in_band, before)),
        in_band_after=fmean(map(is_in_band, after)),
        near_half_before=fmean(map(_is_near_half, before)),
        near_half_after=fmean(map(_is_near_half, after)),
        samples=s.samples,
        tasks=len(tasks) - len(rest),
        eased=fates.pop("eased", 0),
        hardened=fates.pop("hardened", 0),
        left=dict(fates),
        candidates=sum(each.candidates for each in done.values()),
        rollouts=sum(each.rollouts for each in done.values()),
        out=str(s.out),
        rest=str(rest_of(s.out)) if rest else None,
        changes={id: each.change for id, each in done.items() if each.change},
        rates={id: each.rates for id, each in done.items()},
    )


async def _rig_all(
    s: RigSettings, tools: Tools, progress: Progress
) -> tuple[list[Task], dict[str, _Outcome]]:
    done: dict[str, _Outcome] = {}
    with open_projects(s, progress) as projects:
        tasks = find_tasks(s.tasks, projects, worlds=s)()
        if not (training := [task for task in tasks if task.split == "train"]):
            raise InputError(
                f"{s.tasks} has no training task, and no other is ever rigged. Name other tasks."
            )
        chosen = spread(training, "train", s.count or len(training))
        progress.show("loading the policy", 0)
        async with open_proposer(s) as propose, open_policy(s, tools, progress) as (policy, harness):
            if harness.temperature == 0:
                raise InputError("At --temperature 0 a task is won always or never. Raise it.")
            arena = await fitted(Arena(harness, projects, tools), s, training)
            pool, pending = [unrigged(task)[0] for task in training], iter(chosen)
            # The task as it was given, and as it is without a rig, may be played too.
            rigger = Rigger(arena, policy, propose, Sequential(s.tries + 2), s.tries, pool)

            async def work() -> None:
                for given in pending:
                    task, earlier = unrigged(given)
                    case = await rigger.rig(task, f"rig/{s.seed}", [earlier])
                    done[task.id] = await _measure(rigger, given, case, s)
                    progress.show("rigging", len(done) / len(chosen))

            try:
                await together(work() for _ in range(_TASKS_AT_ONCE))
                if all(each.fate == _UNSCORED for each in done.values()):
                    done.clear()
                    raise HuertoError("No task could be scored. Try one with `huerto eval`, which says why.")
            finally:  # rollouts are dear, so an interruption keeps what is done
                if done:
                    _write([done[task.id].task if task.id in done else task for task in tasks], s.out)
                if 0 < len(done) < len(chosen):
                    progress.say(
                        f"{s.out} holds the {len(done)} tasks that were done, and the rest unchanged."
                    )
    return tasks, done


def _write(tasks: Sequence[Task], out: Path) -> None:
    """The rest is first, since `out` may be the file that it came from."""
    if rest := [task for task in tasks if task.split != "train"]:
        write_tasks(rest_of(out), rest)
    else:
        rest_of(out).unlink(missing_ok=True)
    write_tasks(out, (task for task in tasks if task.split == "train"))


async def _measure(rigger: Rigger, given: Task, case: Case, s: RigSettings) -> _Outcome:
    async def rate(task: Task, own: Trial, name: str) -> float:
        label = f"{name}/{s.seed}"
        return (
            Trial((), await rigger.arena.play(rigger.policy, task, s.samples, label)).rate
            if s.samples
            else own.rate
        )

    nest, result = case.accepted.nest if case.accepted else (), case.result
    before = await rate(given, case.trials[0], "before")
    is_same = result.spec.wrappers == given.spec.wrappers
    after = before if is_same else await rate(result, case.accepted or case.plain, "after")
    candidates = sum(bool(trial.nest and trial.episodes) for trial in case.trials)
    rollouts = sum(len(trial.episodes) for trial in case.trials)
    return _Outcome(result, list(map(in_words, nest)), _fate(case), (before, after), candidates, rollouts)


def _is_near_half(rate: float) -> bool:
    return 0.4 <= rate <= 0.6


def _fate(case: Case) -> str:
    if case.accepted is case.trials[0] or (case.accepted and not case.accepted.nest):
        return "they were in the band"
    if case.accepted:
        return "hardened" if case.plain.verdict == "too easy" else "eased"
    if case.plain.refusal:
        return _UNSCORED
    if case.failure:
        return f"the proposer failed ({case.failure})"
    if (tried := case.trials[1:]) and all(trial.refusal for trial in tried):
        why = shorten(tried[0].refusal.replace(case.task.id, "a task"), 240)
        return f"every candidate was refused, the first so: {why}"
    return "no candidate was accepted" if case.win else "no way to win is known"
