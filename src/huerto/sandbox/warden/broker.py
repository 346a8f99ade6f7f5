"""Decide the system calls that Landlock does not govern and that a filter cannot judge alone.

A change of mode or times is made here, on the very file that was checked. Letting the call go on
instead would let another thread swap the path after the check.
"""

# Importing pathlib would slow the start of every command.
# ruff: noqa: PTH101, PTH115, PTH116, PTH118, PTH123
from __future__ import annotations

import errno
import fcntl
import os
import struct

from . import route, tree

# For each call, which arguments hold the descriptor, the path, the new value and the flags.
FILE_CALLS: dict[str, tuple[int | None, int | None, int, int | None]] = {
    "chmod": (None, 0, 1, None),
    "fchmod": (0, None, 1, None),
    "fchmodat": (0, 1, 2, None),
    "chown": (None, 0, 1, None),
    "lchown": (None, 0, 1, None),
    "fchown": (0, None, 1, None),
    "fchownat": (0, 1, 2, 4),
    "utimensat": (0, 1, 2, 3),
}
LINK_CALLS = ("link", "linkat")
# The first argument of each of these is a process.
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
PROCESS_CALLS = ("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler")

_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
_PATH_MAX = 4096


def answer(
    listener: int, names: dict[int, str], writable: list[str], routes: dict[bytes, str], loopback: bool
) -> None:
    """Take one waiting call, and answer it."""
    request = bytearray(_REQUEST.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, request)
        ticket, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
        value = error = flags = 0
        if names[number] not in route.CALLS:
            error, flags = _decide(pid, names[number], arguments, writable)
        else:
            try:
                if names[number] == "socket":
                    value = route.blank(listener, ticket, _int(arguments[1]))
                elif path := routes.get(_read(pid, arguments[1], route.ADDRESS_BYTES)):
                    error = route.connect(listener, ticket, pid, _int(arguments[0]), path)
                else:
                    error, flags = (0, _CONTINUE) if loopback else (errno.ENETUNREACH, 0)
            except (OSError, OverflowError) as failure:
                error = getattr(failure, "errno", None) or errno.EFAULT
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(ticket, value, -error, flags))
    except (FileNotFoundError, InterruptedError):  # the caller was interrupted or has ended
        return


def _decide(pid: int, name: str, arguments: list[int], writable: list[str]) -> tuple[int, int]:
    if name in LINK_CALLS:
        os.utime(writable[0])  # tells whoever watches the folder that it must be searched
        return 0, _CONTINUE
    if name not in FILE_CALLS:
        error = _check_target(_int(arguments[0]))
        return error, 0 if error else _CONTINUE
    try:
        _change_file(pid, name, arguments, writable)
    except OSError as failure:
        return failure.errno or errno.EPERM, 0
    except (OverflowError, ValueError, struct.error):
        return errno.EFAULT, 0
    return 0, 0


def _check_target(target: int) -> int:
    if target < -1:  # a group lies within one session, and every session in the tree began there
        return 0 if any(member.group == -target for member in tree.members()) else errno.ESRCH
    try:
        return 0 if tree.holds(target) else errno.EPERM
    except OSError:
        return errno.ESRCH


def _change_file(pid: int, name: str, arguments: list[int], writable: list[str]) -> None:
    handle = _open_target(pid, name, arguments)
    try:
        pinned, value = f"/proc/self/fd/{handle}", arguments[FILE_CALLS[name][2]]
        if not f"{os.readlink(pinned)}/".startswith(tuple(f"{folder}/" for folder in writable)):
            raise PermissionError(errno.EPERM, "outside the sandbox")
        if "chmod" in name:
            os.chmod(pinned, value & 0o1777)
        elif name == "utimensat":
            _set_times(pinned, _read(pid, value, 32) if value else None)
        # A change of owner succeeds and does nothing: there is one user here.
    finally:
        os.close(handle)


def _open_target(pid: int, name: str, arguments: list[int]) -> int:
    fd_at, path_at, _, flags_at = FILE_CALLS[name]
    descriptor = _AT_FDCWD if fd_at is None else _int(arguments[fd_at])
    flags = 0 if flags_at is None else arguments[flags_at]
    start = f"/proc/{pid}/cwd" if descriptor == _AT_FDCWD else f"/proc/{pid}/fd/{descriptor}"
    if path_at is None or not arguments[path_at]:
        return os.open(start, os.O_PATH)
    path = os.fsdecode(_read(pid, arguments[path_at], _PATH_MAX).partition(b"\0")[0])
    if not path:
        return os.open(start if flags & _AT_EMPTY_PATH else "", os.O_PATH)
    if path.startswith("/proc/self/"):
        path = path.replace("self", str(pid), 1)
    no_follow = os.O_NOFOLLOW if name == "lchown" or flags & _AT_SYMLINK_NOFOLLOW else 0
    return os.open(os.path.join(start, path), os.O_PATH | no_follow)


def _set_times(path: str, given: bytes | None) -> None:
    before = os.stat(path)
    os.utime(path)
    if given is not None:
        now_ns = os.stat(path).st_mtime_ns
        accessed_ns, modified_ns = (
            {_UTIME_NOW: now_ns, _UTIME_OMIT: old_ns}.get(ns, seconds * 10**9 + ns)
            for (seconds, ns), old_ns in zip(
                struct.iter_unpack("qq", given), (before.st_atime_ns, before.st_mtime_ns), strict=True
            )
        )
        os.utime(path, ns=(accessed_ns, modified_ns))


def _read(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _int(register: int) -> int:
    return (register + (1 << 31)) % (1 << 32) - (1 << 31)
