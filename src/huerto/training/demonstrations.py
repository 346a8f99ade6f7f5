"""Reference fixes, played through the real harness by a script that uses only what it is shown."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from huerto.agents.arena import Arena
from huerto.chat.template import Chat
from huerto.envs.fixes import FINISH, TEST, UNDO, Fix, is_shown, random_fixes, reference_fixes
from huerto.policies.scripted import ScriptedPolicy
from huerto.rewards import tries
from huerto.tools.testing import PASSED
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Episode, Message, Offer, Task, Turn


@dataclass(frozen=True)
class Demonstration:
    episode: Episode
    wrong_turns: frozenset[int]  # there to be recovered from, not to be copied


async def demonstrate(
    arena: Arena, chat: Chat, task: Task, wrong_tries: int, label: str
) -> Demonstration | None:
    """None if the tools never lead to the fault, or the fix does not pass."""
    desk = arena.env(task).desk
    fixes = list(reference_fixes(desk.workspace))
    if not fixes:
        return None
    dice = random.Random(f"{label}/{task.id}")
    wrong_turns: set[int] = set()
    tried = {fixes[0]}

    def script(messages: Sequence[Message], offer: Offer) -> list[Call]:
        turns = [message.calls for message in messages if message.role == "assistant"]
        if not turns:
            return [TEST]
        if messages[-1].text == PASSED or fixes[0].call.arguments in [c.arguments for c in turns[-1]]:
            return [FINISH]
        if not wrong_turns and (unseen := [fix for fix in fixes if not is_shown(fix, offer)]):
            named = [(fix.path, fix.function.name) for fix in unseen if fix.function]
            leads = [(path, name) for path, name in named if f"Or {name} in {path}" in messages[-1].text]
            return [Call("read", {"path": path, "part": name}) for path, name in dict.fromkeys(leads)] or [
                FINISH
            ]
        back = [UNDO] if wrong_turns else []
        if len(wrong_turns) < wrong_tries and (function := fixes[0].function):
            changes = random_fixes(desk, fixes[0].path, function)
            if options := [f for f in changes if f not in tried and is_shown(f, offer)]:
                tried.add(wrong := dice.choice(options))
                wrong_turns.add(len(turns))
                return [*back, wrong.call, TEST]
        return [*back, *(fix.call for fix in fixes), TEST]

    [episode] = await arena.play(ScriptedPolicy(script, chat), task, 1, label)
    clean = not any(message.refused for message in episode.messages)
    if not (episode.success and clean) or len(episode.turns) - 2 in wrong_turns:
        return None
    return Demonstration(episode, frozenset(wrong_turns))


def correct(episode: Episode, fixes: Sequence[Fix], chat: Chat) -> list[Turn]:
    """For each try that failed, the turn that would have solved the task, if its fault had been shown."""
    starts = [index for index, message in enumerate(episode.messages) if message.turn]
    specs = [tool.spec for tool in TOOLS.values()]
    turns = []
    for each in tries(episode) if fixes else ():
        seen = [message for message in episode.messages[: starts[each.turn]] if message.role == "tool"]
        if (each.stayed and episode.success) or any(message.calls[0].name == "terminal" for message in seen):
            continue
        if each.edits_before <= 1 and all(any(fix.old in message.text for message in seen) for fix in fixes):
            calls = [*[UNDO] * each.edits_before, *(fix.call for fix in fixes), TEST]
            turns.append(Turn("", context=episode.turns[each.turn].context, ids=chat.write(calls, specs)))
    return turns
