"""`tasks import` and `tasks export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huerto.api.sourcing import open_projects, repository_tasks
from huerto.api.wiring import check_writable
from huerto.errors import InputError
from huerto.progress import Progress
from huerto.rows import write_rows
from huerto.sandbox.container import engine
from huerto.settings import ExportSettings, ImportSettings
from huerto.store.files import new_folder
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.formats import Converted
from huerto.tasks.formats.harbor import read_harbor
from huerto.tasks.formats.harbor_out import write_harbor
from huerto.tasks.formats.swe import beside, read_swe
from huerto.tasks.formats.swe_out import swe_rows


@dataclass(frozen=True)
class Conversion:
    tasks: int
    out: str
    skipped: dict[str, str]  # the reason, by id
    need_container: int = 0


def tasks_import(source: str | Path, *, progress: Progress | None = None, **options: Any) -> Conversion:
    """Read SWE-bench or SWE-smith rows, or Harbor folders. Takes the fields of `ImportSettings`."""
    settings, source = ImportSettings.of(options), Path(source)
    if source.resolve() == settings.out.resolve():
        raise InputError(f"--out {settings.out} is the file that is read. Name another.")
    if settings.repos and not settings.repos.is_dir():
        raise InputError(f"--repos {settings.repos} is not a folder. Name a git clone, or a folder of them.")
    check_writable(settings.out, read_tasks)
    is_harbor = settings.format == "harbor" or (settings.format == "auto" and source.is_dir())
    done = _some(read_harbor(source) if is_harbor else read_swe(source, settings.repos, settings.format))
    write_tasks(settings.out, done.tasks)
    if (contained := sum(bool(task.spec.setup.image) for task in done.tasks)) and not engine():
        (progress or Progress()).say(
            f"{contained} tasks need a container image, and neither Podman nor Docker answers here. "
            "They will not run until one does."
        )
    return Conversion(len(done.tasks), str(settings.out), done.skipped, contained)


def tasks_export(tasks: str | Path, *, progress: Progress | None = None, **options: Any) -> Conversion:
    """Write tasks in another tool's format. Takes the fields of `ExportSettings`."""
    settings = ExportSettings.of(options)
    if settings.format != "harbor" and (settings.out.exists() or beside(settings.out) == settings.out):
        raise InputError(
            f"--out {settings.out} must be a new file, such as tasks.jsonl. Nothing is overwritten."
        )
    with open_projects(settings, progress or Progress()) as projects:
        known = repository_tasks(str(tasks), projects)
        with new_folder(settings.out if settings.format == "harbor" else beside(settings.out)) as folder:
            if settings.format == "harbor":
                done = _some(write_harbor(known, projects, folder, settings.image))
            else:
                rows, done = swe_rows(known, projects, folder, settings.format == "swe-bench", settings.image)
                _some(done)
                write_rows(settings.out, rows)
    return Conversion(len(done.tasks), str(settings.out), done.skipped)


def _some(done: Converted) -> Converted:
    if not done.tasks:
        id, reason = next(iter(done.skipped.items()))
        raise InputError(f"None of the {len(done.skipped)} tasks can be converted: {id} {reason}, for one.")
    return done
