"""Ranks lines by how well running them predicts failure, from what a run of the whole suite shows."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from huerto.suite.outline import Function, index_at
from huerto.suite.report import Outcome, Suspect

MAX_SUSPECTS = 50
# Operators and constants: a line that has none leaves little to get wrong.
LOGIC = re.compile(r"[-+*/%<>&|^]|[=!]=|\b(?:\d+|and|or|not|is|True|False|break|continue)\b")


def rank(
    failures: Mapping[str, Outcome],
    passes: Callable[[str, int], int],
    functions: Callable[[str], Sequence[Function]],
    source: Callable[[str], Sequence[str]],
) -> tuple[Suspect, ...]:
    """Ochiai's score, with ties broken by what a developer sees. `passes` counts passing tests on a line."""
    traces = [(path, lines) for outcome in failures.values() for path, lines in outcome.lines.items()]
    fails = Counter((path, line) for path, lines in traces for line in lines)
    # A line that first ran just before the failure is likelier than one that earlier checks survived.
    lateness = {(path, line): i / len(lines) for path, lines in traces[::-1] for i, line in enumerate(lines)}
    outlines = {path: functions(path) for path in dict(traces)}
    texts = {path: source(path) for path in outlines if outlines[path]}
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
        late = max(lateness[path, line] for _, line in lines)
        for score, line in lines:
            logic = bool(LOGIC.search(texts[path][line - 1].partition("#")[0]))
            evidence = (score, raises, named, late, logic, raised[path, line], -line)
            ranked.append((evidence, Suspect(path, line, score)))
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    return tuple(suspect for _, suspect in ranked[:MAX_SUSPECTS])


def _squashed(name: str) -> str:
    """So that `split_at` is found in `SplitAtTests`."""
    return name.replace("_", "").lower()
