"""Put a workspace on disk, and read back what a command made of it.

A command may leave anything in a folder. So every step goes through a directory descriptor and
follows no link, and only regular files are opened.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox.entry import LINK, MAX_DEPTH, Entry, file_mode, is_debris
from huerto.sandbox.sandbox import DEFAULT_LIMITS, Completed, Limits, Sandbox
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.sandbox.workspace import Workspace

MAX_CAPTURED_FILE_BYTES = 8 << 20
MAX_CAPTURED_BYTES = 64 << 20
MAX_CAPTURED_FILES = 10_000
# File times advance in ticks, so a second write in the same tick can leave them unchanged.
_SETTLE_NS = 50_000_000

type Tree = dict[str, Entry | Tree]


class Folder:
    """A private directory that is reused for one workspace after another."""

    def __init__(self) -> None:
        self.path = scratch().new_folder("work-")
        self._lock = threading.Lock()
        self._known: dict[str, tuple[tuple[int, ...], Entry]] = {}

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        remove_tree(self.path)

    def sync(self, workspace: Workspace) -> None:
        """Make the folder hold exactly this workspace, touching only what differs."""
        with self._root() as root:
            self._sync(root, "", _tree(workspace))

    def capture(self, workspace: Workspace) -> Workspace:
        """The folder's content, less caches, special files and whatever exceeds the size limits."""
        before = workspace.entries()
        changes: dict[str, Entry | None] = dict.fromkeys(before)
        spare_bytes, spare_files = MAX_CAPTURED_BYTES, MAX_CAPTURED_FILES
        with self._root() as root:
            for parent, item, path in _walk(root, "", _tree(workspace)):
                old = before.get(path)
                if old is None and spare_files == 0:
                    continue
                old_bytes = len(old.data) if old else 0
                entry = self._look(parent, item, path, old_bytes + min(spare_bytes, MAX_CAPTURED_FILE_BYTES))
                if entry is None:
                    continue
                if entry == old:
                    del changes[path]
                else:
                    changes[path] = entry
                    spare_bytes -= max(len(entry.data) - old_bytes, 0)
                    spare_files -= old is None
        return workspace.update(changes) if changes else workspace

    @contextmanager
    def _root(self) -> Iterator[int]:
        try:
            with self._lock, _opened(None, str(self.path), stat.S_IFDIR) as root:
                yield root
        except OSError as error:
            raise HuertoError(f"Cannot use the work folder {self.path}: {error}") from error

    def _sync(self, parent: int, prefix: str, wanted: Tree) -> None:
        missing = dict(wanted)
        for item in list(os.scandir(parent)):
            want, path = wanted.get(item.name), prefix + item.name
            if isinstance(want, dict):
                if item.is_dir(follow_symlinks=False):
                    del missing[item.name]
                    with _opened(parent, item.name, stat.S_IFDIR) as child:
                        self._sync(child, f"{path}/", want)
                    continue
            elif want and (
                (found := self._look(parent, item, path, len(want.data))) is want or found == want
            ):
                del missing[item.name]
                if path in self._known and found is not want:  # so that the base's copy is the only one
                    self._known[path] = (self._known[path][0], want)
                continue
            self._known.pop(path, None)
            _remove(parent, item)
        for name, want in missing.items():
            _create(parent, name, want)

    def _look(self, parent: int, item: os.DirEntry[str], path: str, max_bytes: int) -> Entry | None:
        """What is at this name, read from disk only if it may have changed since it was last seen."""
        status = item.stat(follow_symlinks=False)
        stamp = (status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        if stat.S_ISLNK(status.st_mode):
            return Entry(os.readlink(os.fsencode(item.name), dir_fd=parent), LINK)
        if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
            return None
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLE_NS
        with _opened(parent, item.name, stat.S_IFREG) as descriptor:
            entry = Entry(os.read(descriptor, status.st_size), file_mode(status.st_mode))
        if is_settled:
            self._known[path] = (stamp, entry)
        return entry


_idle: dict[tuple[int, str], list[Folder]] = {}  # by process and base
_idle_lock = threading.Lock()


def run_in(
    sandbox: Sandbox,
    workspace: Workspace,
    argv: Sequence[str | Path],
    *,
    readable: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Completed, Workspace]:
    """Run a command on a workspace. Returns its result and the workspace that it leaves."""
    with _idle_lock:
        pool = _idle.setdefault((os.getpid(), workspace.base.digest), [])
        folder = pool.pop() if pool else Folder()
    try:
        folder.sync(workspace)
        completed = sandbox.run(argv, folder.path, readable=readable, hidden=hidden, env=env, limits=limits)
        return completed, folder.capture(workspace)
    finally:
        with _idle_lock:
            pool.append(folder)


def _tree(workspace: Workspace) -> Tree:
    root: Tree = {}
    for path, entry in workspace.entries().items():
        *folders, name = path.split("/")
        node = root
        for folder in folders:
            child = node.setdefault(folder, {})
            assert isinstance(child, dict)
            node = child
        node[name] = entry
    return root


def _walk(parent: int, prefix: str, held: Tree) -> Iterator[tuple[int, os.DirEntry[str], str]]:
    for item in sorted(os.scandir(parent), key=lambda item: item.name):
        below = held.get(item.name)
        if below is None and is_debris(item.name):
            continue
        if not item.is_dir(follow_symlinks=False):
            yield parent, item, prefix + item.name
        elif prefix.count("/") + 1 < MAX_DEPTH:
            with _opened(parent, item.name, stat.S_IFDIR) as child:
                yield from _walk(child, f"{prefix}{item.name}/", below if isinstance(below, dict) else {})


@contextmanager
def _opened(parent: int | None, name: str, kind: int) -> Iterator[int]:
    """Open a file or folder for reading, after giving back any permission that a command took away."""
    handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    try:
        mode, pinned = os.fstat(handle).st_mode, f"/proc/self/fd/{handle}"
        if stat.S_IFMT(mode) != kind:
            raise OSError(f"{name} was replaced while it was being read")
        needed = 0o700 if kind == stat.S_IFDIR else 0o600
        if mode & needed != needed:
            Path(pinned).chmod(stat.S_IMODE(mode) | needed)
        descriptor = os.open(pinned, os.O_RDONLY)
    finally:
        os.close(handle)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _create(parent: int, name: str, want: Entry | Tree) -> None:
    if isinstance(want, dict):
        os.mkdir(name, dir_fd=parent)
        with _opened(parent, name, stat.S_IFDIR) as child:
            for child_name, child_want in want.items():
                _create(child, child_name, child_want)
    elif want.mode == LINK:
        os.symlink(want.data, name, dir_fd=parent)
    else:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(name, flags, stat.S_IMODE(want.mode), dir_fd=parent), "wb") as file:
            file.write(want.data)


def _remove(parent: int, item: os.DirEntry[str]) -> None:
    if not item.is_dir(follow_symlinks=False):
        os.unlink(item.name, dir_fd=parent)
        return
    trash = scratch().new_folder("trash-")  # out of reach of any command that is still running
    with _opened(parent, item.name, stat.S_IFDIR):
        os.rename(item.name, trash / "folder", src_dir_fd=parent)
    remove_tree(trash)
