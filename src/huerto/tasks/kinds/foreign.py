"""One-token bugs in a repository of any language, whose tests are a command."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from huerto import syntax
from huerto.sandbox import Workspace
from huerto.suite import Project
from huerto.tasks.mutate import Mutation
from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.splits import draw
from huerto.tasks.stock import Stock, tried
from huerto.types import Task

CODE = re.compile(r"\.([cm]?[jt]sx?|py|go|rs|java|kt|scala|cs|swift|rb|php|lua|c|cc|cpp|h|hpp)$")
MAX_BLOCK_LINES = 30
TRIES_A_BLOCK = 4  # each runs the whole suite

_PAIRS = {
    "arithmetic": [("+", "-"), ("*", "/"), ("+=", "-=")],
    "comparison": [("<", "<="), (">", ">="), ("==", "!="), ("===", "!==")],
    "logic": [("&&", "||"), ("true", "false")],
}
_SWAPS = {a: (kind, b) for kind, pairs in _PAIRS.items() for pair in pairs for a, b in (pair, pair[::-1])}
# An operator has a space on each side, which tells it from a sign, a pointer or a type's brackets.
_SPOT = re.compile(r"(?<= )[-+*/<>=!&|]+(?= )|\b(?:true|false)\b|(?<![\w.])\d{1,6}(?![\w.])")


def token_mutations(path: str, source: str) -> list[Mutation]:
    """Its function is the first name in the block."""
    lines, found = source.split("\n"), list(syntax.tokens(path, source))
    code = {(t.line, t.column): t for t in found if t.is_code}
    names = {t.line: t.text for t in reversed(found) if ".Name" in t.kind and t.text.isidentifier()}
    mutations = []
    for block in syntax.blocks(path, source, MAX_BLOCK_LINES):
        function = next((names[line] for line in block if line in names), "")
        for index in block:
            line = lines[index].rstrip("\r")
            for spot in (spot for spot in _SPOT.finditer(line) if (index, spot.start()) in code):
                is_number = ".Number" in code[index, spot.start()].kind and spot[0].isdigit()
                kind, new = (
                    ("constant", str(int(spot[0]) + 1)) if is_number else _SWAPS.get(spot[0], ("", ""))
                )
                if kind and not line.startswith("\ufeff"):
                    changed = line[: spot.start()] + new + line[spot.end() :]
                    mutations.append(Mutation(function, kind, index + 1, line, changed))
    return mutations


def foreign_bugs(stock: Stock) -> Iterator[Task]:
    """Each gets another block's bug as its control, so a file's first waits for its second."""
    for project in (project for project in stock.projects if project.site.setup.test_command):
        by_file: dict[str, list[Task]] = defaultdict(list)
        waiting: list[Task] = []
        for task in tried(partial(_try, stock, project), _candidates(project, stock.seed)):
            (same := by_file[task.cluster.rpartition("::")[0]]).append(task)
            waiting.append(task)
            for each in [each for each in waiting if each in same]:
                if other := next((other for other in same if other.cluster != each.cluster), None):
                    waiting.remove(each)
                    yield replace(each, spec=replace(each.spec, control=other.spec.patch))
        yield from waiting


def _candidates(project: Project, seed: int) -> Iterator[tuple[str, Mutation]]:
    """Blocks take turns."""
    blocks: dict[tuple[str, str], list[Mutation]] = defaultdict(list)
    for path in project.base.paths:
        if CODE.search(path) and project.site.is_included(path) and not project.suite.is_test_file(path):
            source = project.base.read(path).decode(errors="replace")
            for mutation in token_mutations(path, source) if "\ufffd" not in source else ():
                blocks[path, mutation.function].append(mutation)
    rows = []
    for (path, _), found in sorted(blocks.items(), key=lambda block: draw(seed, block[0])):
        rows.append(
            [(path, mutation) for mutation in sorted(found, key=lambda m: draw(seed, m))[:TRIES_A_BLOCK]]
        )
    return (pair for turn in zip_longest(*rows) for pair in turn if pair)


def _try(stock: Stock, project: Project, candidate: tuple[str, Mutation]) -> Task | None:
    path, mutation = candidate
    lines = project.base.read(path).decode().split("\n")
    lines[mutation.line - 1] = lines[mutation.line - 1].replace(mutation.old_line, mutation.new_line, 1)
    broken = Workspace(project.base).write(path, "\n".join(lines).encode())
    catch = caught(project.suite, broken, project.suite.tests)
    if not isinstance(catch, Catch):
        return None
    cluster, kind = f"{project.base.origin.name}/{path}::{mutation.function}", mutation.kind
    origin = f"mutate:{kind}:{path}:{mutation.line}"
    task = stock.task(project, cluster, kind, catch.statement, catch.spec(project), origin)
    return task if is_proved(project, task, start_failed=True) else None
