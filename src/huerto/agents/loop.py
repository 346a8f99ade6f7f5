"""The one agent loop. Training, evaluation and `huerto agent` all run it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from huerto.agents.harness import Harness
from huerto.errors import ContextFull, HuertoError, InputError
from huerto.tools.toolbox import TOOLS
from huerto.types import Env, Episode, Message, Policy, Score, Turn


async def run_episode(
    policy: Policy,
    env: Env,
    harness: Harness,
    *,
    id: str = "episode",
    group: str = "",
    task: str | None = None,
    watch: Callable[[Message], None] | None = None,
) -> Episode:
    """Play one episode and score it. Its `id` seeds its sampling. If huerto itself fails, it is unscored."""
    messages: list[Message] = []
    context: list[Message] = []  # those that the policy still sees
    seeds = random.Random(id)

    def say(message: Message) -> None:
        messages.append(message)
        context.append(message)
        if watch:
            watch(message)

    async def next_turn() -> Turn:
        offer = env.offer()
        for _ in range(1 + harness.max_redraws * (harness.temperature > 0)):
            turn = await policy.act(context, offer, harness.sampling(seeds.getrandbits(63)))
            if not _is_futile(turn, messages):
                break
        return turn

    async def play() -> str:
        stuck_turns = 0
        earlier: list[tuple[Message, ...]] = []
        say(Message("system", harness.system_prompt))
        say(Message("user", await env.reset()))
        for _ in range(harness.max_turns):
            try:
                turn = await next_turn()
            except ContextFull:
                return "context full"
            calls = turn.calls
            if turn.cut_off:
                calls = tuple(replace(call, error="the reply was cut off; write less") for call in calls)
            say(Message("assistant", turn.text, calls, turn))
            step = await env.step(calls)
            for result in step.results:
                say(result)
            if step.done:
                return "finished"
            if turn.only_calls("undo") and not step.results[0].refused:
                if harness.rewind:
                    del context[_start_of_undone(context) :]
                continue
            stuck = not calls or step.results in earlier or any(result.refused for result in step.results)
            earlier.append(step.results)
            stuck_turns = stuck_turns + 1 if stuck else 0
            if stuck_turns == harness.max_stuck_turns:
                return "stuck"
            if not calls:
                say(Message("user", harness.reminder))
        return "turn limit"

    with policy.seat():
        try:
            ended, score = await play(), await env.score()
        except InputError:
            raise
        except HuertoError as error:
            ended, score = "error", Score.unscored(str(error))
        finally:
            await env.close()
    return Episode(id, group, harness.fingerprint, tuple(messages), task, score=score, ended=ended)


def _start_of_undone(context: Sequence[Message]) -> int:
    """Where the turn before the last begins, if the last took back all that it did. Otherwise the end."""
    start = [index for index, message in enumerate(context) if message.turn][-2]
    ran = [m.calls[0].name for m in context[start:] if m.role == "tool" and not m.refused]
    return start if [name for name in ran if TOOLS[name].writes] == ["edit", "undo"] else len(context)


def _is_futile(turn: Turn, messages: Sequence[Message]) -> bool:
    """Whether it asks for an edit that changes nothing, or for one that it has asked for before."""
    earlier = [call.arguments for message in messages for call in message.calls]
    edits = [call.arguments for call in turn.calls if call.name == "edit" and not call.error]
    return any(edit["old"] == edit["new"] or edit in earlier for edit in edits)
