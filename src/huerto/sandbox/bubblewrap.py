"""The back end that gives a command namespaces of its own, in which other files do not exist."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox import syscalls
from huerto.sandbox.process import Confinement
from huerto.sandbox.view import View

_NOBODY = "65534"


@dataclass(frozen=True)
class Bubblewrap:
    name: str = "bubblewrap"

    def describe(self) -> str:
        return f"{_program()} with seccomp"

    def confine(self, view: View, resources: ExitStack) -> Confinement:
        network = {"loopback": view.loopback, "gateway": bool(view.routes)}
        seccomp, writer = os.pipe()
        resources.callback(os.close, seccomp)
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(syscalls.forbidding(**network))
        isolation = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--seccomp", str(seccomp)]
        if view.loopback:
            (view.tmp / "hosts").write_text("127.0.0.1 localhost\n")
        if view.loopback and os.geteuid() == 0:  # servers refuse to run as root
            isolation += ["--unshare-user", "--uid", _NOBODY, "--gid", _NOBODY]
        # Root owns the machine's device nodes, which are mounted writable, and so could chmod them.
        brokering = syscalls.brokering(files=os.geteuid() == 0, processes=False, signals=False, **network)
        wrapper = (_program(), *isolation, *map(str, _mounts(view)), "--chdir", str(view.folder), "--")
        return Confinement(wrapper=wrapper, brokering=brokering, descriptors=(seccomp,))


def _program() -> str:
    if (found := shutil.which("bwrap")) is None:
        raise HuertoError("bwrap is not installed")
    return found


def _mounts(view: View) -> Iterator[str | Path]:
    yield from ("--proc", "/proc", "--dev", "/dev", "--bind", view.tmp, "/dev/shm")
    masks: list[str | Path] = []
    for path in sorted((*view.readable, *view.hidden)):  # a folder before what is inside it
        if path in view.readable:
            yield from ("--ro-bind", path, path)
        elif path.is_dir():
            masks.append(path)
            yield from ("--tmpfs", path)
        else:
            yield from ("--ro-bind", "/dev/null", path)
    if view.loopback:
        yield from ("--ro-bind", view.tmp / "hosts", "/etc/hosts")
    for path in view.empty:
        yield from ("--dir", path)
    for link, target in _links(view.named):
        if not view.shows(link) and not link.is_relative_to(view.folder):
            yield from ("--symlink", target, link)
    for path in (view.folder, view.tmp):
        yield from ("--bind", path, path)
    for mount in (*masks, "/proc", "/dev", "/"):
        if mount != view.folder:
            yield from ("--remount-ro", mount)


@lru_cache(maxsize=64)
def _links(paths: tuple[Path, ...]) -> list[tuple[Path, Path]]:
    """Most commands name the same paths."""
    return [
        (link, link.readlink()) for link in sorted({link for p in paths for link in _links_on_the_way(p)})
    ]


def _links_on_the_way(path: Path) -> Iterator[Path]:
    """Every symbolic link that resolving this path passes through."""
    for step in (path, *path.parents):
        if step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from _links_on_the_way(link.parent / link.readlink())
