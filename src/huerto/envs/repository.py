"""A repository with a request: a repair task in training, or the user's own in `huerto agent`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, repeat

from huerto.envs.fixes import FINISH, TEST, editable_reference, is_shown, reference_fixes
from huerto.envs.review import review
from huerto.sandbox import Workspace
from huerto.tasks import verify
from huerto.tools.desk import Desk, Reply, Room
from huerto.tools.guides import guide
from huerto.tools.paths import paths_in
from huerto.tools.toolbox import run_calls
from huerto.types import Answer, Call, Change, Message, Offer, Score, Step, Task


class RepositoryEnv:
    def __init__(
        self, room: Room, verifier: Callable[[Workspace, str], Score] | None = None, task: Task | None = None
    ) -> None:
        self.desk = Desk(room.start)
        self.room = self._first_room = room
        self._task = task
        self._tools = tuple(tool.spec for tool in room.tools.values())
        self._verifier = verifier
        self._is_blind = True  # no call has been made yet

    @classmethod
    def for_task(cls, task: Task, room: Room, *, lint: bool = True) -> RepositoryEnv:
        def judge(workspace: Workspace, answer: str) -> Score:
            if (score := verify(room.project, task, workspace, answer)).success is None:
                return score
            change = review(room.project, task, workspace, answer, lint=lint and score.success)
            return replace(score, change=change)

        return cls(room, judge, task)

    async def reset(self) -> str:
        self.room = self._first_room
        self.desk, self._is_blind = Desk(self.room.start), True
        return self.room.request

    async def step(self, calls: Sequence[Call]) -> Step:
        last = next((i for i, call in enumerate(calls) if call.name == "finish" and not call.error), None)
        replies, self.desk = await run_calls(
            self.room, self.desk, calls[: None if last is None else last + 1]
        )
        self._is_blind = False
        unrun = Reply("not run", refused=True, state=replies[-1].state if replies else "")
        results = tuple(
            Message("tool", r.text, (call,), refused=r.refused, state=r.state, passed=r.passed)
            for call, r in zip(calls, chain(replies, repeat(unrun)), strict=False)
        )
        return Step(results, done=last is not None)

    def offer(self) -> Offer:
        room, desk = self.room, self.desk
        guides = (guide(room.start, folder, room.max_guide_chars) for folder in ("", *sorted(desk.guided)))
        text, closed = "\n".join(guides).strip(), ["undo"] * (desk.before_edit is None)
        # Before any look, an edit could only create a file, whose name it would have to guess.
        closed += ["edit"] * (self._is_blind and not {"ls", "test", "terminal"}.isdisjoint(room.tools))
        paths = dict.fromkeys((*paths_in(f"{text}\n{room.request}"), *desk.paths))
        return Offer(self._tools, desk.excerpts(), tuple(closed), text, paths=tuple(paths))

    async def solution(self) -> Sequence[Call] | None:
        room, task = self.room, self._task
        if task and isinstance(task.spec.goal, Answer):
            return [Call("finish", {"summary": ", ".join(task.spec.goal.items)})]
        if not task or not (reference := editable_reference(room.project, task)):
            return None
        if not (fixes := list(reference_fixes(self.desk.workspace, reference))):
            return [FINISH]
        if self._is_blind:
            return [TEST]
        # An edit is made at the place last shown.
        unseen = [fix for fix in fixes if not is_shown(fix, self.offer())]
        reads = [Call("read", {"path": f.path, "part": f.function.name}) for f in unseen if f.function]
        return [*reads, *(fix.call for fix in fixes), TEST]

    def settle(self, *, shown: bool) -> None:
        self.room = replace(self.room, start=self.desk.workspace)
        self.desk = replace(self.desk, before_edit=None) if shown else Desk(self.desk.workspace)
        self._is_blind = not shown

    def hand_in(self, workspace: Workspace, answer: str) -> None:
        """The work of a program that has tools of its own."""
        self.desk = Desk(workspace, answer=answer)

    def fork(self) -> RepositoryEnv:
        return copy(self)

    async def score(self) -> Score:
        if self._verifier is None:
            return Score.unscored("the request has no verifier")
        score = await asyncio.to_thread(self._verifier, self.desk.workspace, self.desk.answer)
        if score.change and self.room is not self._first_room and self.desk.workspace == self.room.start:
            return replace(score, change=Change(is_answer=score.change.is_answer))  # a stage's is no try
        return score

    async def close(self) -> None:
        """A workspace is a value, and holds nothing to release."""

    def patch(self) -> str:
        """The agent's changes, as a diff."""
        return self.desk.workspace.diff(self.room.start)
