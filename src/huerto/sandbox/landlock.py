"""The back end that needs only the kernel: Landlock for paths, seccomp and the warden for the rest."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, Ruleset, Scope

from huerto.errors import HuertoError, InputError
from huerto.sandbox import syscalls
from huerto.sandbox.process import Confinement
from huerto.sandbox.view import View

_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
_ALL = AccessFS(sum(AccessFS))
_WRITE = _ALL & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_MACHINE_FACTS = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat")
_TRUNCATE_ABI, _SIGNAL_ABI = 3, 6


@dataclass(frozen=True)
class Landlock:
    """`max_abi` holds the back end to what an older kernel offers."""

    max_abi: int = _SIGNAL_ABI
    name: str = "landlock"

    def describe(self) -> str:
        if not landlockpy.supported():
            raise HuertoError("this kernel has no Landlock, which needs Linux 5.13 and `lsm=landlock`")
        return f"Landlock ABI {landlockpy.abi_version()} with seccomp"

    def confine(self, view: View, resources: ExitStack) -> Confinement:
        if view.loopback:
            raise InputError(
                "A service needs a private network, which the landlock sandbox cannot give. "
                "Install bubblewrap and allow user namespaces, or leave --service out."
            )
        abi = min(self.max_abi, landlockpy.abi_version())
        rules = resources.enter_context(
            Ruleset(
                handled_fs=_ALL if abi >= _TRUNCATE_ABI else _ALL & ~AccessFS.TRUNCATE,
                scoped=Scope.SIGNAL if abi >= _SIGNAL_ABI else Scope.NONE,
            )
        )
        for path in view.readable:
            _allow_reading(rules, path, view.hidden)
        for path in filter(Path.exists, map(Path, _MACHINE_FACTS)):
            rules.allow_path(path, AccessFS.READ_FILE)
        for path in filter(Path.exists, map(Path, _DEVICES)):
            rules.allow_path(path, AccessFS.READ_FILE | AccessFS.WRITE_FILE)
        for path in (view.folder, view.tmp):
            rules.allow_path(path, _WRITE)
        return Confinement(
            ruleset=rules.fileno(),
            forbidding=syscalls.forbidding(truncation=abi < _TRUNCATE_ABI, gateway=bool(view.routes)),
            brokering=syscalls.brokering(
                files=True, processes=True, signals=abi < _SIGNAL_ABI, gateway=bool(view.routes)
            ),
            descriptors=(rules.fileno(),),
        )


def _allow_reading(rules: Ruleset, path: Path, hidden: tuple[Path, ...]) -> None:
    """Landlock can only allow. To hide part of a folder, allow everything beside that part."""
    if not path.is_dir():
        rules.allow_path(path, _READ_FILE)
    elif inside := tuple(p for p in hidden if p.is_relative_to(path)):
        rules.allow_path(path, AccessFS.READ_DIR)
        for child in path.iterdir():
            if child not in inside and not child.is_symlink():
                _allow_reading(rules, child, inside)
    else:
        rules.allow_path(path, _READ_FILE | AccessFS.READ_DIR)
