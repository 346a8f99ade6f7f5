"""Plays tasks in a harness, many episodes at once."""

from collections.abc import Callable, Coroutine, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.envs.fixes import Fix, editable_reference, reference_fixes
from huerto.envs.nesting import Win, nested, replay
from huerto.envs.repository import RepositoryEnv
from huerto.envs.users import simulated_user
from huerto.jobs import together
from huerto.policies.forked import Forked
from huerto.rewards.scoring import Rewards
from huerto.sandbox import Workspace
from huerto.suite import Project, Projects
from huerto.tasks import project_of, start_of
from huerto.tasks.wrappers import worlds_in
from huerto.tools.desk import Room, Tool
from huerto.tools.toolbox import TOOLS
from huerto.types import Env, Episode, Moves, Policy, Riggable, Task
from huerto.worlds import Worlds

Player = Callable[
    [Policy, RepositoryEnv, Harness, str], Coroutine[Any, Any, Episode]
]  # given the episode's id


@dataclass(frozen=True)
class Arena:
    harness: Harness
    projects: Projects
    user_tools: Mapping[str, Tool] = field(default_factory=dict)  # what carries out the harness's
    rewards: Rewards = field(default_factory=Rewards)
    worlds: Callable[[Task], Env] | None = None  # in place of each task's repository
    program: Player | None = None  # the user's own agent, in place of huerto's loop and tools

    def room(self, request: str, project: Project, start: Workspace, user: Callable[[str], str]) -> Room:
        h, known = self.harness, {**TOOLS, **self.user_tools}
        tools = {spec.name: replace(known[spec.name], spec=spec) for spec in h.specs}
        return Room(
            request, project, start, tools, user, h.max_output_chars, h.max_guide_chars, h.embedding_model
        )

    def env(self, task: Task) -> RepositoryEnv:
        project = project_of(self.projects, task)
        room = self.room(task.statement, project, start_of(project, task), simulated_user(task.spec.fact))
        return RepositoryEnv.for_task(task, room, lint=bool(self.rewards.weights.get("conventions")))

    def world(self, task: Task) -> Riggable:
        """With its wrappers, and whether or not it is a repository."""
        worlds = Worlds.of(self.projects)
        return nested(task, lambda t: worlds.env(t.spec.world) if t.spec.world else self.env(t), worlds.call)

    async def win(self, task: Task, recorded: Moves | None = None) -> Win | None:
        """Its solution, or the recorded moves, if they win within the harness's turns."""
        return await replay(self.world(task), self.harness.max_turns, recorded)

    def reference(self, task: Task) -> Workspace | None:
        return editable_reference(project_of(self.projects, task), task)

    def fixes(self, task: Task) -> list[Fix]:
        if task.spec.world or not (reference := self.reference(task)):
            return []
        return list(reference_fixes(start_of(project_of(self.projects, task), task), reference))

    async def play(self, policy: Policy, task: Task, count: int, label: str) -> list[Episode]:
        """A group of independent episodes. The same label and task draw the same random numbers."""
        env, group = (self.worlds or self.world)(task), f"{label}/{task.id}"
        episodes = await together(
            self._episode(policy, task, env.fork(), f"{group}/{n}") for n in range(count)
        )
        return [self._rewarded(replace(episode, group=group, task=task.id)) for episode in episodes]

    async def fork(self, policy: Policy, task: Task, episode: Episode, turns: int, number: int) -> Episode:
        """Another of its group, which takes its first turns and then goes its own way."""
        env = (self.worlds or self.world)(task)
        forked, id = Forked(policy, episode, turns), f"{episode.group}/{number}"
        played = await run_episode(forked, env, self.harness, id=id, group=episode.group, task=task.id)
        return self._rewarded(replace(played, replayed_turns=forked.replayed))

    async def _episode(self, policy: Policy, task: Task, env: Env, id: str) -> Episode:
        if self.program and self.harness.agent:
            assert isinstance(env, RepositoryEnv)
            return await self.program(policy, env, self.harness, id)
        worlds = worlds_in(task)
        async with Worlds.of(self.projects).admitted(worlds) if worlds else nullcontext():
            return await run_episode(policy, env, self.harness, id=id)

    def _rewarded(self, episode: Episode) -> Episode:
        return self.rewards.score(episode, self.harness.max_turns, self.harness.max_turn_tokens)
