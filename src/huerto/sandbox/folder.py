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
from contextlib import contextmanager, suppress
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox.container import Container
from huerto.sandbox.entry import LINK, MAX_DEPTH, Entry, Tree, file_mode, is_debris
from huerto.sandbox.sandbox import DEFAULT_LIMITS, Completed, Limits, Sandbox
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.sandbox.watch import EVERYTHING, Watch
from huerto.sandbox.workspace import Workspace

MAX_CAPTURED_FILE_BYTES = 8 << 20
MAX_CAPTURED_BYTES = 64 << 20
MAX_CAPTURED_FILES = 10_000
# File times advance in ticks, so a second write in the same tick can leave them unchanged.
_SETTLE_NS = 50_000_000

# Smaller folders are searched in a few milliseconds, and watches are a quota that the user's editor shares.
WATCHED_FROM_FILES = 1000

type Focus = dict[str, Focus] | None  # the names to look at; None for all


class Folder:
    """A private directory that is reused for one workspace after another."""

    def __init__(self) -> None:
        self.path = scratch().new_folder("work-")
        self.too_large: list[str] = []  # for the last capture
        self._lock = threading.Lock()
        self._known: dict[str, tuple[tuple[int, ...], Entry]] = {}
        self._watch: Watch | None = None
        self._synced: Workspace | None = None

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        remove_tree(self.path)

    def sync(self, workspace: Workspace) -> None:
        """Make the folder hold exactly this workspace, touching only what differs."""
        with self._root() as root:
            if self._watch is None and len(workspace.base.entries) >= WATCHED_FROM_FILES:
                self._watch = Watch()
            focus, self._synced = self._focus(workspace), None
            if self._watch:
                self._watch.reset()
            self._sync(root, "", workspace.tree(), focus)
            self._synced = workspace

    def capture(self, workspace: Workspace) -> Workspace:
        """The folder's content, less caches, special files and whatever exceeds the size limits."""
        spare_bytes, spare_files = MAX_CAPTURED_BYTES, MAX_CAPTURED_FILES
        with self._root() as root:
            self.too_large = []
            tree, focus = workspace.tree(), self._focus(workspace)
            changes: dict[str, Entry | None] = dict.fromkeys(_paths(tree, "", focus))
            for parent, name, path, status in _walk(root, "", tree, focus):
                old = workspace.entry(path)
                old_bytes = len(old.data) if old else 0
                max_bytes = old_bytes + min(spare_bytes, MAX_CAPTURED_FILE_BYTES)
                if stat.S_ISREG(status.st_mode) and (status.st_size > max_bytes or not (old or spare_files)):
                    changes.pop(path, None)  # it stays as it was
                    self.too_large.append(path)
                    continue
                if (entry := self._look(parent, name, path, status, max_bytes)) is None or not (
                    old or spare_files
                ):
                    continue
                if entry == old:
                    changes.pop(path, None)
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

    def _focus(self, workspace: Workspace) -> Focus:
        """Where the folder may differ from this workspace."""
        touched = self._watch.touched() if self._watch else {EVERYTHING}
        if self._synced is None or EVERYTHING in touched:
            return None
        root: dict[str, Focus] = {}
        for path in sorted({*touched, *workspace.differing(self._synced)}, key=len, reverse=True):
            *folders, name = path.split("/")
            node = root
            for folder in folders:
                node[folder] = node = node.get(folder) or {}
            node[name] = None
        return root

    def _sync(self, parent: int, prefix: str, wanted: Tree, focus: Focus) -> None:
        found = dict(_statuses(parent, focus))
        for name in {*found, *wanted} if focus is None else focus:
            want, status, path = wanted.get(name), found.get(name), prefix + name
            if status and not self._fits(parent, name, path, status, want):
                self._known.pop(path, None)
                _remove(parent, name, status)
                status = None
            if isinstance(want, dict):
                if status is None:
                    os.mkdir(name, dir_fd=parent)
                with _opened(parent, name, stat.S_IFDIR) as child:
                    self._sync(child, f"{path}/", want, focus[name] if focus and status else None)
            elif want and status is None:
                _create(parent, name, want)
        if self._watch and focus is None:
            self._watch.add(parent, prefix.rstrip("/"))

    def _fits(
        self, parent: int, name: str, path: str, status: os.stat_result, want: Entry | Tree | None
    ) -> bool:
        if not isinstance(want, Entry):
            return want is not None and stat.S_ISDIR(status.st_mode)
        if status.st_nlink > 1:  # a write to the other name would change this one
            return False
        found = self._look(parent, name, path, status, len(want.data))
        if found is not want and found == want and path in self._known:
            self._known[path] = (self._known[path][0], want)  # so that the base's copy is the only one
        return found is want or found == want

    def _look(
        self, parent: int, name: str, path: str, status: os.stat_result, max_bytes: int
    ) -> Entry | None:
        """What is at this name, read from disk only if it may have changed since it was last seen."""
        stamp = (status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        if stat.S_ISLNK(status.st_mode):
            return Entry(os.readlink(os.fsencode(name), dir_fd=parent), LINK)
        if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
            return None
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLE_NS
        with _opened(parent, name, stat.S_IFREG) as descriptor:
            entry = Entry(os.read(descriptor, status.st_size), file_mode(status.st_mode))
        if is_settled:
            self._known[path] = (stamp, entry)
        return entry


_MAX_IDLE_BASES = 8
_idle: dict[tuple[int, str], list[Folder]] = {}  # by process and base, the last used last
_idle_lock = threading.Lock()


@contextmanager
def on_disk(workspace: Workspace) -> Iterator[Folder]:
    """Lends a folder that holds the workspace."""
    key = (os.getpid(), workspace.base.digest)
    with _idle_lock:
        folder = _idle[key].pop() if _idle.get(key) else Folder()
    try:
        folder.sync(workspace)
        yield folder
    finally:
        with _idle_lock:
            _idle[key] = [*_idle.pop(key, ()), folder]
            ours = [other for other in _idle if other[0] == os.getpid()]
            spare = [each for other in ours[:-_MAX_IDLE_BASES] for each in _idle.pop(other)]
        for each in spare:
            each.close()


def run_in(
    sandbox: Sandbox | Container,
    workspace: Workspace,
    argv: Sequence[str | Path],
    *,
    readable: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Completed, Workspace]:
    """Run a command on a workspace. Returns its result and the workspace that it leaves."""
    with on_disk(workspace) as folder:
        completed = sandbox.run(argv, folder.path, readable=readable, hidden=hidden, env=env, limits=limits)
        return completed, folder.capture(workspace)


def _statuses(parent: int, focus: Focus) -> Iterator[tuple[str, os.stat_result]]:
    for name in sorted(os.listdir(parent) if focus is None else focus):
        with suppress(FileNotFoundError):
            yield name, os.lstat(name, dir_fd=parent)


def _paths(tree: Tree, prefix: str, focus: Focus) -> Iterator[str]:
    for name in tree if focus is None else focus:
        if isinstance(below := tree.get(name), dict):
            yield from _paths(below, f"{prefix}{name}/", focus and focus[name])
        elif below:
            yield prefix + name


def _walk(
    parent: int, prefix: str, held: Tree, focus: Focus
) -> Iterator[tuple[int, str, str, os.stat_result]]:
    for name, status in list(_statuses(parent, focus)):
        below = held.get(name)
        if below is None and is_debris(name):
            continue
        if not stat.S_ISDIR(status.st_mode):
            yield parent, name, prefix + name, status
        elif prefix.count("/") + 1 < MAX_DEPTH:
            with _opened(parent, name, stat.S_IFDIR) as child:
                inner = below if isinstance(below, dict) else {}
                yield from _walk(child, f"{prefix}{name}/", inner, focus and focus[name])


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


def _create(parent: int, name: str, want: Entry) -> None:
    if want.mode == LINK:
        os.symlink(want.data, name, dir_fd=parent)
        return
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(name, flags, stat.S_IMODE(want.mode), dir_fd=parent), "wb") as file:
        file.write(want.data)


def _remove(parent: int, name: str, status: os.stat_result) -> None:
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(name, dir_fd=parent)
        return
    trash = scratch().new_folder("trash-")  # out of reach of any command that is still running
    with _opened(parent, name, stat.S_IFDIR):
        os.rename(name, trash / "folder", src_dir_fd=parent)
    remove_tree(trash)
