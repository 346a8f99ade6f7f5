"""A function's shape: equal for copies, whatever their names, docstrings, comments and layout."""

import ast
from contextlib import suppress

from huerto.suite.outline import UNPARSABLE, parse
from huerto.tasks.mutate import outermost


def shapes(source: str) -> list[tuple[str, str]]:
    """The name and shape of each outermost function. None, if the source does not parse."""
    found = []
    with suppress(*UNPARSABLE):
        for name, function in outermost(parse(source.removeprefix("\ufeff"))):
            body = function.body[ast.get_docstring(function) is not None :]
            nodes = list(ast.walk(function))
            own = {node.arg for node in nodes if isinstance(node, ast.arg)} | {function.name}
            own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
            numbers: dict[str, int] = {}
            for node in (node for statement in body for node in ast.walk(statement)):
                if isinstance(node, ast.Name) and node.id in own:
                    node.id = str(numbers.setdefault(node.id, len(numbers)))
            found.append((name, "\n".join(map(ast.dump, body))))
    return found
