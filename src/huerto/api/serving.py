"""`serve`: checks what it was given, and opens the port and the run folder."""

import asyncio
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huerto.api.blocking import with_own_loop
from huerto.api.keys import read_keys
from huerto.api.wiring import Weights
from huerto.errors import InputError
from huerto.gateway.door import Door, is_loopback
from huerto.progress import Progress
from huerto.settings import ServeSettings
from huerto.store.releases import Releases
from huerto.store.run import Run

LIVE_RUN = Path("runs/live")


@dataclass(frozen=True)
class Served:
    url: str
    run: str | None
    promoted: str


@with_own_loop
def serve(
    policy: str | Path,
    *,
    ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Served:
    """Serve a model until an interrupt, or until `stop` is set. Takes the fields of `ServeSettings`.

    `ready` is given the gateway's URL once it answers.
    """
    settings, name, progress = ServeSettings.of(options), str(policy), progress or Progress()
    if name.startswith(("http://", "https://")):
        raise InputError(f"{name} is an endpoint, and `serve` needs the weights. Give a hub id or a folder.")
    if not (settings.keys or is_loopback(settings.host)):
        raise InputError(
            f"--host {settings.host} lets other machines call, so it needs keys. Add --keys FILE."
        )
    door = Door(read_keys(settings.keys) if settings.keys else None, settings.max_requests)
    with ExitStack() as stack:
        bound = stack.enter_context(_bound(settings.host, settings.port))
        host, port = bound.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        weights, run = stack.enter_context(_source(name, settings))

        def on_ready() -> None:
            progress.say(
                f"Serving {name} at {url}/v1" + (f", into {run.path}" if run and settings.stores else "")
            )
            if ready:
                ready(url)

        from huerto.api.staging import Staging  # brings torch, so bad input is refused first

        staging = Staging(settings, name, weights, run, progress)
        try:
            asyncio.run(staging.serve(bound, door, on_ready, stop or threading.Event()))
        except KeyboardInterrupt:
            if not staging.has_served:
                raise
        return Served(url, str(run.path) if run else None, Releases.of(run).promoted if run else name)


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    """It refuses connections until the model is loaded."""
    with socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP
    ) as bound:
        try:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind((host, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port or --host."
            ) from None
        yield bound


@contextmanager
def _source(name: str, settings: ServeSettings) -> Iterator[tuple[Weights, Run | None]]:
    """The run is the one whose promotions are served: the one to write, or else the policy itself."""
    weights, given = Weights.find(name), Path(name)
    if not settings.stores:
        with ExitStack() as stack:
            yield weights, stack.enter_context(Run.open(given)) if Run.is_at(given) else None
        return
    path = settings.out or (given if Run.is_live(given) else LIVE_RUN)
    origin = str(given.resolve()) if given.exists() else name
    if is_new := not Run.is_at(path):
        Run.create(path, {"policy": origin})
    with Run.open(path, write=True) as run:
        if not Run.is_live(path):
            raise InputError(f"--out {path} holds a training run. Name a new folder.")
        if run.latest("base") is None:
            run.note_all({"base": weights.name, "promoted": "base", "began": time.time()})
        elif origin not in (run.settings["policy"], str(path.resolve())):
            raise InputError(
                f"{path} began from {run.settings['policy']}, not from {name}. Choose another --out."
            )
        try:
            yield weights, run
        except InputError:
            if is_new and not run.latest("harness"):
                shutil.rmtree(path)  # it holds only what was refused
            raise
