"""A snapshot of a repository. It is held in memory, where no command can reach or change it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from weakref import WeakValueDictionary

from huerto.errors import InputError
from huerto.sandbox import view
from huerto.sandbox.entry import (
    LINK,
    Entry,
    Tree,
    checksum,
    digest_of,
    file_mode,
    is_debris,
    tidy,
    with_changes,
)
from huerto.sandbox.git import blobs, commit_id, git
from huerto.sandbox.listing import DEPENDENCIES, every_file, holds_answers, source_files, within

MAX_BYTES = 1 << 30

# The commits of one repository have most of their files in common.
_shared: WeakValueDictionary[str, Entry] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Base:
    """The files of a repository at one moment."""

    origin: Path
    entries: Mapping[str, Entry] = field(repr=False)

    @classmethod
    def snapshot(
        cls, folder: Path, scope: Sequence[str] = (), *, ignored: bool = False, also: Iterable[str] = ()
    ) -> Base:
        """Copy a folder's source files. From now on no command can read the folder itself.

        Of a folder that is too large, only what `scope` needs is copied. `ignored` takes built files too.
        The files in `also` are taken if they exist, even where they would be left out.
        """
        origin = _origin(folder)
        try:
            files = dict(every_file(origin) if ignored else source_files(origin))
            if scope and sum(status.st_size for status in files.values()) > MAX_BYTES:
                files = {path: status for path, status in files.items() if _serves(path, scope)}
            files |= {path: (origin / path).lstat() for path in also if _is_own_file(origin / path)}
            return cls(origin, MappingProxyType(_read(origin, files)))
        except OSError as error:
            raise InputError(f"Cannot copy {folder}: {error}. Make it readable, or git-ignore it.") from error

    @classmethod
    def at_commit(cls, folder: Path, commit: str) -> Base:
        """The files that a git checkout had at a commit."""
        origin = _origin(folder)
        listing = os.fsdecode(git(origin, "ls-tree", "-rz", commit_id(origin, commit))).split("\0")[:-1]
        objects = {path: about for about, _, path in (row.partition("\t") for row in listing)}
        files = {p: o for p, o in objects.items() if " blob " in o and not any(map(is_debris, p.split("/")))}
        known = {about: entry for about in files.values() if (entry := _shared.get(about))}
        new = sorted({*files.values()} - known.keys())
        for about, data in zip(new, blobs(origin, [about.split()[2] for about in new]), strict=True):
            known[about] = _shared[about] = Entry(data or b"", int(about.split()[0], 8))
        entries = {
            path: known[about] for path, about in files.items() if not holds_answers(known[about].data)
        }
        return cls(origin, MappingProxyType(entries))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(self.entries))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.entries)

    @cached_property
    def checksum(self) -> int:
        return sum(checksum(path, entry) for path, entry in self.entries.items())

    @cached_property
    def tree(self) -> Tree:
        return with_changes({}, self.entries)

    @cached_property
    def dependencies(self) -> tuple[Path, ...]:
        """Folders of installed packages. They are not copied: the snapshot links to them."""
        links = (path for path in self.paths if path.rpartition("/")[2] == DEPENDENCIES)
        folders = (self.origin / path for path in links if self.entries[path] == _link_to(self.origin / path))
        return tuple(folder for folder in folders if folder.resolve() == folder)

    def read(self, path: str) -> bytes:
        if (entry := self.entries.get(tidy(path))) is None:
            raise FileNotFoundError(path)
        return entry.data


def _origin(folder: Path) -> Path:
    origin = Path(folder).resolve()
    if not origin.is_dir():
        raise InputError(f"{folder} is not a folder. Give the root folder of a repository.")
    view.hide(origin)
    return origin


def _is_own_file(path: Path) -> bool:
    """A file or a link, with no link on the way to it."""
    return (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent


def _serves(path: str, scope: Sequence[str]) -> bool:
    """A file in the scope, or in a folder on the way to it, as configuration is."""
    folder = path[: path.rfind("/") + 1]
    return within(path, scope) or any(part.startswith(folder) for part in scope)


def _read(origin: Path, files: Mapping[str, os.stat_result]) -> dict[str, Entry]:
    entries, total_bytes = {}, 0
    for name, status in files.items():
        total_bytes += status.st_size
        if total_bytes > MAX_BYTES:
            raise InputError(
                f"{origin} holds over {MAX_BYTES >> 20} MB (reached at {name}), the most that is copied. "
                "Git-ignore large data, or name a part with --include and --tests."
            )
        if stat.S_ISDIR(status.st_mode):
            entries[name] = _link_to(origin / name)
        elif stat.S_ISLNK(status.st_mode):
            entries[name] = Entry(os.readlink(os.fsencode(origin / name)), LINK)  # noqa: PTH115 (Path tidies it)
        elif stat.S_ISREG(status.st_mode) and not holds_answers(data := (origin / name).read_bytes()):
            entries[name] = Entry(data, file_mode(status.st_mode))
    return entries


def _link_to(folder: Path) -> Entry:
    return Entry(os.fsencode(folder), LINK)
