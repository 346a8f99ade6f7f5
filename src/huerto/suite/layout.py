"""What a repository's paths say about it: which files are tests, and where imports start."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from huerto.sandbox import Base

TEST_FILE = re.compile(
    r"""^testing/ | (^|/)(tests?|__pycache__|[^/]*\.(dist|egg)-info)/ | \.(pth|pyc)$
    | (^|/)( test_[^/]*\.py | [^/]*_test\.py | tests?\.py | conftest\.py | (site|user)customize(\.py|/.*)
           | \.?pytest\.(ini|toml) | pyproject\.toml | tox\.ini | setup\.cfg | _?pytest(\.py|/.*) )$""",
    re.VERBOSE,
)
SOURCE_FOLDERS = {"src", "lib", "python"}
NOT_SHIPPED = {"doc", "docs", "example", "examples", "benchmarks", "scripts", "tools"}
# Plugins that come with common libraries, and the word without which a repository cannot be using one.
BYSTANDERS = {"anyio": b"anyio", "hypothesispytest": b"hypothesis", "typeguard": b"typeguard"}


def looks_like_test_file(path: str) -> bool:
    return TEST_FILE.search(path) is not None


def import_roots(paths: Sequence[str]) -> list[str]:
    """The folders to put ahead of any installed copy."""
    sources = [PurePosixPath(p) for p in paths if p.endswith(".py") and not looks_like_test_file(p)]
    packages = {path.parent for path in sources if path.name == "__init__.py"}
    # Only these names: any other folder may be a namespace package, whose contents must shadow nothing.
    roots = {p for path in sources for p in path.parents if p.name in SOURCE_FOLDERS}
    roots = {root for root in roots if not packages.intersection((root, *root.parents))}
    return [*sorted(str(root) for root in roots if root.parts[0] not in NOT_SHIPPED), "."]


def unused_plugins(base: Base) -> list[str]:
    texts = [base.read(path) for path in base.paths if path.endswith((".py", ".toml", ".ini", ".cfg"))]
    return [name for name, word in BYSTANDERS.items() if not any(word in text for text in texts)]
