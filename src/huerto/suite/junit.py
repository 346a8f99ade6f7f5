"""Reads JUnit XML into outcomes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from xml.etree import ElementTree

from huerto.suite.output import MAX_LINE
from huerto.suite.report import Outcome

_MAX_LINES = 6
_COLOUR = re.compile(r"(\x1b|#x1B)\[[\d;]*m")


def read_junit(documents: Sequence[bytes], root: str, exists: Callable[[str], bool]) -> dict[str, Outcome]:
    """`root` is the folder that the tests ran in. Raises ValueError if a document is not XML."""
    outcomes: dict[str, Outcome] = {}
    seen: Counter[str] = Counter()
    for document in documents:
        try:
            cases = list(_cases(ElementTree.fromstring(document), ()))
        except (ElementTree.ParseError, RecursionError, LookupError) as error:
            raise ValueError(error) from None
        for suites, case in cases:
            seen[id := _id(case, suites, exists).replace(f"{root}/", "")] += 1
            outcomes[id if seen[id] == 1 else f"{id} #{seen[id]}"] = _outcome(case, root)
    return outcomes


def _cases(
    node: ElementTree.Element, suites: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], ElementTree.Element]]:
    if node.tag == "testcase":
        yield suites, node
    for child in node:
        yield from _cases(child, (*suites, node.get("name", "")) if node.tag == "testsuite" else suites)


def _id(case: ElementTree.Element, suites: Sequence[str], exists: Callable[[str], bool]) -> str:
    """pytest's own node id where the class name begins with a Python module."""
    name, owner = case.get("name", ""), case.get("classname", "")
    parts = owner.split(".")
    for count in range(len(parts), 0, -1):
        if exists(module := "/".join(parts[:count]) + ".py"):
            return "::".join([module, *parts[count:], name])
    steps = [case.get("file", ""), *suites, "" if owner == "test" else owner]  # Node calls every class "test"
    return "::".join([*filter(None, dict.fromkeys(steps)), name])


def _outcome(case: ElementTree.Element, root: str) -> Outcome:
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if problem is None:
        return Outcome("passed" if case.find("skipped") is None else "skipped")
    text = _COLOUR.sub("", problem.get("message") or problem.text or "").replace(f"{root}/", "")
    lines = [line.strip()[:MAX_LINE] for line in text.split("\n") if line.strip()]
    return Outcome("failed", "E " + "\n".join(lines[:_MAX_LINES]))
