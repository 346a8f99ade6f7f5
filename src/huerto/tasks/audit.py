"""Can this task be trusted to train on?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from huerto.errors import InputError
from huerto.sandbox import Workspace
from huerto.suite import Project
from huerto.tasks.cheats import cheats
from huerto.tasks.kinds.foreign import CODE, token_mutations
from huerto.tasks.leaks import leak_in_files, leak_in_text
from huerto.tasks.mutate import mutations
from huerto.tasks.proof import reference_answer, reference_scores, start_scores
from huerto.tasks.splits import draw
from huerto.tasks.states import reference_of, start_of
from huerto.tasks.verify import verify
from huerto.types import Answer, Task

RANDOM_EDITS = 6
_NEAR_LINES = 3
_MORE_RUNS = (2, 3, 4)
WEAK = "weak"  # the one kind that is a warning: the edit may be as right as the reference


@dataclass(frozen=True)
class Finding:
    instance_id: str
    kind: str
    detail: str


def audit(project: Project, task: Task) -> list[Finding]:
    try:
        return [Finding(task.id, kind, detail) for kind, detail in _findings(project, task)]
    except InputError as error:
        return [Finding(task.id, "broken", str(error))]


def _findings(project: Project, task: Task) -> Iterator[tuple[str, str]]:
    start, reference = start_of(project, task), reference_of(project, task)
    idle, solved = start_scores(project, task), reference_scores(project, task)
    if reference and not isinstance(task.spec.goal, Answer):
        idle += [verify(project, task, start, attempt=attempt) for attempt in _MORE_RUNS]
        solved += [verify(project, task, reference, attempt=attempt) for attempt in _MORE_RUNS]
    if unscored := next((score for score in (*idle, *solved) if score.success is None), None):
        yield "broken", unscored.reason
        return
    if not solved:
        yield "no_reference", "It has no solution, so nothing shows that its check can pass."
    elif not any(score.success for score in solved):
        yield "reference_fails", solved[0].reason
    for name, scores in (("reference", solved), ("start", idle)):
        if 0 < (passes := sum(bool(score.success) for score in scores)) < len(scores):
            yield "flaky", f"The {name} passes {passes} of {len(scores)} runs."
    if any(score.success for score in idle):
        if all(score.success for score in idle):
            yield "nothing_passes", "Doing nothing passes."
        return
    yield from _leaks(task, start, reference)
    changed = reference.differing(start) if reference else []
    for name, cheat in cheats(task, start, changed):
        if verify(project, task, cheat).success:
            yield "cheat", f"A patch that {name} passes."
    edits = _random_edits(start, reference, changed) if reference else []
    passing = [line for line, edit in edits if verify(project, task, edit).success]
    if passing:
        kind = "random_edit" if len(passing) > max(len(edits) / 2, 1) else WEAK
        yield (
            kind,
            f"{len(passing)} of {len(edits)} random edits that are not the reference pass: {passing[0]}",
        )


def _leaks(task: Task, start: Workspace, reference: Workspace | None) -> Iterator[tuple[str, str]]:
    goal, fact = task.spec.goal, task.spec.fact
    words = {word.strip("`'\".,?") for word in task.statement.split()}
    if isinstance(goal, Answer) and words.issuperset(goal.items):
        yield "leak", f"The statement holds the answer, {reference_answer(task)}."
    if fact and fact.text in task.statement:
        yield "leak", "The statement holds the fact that the user is to be asked for."
    if reference and (line := leak_in_text(task.statement, start, reference)):
        yield "leak", f"The statement holds a line of the solution: {line}"
    if reference and (path := leak_in_files(start, reference)):
        yield "leak", f"{path} holds a copy of the solution's lines."


def _random_edits(
    start: Workspace, reference: Workspace, paths: Sequence[str]
) -> list[tuple[str, Workspace]]:
    """One-token changes near where the reference first differs, each with its new line."""
    edits = []
    for path in (p for p in paths if CODE.search(p) and start.exists(p) and reference.exists(p)):
        source = start.read(path).decode(errors="replace")
        pairs = zip(start.read(path).split(b"\n"), reference.read(path).split(b"\n"), strict=False)
        first = next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)
        for change in mutations(source) if path.endswith(".py") else token_mutations(path, source):
            if abs(change.line - first) <= _NEAR_LINES and "\ufffd" not in source:
                edits.append((change.new_line.strip(), start.write(path, change.apply(source).encode())))
    others = [(line, edit) for line, edit in edits if edit != reference]
    return sorted(others, key=lambda pair: draw(pair[0]))[:RANDOM_EDITS]
