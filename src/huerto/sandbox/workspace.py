"""A base and the files that differ from it, as one immutable value."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

from huerto.errors import InputError
from huerto.sandbox.base import Base
from huerto.sandbox.diff import file_diff
from huerto.sandbox.entry import LINK, REGULAR, Entry, Tree, checked, checksum, tidy, with_changes
from huerto.sandbox.patch import parse


@dataclass(frozen=True, eq=False)
class Workspace:
    """The content of a repository. Every change gives a new value, so a fork is a reference."""

    base: Base
    overlay: Mapping[str, Entry | None] = field(default_factory=dict, repr=False)  # None: deleted

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Workspace) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        """A hash of paths, modes and content, whatever history led to them."""
        change = sum(checksum(p, e) - checksum(p, self.base.entries.get(p)) for p, e in self.overlay.items())
        return hashlib.sha256(b"%x" % (self.base.checksum + change)).hexdigest()

    @property
    def changes(self) -> Mapping[str, bytes | None]:
        return MappingProxyType({path: e.data if e else None for path, e in self.overlay.items()})

    def entries(self) -> dict[str, Entry]:
        return {path: entry for path, entry in {**self.base.entries, **self.overlay}.items() if entry}

    def tree(self) -> Tree:
        return with_changes(self.base.tree, self.overlay)

    def entry(self, path: str) -> Entry | None:
        path = tidy(path)
        return self.overlay.get(path, self.base.entries.get(path))

    def paths(self) -> tuple[str, ...]:
        is_same = all(entry and path in self.base.entries for path, entry in self.overlay.items())
        return self.base.paths if is_same else tuple(sorted(self.entries()))

    def exists(self, path: str) -> bool:
        return self.entry(path) is not None

    def read(self, path: str) -> bytes:
        if (entry := self.entry(path)) is None:
            raise FileNotFoundError(path)
        return entry.data

    def write(self, path: str, data: bytes | None) -> Workspace:
        """Set a file's content and keep its mode, or delete it with None."""
        old = self.entry(path)
        if data is not None and old and old.mode == LINK and data != old.data:
            target = old.data.decode(errors="replace")
            raise InputError(f"{path!r} is a symbolic link to {target!r}. Write to the file itself.")
        return self.update({path: None if data is None else Entry(data, old.mode if old else REGULAR)})

    def update(self, entries: Mapping[str, Entry | None]) -> Workspace:
        """Set or delete several files at once."""
        entries = {checked(path): entry for path, entry in entries.items()}
        merged = sorted({**self.overlay, **entries}.items())
        result = Workspace(self.base, {p: e for p, e in merged if e != self.base.entries.get(p)})
        if any(entry and not self.exists(path) for path, entry in entries.items()):
            result.tree()  # refuses a file where a folder is, and the reverse
        return result

    def differing(self, other: Workspace) -> list[str]:
        """The paths at which the two differ, in order."""
        paths = (
            {*self.overlay, *other.overlay} if self.base is other.base else {*self.paths(), *other.paths()}
        )
        return [path for path in sorted(paths) if self.entry(path) != other.entry(path)]

    def taking(self, other: Workspace, paths: Iterable[str]) -> Workspace:
        """With these paths as the other has them."""
        return self.update({path: other.entry(path) for path in paths})

    def diff(self, since: Workspace) -> str:
        """The patch that turns `since` into this workspace."""
        return "".join(file_diff(path, since.entry(path), self.entry(path)) for path in self.differing(since))

    def apply(self, patch: str, reverse: bool = False) -> Workspace:
        """Apply a whole patch as `git apply` does, or raise InputError."""
        if not (files := parse(patch)):
            return self
        done: dict[str, Entry | None] = {}

        def current(path: str) -> Entry | None:
            return done.get(path, self.entry(path))

        for file in [file.reversed() for file in files[::-1]] if reverse else files:
            done.update(file.apply(current))
        return self.update(done)
