"""What every command that plays tasks does first."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.programs import refuse_beyond_a_program
from huerto.api.wiring import open_endpoint
from huerto.envs.nesting import replay
from huerto.errors import passing_over_faults
from huerto.rigger.case import Proposer, unrigged
from huerto.rigger.proposers import ModelProposer, search
from huerto.settings import HarnessSettings, ProposerSettings
from huerto.tasks.wrappers import has_world, links, worlds_in
from huerto.types import Task
from huerto.worlds import Worlds

_PROBED = 8  # tasks whose solutions are measured
_LONGEST = 500  # turns


async def fitted(arena: Arena, settings: HarnessSettings, tasks: Sequence[Task]) -> Arena:
    """Refuses a wrapper that does not fit, and gives a long environment the turns that it needs."""
    harness = arena.harness
    refuse_beyond_a_program(bool(harness.agent), tasks)
    tasks = [task for task in tasks if not is_real(arena, task)]
    for link in (link for task in tasks for link in links(task) if link.spec.wrappers):
        env = arena.world(link)
        with passing_over_faults():
            try:
                await env.reset()
            finally:
                await env.close()
    needed = 0
    plain = (
        unrigged(task)[0] for task in tasks
    )  # so that a rigged task has the turns that it was tried with
    long = [task for task in plain if has_world(task) or len(list(links(task))) > 1]
    for task in long[:_PROBED] if settings.max_turns is None else ():
        with passing_over_faults():
            needed = max(needed, len(win.moves) if (win := await replay(arena.world(task), _LONGEST)) else 0)
    is_chosen = harness.max_turns != Harness.for_syntax(harness.syntax).max_turns  # by the policy's run
    if needed * (1 if is_chosen else 1.5) <= harness.max_turns:
        return arena
    arena.projects.progress.say(f"A solution takes {needed} turns, so --max-turns is {2 * needed}.")
    return replace(arena, harness=replace(harness, max_turns=2 * needed))


def is_real(arena: Arena, task: Task) -> bool:
    worlds = Worlds.of(arena.projects)
    return any(worlds.about(world).real for world in worlds_in(task))


@asynccontextmanager
async def open_proposer(settings: ProposerSettings) -> AsyncIterator[Proposer]:
    async with open_endpoint(settings.proposer, settings.proposer_key_env, "--proposer-key-env") as model:
        yield ModelProposer(model) if model else search
