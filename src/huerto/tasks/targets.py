"""The functions of a repository that its tests run, and the bugs that each could be given."""

from __future__ import annotations

import ast
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from huerto.sandbox import Workspace
from huerto.suite import Project, Suite
from huerto.tasks.mutate import Function, Mutation, functions, mutations

MAX_LINE_LENGTH = 100
TESTS_FACTOR = 5  # a function's tests may take this many times what one test may


@dataclass(frozen=True, eq=False)
class Target:
    """A function to put bugs in."""

    project: Project
    suite: Suite
    path: str
    function: str
    node: Function  # its last definition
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
        return self.suite.cpu_s(self.tests) <= TESTS_FACTOR * self.suite.site.setup.max_test_s

    @property
    def cluster(self) -> str:
        return f"{self.repo}/{self.path}::{self.function}"

    @cached_property
    def lines(self) -> list[str]:
        return io.StringIO(self.source, newline="").readlines()

    @cached_property
    def body(self) -> range:
        """The lines after the docstring, from 0. Empty if the first is shared with the signature."""
        statements = self.node.body[ast.get_docstring(self.node) is not None :]
        if (
            not statements
            or self.lines[statements[0].lineno - 1].encode()[: statements[0].col_offset].strip()
        ):
            return range(0)
        first = min(node.lineno for node in (statements[0], *getattr(statements[0], "decorator_list", ())))
        return range(first - 1, self.node.end_lineno or 0)

    def rewritten(self, source: str) -> Workspace:
        return Workspace(self.suite.base).write(self.path, source.encode())

    def with_lines(self, span: range, new: Sequence[str]) -> Workspace:
        """These lines in place of those, indented and ended as the first of those is."""
        old = self.lines[span.start]
        indent, end = old[: len(old) - len(old.lstrip())], "\r\n" if "\r\n" in self.source else "\n"
        lines = [*self.lines[: span.start], *(indent + line + end for line in new), *self.lines[span.stop :]]
        return self.rewritten("".join(lines))

    def stays_quick(self, changed: Workspace) -> bool:
        """A change to what runs at import reaches every test, so each try at a fix would run them all."""
        return (
            self.suite.cpu_s(self.suite.affected(changed))
            <= 2 * TESTS_FACTOR * self.suite.site.setup.max_test_s
        )


def find_targets(project: Project) -> list[Target]:
    """Every function outside the tests that has a mutation on a line that some pytest test runs."""
    if not isinstance(suite := project.suite, Suite):
        return []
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
                targets.append(
                    Target(project, suite, path, name, nodes[-1], source, _code(nodes), tests, found, reach)
                )
    return targets


def changed_clusters(before: Workspace, after: Workspace) -> list[str]:
    """In each file that differs, the functions that do, or else the file."""
    found = []
    for path in filter(before.exists, after.differing(before)):
        sources = (
            each.read(path) if each.exists(path) and path.endswith(".py") else b"" for each in (before, after)
        )
        old, new = ({name: ast.dump(node) for name, node in functions(os.fsdecode(data))} for data in sources)
        changed = [name for name in old if old[name] != new.get(name)]
        found += [f"{before.base.origin.name}/{path}::{name}" for name in changed or [""]]
    return found


def _sources(suite: Suite) -> Iterator[tuple[str, str]]:
    for path in suite.base.paths:
        if path.endswith(".py") and suite.site.is_included(path) and not suite.is_test_file(path):
            data = suite.base.read(path)
            if suite.covering(path, range(1, data.count(b"\n") + 2)):
                try:
                    yield path, data.decode()
                except UnicodeDecodeError:
                    continue  # a patch is text, so it cannot hold these lines


def _code(nodes: list[Function]) -> str:
    statements = (s for node in nodes for s in node.body[ast.get_docstring(node) is not None :])
    return "\n".join(map(ast.dump, statements))
