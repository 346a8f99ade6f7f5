"""Writes a failure in two short lines, the same on every run, for a model that pays by the token."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.util import decode_source
from typing import Any

from huerto.sandbox import Workspace
from huerto.suite.outline import UNPARSABLE, outline, parse, split_lines

MAX_LINE = 160
NOISE = (
    (re.compile(r" at 0x[0-9a-f]+| id='\d+'"), ""),
    (re.compile(r"0x[0-9a-f]{6,}|0x[0-9a-f]*(?=\.\.\.|\[\d+ chars)"), "0x"),
    (re.compile(r"(\.\.\.|chars\])(?:\w* ?0?x)?[0-9a-f]+>"), r"\1>"),
    (re.compile(r"/[^\s'\"]*/pytest-of-[^/]+/pytest-\d+"), "$TMPDIR"),
    (re.compile(r"\btmp[a-z0-9_]{8}\b"), "tmp"),
    (re.compile(r"\b(?:\w+\.)+<locals>\."), ""),
)
ASSERTION_PREFIX = re.compile(r"^(assert |(Lists|Tuples|Sequences) differ: )")


def failure_text(facts: Mapping[str, Any], workspace: Workspace, is_test_file: Callable[[str], bool]) -> str:
    """The statement of the test that failed, then the error."""
    in_tests = [(path, line) for path, line in facts["frames"] if is_test_file(path)]
    statement = facts.get("statement", "")
    if in_tests and not statement:
        # An assertion is best shown where it is made, and any other error where the test set it off.
        path, line = in_tests[-1 if facts["type"] == "AssertionError" else 0]
        statement = _statement(workspace.read(path), line) if workspace.exists(path) else ""
    return "\n".join(filter(None, [_cut(" ".join(map(str.strip, statement.splitlines()))), _error(facts)]))


def import_failure_text(facts: Mapping[str, Any]) -> str:
    """Where an import failed, then the error."""
    return "\n".join([*(f"{path}:{line}" for path, line in facts["frames"][-1:]), _error(facts)])


def _error(facts: Mapping[str, Any]) -> str:
    message = facts["message"].strip().partition("\n")[0]
    for pattern, replacement in NOISE:
        message = pattern.sub(replacement, message)
    if facts["type"] == "AssertionError" and message:
        return _cut(f"E {ASSERTION_PREFIX.sub('', message)}")
    return _cut(f"E {facts['type']}: {message}" if message else f"E {facts['type']}")


def _cut(line: str) -> str:
    return line if len(line) <= MAX_LINE else line[: MAX_LINE - 3] + "..."


@lru_cache(maxsize=4096)
def _statement(data: bytes, line: int) -> str:
    shape = outline(data)
    try:
        if shape is None:
            return "".join(split_lines(decode_source(data))[line - 1 : line])
        block = max((block for block in shape.blocks if block.line <= line), key=lambda block: block.line)
        statements = [node for node in ast.walk(parse(block.text, block.line)) if isinstance(node, ast.stmt)]
    except UNPARSABLE:
        return ""
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    if not around:
        return ""
    text = ast.unparse(around[-1])
    # The body of `with raises(...)` is what failed to raise; the body of a loop did not fail.
    return text if isinstance(around[-1], ast.With) else text.partition("\n")[0]
