"""A snapshot of a repository. It is held in memory, where no command can reach or change it."""

from __future__ import annotations

import os
import stat
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from huerto.errors import InputError
from huerto.sandbox import view
from huerto.sandbox.entry import LINK, Entry, digest_of, file_mode, is_debris, tidy

MAX_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Base:
    """The files of a repository at one moment."""

    origin: Path
    entries: Mapping[str, Entry] = field(repr=False)

    @classmethod
    def snapshot(cls, folder: Path) -> Base:
        """Copy a folder's source files. From now on no command can read the folder itself."""
        origin = Path(folder).resolve()
        if not origin.is_dir():
            raise InputError(f"{folder} is not a folder. Give the root folder of a repository.")
        try:
            entries = _read(origin)
        except OSError as error:
            raise InputError(f"Cannot copy {folder}: {error}. Make it readable, or git-ignore it.") from error
        view.hide(origin)
        return cls(origin, MappingProxyType(entries))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(self.entries))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.entries)

    def read(self, path: str) -> bytes:
        if (entry := self.entries.get(tidy(path))) is None:
            raise FileNotFoundError(path)
        return entry.data


def _read(origin: Path) -> dict[str, Entry]:
    entries, total_bytes = {}, 0
    for path in _files(origin, origin, _listed_by_git(origin)):
        status, name = path.lstat(), path.relative_to(origin).as_posix()
        total_bytes += status.st_size
        if total_bytes > MAX_BYTES:
            raise InputError(
                f"{origin} holds over {MAX_BYTES >> 20} MB (reached at {name}), the most that is copied. "
                "Move large data out of it, or git-ignore it."
            )
        if stat.S_ISLNK(status.st_mode):
            entries[name] = Entry(os.readlink(os.fsencode(path)), LINK)  # noqa: PTH115 (Path tidies it)
        elif stat.S_ISREG(status.st_mode) and not _holds_tasks(data := path.read_bytes()):
            entries[name] = Entry(data, file_mode(status.st_mode))
    return entries


def _holds_tasks(data: bytes) -> bool:
    """A file that `tasks make` wrote has every bug's patch, so no agent may find it."""
    return data.startswith(b'{"instance_id"') and b'"lineage"' in data.partition(b"\n")[0]


def _files(origin: Path, folder: Path, listed: frozenset[Path]) -> Iterator[Path]:
    """Walk without following links, keeping to what git lists if it lists anything."""
    for path in sorted(folder.iterdir()):
        if is_debris(path.name) or (listed and path not in listed):
            continue
        if path.is_symlink() or not path.is_dir():
            yield path
        elif not _is_generated(origin, path):
            yield from _files(origin, path, _listed_by_git(path) if (path / ".git").exists() else listed)


def _is_generated(origin: Path, folder: Path) -> bool:
    if any((folder / marker).exists() for marker in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")):
        return True
    if (folder / "run.json").exists() and (folder / "run.db").exists():  # one of huerto's own runs
        return True
    is_package = (folder / "__init__.py").exists()
    return folder.parent == origin and folder.name in ("build", "dist") and not is_package


def _listed_by_git(folder: Path) -> frozenset[Path]:
    """Tracked and unignored files with their folders; nothing if git does not cover this folder."""
    listing = subprocess.run(
        [
            "git",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "safe.directory=*",
            "ls-files",
            "-zco",
            "--exclude-standard",
        ],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    files = [Path(name) for name in os.fsdecode(listing.stdout).split("\0") if name not in ("", "./")]
    return frozenset(folder / path for file in files for path in (file, *file.parents))
