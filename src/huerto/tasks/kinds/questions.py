"""Which functions call this one? Asked only where the syntax leaves no doubt about the answer."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator

from huerto.suite import Project
from huerto.suite.layout import looks_like_test_file
from huerto.suite.outline import UNPARSABLE, parse
from huerto.tasks.mutate import outermost
from huerto.tasks.proof import is_proved
from huerto.tasks.splits import draw
from huerto.tasks.stock import Stock
from huerto.types import Answer, Spec, Task

MAX_CALLERS = 4


def questions(stock: Stock) -> Iterator[Task]:
    found = [(project, *row) for project in stock.projects for row in _callers(project)]
    for project, path, name, callers in sorted(found, key=lambda row: draw(stock.seed, row[1:3])):
        statement = (
            f"Outside the tests, which other functions call `{name}` of {path} directly? Change nothing. "
            "Finish with their names alone, separated by commas, and a method as Class.method."
        )
        spec = Spec(str(project.base.origin), goal=Answer(callers), setup=project.site.setup)
        cluster = f"{project.base.origin.name}/{path}::{name}"
        if is_proved(
            project, task := stock.task(project, cluster, "question", statement, spec, f"ask:{path}")
        ):
            yield task


def _callers(project: Project) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """For each function whose name has one meaning, and is used for nothing but plain calls in functions."""
    homes: dict[str, str] = {}
    mentions, calls = Counter[str](), Counter[str]()
    callers: dict[str, set[str]] = defaultdict(set)
    for path in (p for p in project.base.paths if p.endswith(".py") and not looks_like_test_file(p)):
        try:
            tree = parse(project.base.read(path).decode("utf-8-sig"))
        except UNPARSABLE:
            continue
        mentions.update(name for node in ast.walk(tree) for name in _names(node))
        for name, function in outermost(tree):
            if "." not in name and project.site.is_included(path):
                homes[name] = path
            for node in _own_nodes(function.body):
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    calls[node.func.id] += 1
                    callers[node.func.id].add(name)
    for name, path in homes.items():
        others = sorted(callers[name] - {name})
        if mentions[name] == calls[name] + 1 and 0 < len(others) <= MAX_CALLERS:
            yield path, name, tuple(others)


def _names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.alias):
        return [node.name, node.asname] if node.asname else []
    return [
        name for field in ("id", "attr", "arg", "name") if isinstance(name := getattr(node, field, None), str)
    ]


def _own_nodes(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """A call in a nested function could count for either."""
    pending: list[ast.AST] = list(body)
    for node in pending:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node
            pending += ast.iter_child_nodes(node)
