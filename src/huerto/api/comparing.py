"""`compare` and `power`, over results files."""

from dataclasses import dataclass
from pathlib import Path

from huerto.errors import InputError
from huerto.evals.comparison import Comparison, compare_results, power_from_rate, power_from_results
from huerto.evals.results import read_results


@dataclass(frozen=True)
class Power:
    tasks: int


def compare(a: str | Path, b: str | Path) -> Comparison:
    """Is B better than A, on the tasks that both results files have?"""
    return compare_results(read_results(a), read_results(b))


def power(
    a: str | Path | None = None, b: str | Path | None = None, *, effect: float, rate: float | None = None
) -> Power:
    """How many tasks show `effect` at 5% and 80% power, from a success rate or from two results files."""
    if rate is not None and a is None and b is None:
        return Power(power_from_rate(rate, effect))
    if rate is None and a is not None and b is not None:
        return Power(power_from_results(read_results(a), read_results(b), effect))
    raise InputError(
        "`power` needs either --rate or two results files, and not both. Try --rate 0.5 --effect 0.1."
    )
