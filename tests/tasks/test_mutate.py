"""A mutation changes one line of a function's body, and another mutation undoes it."""

import ast
import textwrap
from pathlib import Path

import pytest

from huerto.errors import InputError
from huerto.tasks import KINDS, mutations

SOURCE = '''\
LIMIT = 1 + 2
SAMPLE = """
def quoted(a, b):
    return a + b
"""
\f
@cached(1 + 1)
def score(items: list[1 + 1], bonus=2 + 3) -> Literal[4]:
    """Adds 1 + 1."""
    if not items or bonus is None:
        raise ValueError("need %d" % (1 + 1))
    total: Literal[7] = len("añó") - bonus  # a + b
    for item in items:
        total += (item  # c - d
                  * 3)
    return max(total, -1), True


class Box:
    def label(self, text):
        def inner(word):
            return word.upper()
        return inner(text) if text else f"{1 + 1}"
'''


def changed(body: str, kind: str) -> set[str]:
    return {m.new_line.strip() for m in mutations(f"def f(a, b):\n    {body}\n") if m.kind == kind}


@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        ("return (a)+(b)", "arithmetic", {"return (a)-(b)", "return (a)*(b)"}),
        ("a += 1", "arithmetic", {"a -= 1"}),
        ("return t'{a + b}'", "arithmetic", set()),
        ("return {**d for d in a if d == b}", "comparison", {"return {**d for d in a if d != b}"}),
        ("return a + 's'", "arithmetic", set()),
        ("return a < b", "comparison", {"return a <= b", "return a > b"}),
        ("return a not in b", "comparison", {"return a in b"}),
        ("return a or False", "logic", {"return a and False", "return a or True"}),
        ("if a and not b: pass", "negation", {"if not a and not b: pass", "if a and b: pass"}),
        ("if a == b: pass", "negation", set()),
        ("return a[-1]", "constant", {"return a[-2]", "return a[0]"}),
        ("return a + 1", "constant", {"return a + 2"}),
        ("c = a", "name", {"c = b"}),
        ("return min(a.keys())", "call", {"return max(a.keys())", "return min(a.values())"}),
        ("return g(a - 1, b)", "order", {"return g(b, a - 1)", "return g(1 - a, b)"}),
    ],
)
def test_each_kind_gives_natural_code(body, kind, expected):
    assert changed(body, kind) == expected


def test_only_the_bodies_of_functions_change():
    found = mutations(SOURCE)
    assert {m.kind for m in found} == set(KINDS)
    assert {m.function: m.line for m in found} == {"score": 16, "Box.label": 23}
    assert {m.line for m in found} == {10, 12, 13, 14, 15, 16, 22, 23}
    assert '    total: Literal[7] = len("añó") + bonus  # a + b' in {m.new_line for m in found}
    for m in found:
        assert all((kept in m.old_line) == (kept in m.new_line) for kept in ("[7]", "# c - d", "{1 + 1}"))


@pytest.mark.parametrize("source", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n"), SOURCE.rstrip()])
def test_every_mutation_parses_and_has_an_exact_inverse(source):
    assert mutations(source) == mutations(SOURCE)
    for m in mutations(source):
        mutant = m.apply(source)
        assert ast.dump(ast.parse(mutant.encode())) != ast.dump(ast.parse(SOURCE))
        assert source in {back.apply(mutant) for back in mutations(mutant, range(m.line, m.line + 1))}


@pytest.mark.parametrize(
    "source", [SOURCE.rstrip(), Path(textwrap.__file__).read_text()], ids=["own", "real"]
)
def test_some_lines_give_the_same_as_the_whole_file(source):
    whole = mutations(source)
    for first in range(source.count("\n") + 3):
        lines = range(first, first + 2)
        assert mutations(source, lines) == [m for m in whole if m.line in lines]


def test_broken_code_has_no_mutations():
    assert mutations("def f(a):\n    return a + (") == []


def test_a_mutation_refuses_another_source():
    with pytest.raises(InputError, match="Line 10"):
        mutations(SOURCE)[0].apply("\n" + SOURCE)
