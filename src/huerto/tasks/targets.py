"""The functions of a repository that its tests run, and the bugs that each could be given."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from huerto.suite import Suite
from huerto.tasks.mutate import Function, Mutation, functions, mutations

MAX_LINE_LENGTH = 100
MAX_TESTS_CPU_S = 0.5


@dataclass(frozen=True, eq=False)
class Target:
    """A function to put bugs in."""

    suite: Suite
    path: str
    function: str
    source: str  # of the whole file
    code: str  # equal for copies, whatever their name, docstring, comments and layout
    tests: tuple[str, ...]
    candidates: tuple[Mutation, ...]
    reach: Mapping[str, int]  # how many functions each test of the suite runs

    @property
    def repo(self) -> str:
        return self.suite.base.origin.name

    @property
    def is_quick(self) -> bool:
        """Whether its tests, which every attempt at a fix runs, took little time on the base."""
        return self.suite.cpu_s(self.tests) <= MAX_TESTS_CPU_S

    @property
    def cluster(self) -> str:
        return f"{self.repo}/{self.path}::{self.function}"


def find_targets(suite: Suite) -> list[Target]:
    """Every function outside the tests that has a mutation on a line that some test runs."""
    reach: Counter[str] = Counter()
    targets = []
    for path, source in _sources(suite):
        # A property's setter, or a definition in each branch of an `if`, repeats a name.
        definitions: dict[str, list[Function]] = defaultdict(list)
        for name, node in functions(source):
            definitions[name].append(node)
        candidates: dict[str, list[Mutation]] = defaultdict(list)
        for mutation in mutations(source):
            is_short = max(len(mutation.old_line), len(mutation.new_line)) <= MAX_LINE_LENGTH
            if is_short and suite.covering(path, [mutation.line]):
                candidates[mutation.function].append(mutation)
        for name, nodes in definitions.items():
            lines = [line for n in nodes for line in range(n.body[0].lineno, (n.end_lineno or 0) + 1)]
            tests = suite.covering(path, lines)
            reach.update(tests)
            if found := tuple(candidates[name]):
                targets.append(Target(suite, path, name, source, _code(nodes), tests, found, reach))
    return targets


def _sources(suite: Suite) -> Iterator[tuple[str, str]]:
    for path in suite.base.paths:
        if path.endswith(".py") and not suite.is_test_file(path):
            data = suite.base.read(path)
            if suite.covering(path, range(1, data.count(b"\n") + 2)):
                try:
                    yield path, data.decode()
                except UnicodeDecodeError:
                    continue  # a patch is text, so it cannot hold these lines


def _code(nodes: list[Function]) -> str:
    statements = (s for node in nodes for s in node.body[ast.get_docstring(node) is not None :])
    return "\n".join(map(ast.dump, statements))
