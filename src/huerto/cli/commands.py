"""The commands. Each calls the function of its name, and returns the result and the way to say it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import huerto
from huerto.cli import summaries
from huerto.cli.conversing import Conversation, next_request
from huerto.cli.display import Notices, display, is_attended
from huerto.settings import (
    AgentSettings,
    CheckSettings,
    DesignSettings,
    EnvCheckSettings,
    EvalSettings,
    ExportSettings,
    ImportSettings,
    LabSettings,
    MakeSettings,
    RigSettings,
    ServeSettings,
    Settings,
    SkillsSettings,
    TrainSettings,
    WatchSettings,
)

FLAGS = Parameter(name="*")


@dataclass(frozen=True)
class Answer:
    result: Any
    words: Callable[[Any], Iterable[str]]
    status: int = 0


def _given(settings: Settings | None) -> dict[str, Any]:
    return settings.model_dump(exclude_unset=True) if settings else {}


def train(*, settings: Annotated[TrainSettings | None, FLAGS] = None) -> Answer:
    with display() as progress:
        return Answer(huerto.train(progress=progress, **_given(settings)), summaries.report)


def agent(request: str = "", /, *, settings: Annotated[AgentSettings, FLAGS]) -> Answer:
    """
    Args:
        request: What to do. In a terminal, it is asked for if it is left out.
    """
    talk = Conversation(is_live=is_attended() and not (settings.apply and request))
    work = huerto.agent(
        request or (next_request("Request: ") if talk.is_live else ""),
        watch=talk.watch,
        stream=talk.stream,
        ask=talk.ask if talk.is_live else None,
        confirm=talk.confirm if talk.is_live else None,
        follow_up=talk.follow_up if talk.is_live else None,
        progress=Notices(),
        **_given(settings),
    )
    return Answer(work, talk.words)


def eval(*, settings: Annotated[EvalSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.eval(progress=progress, **_given(settings)), summaries.evaluation)


def compare(results_a: Path, results_b: Path, /) -> Answer:
    return Answer(huerto.compare(results_a, results_b), summaries.comparison)


def power(
    results_a: Path | None = None,
    results_b: Path | None = None,
    /,
    *,
    effect: float,
    rate: float | None = None,
) -> Answer:
    """
    Args:
        effect: The difference in success rate to detect, such as 0.05.
        rate: The present success rate, in place of two results files.
    """
    return Answer(
        huerto.power(results_a, results_b, effect=effect, rate=rate), lambda p: [f"{p.tasks} tasks"]
    )


def tasks_make(repo: list[Path], /, *, settings: Annotated[MakeSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.tasks_make(*repo, progress=progress, **_given(settings)), summaries.made)


def tasks_grade(
    file: Path, predictions: Path, /, *, settings: Annotated[Settings | None, FLAGS] = None
) -> Answer:
    with display() as progress:
        return Answer(
            huerto.tasks_grade(file, predictions, progress=progress, **_given(settings)), summaries.graded
        )


def tasks_check(tasks: str, /, *, settings: Annotated[CheckSettings | None, FLAGS] = None) -> Answer:
    with display() as progress:
        found = huerto.tasks_check(tasks, progress=progress, **_given(settings))
    return Answer(found, summaries.checked, status=int(not found.ok))


def tasks_import(source: Path, /, *, settings: Annotated[ImportSettings, FLAGS]) -> Answer:
    return Answer(huerto.tasks_import(source, progress=Notices(), **_given(settings)), summaries.conversion)


def tasks_export(tasks: str, /, *, settings: Annotated[ExportSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.tasks_export(tasks, progress=progress, **_given(settings)), summaries.conversion)


def env_check(source: str, /, *, settings: Annotated[EnvCheckSettings | None, FLAGS] = None) -> Answer:
    """
    Args:
        source: FILE.py, FILE.py:CLASS, or KIND:NAME for a library, such as reasoning-gym:chain_sum.
    """
    with display() as progress:
        found = huerto.env_check(source, progress=progress, **_given(settings))
    return Answer(found, summaries.environment, status=int(not found.ok))


def rig(*, settings: Annotated[RigSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.rig(progress=progress, **_given(settings)), summaries.rigged)


def design(*, settings: Annotated[DesignSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.design(progress=progress, **_given(settings)), summaries.designed)


def skills(*, settings: Annotated[SkillsSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.skills(progress=progress, **_given(settings)), summaries.skills)


def serve(policy: str, /, *, settings: Annotated[ServeSettings | None, FLAGS] = None) -> Answer:
    """
    Args:
        policy: A hub id, a model folder or a run folder.
    """
    with display() as progress:
        served = huerto.serve(policy, progress=progress, **_given(settings))
    return Answer(served, lambda s: [f"Stopped, on {s.promoted}."])


def watch(repo: Path, /, *, settings: Annotated[WatchSettings, FLAGS]) -> Answer:
    return Answer(huerto.watch(repo, progress=Notices(), **_given(settings)), summaries.watched)


def rollback(run: Path, /) -> Answer:
    return Answer(
        huerto.rollback(run), lambda d: [f"{d.candidate} is withdrawn. {run} stands for {d.serving}."]
    )


def forget(run: Path, user: str, /) -> Answer:
    return Answer(
        huerto.forget(run, user),
        lambda f: [
            f"Deleted {f.episodes} episodes of {f.user}. Weights that learned from any are not untrained."
        ],
    )


def lab(name: str, /, *, settings: Annotated[LabSettings | None, FLAGS] = None) -> Answer:
    """
    Args:
        name: test-bonus, dropped-calls, endless-questions, cost, masking, harness, credit, observations,
            pretraining, forgetting, eval-noise or levers.
    """
    with display() as progress:
        return Answer(huerto.lab(name, progress=progress, **_given(settings)), summaries.lab)


def export(run: Path, /, *, out: Path, trajectories: bool = False) -> Answer:
    """
    Args:
        out: A new folder.
        trajectories: Also write the run's episodes there, as chat JSON Lines. They quote your code.
    """
    return Answer(
        huerto.export(run, out=out, trajectories=trajectories),
        lambda e: [f"Wrote {e.out}, from the {e.promoted} weights"],
    )


def doctor() -> Answer:
    return Answer(huerto.doctor(), summaries.machine)


# The keys that a TOML file can give each command.
KEYS = {
    name: {*keys, "json"}
    for name, keys in {
        "train": TrainSettings.model_fields,
        "agent": AgentSettings.model_fields,
        "eval": EvalSettings.model_fields,
        "compare": (),
        "power": ("effect", "rate"),
        "tasks.make": MakeSettings.model_fields,
        "tasks.grade": Settings.model_fields,
        "tasks.check": CheckSettings.model_fields,
        "tasks.import": ImportSettings.model_fields,
        "tasks.export": ExportSettings.model_fields,
        "env.check": EnvCheckSettings.model_fields,
        "rig": RigSettings.model_fields,
        "design": DesignSettings.model_fields,
        "skills": SkillsSettings.model_fields,
        "serve": ServeSettings.model_fields,
        "watch": WatchSettings.model_fields,
        "rollback": (),
        "forget": (),
        "lab": LabSettings.model_fields,
        "export": ("out", "trajectories"),
        "doctor": (),
    }.items()
}
