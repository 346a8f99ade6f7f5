"""A base and the files that differ from it, as one immutable value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

from huerto.errors import InputError
from huerto.sandbox.base import Base
from huerto.sandbox.diff import file_diff
from huerto.sandbox.entry import LINK, REGULAR, Entry, checked, digest_of, tidy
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
        return digest_of(self.entries())

    @property
    def changes(self) -> Mapping[str, bytes | None]:
        return MappingProxyType({path: e.data if e else None for path, e in self.overlay.items()})

    def entries(self) -> dict[str, Entry]:
        return {path: entry for path, entry in {**self.base.entries, **self.overlay}.items() if entry}

    def entry(self, path: str) -> Entry | None:
        path = tidy(path)
        return self.overlay.get(path, self.base.entries.get(path))

    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(self.entries()))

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
        if added := [path for path, entry in entries.items() if entry and not self.exists(path)]:
            _check_room(added, result.entries())
        return result

    def diff(self, since: Workspace) -> str:
        """The patch that turns `since` into this workspace."""
        paths = (
            {*self.overlay, *since.overlay} if self.base is since.base else {*self.paths(), *since.paths()}
        )
        return "".join(file_diff(path, since.entry(path), self.entry(path)) for path in sorted(paths))

    def apply(self, patch: str, reverse: bool = False) -> Workspace:
        """Apply a whole patch as `git apply` does, or raise InputError."""
        files = parse(patch)
        done: dict[str, Entry | None] = {}

        def current(path: str) -> Entry | None:
            return done.get(path, self.entry(path))

        for file in [file.reversed() for file in files[::-1]] if reverse else files:
            done.update(file.apply(current))
        return self.update(done)


def _check_room(added: list[str], entries: Mapping[str, Entry]) -> None:
    """No name is both a file and a folder, so nothing is ever written through a link."""
    folders = {path[:i] for path in entries for i, c in enumerate(path) if c == "/"}
    if clashes := folders & entries.keys():
        clash = min(clashes)
        path = next((p for p in added if f"{p}/".startswith(f"{clash}/")), clash)
        raise InputError(f"Cannot create {path!r}: {clash!r} would be a file and a folder. Use another path.")
