"""Give up every right that a command must not have, then become the command."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import fcntl
import os
import resource
import struct

TYPE_CHECKING = False  # importing typing would double the warden's start
if TYPE_CHECKING:
    from typing import Any

READY_FD = 3
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
_LANDLOCK_RESTRICT_SELF = 446  # on every architecture
_SECCOMP_SET_MODE_FILTER, _SECCOMP_NEW_LISTENER = 1, 8
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def prctl(option: int, value: int) -> None:
    _call(_libc.prctl, option, value, 0, 0, 0)


def become(plan: dict[str, Any], to_warden: _socket.socket) -> None:
    os.setsid()
    prctl(PR_SET_PDEATHSIG, _signal.SIGKILL)
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    if not plan["interactive"]:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
    if plan["ruleset"] is not None:
        _call(_libc.syscall, _LANDLOCK_RESTRICT_SELF, plan["ruleset"], 0)
        os.close(plan["ruleset"])
        _call(_libc.syscall, plan["calls"]["capset"], struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    if plan["brokering"]:
        listener = _load_filter(plan, plan["brokering"][0], _SECCOMP_NEW_LISTENER)
        to_warden.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
        os.close(listener)
    to_warden.close()
    if plan["forbidding"]:
        _load_filter(plan, plan["forbidding"], 0)
    argv = _free_ready_fd(plan)
    os.dup2(plan["announce"], READY_FD)
    if plan["announce"] != READY_FD:
        os.close(plan["announce"])
    for number in range(1, 32):  # an ignored signal stays ignored across exec
        if _signal.getsignal(number) == _signal.SIG_IGN:
            _signal.signal(number, _signal.SIG_DFL)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, plan["file_bytes"])
    _limit(resource.RLIMIT_DATA, plan["memory_bytes"])
    os.execve(argv[0], argv, plan["env"])


def _free_ready_fd(plan: dict[str, Any]) -> list[str]:
    """The command line, after moving a wrapper's descriptor out of the way of READY_FD."""
    argv: list[str] = plan["argv"]
    if plan["wrapper"] and READY_FD in plan["descriptors"]:
        argv[argv.index(str(READY_FD))] = str(fcntl.fcntl(READY_FD, fcntl.F_DUPFD, READY_FD + 1))
    return argv


def _limit(kind: int, value: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(kind, (value, value))


def _load_filter(plan: dict[str, Any], program: bytes, flags: int) -> int:
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    return _call(_libc.syscall, plan["calls"]["seccomp"], _SECCOMP_SET_MODE_FILTER, flags, header)


def _call(function: Any, *arguments: int | bytes) -> int:
    result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function.__name__} {arguments[0]!r} was refused")
    return result
