"""Start a confined command under a warden, and end it."""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox import syscalls
from huerto.sandbox.output import Output
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.sandbox.view import View
from huerto.sandbox.warden.confine import READY_FD

# The warden imports only its own package and the standard library, which keeps its start short.
_WARDEN = "import sys; sys.path.append(sys.argv[1]); from warden.watch import main; main(int(sys.argv[2]))"
# A byte from inside the finished sandbox tells the command's failures from the sandbox's.
_ANNOUNCE = ("/bin/sh", "-c", f'printf . >&{READY_FD} && exec "$@" {READY_FD}>&-', "sh")


@dataclass(frozen=True)
class Confinement:
    """What a back end asks the warden to do before a command starts."""

    wrapper: tuple[str, ...] = ()
    ruleset: int | None = None
    forbidding: bytes = b""
    brokering: tuple[bytes, dict[int, str]] | None = None
    descriptors: tuple[int, ...] = ()


class Process:
    """A running command with all that it starts. `kill` also frees its pipes and temporary folder."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        view: View,
        confinement: Confinement,
        *,
        memory_bytes: int,
        file_bytes: int,
        max_processes: int,
        max_output_bytes: int,
        interactive: bool,
    ) -> None:
        self._tmp, self._lock = view.tmp, threading.Lock()
        self._output, self._output_lock = Output(view.folder, view.tmp, max_output_bytes), threading.Lock()
        (orders, lifeline), (ready, announce) = os.pipe(), os.pipe()
        self._lifeline = os.fdopen(lifeline, "wb")
        plan = {
            **vars(confinement),
            "argv": [*confinement.wrapper, *_ANNOUNCE, *argv],
            "env": dict(env),
            "writable": [str(view.folder), str(view.tmp)],
            "routes": dict(view.routes),
            "loopback": view.loopback,
            "memory_bytes": memory_bytes,
            "file_bytes": file_bytes,
            "max_processes": max_processes,
            "interactive": interactive,
            "announce": announce,
            "lease": scratch().lease,
            "calls": {name: number for number, name in syscalls.numbers(["seccomp", "capset"]).items()},
        }
        with os.fdopen(ready, "rb", buffering=0) as announcement:
            try:
                self._warden = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _WARDEN, Path(__file__).parent, str(orders)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=view.folder,
                    env={
                        "LC_ALL": "C.UTF-8",
                        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "/usr/lib"),
                    },
                    pass_fds=(orders, announce, scratch().lease, *confinement.descriptors),
                    start_new_session=True,  # it must outlive a signal to our process group, to clean up
                )
            finally:
                os.close(orders)
                os.close(announce)
            assert self._warden.stdin and self._warden.stdout
            self.stdin, self.stdout = self._warden.stdin, self._warden.stdout
            self._reader = threading.Thread(target=self._collect, daemon=True)
            self._reader.start()
            scratch().hold(self._stop)
            with suppress(BrokenPipeError, ValueError):
                self._lifeline.write(marshal.dumps(plan))
                self._lifeline.flush()
            if not announcement.read(1):
                self.kill()
                raise HuertoError(f"The sandbox did not start: {self.stderr_tail().strip()}")

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def poll(self) -> int | None:
        """The exit code, once the command and all that it started have ended."""
        return self._warden.poll()

    def wait(self, timeout_s: float | None = None) -> int | None:
        """The exit code, or None if the command is still running after `timeout_s`."""
        self._reader.join(timeout_s)
        return None if self._reader.is_alive() else self._warden.wait()

    def output(self) -> tuple[str, bool]:
        with self._output_lock:
            return self._output.result()

    def stderr_tail(self) -> str:
        if self.poll() is not None:
            self._reader.join()
        return self.output()[0]

    def kill(self) -> None:
        """End the whole tree, and return when nothing of it is left."""
        self._stop()
        self.wait()
        scratch().at_exit.discard(self._stop)
        for pipe in (self.stdin, self.stdout):
            with suppress(OSError):
                pipe.close()

    def _stop(self) -> None:
        # A byte as well as the close, since a fork of this process may hold the pipe open.
        with self._lock, suppress(BrokenPipeError, ValueError), self._lifeline:
            self._lifeline.write(b".")

    def _collect(self) -> None:
        assert self._warden.stderr
        with self._warden.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                with self._output_lock:
                    self._output.add(chunk)
        self._warden.wait()
        remove_tree(self._tmp)
