"""What every command that plays tasks does first."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import httpx

from huerto.agents.arena import Arena
from huerto.api.wiring import key_in
from huerto.envs.nesting import replay
from huerto.errors import InputError
from huerto.policies.endpoint import EndpointPolicy
from huerto.rigger.case import Proposer
from huerto.rigger.proposers import ModelProposer, search
from huerto.settings import HarnessSettings, ProposerSettings
from huerto.tasks.wrappers import has_world, links
from huerto.types import Chain, Stage, Task
from huerto.worlds import WorldFault, Worlds

_PROBED = 8  # tasks whose solutions are measured
_LONGEST = 500  # turns


async def fitted(arena: Arena, settings: HarnessSettings, tasks: Sequence[Task]) -> Arena:
    """Refuses a stage that does not work, and gives a long environment the turns that it needs."""
    harness = arena.harness
    if harness.agent and (other := next((t for t in tasks if t.spec.world or t.spec.wrappers), None)):
        raise InputError(f"--agent works on plain repositories, and {other.id} is not in one. Leave it out.")
    tasks = [task for task in tasks if not is_real(arena, task)]
    for task in tasks:
        if any(isinstance(each, Stage) for each in task.spec.wrappers):
            with suppress(WorldFault):
                await replay(arena.world(task), 0)
    needed = 0
    long = [
        task for task in tasks if has_world(task) or any(isinstance(w, Chain) for w in task.spec.wrappers)
    ]
    for task in long[:_PROBED] if settings.max_turns is None else ():
        with suppress(WorldFault):
            needed = max(needed, len(win.moves) if (win := await replay(arena.world(task), _LONGEST)) else 0)
    if 3 * needed <= 2 * harness.max_turns:
        return arena
    arena.projects.progress.say(f"A solution takes {needed} turns, so --max-turns is {2 * needed}.")
    return replace(arena, harness=replace(harness, max_turns=2 * needed))


def is_real(arena: Arena, task: Task) -> bool:
    worlds = Worlds.of(arena.projects)
    return any(link.spec.world and worlds.about(link.spec.world).real for link in links(task))


@asynccontextmanager
async def open_proposer(settings: ProposerSettings) -> AsyncIterator[Proposer]:
    key = key_in(settings.proposer_key_env, "--proposer-key-env")
    if not settings.proposer:
        yield search
        return
    async with httpx.AsyncClient() as client:
        yield ModelProposer(EndpointPolicy(client, settings.proposer, "native", key))
