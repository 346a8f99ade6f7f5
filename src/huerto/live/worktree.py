"""Reads the files that a model's edits name. Those names are not trusted."""

import os
import stat
from pathlib import Path

from huerto.errors import InputError
from huerto.live.kept import File
from huerto.sandbox.git import git

_MAX_BYTES = 1 << 20


class Worktree:
    """A folder as it is now, and as it was last committed before the time `at_s`."""

    def __init__(self, folder: Path, at_s: float) -> None:
        self._folder = folder.resolve()
        try:
            found = git(folder, "rev-list", "-1", "--first-parent", f"--min-age={at_s:.0f}", "HEAD", "--")
        except (InputError, OSError):
            found = b""
        self._commit = found.decode().strip()

    def read(self, name: str) -> File | None:
        """None for all but a small, regular or missing file inside the folder."""
        try:
            path = (self._folder / Path(name).expanduser()).resolve()
            inside = path.relative_to(self._folder)
            if ".git" in inside.parts:
                return None
            return File(inside.as_posix(), _text(_content(path)), self._committed(inside))
        except (OSError, ValueError, RuntimeError):
            return None

    def _committed(self, path: Path) -> str | None:
        if not self._commit:
            return None
        name = f"{self._commit}:./{path.as_posix()}"
        try:
            if int(git(self._folder, "cat-file", "-s", name)) > _MAX_BYTES:
                return None
            return _text(git(self._folder, "cat-file", "blob", name))
        except InputError:
            return ""


def _content(path: Path) -> bytes:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return b""
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
        raise ValueError(f"{path} is not a small, regular file")
    # It may have become a link or a pipe since.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(_MAX_BYTES)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
