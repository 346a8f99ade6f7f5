"""Turns the names that users give into repositories and tasks."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from huerto.errors import InputError
from huerto.progress import Progress
from huerto.sandbox import open_sandbox
from huerto.settings import Settings, WorldSettings
from huerto.suite import Project, Projects
from huerto.suite.causes import REMEDIES
from huerto.tasks import make_tasks, read_tasks, ready, start_of
from huerto.tasks.files import crossing
from huerto.tasks.formats.harbor import read_harbor
from huerto.tasks.wrappers import links, moves_start
from huerto.types import Setup, Task
from huerto.worlds import WorldFault, Worlds, is_world, world_tasks
from huerto.worlds.designed import is_designed

BUNDLED = Path(__file__).parent.parent / "bundled"

_LEAST_SEEDS = 10  # of each program in a designed folder
_NEEDS = {
    "history": "git history with small fixes that today's tests cover",
    "several": "two tested functions of one split",
    "question": "a Python function that up to four others call",
    "test": "a Python function that up to eight plain pytest tests cover",
}
_USUAL_NEED = (
    "a function, outside the test files, whose quick, passing tests fail when one line of it changes. "
    "Add such tests, and check that they import this folder's code and not an installed copy"
)


def open_projects(settings: Settings, progress: Progress) -> Projects:
    return Projects(
        settings.python,
        open_sandbox(settings.sandbox),
        build_env=settings.build_env,
        progress=progress,
        real_system=settings.real_system,
    )


def open_repos(repos: Sequence[Path], setup: Setup, projects: Projects) -> list[Project]:
    for repo in repos:
        if not repo.is_dir():
            raise InputError(f"{repo} is not a folder. Name the root of a repository with tests.")
    return list(dict.fromkeys(projects(repo, setup) for repo in repos))


def tasks_from(
    opened: Sequence[Project],
    progress: Progress,
    kinds: Sequence[str] = ("bug",),
    count: int | None = None,
    seed: int = 0,
) -> Callable[[], list[Task]]:
    """Checks the repositories now, by running their tests, and gives the way to make their tasks."""
    progress.show("running the tests", 0)
    for project in opened:
        if causes := Counter(project.suite.left_out.values()):
            counts = (
                f"{cause}: {count}" + (f" (see {REMEDIES[cause]})" if cause in REMEDIES else "")
                for cause, count in causes.most_common()
            )
            usable = len(project.suite.tests)
            progress.say(
                f"{project.base.origin.name}: {usable} tests in use. Left out, by cause: {'; '.join(counts)}."
            )

    def make() -> list[Task]:
        def show(done: int, total: int) -> None:
            progress.show("making tasks", done / max(total, 1))

        if tasks := make_tasks(opened, kinds=kinds, count=count, seed=seed, progress=show):
            return tasks
        folders = ", ".join(str(project.base.origin) for project in opened) or "no repository"
        need = _NEEDS.get(kinds[0], _USUAL_NEED)
        raise InputError(
            f"No task could be made from {folders}. A task of the kind {kinds[0]!r} needs {need}."
        )

    return make


def rest_of(file: Path) -> Path:
    """Where the validation and held-out tasks of a file of rigged ones lie."""
    return file.with_name(f"{file.stem}.rest{file.suffix}")


def repository_tasks(name: str, projects: Projects) -> list[Task]:
    """For the commands that know only patches and tests."""
    tasks = find_tasks(name, projects, fits=False)()
    if other := next((task for task in tasks if task.spec.world or moves_start(task)), None):
        raise InputError(
            f"{other.id} is an environment, or has a stage or a chain, and this command takes tasks in one "
            "repository. Give the tasks from before rigging, or use `huerto env check`."
        )
    return tasks


def find_tasks(
    name: str, projects: Projects, *, fits: bool = True, worlds: WorldSettings | None = None
) -> Callable[[], list[Task]]:
    """Checks a suite, a file, a Harbor folder or an environment now, and gives the way to its tasks.

    With `fits`, each task's repository is opened and its patch is tried.
    """
    bundled, progress = {folder.name: folder for folder in BUNDLED.iterdir()}, projects.progress
    worlds = worlds or WorldSettings.of({})
    if is_world(name):
        made = world_tasks(name, Worlds.of(projects), worlds.env_tasks, worlds.env_settings)
        return lambda: made
    if is_designed(Path(name)):
        files = sorted(file for file in Path(name).glob("*.py") if file.name != "bases.py")
        if not files:
            raise InputError(f"{name} holds no admitted program. Design some more, into another folder.")
        seeds = max(worlds.env_tasks // len(files), _LEAST_SEEDS)
        made = [
            t
            for file in files
            for t in world_tasks(str(file), Worlds.of(projects), seeds, worlds.env_settings)
        ]
        return lambda: made
    if worlds.env_setting:
        raise InputError(
            f"--env-setting is for an environment, and the tasks {name!r} are none. Leave it out."
        )
    if name in bundled:
        return tasks_from([projects(bundled[name])], progress)
    if not Path(name).exists():
        raise InputError(
            f"The tasks {name!r} are neither a file nor a bundled suite ({', '.join(bundled)}) "
            "nor a Harbor folder nor an environment."
        )
    if Path(name).is_dir():
        found = read_harbor(Path(name))
        for id, reason in found.skipped.items():
            progress.say(f"{id} {reason}, and is left out.")
        if not (tasks := found.tasks):
            raise InputError(f"None of the Harbor tasks in {name} can run in huerto. Name others.")
    else:
        tasks = read_tasks(Path(name))
        if all(task.split == "train" for task in tasks) and (rest := rest_of(Path(name))).is_file():
            tasks += read_tasks(rest)
            if crossed := crossing(tasks):
                raise InputError(f"{name}, with {rest.name}: {crossed[1]}")
    for task in tasks if fits else ():
        check_fit(task, projects)
    return lambda: tasks


def check_fit(task: Task, projects: Projects) -> None:
    """That its environment loads, or its patch applies."""
    for link in links(task):
        if not link.spec.world:
            start_of(ready(projects, link), link)
            continue
        try:
            Worlds.of(projects).about(link.spec.world)
        except WorldFault as fault:
            raise InputError(f"The environment of {link.id}: {fault}") from None
