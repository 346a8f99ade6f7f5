"""The one temporary folder of this process, and the janitor that removes it however the process ends."""

from __future__ import annotations

import atexit
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox import view

# Neither tool follows links, and both cope with any depth.
_REMOVE = 'chmod -R u+rwx "$1"; rm -rf "$1"'
_EXIT_WAIT_S = 5


@dataclass(frozen=True)
class Scratch:
    """The janitor removes `root` when every holder of `lease` has ended: this process and its wardens."""

    root: Path
    lease: int
    at_exit: set[Callable[[], None]] = field(default_factory=set)
    halted: threading.Event = field(default_factory=threading.Event)

    def hold(self, end: Callable[[], None]) -> None:
        """Take the way to end a command that has just started."""
        self.at_exit.add(end)
        if self.halted.is_set():
            end()

    @contextmanager
    def halt(self) -> Iterator[None]:
        """End every command, and start none inside this block."""
        self.halted.set()
        try:
            for end in list(self.at_exit):
                end()
            yield
        finally:
            self.halted.clear()

    def check_running(self) -> None:
        """So that a command which huerto ended is never taken for the code's own failure."""
        if self.halted.is_set():
            raise HuertoError("The work was interrupted.")

    def new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self.root))


_lock = threading.Lock()
_by_process: dict[int, Scratch] = {}


def scratch() -> Scratch:
    with _lock:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = _open()
        return _by_process[os.getpid()]


def remove_tree(folder: Path) -> None:
    """Remove a folder, whatever permissions and depth a command gave it."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        subprocess.run(["/bin/sh", "-c", _REMOVE, "sh", folder], capture_output=True)


def _open() -> Scratch:
    root, owner = Path(tempfile.mkdtemp(prefix="huerto-")).resolve(), os.getpid()
    watched, lease = os.pipe()
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read _; {_REMOVE}", "sh", root],
        stdin=watched,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,  # a signal to our process group must not reach it
    )
    os.close(watched)
    view.hide(root)
    opened = Scratch(root, lease)

    @atexit.register
    def close() -> None:
        if os.getpid() == owner:
            for end in list(opened.at_exit):
                end()
            os.close(lease)
            with suppress(subprocess.TimeoutExpired):
                janitor.wait(_EXIT_WAIT_S)

    return opened
