"""A function's tests are taken away, and the agent writes new ones. The old ones are the reference."""

from __future__ import annotations

import ast
import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from huerto.sandbox import Workspace
from huerto.suite.outline import split_lines
from huerto.tasks.mutate import functions
from huerto.tasks.proof import is_proved
from huerto.tasks.splits import draw
from huerto.tasks.stock import Stock, tried
from huerto.tasks.targets import Target
from huerto.types import Mutants, Spec, Task

MOST_MUTANTS, LEAST_MUTANTS, MAX_TRIES, MAX_TESTS_TAKEN = 5, 2, 10, 8


def tests_to_write(stock: Stock) -> Iterator[Task]:
    return tried(partial(_try, stock), stock.targets)


def _try(stock: Stock, target: Target) -> Task | None:
    project, original = target.project, Workspace(target.project.base)
    if not target.body or len({test.partition("[")[0] for test in target.tests}) > MAX_TESTS_TAKEN:
        return None
    patches, killers = list[str](), set[str]()
    for mutation in sorted(target.candidates, key=lambda m: draw(stock.seed, m))[:MAX_TRIES]:
        mutant = target.rewritten(mutation.apply(target.source))
        if len(patches) < MOST_MUTANTS and target.stays_quick(mutant):
            report = target.suite.run(mutant, target.tests)
            if report.failed and not (report.timed_out or report.broken):
                patches.append(mutant.diff(original))
                killers.update(report.failed)
    if len(patches) < LEAST_MUTANTS or (start := _without(original, killers)) is None:
        return None
    file = min(start.overlay)
    statement = (
        f"Write tests for `{target.function}` of {target.path}, in {file}. They must pass now, "
        "and fail if any line of it goes wrong. Leave the code as it is."
    )
    goal = Mutants(tuple(patches), _reworded(target).diff(original))
    spec = Spec(str(project.base.origin), start.diff(original), goal=goal, setup=project.site.setup)
    task = stock.task(project, target.cluster, "test", statement, spec, f"untest:{target.path}")
    return task if is_proved(project, task) else None


def _without(workspace: Workspace, tests: Iterable[str]) -> Workspace | None:
    """None if one is not a function of its file, as a doctest or an inherited test is not."""
    names: dict[str, set[str]] = defaultdict(set)
    for test in tests:
        path, _, name = test.partition("[")[0].partition("::")
        names[path].add(name.replace("::", "."))
    for path, wanted in names.items():
        source = workspace.read(path).decode(errors="replace")
        nodes = {name: node for name, node in functions(source) if name in wanted}
        if len(nodes) < len(wanted) or "\ufffd" in source:
            return None
        lines = source.split("\n")
        for node in sorted(nodes.values(), key=lambda node: -node.lineno):
            first = min(part.lineno for part in (node, *node.decorator_list)) - 1
            indent, stop = lines[first][: node.col_offset], node.end_lineno or 0
            while stop < len(lines) - 1 and not lines[stop].strip():
                stop += 1
            is_alone = indent and not (lines[stop:] or [""])[0].startswith(indent)
            lines[first:stop] = [f"{indent}pass", "", ""] if is_alone else []
        workspace = workspace.write(path, "\n".join(lines).encode())
    return workspace


class _Reworder(ast.NodeTransformer):
    """Each value `x` becomes `[x][0]`."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.JoinedStr | ast.TemplateStr | ast.pattern):
            return node
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        if isinstance(node, ast.Name | ast.Constant) and (is_read or isinstance(node, ast.Constant)):
            return ast.Subscript(ast.List([node]), ast.Constant(0))
        return self.generic_visit(node)


def _reworded(target: Target) -> Workspace:
    """A test that reads the function's text or bytecode, and not what it does, fails on this."""
    node = copy.deepcopy(target.node)
    statements = node.body[ast.get_docstring(node) is not None :]
    text = "\n".join(ast.unparse(_Reworder().visit(statement)) for statement in statements)
    return target.with_lines(target.body, [line.rstrip("\n") for line in split_lines(text)])
