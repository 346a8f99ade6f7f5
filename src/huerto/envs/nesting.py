"""Puts a task's wrappers around its environment, and replays a way to win it."""

from collections.abc import Callable
from dataclasses import dataclass

from huerto.chat.calls import checked
from huerto.envs.chain import Chained
from huerto.envs.contract import Contracted
from huerto.envs.rules import Rule, RunHook
from huerto.envs.stage import Staged
from huerto.errors import HuertoError
from huerto.tasks.wrappers import bare
from huerto.types import Call, Chain, Moves, Riggable, Stage, Task


def nested(task: Task, plain: Callable[[Task], Riggable], run_hook: RunHook) -> Riggable:
    env = plain(bare(task))
    for wrapper in task.spec.wrappers:
        if isinstance(wrapper, Stage):
            env = Staged(env, wrapper, task.id)
        elif isinstance(wrapper, Chain):
            env = Chained([env, *(nested(link, plain, run_hook) for link in wrapper.then)])
        else:
            env = Contracted(env, Rule(wrapper, run_hook), task.id)
    return env


@dataclass(frozen=True)
class Win:
    moves: Moves
    observations: tuple[str, ...]  # the request first


async def replay(env: Riggable, max_turns: int, recorded: Moves | None = None) -> Win | None:
    """Plays the recorded moves, or else the solution. None unless the verifier calls that a win."""
    try:
        moves, seen = list[tuple[Call, ...]](), [await env.reset()]
        for number in range(min(max_turns, len(recorded)) if recorded else max_turns):
            if (calls := recorded[number] if recorded else await env.solution()) is None:
                break
            step = await env.step([checked(call, env.offer().tools) for call in calls])
            moves.append(tuple(calls))
            seen += [result.text for result in step.results]
            if step.done:
                break
        if (score := await env.score()).success is None:
            raise HuertoError(score.reason)
    finally:
        await env.close()
    return Win(tuple(moves), tuple(seen)) if score.success else None
