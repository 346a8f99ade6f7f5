"""The long-lived parent: it forks for each request, and relays what the child wrote to its pipe."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
MAX_REPLY_BYTES = 256 << 20
POLL_S = 0.2
SERVICES_S = 15

# Bound now, because tests patch these modules.
_write, _exit, _encode = os.write, os._exit, json.JSONEncoder(separators=(",", ":")).encode


class Channel:
    """The child's end of the result pipe. A line without the nonce is not a result."""

    def __init__(self, fd: int, nonce: str) -> None:
        self.fd = fd
        self.nonce = nonce

    def send(self, **event: Any) -> None:
        data = f"\n{self.nonce}{_encode(event)}\n".encode()
        while data:
            data = data[_write(self.fd, data) :]

    def finish(self, **event: Any) -> NoReturn:
        self.send(end=True, **event)
        _exit(0)


class Server:
    """Speaks JSON lines with the host, on descriptors that no child keeps."""

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        self._scratch = Path(os.environ["TMPDIR"])
        self.services = ""
        self._null = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._null, 0)
        os.dup2(self._null, 1)
        if sys.platform == "linux":
            prctl = ctypes.CDLL(None).prctl
            prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # no child can trace us or open our descriptors
            prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that whatever a child leaves is seen

    def receive(self) -> Any:
        line = self._requests.readline()
        if not line:
            _exit(0)
        return json.loads(line)

    def send(self, reply: dict[str, Any]) -> None:
        self._replies.write(_encode(reply).encode() + b"\n")
        self._replies.flush()

    def start_services(self) -> str:
        """Returns what went wrong, if anything did."""
        if not self.services:
            return ""
        log = self._scratch / "services.log"
        with log.open("wb") as file:
            try:
                done = subprocess.run(
                    ["sh", "-c", self.services], stdout=file, stderr=file, timeout=SERVICES_S
                )
            except subprocess.TimeoutExpired:
                return f"its command must return once it is ready, and ran for {SERVICES_S} s"
        return (
            f"status {done.returncode}; {log.read_text(errors='replace')[-1000:]}" if done.returncode else ""
        )

    def serve(
        self,
        run: Callable[[dict[str, Any], Channel], None],
        prepare: Callable[[dict[str, Any]], None] | None = None,
    ) -> NoReturn:
        ours = set(self._scratch.iterdir())
        while True:
            request = self.receive()
            if prepare:
                prepare(request)
            if trouble := self.start_services():
                self.send({"no_service": trouble})
                continue
            gc.freeze()  # a collection in the child would copy every page
            read_end, write_end = os.pipe()
            pid = os.fork()
            if pid == 0:
                try:
                    self._isolate(read_end, request)
                    run(request, Channel(write_end, request.pop("nonce")))
                finally:
                    _exit(70)
            os.close(write_end)
            reply = _watch(pid, read_end, request["stall_s"])
            os.close(read_end)
            if self.services:
                _end_children()
            reply["spoiled"] = _has_children() or not self._sweep(ours)
            self.send(reply)

    def _isolate(self, read_end: int, request: dict[str, Any]) -> None:
        self._requests.close()
        self._replies.close()
        os.close(read_end)
        os.dup2(self._null, 2)
        if sys.platform == "linux":  # the sandbox reads a path from a process before it allows a chmod
            ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
        memory = request["memory_mb"] << 20
        with contextlib.suppress(ValueError):  # the sandbox's own limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

    def _sweep(self, keep: set[Path]) -> bool:
        """Empty the temporary folder, and say whether that worked."""
        try:
            for path in set(self._scratch.iterdir()) - keep:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        except OSError:
            return False
        return True


def _watch(pid: int, pipe: int, stall_s: float) -> dict[str, Any]:
    """Gather a child's output until it ends, or has been silent for too long."""
    data = bytearray()
    heard = time.monotonic()
    closed, pause_s = False, 0.0002
    while time.monotonic() - heard < stall_s and len(data) < MAX_REPLY_BYTES:
        if closed:
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, POLL_S)
        elif select.select([pipe], [], [], POLL_S)[0]:
            chunk = os.read(pipe, 1 << 16)
            if chunk:
                data += chunk
                heard = time.monotonic()
                continue
            closed = True
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            if not closed and select.select([pipe], [], [], 0)[0]:
                data += os.read(pipe, 1 << 16)
            return {"events": data.decode("ascii", "replace"), "exit": os.waitstatus_to_exitcode(status)}
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    return {"events": data.decode("ascii", "replace"), "exit": None}


def _end_children() -> None:
    """The children of each come to us in their turn."""
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
