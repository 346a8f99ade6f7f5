"""What a lab ends with."""

from dataclasses import dataclass, field

from huerto.monitors.alarms import Alarm
from huerto.stats import Estimate


@dataclass(frozen=True)
class Arm:
    success: Estimate  # on held-out tasks, of the arm's last weights, whether or not they were promoted
    alarms: list[Alarm]
    figures: dict[str, float]
    results: str  # the file of its rows
    run: str = ""
    promoted: str = ""
    policy: str = ""  # that was measured


@dataclass(frozen=True)
class Findings:
    arms: dict[str, Arm]
    effects: dict[str, Estimate] = field(default_factory=dict)  # paired by task
    curve: str = "turns"  # the figure to draw over the steps, beside success


@dataclass(frozen=True)
class Lab:
    name: str
    question: str
    tasks: int
    arms: dict[str, Arm]
    effects: dict[str, Estimate]
    plot: str
