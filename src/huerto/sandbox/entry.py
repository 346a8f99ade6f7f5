"""One file of a repository as git sees it, and the rule for its path."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from huerto.errors import InputError

REGULAR, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000
MAX_DEPTH = 64
MAX_NAME_BYTES = 255

_DEBRIS = frozenset(
    {".git", ".hg", ".svn", "__pycache__", ".tox", ".nox", ".eggs", ".coverage"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"}
)


@dataclass(frozen=True)
class Entry:
    """Content and mode. A symbolic link is data like any other: its content is its target."""

    data: bytes
    mode: int = REGULAR

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"%o\0" % self.mode + self.data).digest()


type Tree = dict[str, Entry | Tree]


def with_changes(tree: Tree, changes: Mapping[str, Entry | None]) -> Tree:
    """A new tree that shares every untouched folder with the old one. None deletes.

    No name is both a file and a folder, so nothing is ever written through a link.
    """
    root = dict(tree)
    copies: dict[int, Tree] = {}
    for path, entry in sorted(changes.items(), key=lambda change: change[1] is not None):
        parts, trail = path.split("/"), [root]
        for depth, name in enumerate(parts, 1):
            child = trail[-1].get(name)
            if child is not None and isinstance(child, dict) == (depth == len(parts)):
                raise InputError(
                    f"Cannot create {path!r}: {'/'.join(parts[:depth])!r} would be a file and a folder. "
                    "Use another path."
                )
            if depth < len(parts):
                if not isinstance(child, dict) or id(child) not in copies:
                    child = trail[-1][name] = dict(child) if isinstance(child, dict) else {}
                    copies[id(child)] = child
                trail.append(child)
        if entry:
            trail[-1][parts[-1]] = entry
            continue
        for folder, name in zip(trail[::-1], parts[::-1], strict=True):
            del folder[name]
            if folder:
                break
    return root


def checksum(path: str, entry: Entry | None) -> int:
    """These add up, so a change updates a total. They are long enough that no set of files cancels out."""
    return int.from_bytes(hashlib.shake_256(path.encode() + b"\0" + entry.digest).digest(256)) if entry else 0


def file_mode(st_mode: int) -> int:
    return EXECUTABLE if st_mode & 0o100 else REGULAR


def digest_of(entries: Mapping[str, Entry]) -> str:
    rows = (path.encode() + b"\0" + entries[path].digest for path in sorted(entries))
    return hashlib.sha256(b"".join(rows)).hexdigest()


def is_debris(name: str) -> bool:
    """History, bytecode and caches can hold old source, and differ between equal runs."""
    return name in _DEBRIS or name.endswith((".pyc", ".pyo")) or not _is_legal(name)


def tidy(path: str) -> str:
    """The path without empty and `.` parts. An absolute path is left as it is."""
    return path if path.startswith("/") else "/".join(p for p in path.split("/") if p not in ("", "."))


def checked(path: str) -> str:
    """The tidy form of a path that a workspace can hold."""
    parts = tidy(path).split("/")
    if len(parts) > MAX_DEPTH or not all(map(_is_legal, parts)):
        raise InputError(
            f"{path!r} is not a path inside the repository. "
            "Give a relative path of ordinary file names, without '..' or '.git'."
        )
    return "/".join(parts)


def _is_legal(name: str) -> bool:
    return (
        name.lower() not in ("", "..", ".git")
        and not re.search("[\0\ud800-\udfff]", name)
        and len(name.encode()) <= MAX_NAME_BYTES
    )
