"""Wrong calls that look like a right one, to offer beside it or to play first."""

import re
from collections.abc import Iterator
from itertools import chain

from huerto.envs.fixes import random_fixes
from huerto.rigger.case import Case
from huerto.rigger.diagnosis import made
from huerto.tools.desk import Desk
from huerto.types import Call


def rivals(case: Case, right: Call) -> list[Call]:
    """The policy's own mistakes, and near misses. An edit that differs where the choice lies is first."""
    failures = [episode for trial in case.trials for episode in trial.failures]
    found = [
        *made(failures, right.name),
        *(_edits(case, right) if right.name == "edit" else _moves(case, right)),
    ]
    if right.name == "edit":
        old, new = right.arguments["old"], right.arguments["new"]
        at = _shared(old, new)
        found = [call for call in found if call.arguments["old"] == old != call.arguments["new"]]
        found = [call for call in found if call.arguments["path"] == right.arguments["path"]]
        found.sort(key=lambda call: abs(_shared(call.arguments["new"], new) - at))
    return [call for call in dict.fromkeys(found) if call != right]


def other_bugs(case: Case) -> list[Call]:
    """One-token changes of the task's own function, so never of a held-out one."""
    fixes = [fix for fix in case.arena.fixes(case.task) if fix.function]
    if not fixes or not fixes[0].function:
        return []
    changes = random_fixes(case.arena.env(case.task).desk, fixes[0].path, fixes[0].function)
    return [change.call for change in changes if change not in fixes]


def _shared(a: str, b: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(a, b, strict=False)) if len({*pair}) > 1), min(len(a), len(b))
    )


def _edits(case: Case, right: Call) -> Iterator[Call]:
    """Changes of the broken line, and of the right one."""
    yield from other_bugs(case)
    fix = next((fix for fix in case.arena.fixes(case.task) if fix.call == right), None)
    if fix and fix.function and (reference := case.arena.reference(case.task)):
        for change in random_fixes(Desk(reference), fix.path, fix.function):
            if change.old == fix.new:
                yield Call("edit", {**right.arguments, "new": change.new})


def _moves(case: Case, right: Call) -> Iterator[Call]:
    """The win's other moves, and this one with a number or the order of its words changed."""
    yield from (call for call in chain(*case.win.moves if case.win else ()) if call.name == right.name)
    for name, value in list(right.arguments.items())[-1:]:
        for change in (1, -1, 2, -2, 10):
            if isinstance(value, int) and not isinstance(value, bool):
                yield Call(right.name, {**right.arguments, name: value + change})
            elif isinstance(value, str) and (number := re.search(r"\d{1,15}(?=\D*$)", value)):
                text = f"{value[: number.start()]}{int(number[0]) + change}{value[number.end() :]}"
                yield Call(right.name, {**right.arguments, name: text})
        if isinstance(value, str):
            yield Call(right.name, {**right.arguments, name: " ".join(value.split()[::-1])})
            yield Call(right.name, {**right.arguments, name: value[::-1]})
