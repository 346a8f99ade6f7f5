"""The host's side of the workers: starts them in the sandbox when needed, and replaces those that die."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import queue
import secrets
import select
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_cache_path

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Folder, Limits, Process, Sandbox, Workspace
from huerto.sandbox.scratch import scratch
from huerto.suite.layout import looks_like_test_file, pytest_options, unused_plugins
from huerto.suite.site import Site

Tier = Literal["hot", "warm"]
PACKAGE = "huerto_worker"
START_S = 300.0
WORKER_MEMORY_MB = 8192  # a child gets a lower limit with each request


@cache
def code_version() -> str:
    """Changes with any line of the runner, so that nothing cached outlives the code that made it."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def install_worker() -> Path:
    """Copy the worker to where the sandbox can read it without reading the rest of huerto."""
    home = user_cache_path("huerto") / "workers" / code_version()
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as staging:
            source, copy = Path(__file__).with_name("worker"), Path(staging, "copy")
            shutil.copytree(source, copy / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
            with contextlib.suppress(OSError):  # another process was first
                copy.rename(home)
    return home


@dataclass(frozen=True)
class Reply:
    """What one child sent, and how it ended."""

    events: tuple[dict[str, Any], ...]
    exit_code: int | None  # negative for a signal; None if it was stopped for its silence


class _Lost(Exception):
    """The worker died."""


class _Slot:
    """A folder, and a worker of each tier that runs in it."""

    def __init__(self) -> None:
        self.folder = Folder()
        self.workers: dict[Tier, Process] = {}

    def stop(self) -> None:
        while self.workers:
            self.workers.popitem()[1].kill()


class Pool:
    """Runs requests on up to one slot for each processor."""

    def __init__(self, site: Site) -> None:
        if not isinstance(site.sandbox, Sandbox):
            raise InputError(
                f"Tests in the image {site.setup.image} need a `test_command` in the task's setup."
            )
        self.site, self._base, self._sandbox = site, site.base, site.sandbox
        self._closed = False
        self.size = os.cpu_count() or 1
        # Last in, first out, so that a second slot starts only when two runs overlap.
        self._idle: queue.LifoQueue[_Slot | None] = queue.LifoQueue()
        for _ in range(self.size):
            self._idle.put(None)

    def survey(self) -> dict[str, Any]:
        """Collect the base, and note what its import runs."""
        with self._slot() as slot:
            slot.stop()
            try:
                return self._start(slot, "hot", survey=True)
            except InputError:
                raise
            except HuertoError as error:
                raise InputError(
                    f"The tests of {self._base.origin} cannot be imported. {error}\n"
                    "Make `pytest --collect-only` work there, or name another interpreter with --python."
                ) from error

    def run(self, tier: Tier, workspace: Workspace, request: Mapping[str, Any], wall_s: float) -> Reply:
        with self._slot() as slot:
            # A worker can die of outside causes. If a new one dies too, the code under test did it.
            trouble = ""
            for _ in range(2):
                if tier not in slot.workers:
                    self._start(slot, tier)
                slot.folder.sync(workspace)
                nonce = secrets.token_hex(8)
                try:
                    reply = _exchange(slot.workers[tier], {**request, "nonce": nonce}, wall_s)
                except _Lost:
                    slot.stop()
                    scratch().check_running()
                    continue
                except TimeoutError:
                    slot.stop()
                    return Reply((), None)
                if trouble := reply.get("no_service", ""):
                    slot.stop()
                    continue
                if reply["spoiled"]:
                    slot.stop()
                return Reply(tuple(_events(reply["events"], nonce)), reply["exit"])
            if trouble:
                raise HuertoError(f"A service did not start: {trouble}")
            return Reply((), -9)

    def rest(self) -> None:
        """End the workers that are idle. They start again on demand."""
        slots: list[_Slot | None] = []
        with contextlib.suppress(queue.Empty):
            while len(slots) < self.size:
                slots.append(self._idle.get_nowait())
        for slot in slots:
            if slot:
                slot.stop()
                slot.folder.close()
            self._idle.put(None)

    def close(self) -> None:
        """Wait for the runs in progress, then end every worker."""
        if self._closed:
            return
        self._closed = True
        for slot in [self._idle.get() for _ in range(self.size)]:
            if slot:
                slot.stop()
                slot.folder.close()
        self._idle.put(None)  # wakes whoever still waits

    @contextlib.contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._idle.get()
        try:
            if self._closed:
                raise HuertoError(f"The suite of {self._base.origin} is closed. Open it again to run tests.")
            slot = slot or _Slot()
            yield slot
        except BaseException:
            if slot:
                slot.stop()  # its next reply could belong to the abandoned request
            raise
        finally:
            self._idle.put(slot)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        site = self.site
        given = [part for part in site.setup.tests if part.startswith("-")]
        return {
            "test_files": [path for path in self._base.paths if looks_like_test_file(path)],
            "unused_plugins": unused_plugins(self._base),
            "options": [*pytest_options(self._base, site.test_paths), *given],
            "paths": site.test_paths,
            "services": site.services.script,
        }

    def _start(self, slot: _Slot, tier: Tier, *, survey: bool = False) -> dict[str, Any]:
        if self.site.setup.services:
            slot.stop()  # the survey's services are still up
        slot.folder.sync(Workspace(self._base))
        home, site = install_worker(), self.site
        worker = slot.workers[tier] = self._sandbox.spawn(
            [str(site.interpreter.path), "-m", PACKAGE, tier],
            slot.folder.path,
            readable=[*site.readable, home],
            hidden=site.hidden,
            env={**site.environment(slot.folder.path, home), "MALLOC_ARENA_MAX": "1"},
            limits=Limits(memory_mb=WORKER_MEMORY_MB, loopback=bool(site.services.script)),
        )
        try:
            greeting = _exchange(worker, {**self._settings, "survey": survey}, START_S)
        except (_Lost, TimeoutError) as error:
            raise HuertoError(f"The test worker did not start: {worker.stderr_tail().strip()}") from error
        if "no_service" in greeting:
            raise InputError(f"A service did not start: {greeting['no_service']}\nCheck --service.")
        if "no_pytest" in greeting:
            python = site.interpreter.path
            raise InputError(
                f"{python} cannot import pytest ({greeting['no_pytest']}), which runs the tests. "
                f"Run `{python} -m pip install pytest`, or name another interpreter with --python."
            )
        return {**greeting, "stderr": worker.stderr_tail()} if survey else greeting


def _exchange(worker: Process, message: Mapping[str, Any], wall_s: float) -> dict[str, Any]:
    deadline = time.monotonic() + wall_s
    data = bytearray()
    try:
        worker.stdin.write(json.dumps(message).encode() + b"\n")
        worker.stdin.flush()
    except OSError as error:
        raise _Lost from error
    poller = select.poll()
    poller.register(worker.stdout, select.POLLIN)
    while not data.endswith(b"\n"):
        if not poller.poll(min(max(deadline - time.monotonic(), 0), 86400) * 1000):
            raise TimeoutError
        chunk = os.read(worker.stdout.fileno(), 1 << 16)
        if not chunk:
            raise _Lost
        data += chunk
    try:
        return dict(json.loads(data))
    except ValueError as error:
        raise _Lost from error


def _events(text: str, nonce: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        if line.startswith(nonce):
            with contextlib.suppress(ValueError):  # the child was killed in the middle of a line
                yield json.loads(line.removeprefix(nonce))
