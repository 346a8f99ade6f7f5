"""The seccomp filters: what a command may not ask of the kernel, and what it must ask the warden."""

from __future__ import annotations

import errno
import os
import socket
import struct
from contextlib import suppress
from functools import cache

from seccompy import ArgCmp, CmpOp, Filter
from seccompy.syscalls import syscall_nr

from huerto.sandbox.warden.broker import FILE_CALLS, LINK_CALLS, PROCESS_CALLS, SIGNAL_CALLS

_FORBIDDEN = (
    "ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd "
    "unshare setns mount umount2 pivot_root chroot open_tree fsopen open_by_handle_at "
    "keyctl add_key request_key bpf perf_event_open userfaultfd syslog fanotify_init "
    "msgget msgsnd msgrcv msgctl mq_open mq_unlink "
    "ioprio_set migrate_pages move_pages utime utimes futimesat file_setattr"
)
# Harmless only in namespaces of the command's own. PostgreSQL needs the shared memory.
_OF_SERVERS = "bind shmget shmat shmctl semget semop semtimedop semctl"
# A filter cannot see what these do. Programs that find them absent use the older calls.
_ABSENT = "io_uring_setup clone3 openat2 fchmodat2 pidfd_send_signal"
_XATTR = "setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat"
_LAST_REVIEWED_CALL = 469
_INTERNET = (socket.AF_INET, socket.AF_INET6)

_CLONE_NEWUSER = 0x10000000
_SIGNAL_OWNER_FCNTLS = (8, 15)  # F_SETOWN, F_SETOWN_EX
_FORBIDDEN_IOCTLS = {
    "TIOCSTI": 0x5412,
    "FIOSETOWN": 0x8901,
    "SIOCSPGRP": 0x8902,
    "FS_IOC_SETFLAGS": 0x40086602,
    "FS_IOC_FSSETXATTR": 0x401C5820,
    "FS_IOC_ENABLE_VERITY": 0x40806685,
}


def numbers(names: list[str]) -> dict[int, str]:
    """The calls that this architecture has: aarch64 lacks the older forms."""
    found = {}
    for name in names:
        with suppress(ValueError):
            found[syscall_nr(name)] = name
    return found


@cache
def forbidding(*, truncation: bool = False, loopback: bool = False, gateway: bool = False) -> bytes:
    """The filter of both back ends. `truncation` covers kernels whose Landlock does not govern it."""
    rules = Filter()
    for family in _INTERNET if loopback else ():  # a Unix socket could lead outside
        rules.allow("socket", args=[_is(0, family)])
    if gateway:
        rules.allow("connect")  # the warden decides
        for family in () if loopback else _INTERNET:  # and it makes these itself
            rules.allow("socket", args=[_is(0, family), _is(1, socket.SOCK_STREAM, mask=0xF)])
        for level in (socket.IPPROTO_IP, socket.IPPROTO_IPV6, socket.IPPROTO_TCP):
            rules.errno("setsockopt", 0, args=[_is(1, level)])  # which a Unix socket would refuse
    of_servers = "" if loopback else _OF_SERVERS + " connect" * (not gateway)
    forbidden = f"socket {_FORBIDDEN} {of_servers}"
    for names, error in ((forbidden, errno.EPERM), (_ABSENT, errno.ENOSYS), (_XATTR, errno.ENOTSUP)):
        for number in numbers(names.split()):
            rules.errno(number, error)
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # a datagram pair can send to any address
        rules.allow("socketpair", args=[_is(0, socket.AF_UNIX), _is(1, kind, mask=0xF)])
    rules.errno("socketpair", errno.EPERM)
    rules.errno("clone", errno.EPERM, args=[_is(0, _CLONE_NEWUSER, mask=_CLONE_NEWUSER)])
    rules.allow("setpriority", args=[_is(0, os.PRIO_PROCESS), _is(1, 0)])
    rules.errno("setpriority", errno.EPERM)
    for command in _SIGNAL_OWNER_FCNTLS:
        rules.errno("fcntl", errno.EPERM, args=[_is(1, command)])
    for request in _FORBIDDEN_IOCTLS.values():
        rules.errno("ioctl", errno.EPERM, args=[_is(1, request)])
    if truncation:
        rules.errno("truncate", errno.EPERM)
        for number, name in numbers(["open", "openat"]).items():
            for access in (os.O_RDONLY, os.O_ACCMODE):  # neither counts as opening for writing
                flags = _is(1 if name == "open" else 2, os.O_TRUNC | access, mask=os.O_TRUNC | os.O_ACCMODE)
                rules.errno(number, errno.EPERM, args=[flags])
    return _refuse_unknown_calls() + rules.program


@cache
def brokering(
    *, files: bool, processes: bool, signals: bool, gateway: bool = False, loopback: bool = False
) -> tuple[bytes, dict[int, str]]:
    """A filter that hands calls to the warden, and their names by number."""
    about_processes = [*(PROCESS_CALLS if processes else ()), *(SIGNAL_CALLS if signals else ())]
    calls = numbers([*LINK_CALLS, *(FILE_CALLS if files else ()), *about_processes, *["connect"] * gateway])
    rules = Filter()
    for number, name in calls.items():
        if name in about_processes:
            rules.allow(number, args=[_is(0, 0)])  # the caller itself, or its own group
        rules.notify(number)
    if gateway and not loopback:
        calls |= numbers(["socket"])
        for family in _INTERNET:
            rules.notify("socket", args=[_is(0, family)])
    return rules.program, calls


def _is(index: int, value: int, mask: int = 0xFFFFFFFF) -> ArgCmp:
    """Compare the low word only, as the kernel does with an `int` argument."""
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask=mask)


def _refuse_unknown_calls() -> bytes:
    """A prefix for a filter. It covers newer kernels' calls, and the x32 aliases of forbidden ones."""
    load_number, skip_unless_above, give = 0x20, 0x25, 0x06
    program = [
        (load_number, 0, 0, 0),
        (skip_unless_above, 0, 1, _LAST_REVIEWED_CALL),
        (give, 0, 0, 0x00050000 | errno.ENOSYS),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
