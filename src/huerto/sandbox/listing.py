"""Which of a folder's files are the repository: not its history, what was built from it, or the answers."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from huerto.errors import InputError
from huerto.sandbox.entry import is_debris
from huerto.sandbox.git import git

DEPENDENCIES = "node_modules"
PROJECT_FILES = frozenset({"pyproject.toml", "setup.py", "setup.cfg"})

# A folder that holds all the names of one of these is an environment, a cache, a run or a Harbor task.
_NOT_SOURCE = (
    {"pyvenv.cfg"},
    {"conda-meta"},
    {"CACHEDIR.TAG"},
    {"run.json", "run.db"},
    {"task.toml", "instruction.md"},
    {"HEAD", "objects", "refs"},
)
# What a build leaves in a package, git ignores, and the package cannot be imported without.
_BUILT_IN_PLACE = re.compile(r"_*version_*\.py|.*\.so")
# The fields by which a row is known for a task or a prediction, a request, or a trajectory.
_ANSWER_ROWS = (
    re.compile(rb'(?=.*"instance_id")(?=.*"(lineage|FAIL_TO_PASS|model_patch|goal)")'),
    re.compile(rb'(?=.*"request")(?=.*"check")'),
    re.compile(rb'(?=.*"messages")(?=.*"episode")(?=.*"harness")'),
)

Files = Iterator[tuple[str, os.stat_result]]


def within(path: str, scope: Sequence[str]) -> bool:
    """Whether a path is one of these files, lies in one of these folders, or matches one as a pattern."""
    return any(
        part in (".", path)
        or path.startswith(f"{part}/")
        or fnmatchcase(path, part)
        or fnmatchcase(path, f"{part}/*")
        for part in scope
    )


def holds_answers(data: bytes) -> bool:
    """A file of tasks, predictions, requests or trajectories has the fixes, so no agent may find it."""
    row = re.match(rb"(?:\xef\xbb\xbf)?\s*(\{.*\})[ \t\r]*(\n|\Z)", data)
    return row is not None and any(fields.match(row[1]) for fields in _ANSWER_ROWS)


def ignored(origin: Path, paths: Sequence[str]) -> set[str]:
    """Those of these paths, which need not exist, that .gitignore names."""
    with tempfile.TemporaryDirectory() as empty, suppress(InputError):  # git fails if there is none
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        return {
            *os.fsdecode(
                git(origin, *_as_checkout(origin, empty), "check-ignore", "-z", "--stdin", input=asked)
            ).split("\0")
        }
    return set()


def _as_checkout(folder: Path, empty: str) -> tuple[str, ...]:
    git(folder, "init", "--quiet", "--bare", "--template=", empty)
    return f"--git-dir={empty}", "--work-tree=."


def source_files(origin: Path) -> Files:
    """Tracked and unignored files. A folder is given only if it holds dependencies."""
    return _walk(origin, "", _listed(origin, ""))


def every_file(origin: Path) -> Files:
    return _walk(origin, "", None)


def _walk(origin: Path, prefix: str, listed: frozenset[str] | None) -> Files:
    items = {item.name: item for item in os.scandir(origin / prefix) if not is_debris(item.name)}
    if prefix and listed is not None and any(names <= items.keys() for names in _NOT_SOURCE):
        return
    is_project = not prefix or bool(PROJECT_FILES & items.keys())
    for name, item in sorted(items.items()):
        path, is_folder = prefix + name, item.is_dir(follow_symlinks=False)
        if listed is not None and is_folder and name == DEPENDENCIES and "package.json" in items:
            yield path, item.stat()
        elif listed is not None and path not in listed:
            if not is_folder and "__init__.py" in items and _BUILT_IN_PLACE.fullmatch(name):
                yield path, item.stat(follow_symlinks=False)
        elif not is_folder:
            yield path, item.stat(follow_symlinks=False)
        elif not (is_project and name in ("build", "dist") and not Path(item, "__init__.py").exists()):
            is_checkout = listed is not None and Path(item, ".git").exists()
            yield from _walk(origin, f"{path}/", _listed(Path(item), f"{path}/") if is_checkout else listed)


def _listed(folder: Path, prefix: str) -> frozenset[str]:
    """What git lists, with the folders. Where no checkout covers this one, .gitignore still counts."""
    listing, names = ("ls-files", "-zco", "--exclude-standard"), b""
    with suppress(InputError):
        names = git(folder, *listing)
    if not names.strip(b"./\0"):
        with tempfile.TemporaryDirectory() as empty:
            names = git(folder, *_as_checkout(folder, empty), *listing)
    found: set[str] = set()
    for name in os.fsdecode(names).split("\0"):
        path = prefix + name.rstrip("/")
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return frozenset(found)
