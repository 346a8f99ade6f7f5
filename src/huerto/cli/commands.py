"""The commands. Each calls the function of its name, and returns the result and the way to say it."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import huerto
from huerto.cli import summaries
from huerto.cli.display import Notices, display, errors, inert
from huerto.settings import AgentSettings, EvalSettings, MakeSettings, Settings, TrainSettings
from huerto.types import Message

if TYPE_CHECKING:
    from huerto.api.assisting import Work

FLAGS = Parameter(name="*")


@dataclass(frozen=True)
class Answer:
    result: Any
    words: Callable[[Any], Iterable[str]]


def _given(settings: Settings | None) -> dict[str, Any]:
    return settings.model_dump(exclude_unset=True) if settings else {}


def train(*, settings: Annotated[TrainSettings | None, FLAGS] = None) -> Answer:
    with display() as progress:
        return Answer(huerto.train(progress=progress, **_given(settings)), summaries.report)


def agent(request: str, /, *, settings: Annotated[AgentSettings, FLAGS]) -> Answer:

    def watch(message: Message) -> None:
        if message.role == "assistant":
            native = [f"{call.name} {dict(call.arguments)}" for call in message.calls if call.id]
            errors.print(inert("\n".join([message.text, *native]).strip()), style="bold")
        elif message.role == "tool":
            errors.print(inert(message.text), style="dim")

    def confirm(work: "Work") -> bool:
        from rich.prompt import Confirm

        errors.print(inert(work.patch))
        return Confirm.ask("Write these changes?", console=errors, default=False)

    asks = sys.stdin.isatty() and errors.is_terminal and not settings.apply
    work = huerto.agent(
        request, watch=watch, confirm=confirm if asks else None, progress=Notices(), **_given(settings)
    )

    def words(work: "Work") -> Iterable[str]:
        why = "they are a failed try" if work.is_failed_try else "--apply writes them"
        state = "written" if work.applied else f"not written; {why}" if work.patch else "none"
        tests = {True: "pass", False: "fail", None: "not run since the last change"}[work.tests_pass]
        errors.print(f"{work.turns} turns, {work.ended}. Tests: {tests}. Changes: {state}.")
        if not sys.stdout.isatty():  # a file or `git apply` needs the very bytes
            sys.stdout.buffer.write(os.fsencode(work.patch))
        elif work.patch and not asks:
            yield work.patch

    return Answer(work, words)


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


def make(repo: list[Path], /, *, settings: Annotated[MakeSettings, FLAGS]) -> Answer:
    with display() as progress:
        return Answer(huerto.tasks_make(*repo, progress=progress, **_given(settings)), summaries.made)


def grade(file: Path, predictions: Path, /, *, settings: Annotated[Settings | None, FLAGS] = None) -> Answer:
    return Answer(huerto.tasks_grade(file, predictions, **_given(settings)), summaries.graded)


def export(run: Path, /, *, out: Path) -> Answer:
    """
    Args:
        out: A new folder.
    """
    return Answer(huerto.export(run, out=out), lambda e: [f"Wrote {e.out}, from the {e.promoted} weights"])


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
        "export": ("out",),
        "doctor": (),
    }.items()
}
