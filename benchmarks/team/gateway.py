"""`huerto serve` as a process of its own."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(argv: list[str], port: int, health: str = "/healthz") -> Iterator[subprocess.Popen]:
    process = subprocess.Popen([*map(str, argv), "--port", str(port)], stdout=sys.stderr)
    try:
        while process.poll() is None:
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}{health}")
                break
            time.sleep(0.2)
        else:
            raise SystemExit("The server did not start.")
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def gateway(*arguments: object) -> Iterator[str]:
    with started([sys.executable, "-m", "huerto", "serve", *arguments], port := free_port()):
        yield f"http://127.0.0.1:{port}/v1"
