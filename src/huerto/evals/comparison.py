"""Is B better than A on the same tasks, and how many tasks does it take to tell?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, Literal

from huerto.errors import InputError
from huerto.evals.results import Result, task_clusters, task_rates
from huerto.stats import (
    TAIL,
    Estimate,
    estimate_difference,
    estimate_rate,
    tasks_for_difference,
    tasks_for_rate,
)

Verdict = Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class Comparison:
    """B against A. All three estimates are over the `tasks` that both sides scored."""

    difference: Estimate
    tasks: int
    clusters: int
    verdict: Verdict
    a: Estimate
    b: Estimate
    only_a: int  # tasks that only this side scored
    only_b: int
    unscored_a: int  # rows
    unscored_b: int
    harnesses_a: tuple[str, ...]
    harnesses_b: tuple[str, ...]
    harness_differences: dict[str, tuple[Any, Any]]  # each part's value in A and in B


def compare_results(a: Sequence[Result], b: Sequence[Result], *, tail: float = TAIL) -> Comparison:
    """The paired difference, B minus A. The verdict is inconclusive while its interval holds zero."""
    pairs = _pair(a, b)
    difference = estimate_difference(pairs.differences, pairs.clusters, tail)
    return Comparison(
        difference=difference,
        tasks=len(pairs.tasks),
        clusters=len(set(pairs.clusters)),
        verdict="better" if difference.low > 0 else "worse" if difference.high < 0 else "inconclusive",
        a=estimate_rate(pairs.a, pairs.clusters),
        b=estimate_rate(pairs.b, pairs.clusters),
        only_a=pairs.only_a,
        only_b=pairs.only_b,
        unscored_a=sum(result.success is None for result in a),
        unscored_b=sum(result.success is None for result in b),
        harnesses_a=_harnesses(a),
        harnesses_b=_harnesses(b),
        harness_differences=_differences(a, b),
    )


def power_from_rate(rate: float, effect: float) -> int:
    """Tasks for each side to detect a change from `rate` to `rate + effect`, at 5% and with 80% power."""
    return tasks_for_rate(rate, effect)


def power_from_results(a: Sequence[Result], b: Sequence[Result], effect: float) -> int:
    """Tasks to detect `effect` at 5% and with 80% power, with clusters and samples like those of a and b."""
    pairs = _pair(a, b)
    shared = set(pairs.tasks)
    rows = sum(result.success is not None and result.task in shared for result in chain(a, b))
    return tasks_for_difference(pairs.differences, effect, pairs.clusters, samples=rows / (2 * len(shared)))


@dataclass(frozen=True)
class _Pairs:
    """The tasks that both sides scored, with lists in their order."""

    tasks: list[str]
    clusters: list[Hashable]
    a: list[float]
    b: list[float]
    only_a: int
    only_b: int

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in zip(self.a, self.b, strict=True)]


def _pair(a: Sequence[Result], b: Sequence[Result]) -> _Pairs:
    rates_a, rates_b = task_rates(a), task_rates(b)
    # Sorted, so that the order of the rows cannot change even the last digit.
    tasks = sorted(task for task in rates_a if task in rates_b)
    if not tasks:
        raise InputError(
            f"No task is scored on both sides: A has {_describe(rates_a)}, and B has {_describe(rates_b)}. "
            "A comparison pairs rows by `task`, so evaluate both on the same tasks."
        )
    return _Pairs(
        tasks=tasks,
        clusters=task_clusters(tasks, chain(a, b)),
        a=[rates_a[task] for task in tasks],
        b=[rates_b[task] for task in tasks],
        only_a=len(rates_a) - len(tasks),
        only_b=len(rates_b) - len(tasks),
    )


def _describe(rates: Mapping[str, float]) -> str:
    return f"{len(rates)} scored (such as {next(iter(rates))!r})" if rates else "none scored"


def _harnesses(results: Sequence[Result]) -> tuple[str, ...]:
    return tuple(sorted({result.harness for result in results if result.harness is not None}))


def _differences(a: Sequence[Result], b: Sequence[Result]) -> dict[str, tuple[Any, Any]]:
    """Between any harness of one side and any of the other, as far as their rows tell their parts."""
    sides = (
        {row.harness: row.harness_parts for row in rows if row.harness_parts}.values() for rows in (a, b)
    )
    return {
        name: (ours.get(name), theirs.get(name))
        for ours, theirs in product(*sides)
        for name in {**ours, **theirs}
        if ours.get(name) != theirs.get(name)
    }
