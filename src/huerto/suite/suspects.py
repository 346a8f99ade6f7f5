"""Ranks lines by how well running them predicts failure, from what a run of the whole suite shows."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from huerto.suite.outline import Function, index_at
from huerto.suite.report import Outcome, Suspect

MAX_SUSPECTS = 50
Place = tuple[str, int]


def rank(
    failures: Mapping[str, Outcome],
    passes: Callable[[str, int], int],
    functions: Callable[[str], Sequence[Function]],
) -> tuple[Suspect, ...]:
    """Ochiai's score, with ties broken by the failures' text. `passes` counts passing tests on a line."""
    fails = Counter(
        (path, line)
        for outcome in failures.values()
        for path, lines in outcome.lines.items()
        for line in lines
    )
    outlines = {path: functions(path) for path in {path for path, _ in fails}}
    raised = Counter(outcome.frames[-1] for outcome in failures.values() if outcome.frames)
    names = [_squashed(test.partition("::")[2].partition("[")[0]) for test in failures]
    words = [set(re.findall(r"\w+", outcome.output.partition("\n")[0])) for outcome in failures.values()]

    scored: dict[tuple[str, Function], list[tuple[float, int]]] = {}
    for (path, line), count in fails.items():
        index = index_at(outlines[path], line)
        if index is not None and line >= outlines[path][index].body:
            score = count / math.sqrt(len(failures) * (count + passes(path, line)))
            scored.setdefault((path, outlines[path][index]), []).append((round(score, 9), line))

    ranked = []
    for (path, function), lines in scored.items():
        name = function.owner if function.name.startswith("__") and function.owner else function.name
        named = sum(_squashed(name) in test for test in names) + sum(name in line for line in words)
        raises = sum(raised[path, line] for _, line in lines)
        for score, line in lines:
            ranked.append(
                ((-score, -raises, -named, -raised[path, line], path, line), Suspect(path, line, score))
            )
    ranked.sort(key=lambda pair: pair[0])
    return tuple(suspect for _, suspect in ranked[:MAX_SUSPECTS])


def _squashed(name: str) -> str:
    """So that `split_at` is found in `SplitAtTests`."""
    return name.replace("_", "").lower()
