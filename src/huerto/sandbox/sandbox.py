"""Run commands with no network, no secrets, two writable folders and limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from huerto.errors import HuertoError, InputError
from huerto.sandbox.process import Confinement, Process
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.sandbox.view import View
from huerto.sandbox.warden import route

GATEWAY_URL = f"http://{route.HOST}:{route.PORT}"
_MAX_ARGUMENT_BYTES = (128 << 10) - 1  # the kernel's


@dataclass(frozen=True)
class Limits:
    """What a command may use. Memory and processes count everything that it starts."""

    timeout_s: float = 30.0
    memory_mb: int = 2048
    max_output_bytes: int = 65536
    max_file_mb: int = 256
    max_processes: int = 256
    loopback: bool = False  # a network of its own, on which only its own processes listen
    gateway: str = ""  # a Unix socket outside, which it reaches at `GATEWAY_URL`
    routes: tuple[tuple[str, int, str], ...] = ()  # more of them: an IPv4 address, a port and the socket

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name not in ("loopback", "gateway", "routes") and not value > 0:
                raise InputError(f"The limit {name} is {value}. Give a number above zero.")


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Completed:
    """How a command ended. Death by signal N is exit code 128 + N."""

    exit_code: int
    output: str  # standard output and error, in the order written
    timed_out: bool
    truncated: bool


class Backend(Protocol):
    """A way to hold a command to a view."""

    @property
    def name(self) -> str: ...

    def describe(self) -> str:
        """What it is built on here. Raises HuertoError if the machine lacks that."""

    def confine(self, view: View, resources: ExitStack) -> Confinement: ...


@dataclass(frozen=True)
class Sandbox:
    """Get one from `open_sandbox`, which tests it first."""

    backend: Backend

    @property
    def name(self) -> str:
        return self.backend.name

    def run(
        self,
        argv: Sequence[str | Path],
        folder: Path,
        *,
        readable: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Completed:
        """Run a command in `folder`, with no input, until it ends or its time is up."""
        with self._start(argv, folder, readable, hidden, env, limits, interactive=False) as process:
            timed_out = process.wait(limits.timeout_s) is None
        scratch().check_running()
        output, truncated = process.output()
        if (exit_code := process.poll()) is None or exit_code < 0:
            raise HuertoError(f"The sandbox's warden died with status {exit_code}: {output}")
        return Completed(exit_code, output, timed_out, truncated)

    def spawn(
        self,
        argv: Sequence[str | Path],
        folder: Path,
        *,
        readable: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Process:
        """Start a command that is spoken to through pipes. It has no time limit."""
        return self._start(argv, folder, readable, hidden, env, limits, interactive=True)

    def _start(
        self,
        argv: Sequence[str | Path],
        folder: Path,
        readable: Sequence[Path],
        hidden: Sequence[Path],
        env: Mapping[str, str] | None,
        limits: Limits,
        interactive: bool,
    ) -> Process:
        words = checked_words(argv)
        scratch().check_running()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. A command needs an existing folder to run in.")
        tmp = scratch().new_folder("tmp-")
        try:
            view = View.of(folder.resolve(), tmp, readable, hidden, limits.loopback)
            routes = (*limits.routes, (route.HOST, route.PORT, limits.gateway))
            view = replace(view, routes=tuple((route.address(h, p), path) for h, p, path in routes if path))
            with ExitStack() as resources:
                return Process(
                    words,
                    {**_environment(tmp, readable), **(env or {})},
                    view,
                    self.backend.confine(view, resources),
                    memory_bytes=limits.memory_mb << 20,
                    file_bytes=limits.max_file_mb << 20,
                    max_processes=limits.max_processes,
                    max_output_bytes=limits.max_output_bytes,
                    interactive=interactive,
                )
        except InputError:
            remove_tree(tmp)
            raise
        except OSError as error:
            remove_tree(tmp)
            raise HuertoError(f"The {self.name} sandbox did not start: {error}") from error


def checked_words(argv: Sequence[str | Path]) -> list[str]:
    if not argv:
        raise InputError("The command is empty. Give a program and its arguments.")
    words = [str(word) for word in argv]
    for word in words:
        if "\0" in word or len(word.encode(errors="replace")) > _MAX_ARGUMENT_BYTES:
            raise InputError(f"The argument {word[:40]!r} holds a NUL or is over 128 KB. Put it in a file.")
    return words


def _environment(tmp: Path, readable: Sequence[Path]) -> dict[str, str]:
    """Nothing is inherited: any variable of the user's may be a secret."""
    programs = [str(path) for path in readable if path.name == "bin"]
    return {
        "PATH": ":".join(dict.fromkeys([*programs, "/usr/local/bin", "/usr/bin", "/bin"])),
        "HOME": str(tmp),
        "TMPDIR": str(tmp),
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        "TERM": "dumb",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "OMP_NUM_THREADS": "1",  # a thread pool for every core would use up the memory limit
    }
