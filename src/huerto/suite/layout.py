"""What a repository's paths say about it: which files are tests, and where imports start."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from huerto.sandbox import Base
from huerto.sandbox.listing import PROJECT_FILES

TEST_FILE = re.compile(
    r"""^testing/ | (^|/)(tests?|__pycache__|[^/]*\.(dist|egg)-info)/ | \.(pth|pyc)$
    | (^|/)( test_[^/]*\.py | [^/]*_test\.py | tests?\.py | conftest\.py | (site|user)customize(\.py|/.*)
           | \.?pytest\.(ini|toml) | pyproject\.toml | tox\.ini | setup\.cfg | _?pytest(\.py|/.*) )$""",
    re.VERBOSE,
)
OTHER_TEST_FILE = re.compile(
    r"""(^|/)(__tests__|__mocks__|__snapshots__|specs?|testdata|node_modules)(/|$) | [._-](test|spec)\.\w+$
    | (^|/)( test([._-][^/]*)?\.\w+ | [^/]*Tests?\.(java|kt|cs|swift) | [^/]*\.config\.\w+ | \.\w+rc(\.\w+)?
           | (package|tsconfig|deno)\.json | pom\.xml | [^/]*\.gradle(\.kts)?
           | Cargo\.toml | go\.mod | Makefile )$""",
    re.VERBOSE,
)
CONFIGURATION = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
SOURCE_FOLDERS = {"src", "lib", "python"}
NOT_SHIPPED = {"doc", "docs", "example", "examples", "benchmarks", "scripts", "tools"}
# Plugins that come with common libraries, and the word without which a repository cannot be using one.
BYSTANDERS = {
    "anyio": b"anyio",
    "hypothesispytest": b"hypothesis",
    "typeguard": b"typeguard",
    "huggingface_hub": b"huggingface_hub",
    "platformdirs": b"platformdirs",
}


def looks_like_test_file(path: str) -> bool:
    return TEST_FILE.search(path) is not None


def looks_like_any_test_file(path: str) -> bool:
    """In any language."""
    return looks_like_test_file(path) or OTHER_TEST_FILE.search(path) is not None


def is_hook(path: str) -> bool:
    """Whether Python or pytest would run or obey it unasked."""
    return (
        re.search(r"(^|/)(conftest\.py|(site|user)customize\b|\.?_?pytest\b|tox\.ini|setup\.cfg)", path)
        is not None
    )


def named_in(command: str) -> set[str]:
    """Its words, any of which may be a file's path."""
    return {word.removeprefix("./") for word in re.findall(r"[^\s'\";&|=<>()]+", command)}


def is_test_module(path: str) -> bool:
    """Whether pytest collects it unasked."""
    return re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path) is not None


def pytest_options(base: Base, test_paths: Sequence[str]) -> list[str]:
    """Holds pytest to the configuration nearest the tests, and widens its search if it would find none."""
    folder = PurePosixPath(posixpath.commonpath([path.partition("::")[0] for path in test_paths or ["."]]))
    places = (str(parent / name) for parent in (folder, *folder.parents) for name in CONFIGURATION)
    files = [path for path in places if path in base.entries]
    own = next(
        (p for p in files if "pytest" in p or re.search(rb"\[(tool.)?pytest", base.read(p))), os.devnull
    )
    is_usual = any(map(is_test_module, base.paths)) or (own in files and b"python_files" in base.read(own))
    if is_usual:
        return ["-c", own]
    has_unittests = any(re.search(r"(^|/)test[^/]*\.py$", path) for path in base.paths)
    return ["-c", own, "--override-ini=python_files=test*.py" if has_unittests else "--doctest-modules"]


def top_level_names(paths: Sequence[str], roots: Sequence[str]) -> set[str]:
    """The packages and module files that can be imported from these folders."""
    inner = (path.removeprefix(f"{root}/") for root in roots for path in paths if path.endswith(".py"))
    found = (re.fullmatch(r"([^/]+)/__init__\.py|([^/]+\.py)", path) for path in inner)
    return {match[1] or match[2] for match in found if match}


def import_roots(paths: Sequence[str]) -> list[str]:
    """The folders to put ahead of any installed copy."""
    sources = [PurePosixPath(p) for p in paths if p.endswith(".py") and not looks_like_test_file(p)]
    packages = {path.parent for path in sources if path.name == "__init__.py"}
    # Only these names: any other folder may be a namespace package, whose contents must shadow nothing.
    roots = {p for path in sources for p in path.parents if p.name in SOURCE_FOLDERS}
    roots = {root for root in roots if not packages.intersection((root, *root.parents))}
    folders = (path.rpartition("/") for path in paths)
    projects = {
        f for f, _, name in folders if name in PROJECT_FILES and f and not looks_like_test_file(f"{f}/")
    }
    found = [*sorted(map(str, roots)), ".", *sorted(projects)]
    return [root for root in found if root.partition("/")[0] not in NOT_SHIPPED]


def unused_plugins(base: Base) -> list[str]:
    texts = [base.read(path) for path in base.paths if path.endswith((".py", ".toml", ".ini", ".cfg"))]
    return [name for name, word in BYSTANDERS.items() if not any(word in text for text in texts)]
