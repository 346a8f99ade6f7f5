"""What a run ends with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from huerto.designer.harvest import Harvest
from huerto.evals.comparison import compare_results
from huerto.evals.results import Result, by_kind, exact_rate, success_rate
from huerto.monitors.alarms import Alarm
from huerto.stats import Estimate


@dataclass(frozen=True)
class Retained:
    """A checkpoint against the model that the run began from."""

    text_loss: float  # on general text, in nats a token
    text_change: float
    suites: dict[str, Estimate]  # the change in success on each earlier one's validation tasks


@dataclass(frozen=True)
class Outcome:
    """Held-out success: the chance that one try solves a task."""

    held_out_tasks: int
    held_out_functions: int
    base_tasks: int
    base: Estimate
    warm_start: Estimate
    trained: Estimate
    exact: Estimate  # of the trained model
    gain: Estimate  # trained minus warm start, paired
    random_edits: Estimate | None  # only in repositories
    over_random_edits: Estimate | None
    by_kind: dict[str, Estimate]
    unscored: int

    @classmethod
    def of(
        cls,
        base: Sequence[Result],
        warm: Sequence[Result],
        trained: Sequence[Result],
        guessed: Sequence[Result] = (),
    ) -> "Outcome":
        return cls(
            held_out_tasks=len({result.task for result in trained}),
            held_out_functions=len({result.cluster or result.task for result in trained}),
            base_tasks=len({result.task for result in base}),
            base=success_rate(base),
            warm_start=success_rate(warm),
            trained=success_rate(trained),
            exact=exact_rate(trained),
            gain=compare_results(warm, trained).difference,
            random_edits=success_rate(guessed) if guessed else None,
            over_random_edits=compare_results(guessed, trained).difference if guessed else None,
            by_kind=by_kind(trained),
            unscored=sum(result.success is None for result in trained),
        )


@dataclass(frozen=True)
class Grown(Harvest):
    shares: dict[str, float]  # of the work, by source
    turns: list[float]  # of the Agent's episodes, in each quarter of RL's steps


@dataclass(frozen=True)
class Report(Outcome):
    run: str
    harness: str
    promoted: str  # a checkpoint's name, or "base"
    warm_start_kept: bool
    warm_steps: int
    rl_steps: int
    steps: int  # of both kinds
    seconds: float
    control: Estimate | None = None  # RL's minutes, spent on more warm start
    over_control: Estimate | None = None
    alarms: list[Alarm] = field(default_factory=list)
    retained: Retained | None = None  # by the promoted checkpoint
    chart: str | None = None  # of RL's reward terms and monitors
    grown: Grown | None = None
