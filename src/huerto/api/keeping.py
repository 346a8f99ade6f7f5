"""The earlier suites and the general text of a run. It stores its own copies, for the runs that follow it."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.sourcing import check_fit, find_tasks
from huerto.api.wiring import read_harness, write_harness
from huerto.errors import InputError
from huerto.settings import TrainSettings
from huerto.store.run import HARNESS_FILE, Run
from huerto.suite import Projects
from huerto.tasks import read_tasks, ready, write_tasks
from huerto.tasks.wrappers import repositories
from huerto.types import Task

_KEPT, _TASKS, _TEXT = "kept", "tasks.jsonl", "general.txt"
_BUNDLED_TEXT = Path(__file__).parent.parent / "training" / _TEXT
_TEXT_CHARS = range(200, 10_000_001)


def store_kept(
    settings: TrainSettings, run: Run, harness: Harness, tasks: Sequence[Task], projects: Projects
) -> None:
    if settings.general_text:
        (run.path / _TEXT).write_text(_read_text(settings.general_text), encoding="utf-8")
    elif (earlier := _run_of(settings.model) / _TEXT).is_file() and Run.is_at(earlier.parent):
        shutil.copy(earlier, run.path)
    known = [_lesson(tasks, harness)]
    for name, source, its_harness, is_named in _suites(settings):
        try:
            listed = find_tasks(source, projects, fits=False)()
            if len(found := [task for task in listed if _fits(task, projects)]) < len(listed):
                projects.progress.say(
                    f"{len(listed) - len(found)} tasks of {name} fit their repository no longer."
                )
            if its_harness and its_harness.syntax != harness.syntax:
                raise InputError(
                    f"It has the {its_harness.syntax} syntax, and this run the {harness.syntax}."
                )
            if not any(task.split == "validation" for task in found):
                raise InputError(
                    "None of its tasks has the split 'validation', on which it would be measured."
                )
        except InputError as error:
            if is_named:
                raise InputError(f"--keep {source}: {error}") from None
            projects.progress.say(f"The earlier suite {name} is not measured. {error}")
            continue
        if (lesson := _lesson(found, its_harness or harness)) not in known:
            known.append(lesson)
            (folder := run.path / _KEPT / f"{len(known) - 1}-{name}").mkdir(parents=True, exist_ok=True)
            write_tasks(folder / _TASKS, found)
            write_harness(folder, its_harness or harness)
        elif is_named:
            projects.progress.say(f"--keep {source} is trained on or kept already.")


def read_kept(run: Run, arena: Arena) -> Iterator[tuple[str, Arena, list[Task]]]:
    """A tool of the user's that this run was not given is left out of an earlier harness."""
    for folder in sorted((run.path / _KEPT).glob("*/")):
        if harness := read_harness(folder):
            given = tuple(spec for spec in harness.user_tools if spec.name in arena.user_tools)
            yield (
                folder.name,
                replace(arena, harness=replace(harness, user_tools=given, agent="")),
                read_tasks(folder / _TASKS),
            )


def kept_tasks(run: Run) -> list[Task]:
    return [task for path in sorted(run.path.glob(f"{_KEPT}/*/{_TASKS}")) for task in read_tasks(path)]


def general_text(run: Run) -> str:
    return (path if (path := run.path / _TEXT).exists() else _BUNDLED_TEXT).read_text(encoding="utf-8")


def _suites(settings: TrainSettings) -> Iterator[tuple[str, str, Harness | None, bool]]:
    """Each one's name, tasks and harness, and whether the user named it."""
    for source in (settings.model, *settings.keep):
        path, is_named = _run_of(source), source in settings.keep
        if Run.is_at(path):
            yield path.name, str(path / _TASKS), read_harness(path), is_named
            for file in sorted(path.glob(f"{_KEPT}/*/{HARNESS_FILE}")):
                yield (
                    file.parent.name.partition("-")[2],
                    str(file.parent / _TASKS),
                    read_harness(file.parent),
                    False,
                )
        elif is_named:
            yield path.stem, source, None, True


def _run_of(source: str) -> Path:
    """A checkpoint stands for its run."""
    path = Path(source)
    return path.parent.parent if path.parent.name == "checkpoints" and Run.is_at(path.parent.parent) else path


def _fits(task: Task, projects: Projects) -> bool:
    """After a refactoring in place, some still do."""
    for each in repositories([task]):
        ready(projects, each)
    try:
        check_fit(task, projects)
    except InputError:
        return False
    return True


def _lesson(tasks: Sequence[Task], harness: Harness) -> object:
    """Equal for a suite that the run trains on anyway."""
    return (
        {task.spec.repo or task.spec.setup.image for task in tasks},
        {(task.id, task.spec.world and replace(task.spec.world, win=())) for task in tasks},
        harness.specs,
    )


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_TEXT_CHARS.stop)
    except OSError as error:
        raise InputError(f"Cannot read --general-text {path}: {error.strerror}. Name a text file.") from None
    except UnicodeDecodeError:
        raise InputError(f"--general-text {path} is not UTF-8. Save it so.") from None
    if "\0" in text:
        raise InputError(f"--general-text {path} holds NUL characters, as UTF-16 does. Save it as UTF-8.")
    if len(text) not in _TEXT_CHARS:
        raise InputError(f"--general-text {path} must have from 200 to 10 million characters. Name another.")
    return text
