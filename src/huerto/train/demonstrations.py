"""Reference fixes, played through the real harness by a script that uses only what it is shown."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from huerto.agent.arena import Arena
from huerto.chat.template import Chat
from huerto.envs.fixes import FINISH, TEST, UNDO, is_shown, random_fixes, reference_fixes
from huerto.policies.scripted import ScriptedPolicy
from huerto.tools.testing import PASSED
from huerto.types import Call, Episode, Message, Offer, Task

@dataclass(frozen=True)
class Demonstration:
    episode: Episode
    wrong_turns: frozenset[int]  # there to be recovered from, not to be copied


async def demonstrate(arena: Arena, chat: Chat, task: Task, wrong_tries: int, label: str) -> Demonstration | None:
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
            return [Call("read", {"path": path, "part": name}) for path, name in dict.fromkeys(leads)] or [FINISH]
        back = [UNDO] if wrong_turns else []
        if len(wrong_turns) < wrong_tries and (function := fixes[0].function):
            changes = random_fixes(desk, fixes[0].path, function)
            if options := [f for f in changes if f not in tried and is_shown(f, offer)]:
                tried.add(wrong := dice.choice(options))
                wrong_turns.add(len(turns))
                return [*back, wrong.call, TEST]
        return [*back, *(fix.call for fix in fixes), TEST]

    [episode] = await arena.play(ScriptedPolicy(script, chat), task, 1, label)
    clean = not any(m.role == "tool" and m.text.startswith("error:") for m in episode.messages)
    if not (episode.success and clean) or len(episode.turns) - 2 in wrong_turns:
        return None
    return Demonstration(episode, frozenset(wrong_turns))
