"""What a command sees of the file system. Both back ends enforce this one description."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

OWN_SOURCE = Path(__file__).resolve().parents[1]

# /etc is listed file by file: it holds keys and passwords, and the user may be root.
_ETC = "alternatives group ld.so.cache localtime mime.types nsswitch.conf os-release passwd"
_ETC += " ssl/certs ssl/openssl.cnf"  # Node.js does not start if the second is closed to it
_SYSTEM = (
    *(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib64", "nix/store")),
    *(Path("/etc", name) for name in _ETC.split()),
    *Path("/etc").glob("python3*"),
    Path("/sys/devices/system/cpu"),
)
_always_hidden = {OWN_SOURCE, Path.home().resolve()}


def hide(path: Path) -> None:
    """Keep a folder from every later command, even if it lies inside a readable one."""
    _always_hidden.add(path)


@dataclass(frozen=True)
class View:
    """Real paths. Where a readable and a hidden path nest, the deeper one decides."""

    folder: Path
    tmp: Path
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]  # each lies inside a readable folder
    named: tuple[Path, ...]  # the readable and the empty paths as they were given, links unresolved
    # Hidden folders that must still exist, as they do under Landlock: Python warns of a missing import path.
    empty: tuple[Path, ...]
    loopback: bool
    routes: tuple[tuple[bytes, str], ...] = ()  # each an address, and the Unix socket that answers for it

    @classmethod
    def of(
        cls, folder: Path, tmp: Path, readable: Sequence[Path], hidden: Sequence[Path], loopback: bool
    ) -> View:
        named = tuple(path.absolute() for path in (*_SYSTEM, *readable) if path.exists())
        rules = dict.fromkeys((*_always_hidden.copy(), *(path.resolve() for path in hidden)), False)
        rules |= dict.fromkeys((path.resolve() for path in named), True)
        kept: dict[Path, bool] = {}
        for path in sorted(rules):
            inherited = next((kept[parent] for parent in path.parents if parent in kept), False)
            if rules[path] != inherited and path.exists():
                kept[path] = rules[path]
        shown = tuple(path for path in kept if kept[path])
        empty = tuple(path for path in hidden if path.is_dir())
        masked = tuple(path for path in kept if not kept[path])
        return cls(folder, tmp, shown, masked, (*named, *empty), tuple(p.resolve() for p in empty), loopback)

    def shows(self, path: Path) -> bool:
        rules = (p for p in (path, *path.parents) if p in self.readable or p in self.hidden)
        return next(rules, None) in self.readable
