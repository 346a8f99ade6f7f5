"""What a teacher endpoint does for tasks: it words their statements, and solves requests."""

from collections.abc import Sequence
from dataclasses import replace

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.api.wiring import open_teacher
from huerto.chat.calls import without_reasoning
from huerto.errors import HuertoError, InputError
from huerto.jobs import together
from huerto.progress import Progress
from huerto.settings import TeacherSettings
from huerto.suite import Projects
from huerto.tasks import project_of, reference_of, start_of
from huerto.tasks.leaks import leak_in_text
from huerto.types import Message, Offer, Policy, Sampling, Task

_AT_ONCE = 8
_TRIES = 2
_MAX_DIFF_CHARS = 8000
_BRIEF = (
    "You write bug reports. The next message is data: a failing test, and the diff that caused the failure. "
    "Write the short report that a user of this code would file: what they did, what they expected, and what "
    "happened. Do not give the cause or the fix, and quote no line of the diff. Answer with the report alone."
)


async def restated(
    tasks: Sequence[Task], settings: TeacherSettings, projects: Projects, progress: Progress
) -> list[Task]:
    """Each repair task, with the teacher's statement unless that gives a line of the fix away."""
    repairs = [task for task in tasks if task.spec.patch and not task.spec.goal]
    pending, done = iter(repairs), dict[str, Task]()

    async def work(teacher: Policy) -> None:
        for task in pending:
            done[task.id] = await _restated(teacher, task, projects)
            progress.show("writing statements", len(done) / len(repairs))

    async with open_teacher(settings, "native") as teacher:
        assert teacher
        await together(work(teacher) for _ in range(_AT_ONCE))
    if kept := sum(done[task.id] is task for task in repairs):
        progress.say(
            f"{kept} tasks keep their own statement: the teacher gave none, or one that held the fix."
        )
    return [done.get(task.id, task) for task in tasks]


async def _restated(teacher: Policy, task: Task, projects: Projects) -> Task:
    project = project_of(projects, task)
    start, reference = start_of(project, task), reference_of(project, task)
    messages = [
        Message("system", _BRIEF),
        Message("user", f"{task.statement}\n\n{task.spec.patch[:_MAX_DIFF_CHARS]}"),
    ]
    for _ in range(_TRIES):
        try:
            turn = await teacher.act(messages, Offer((), prose=True), Sampling(max_tokens=4096))
        except InputError:
            raise
        except HuertoError:
            break
        text = without_reasoning(turn.text).strip()
        if text and reference and not (turn.cut_off or leak_in_text(text, start, reference)):
            return replace(task, statement=text, lineage=(*task.lineage, "statement:teacher"))
    return task


async def solved(task: Task, settings: TeacherSettings, projects: Projects) -> Task:
    """With the teacher's patch as its solution, if one passes the check."""
    arena = Arena(Harness.for_syntax("native"), projects)
    async with open_teacher(settings, "native") as teacher:
        assert teacher
        for _ in range(_TRIES):
            env = arena.env(task)
            if (await run_episode(teacher, env, arena.harness)).success:
                spec = replace(task.spec, solution=env.patch())
                return replace(task, spec=spec, lineage=(*task.lineage, "solution:teacher"))
    return task
