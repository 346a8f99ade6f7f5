"""The bed in which a repository's code is broken. Its own tests stay the verifier."""

import ast
import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from huerto.agents.arena import Arena
from huerto.chat.wire import call_words
from huerto.designer import briefs
from huerto.designer.design import BUG, Design
from huerto.designer.drafting import Commission, refused
from huerto.designer.garden import Garden
from huerto.designer.guessing import upper_rate
from huerto.evals.guessing import guesser
from huerto.jobs import together
from huerto.sandbox import Workspace
from huerto.tasks import project_of
from huerto.tasks.mutate import outermost
from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.stock import Stock, digest
from huerto.tasks.targets import Target
from huerto.tasks.wrappers import in_words, repositories
from huerto.tools.desk import Desk, ToolError, View
from huerto.tools.editing import edit
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Offer, Stage, Task

_MAX_LINES, _MAX_SMALL_LINES = 200, 16
_GUESSES = 8
_REPAIR_TURNS = 3  # test, edit and finish
_NOT_CAUGHT = {
    "unfit": ("uncaught", "No test fails each time because of it, or they cannot run. Change a result."),
    "hung": ("timeout", "The tests hang or take too long. Leave no endless loop."),
}


@dataclass(frozen=True)
class Bugs:
    garden: Garden
    arena: Arena
    tasks: Sequence[Task]  # of every split, and of earlier suites too
    is_small: bool
    skills: Sequence[str] = (BUG,)
    plays: int = 4

    @cached_property
    def targets(self) -> dict[str, Target]:
        """The tested training functions, whether or not they have a task. A copy of another one is none."""
        tasks = repositories(self.tasks)
        places = {(t.spec.repo, t.spec.setup): t for t in tasks if t.split == "train" and not t.spec.goal}
        stock = Stock([project_of(self.arena.projects, task) for task in places.values()], 0)
        splits = stock.splits | {task.cluster: task.split for task in tasks if task.split == "train"}
        # A task from elsewhere may name no function, and then its fix does.
        touched = {
            (fix.path, fix.function.name)
            for task in tasks
            if task.split != "train"
            for fix in self.arena.fixes(task)
            if fix.function
        }
        splits |= {task.cluster: task.split for task in tasks if task.split != "train"}
        closed = {
            target.code
            for target in stock.functions
            if splits[target.cluster] != "train" or (target.path, target.function) in touched
        }
        most = _MAX_SMALL_LINES if self.is_small else _MAX_LINES
        return {t.cluster: t for t in stock.targets if t.code not in closed and 0 < len(t.body) <= most}

    def commission(self, skill: str, ask: Callable[[str], str], dice: random.Random, near: str) -> Commission:
        return self.breaking(self.targets.get(near) or dice.choice(list(self.targets.values())), ask)

    def breaking(self, target: Target, ask: Callable[[str], str]) -> Commission:
        desk = Desk(Workspace(target.project.base), (View(target.path, target.body),))
        guide, [body] = briefs.guide(BUG, is_small=self.is_small), desk.excerpts()
        offer = Offer((TOOLS["edit"].spec,), (body,), guide=guide, is_one_call=self.is_small, is_world=True)
        subject = f"{target.path}\n{target.lines[target.node.lineno - 1].rstrip()}\n{body.text}"
        return Commission(
            BUG, ask(subject), offer, (f"in {target.cluster}",), partial(self._judge, target, desk)
        )

    def task(self, design: Design, seed: int) -> Task:
        assert design.bug
        return design.bug

    async def _judge(self, target: Target, desk: Desk, blank: Design, calls: Sequence[Call]) -> Design:
        stage = Stage((tuple(Call(call.name, call.arguments) for call in calls),), shown=False)
        design = replace(blank, text="\n".join(map(call_words, calls)))
        start, room = desk.workspace, self.arena.room("", target.project, desk.workspace, str)
        try:
            for call in calls:
                desk = edit(room, desk, **call.arguments).desk or desk
            before, after = (_parts(each, target) for each in (start, desk.workspace))
        except ToolError as error:
            return refused(design, "malformed", str(error))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return refused(design, "load", f"It is no longer Python: {error}.")
        if before[0] != after[0] or [*desk.workspace.differing(start)] not in ([], [target.path]):
            return refused(design, "outside", f"It changes more than {target.function}. Stay inside it.")
        if before == after:
            return refused(design, *_NOT_CAUGHT["unfit"])
        design = replace(design, behaviour=digest(target.cluster, after[1]), horizon=_REPAIR_TURNS)
        found = await asyncio.to_thread(_proved, target, desk.workspace, design, in_words(stage))
        if isinstance(found, str):
            return refused(design, *_NOT_CAUGHT[found])
        design = replace(design, bug=found, chance=await self._chance(found))
        if self.garden.twin_of(design.behaviour) or found.spec.patch in self._patches:
            return refused(
                replace(design, bug=None), "duplicate", "There is a task with this bug. Write another."
            )
        self.garden.add([design])
        return design

    async def _chance(self, task: Task) -> float:
        """Of random edits, with a standard error added."""
        groups = await together(
            self.arena.play(guesser(self.arena, task, seed), task, 1, "chance") for seed in range(_GUESSES)
        )
        return upper_rate(sum(bool(episode.success) for [episode] in groups), _GUESSES)

    @cached_property
    def _patches(self) -> set[str]:
        return {task.spec.patch for task in self.tasks}


def _parts(workspace: Workspace, target: Target) -> tuple[str, str]:
    """The file without the function, and the function, whatever their layout."""
    tree = ast.parse(workspace.read(target.path))
    own = [ast.dump(node) for name, node in outermost(tree) if name == target.function][-1:] or ["?"]
    return ast.dump(tree).replace(own[0], ""), own[0]


def _proved(target: Target, broken: Workspace, design: Design, stage: str) -> Task | str:
    """The edits become the task's patch, so it is graded and corrected like any other."""
    if not target.stays_quick(broken):
        return "hung"
    if not isinstance(catch := caught(target.suite, broken, target.tests, target.reach.__getitem__), Catch):
        return catch
    spec, lineage = catch.spec(target.project), (*design.lineage, stage)
    task = Task(design.id, catch.statement, spec, "train", target.cluster, "designed", lineage)
    return task if is_proved(target.project, task, start_failed=True) else "unfit"
