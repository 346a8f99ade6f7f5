"""The baseline with no model: random one-token edits, in the same harness and with as many test runs."""

import random
from collections.abc import Sequence

from huerto.agents.arena import Arena
from huerto.envs.fixes import FINISH, TEST, UNDO, is_shown, random_fixes
from huerto.policies.scripted import ScriptedPolicy
from huerto.tools.symbols import function_at
from huerto.tools.testing import LIKELIEST, PASSED
from huerto.types import Call, Message, Offer, Task


def guesser(arena: Arena, task: Task, seed: int) -> ScriptedPolicy:
    """Tries the task maker's own operators on the function that `test` shows, likeliest lines first.

    One of them undoes the bug, and none is tried twice, so this is a strong baseline on a short function.
    """
    desk = arena.env(task).desk
    guesses: list[Call] = []

    def script(messages: Sequence[Message], offer: Offer) -> list[Call]:
        tries = sum(message.role == "assistant" for message in messages) - 1
        if tries < 0:
            return [TEST]
        if tries == 0 and offer.shown:
            path = offer.shown[0].path
            if function := function_at(desk.text(path), offer.shown[0].line - 1):
                fixes = [fix for fix in random_fixes(desk, path, function) if is_shown(fix, offer)]
                random.Random(f"{seed}/{task.id}").shuffle(fixes)
                quoted = messages[-1].text.partition(LIKELIEST)[2].split("\n")
                fixes.sort(key=lambda fix: fix.old not in quoted)
                guesses.extend(fix.call for fix in fixes)
        if messages[-1].text == PASSED or tries >= len(guesses):
            return [FINISH]
        return [*[UNDO] * (tries > 0), guesses[tries], TEST]

    return ScriptedPolicy(script)
