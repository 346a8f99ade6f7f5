"""Asks git about a folder, whatever the user's environment and the checkout's own settings say."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from huerto.errors import InputError

_SETTINGS = ("core.fsmonitor=false", "safe.directory=*", "log.showSignature=false", "core.quotePath=false")


def git(folder: Path, *arguments: str | Path, input: bytes = b"") -> bytes:
    done = subprocess.run(
        ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        input=input,
        capture_output=True,
    )
    if done.returncode:
        raise InputError(f"git fails in {folder}: {os.fsdecode(done.stderr).strip()}")
    return done.stdout


def blobs(folder: Path, names: list[str]) -> list[bytes | None]:
    """The content of each object, such as `HEAD:./a.py`, or None if there is none."""
    data, position, found = git(folder, "cat-file", "--batch", input=_lines(names)), 0, list[bytes | None]()
    for _ in names:
        start = data.index(b"\n", position) + 1
        size = data[position:start].split()[-1]
        found.append(data[start : start + int(size)] if size.isdigit() else None)
        position = start + int(size) + 1 if size.isdigit() else start
    return found


def commit_id(folder: Path, name: str) -> str:
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except InputError:
        raise InputError(f"{folder} has no commit {name!r}. Fetch it, or use a full git clone.") from None


def _lines(names: list[str]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))
