"""Opens the user's own agent program, if one is named."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from huerto.agents.arena import Player
from huerto.errors import InputError
from huerto.settings import ProgramSettings
from huerto.types import Task

_FOR_EACH_CORE = 4  # a program mostly waits for the model


@asynccontextmanager
async def open_program(
    settings: ProgramSettings, on_start: Callable[[], None] | None = None
) -> AsyncIterator[Player | None]:
    if not settings.agent:
        yield None
        return
    from huerto.gateway.command import Command
    from huerto.gateway.programs import Program  # brings torch

    command = Command.of(settings.agent, settings.agent_path)
    at_once = settings.agent_jobs or _FOR_EACH_CORE * len(os.sched_getaffinity(0))
    program = Program(command, settings.agent_timeout, at_once, on_start)
    async with program.opened():
        yield program.play


def refuse_beyond_a_program(has_program: bool, tasks: Sequence[Task]) -> None:
    if has_program and (other := next((t for t in tasks if t.spec.world or t.spec.wrappers), None)):
        raise InputError(f"--agent works on plain repositories, and {other.id} is not in one. Leave it out.")
