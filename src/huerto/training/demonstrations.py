"""Reference fixes, played through the real harness by a script that uses only what it is shown."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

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
    wrong_calls: list[Call] = []
    pending: list[Call] = []

    def script(messages: Sequence[Message], offer: Offer) -> list[Call]:
        last = next((message.calls for message in reversed(messages) if message.turn), None)
        if last is None:
            return [TEST]
        if messages[-1].text == PASSED or _makes(last, fixes[0].call):
            return [FINISH]
        if offer.can_undo:
            return [UNDO]
        if unseen := [fix for fix in fixes if not is_shown(fix, offer)]:
            named = [(fix.path, fix.function.name) for fix in unseen if fix.function]
            leads = [(path, name) for path, name in named if f"Or {name} in {path}" in messages[-1].text]
            return [Call("read", {"path": path, "part": name}) for path, name in dict.fromkeys(leads)] or [
                FINISH
            ]
        if len(wrong_calls) < wrong_tries and (function := fixes[0].function):
            changes = (f for f in random_fixes(desk, fixes[0].path, function) if is_shown(f, offer))
            if options := [f.call for f in changes if f.call not in (fixes[0].call, *wrong_calls)]:
                wrong_calls.append(dice.choice(options))
                return [wrong_calls[-1], TEST]
        return [*(fix.call for fix in fixes), TEST]

    def paced(messages: Sequence[Message], offer: Offer) -> list[Call]:
        """Some templates take one call a turn."""
        pending[:] = pending or script(messages, offer)
        return [pending.pop(0) for _ in pending[: chat.max_calls]]

    [episode] = await arena.play(ScriptedPolicy(paced, chat), task, 1, label)
    wrong = {n for n, turn in enumerate(episode.turns) for call in wrong_calls if _makes(turn.calls, call)}
    clean = not any(message.refused for message in episode.messages)
    edits = [n for n, turn in enumerate(episode.turns) if any(call.name == "edit" for call in turn.calls)]
    if not (episode.success and clean) or wrong & set(edits[-1:]):
        return None
    return Demonstration(episode, frozenset(wrong))


def correct(episode: Episode, fixes: Sequence[Fix], chat: Chat) -> list[Turn]:
    """For each try that failed, the turn that should have been taken there, if its fault had been shown."""
    starts = [index for index, message in enumerate(episode.messages) if message.turn]
    specs = [tool.spec for tool in TOOLS.values()]
    turns = []
    for each in tries(episode) if fixes else ():
        seen = [message for message in episode.messages[: starts[each.turn]] if message.role == "tool"]
        if (each.stayed and episode.success) or any(message.calls[0].name == "terminal" for message in seen):
            continue
        if seen and seen[-1].text == PASSED:
            calls = [FINISH]
        elif each.edits_before == 1 and not any(_makes(m.calls, fix.call) for m in seen for fix in fixes):
            calls = [UNDO]
        elif not each.edits_before and all(any(fix.old in message.text for message in seen) for fix in fixes):
            calls = [*(fix.call for fix in fixes), TEST]
        else:
            continue
        turns.append(Turn("", context=episode.turns[each.turn].context, ids=chat.write(calls, specs)))
    return list(dict.fromkeys(turns))


def habits(episode: Episode) -> list[Turn]:
    """Its first undo of a failed try, and the finish of a success. Taught only edits, a policy loses both."""
    after_failure = (now.turn for before, now in pairwise(episode.messages) if before.text != PASSED)
    undos = [turn for turn in after_failure if turn and turn.only_calls("undo")]
    last = episode.turns[-1:] if episode.success and episode.turns[-1].only_calls("finish") else ()
    return [*undos[:1], *last]


def _makes(calls: Sequence[Call], edit: Call) -> bool:
    return any(call.arguments == edit.arguments for call in calls)
