"""The baseline with no model: random one-token edits, in the same harness and with as many test runs."""

import random
from collections.abc import Sequence

from huerto.agents.arena import Arena
from huerto.envs.fixes import FINISH, TEST, UNDO, is_shown, random_fixes
from huerto.errors import InputError
from huerto.policies.scripted import ScriptedPolicy
from huerto.tasks.wrappers import has_world
from huerto.tools.desk import Desk
from huerto.tools.symbols import function_at
from huerto.tools.testing import LIKELIEST, PASSED
from huerto.types import Call, Message, Offer, Task

GUESSER = "random-edits"


def guesser(arena: Arena, task: Task, seed: int) -> ScriptedPolicy:
    """Tries the task maker's own operators on the function that `test` shows, likeliest lines first.

    One of them undoes the bug, and none is tried twice, so this is a strong baseline on a short function.
    """
    if has_world(task):
        raise InputError(
            f"{GUESSER} plays in repositories, and {task.id} is not in one. Name another policy."
        )
    desk = arena.env(task).desk
    guesses: list[Call] | None = None

    def script(messages: Sequence[Message], offer: Offer) -> list[Call] | str:
        nonlocal guesses
        if offer.prose:
            return "I am guessing."
        tools = {tool.name for tool in offer.tools}
        stop: list[Call] | str = [FINISH] if "finish" in tools else "I stop here."
        if not {"test", "edit"} <= tools:
            return stop
        if guesses is None and messages[-1].role == "user":
            return [TEST]
        if guesses is None:
            guesses = _guesses(desk, offer, messages[-1].text, random.Random(f"{seed}/{task.id}"))
        if messages[-1].text == PASSED or not guesses:
            return stop
        if "undo" in offer.closed:
            return [guesses.pop(0), TEST]
        return [UNDO] if "undo" in tools else stop

    return ScriptedPolicy(script)


def _guesses(desk: Desk, offer: Offer, report: str, dice: random.Random) -> list[Call]:
    first = next(iter(offer.shown), None)
    if first is None or (function := function_at(desk.text(first.path), first.line - 1)) is None:
        return []
    fixes = [fix for fix in random_fixes(desk, first.path, function) if is_shown(fix, offer)]
    dice.shuffle(fixes)
    quoted = report.partition(LIKELIEST)[2].split("\n")
    return [fix.call for fix in sorted(fixes, key=lambda fix: fix.old not in quoted)]
