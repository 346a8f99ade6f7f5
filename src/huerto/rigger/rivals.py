"""Wrong calls that look like a right one, to offer beside it or to play first."""

import re
from collections.abc import Iterator
from itertools import chain

from huerto.envs.fixes import random_fixes
from huerto.rigger.case import Case
from huerto.rigger.diagnosis import made
from huerto.types import Call

_TOKEN = re.compile(r"[^\W\d]\w*|\d{1,15}|[-+*/%<>=!&|^]+|\S")
_SIGNS = (*"+-*/%<>&|^()[],.:", "//", "**", "<=", ">=", "==", "!=", "in", "is", "and", "or", "if")
_STEPS = (1, -1, 2, -2, 3, 4, -3, 5, 6, 7, 8, 10, -10, 20, 100)
_MOST_WORDS = 200


def mistakes(case: Case, right: Call) -> list[Call]:
    """The policy's own, where they differ from it in the last argument alone."""
    failures = [episode for trial in case.trials for episode in trial.failures]
    *_, (name, value) = right.arguments.items()
    found = (
        call for call in made(failures, right.name) if {**call.arguments, name: value} == right.arguments
    )
    return [call for call in found if call != right]


def near_misses(case: Case, right: Call) -> list[Call]:
    """With another token at the place that decides. A policy finds some likelier than it, and some less."""
    *_, (name, value) = right.arguments.items()
    if isinstance(value, str):
        others: list[object] = list(_reworded(case, value, str(right.arguments.get("old", ""))))
    else:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        others = [value + step for step in _STEPS] if is_number else [not value] * isinstance(value, bool)
    moves = (call for call in chain(*case.win.moves if case.win else ()) if call.name == right.name != "edit")
    found = dict.fromkeys([*moves, *(Call(right.name, {**right.arguments, name: other}) for other in others)])
    return [call for call in found if call != right]


def other_bugs(case: Case) -> list[Call]:
    """One-token changes of the task's own function, so never of a held-out one."""
    fixes = [fix for fix in case.arena.fixes(case.task) if fix.function]
    if not fixes or not fixes[0].function:
        return []
    changes = random_fixes(case.arena.env(case.task).desk, fixes[0].path, fixes[0].function)
    return [change.call for change in changes if change not in fixes]


def _reworded(case: Case, text: str, old: str) -> Iterator[str]:
    """That place is where an edit first changes its line, and in any other text its end."""
    tokens, before = list(_TOKEN.finditer(text)), _TOKEN.findall(old)
    changed = (token for at, token in enumerate(tokens) if old and [token[0]] != before[at : at + 1])
    for token in tokens and [next(changed, tokens[-1])]:
        seen = "\n".join(case.win.observations if case.win else ())
        if token[0].isdecimal():
            others = [str(abs(int(token[0]) + step)) for step in _STEPS]
        elif token[0] in _SIGNS or not token[0].isidentifier():
            others = list(_SIGNS)
        else:
            others = list(dict.fromkeys(filter(str.isidentifier, _TOKEN.findall(seen))))[-_MOST_WORDS:]
        case.dice.shuffle(others)
        lines = (f"{text[: token.start()]}{other}{text[token.end() :]}" for other in others)
        yield from (line for line in lines if line != old)
