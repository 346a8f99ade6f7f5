"""Starts a worker: `hot` and `warm` serve requests, and `cold` is one run in a new interpreter."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

from .server import Channel, Server


def cold_run(settings: dict[str, Any], request: dict[str, Any], channel: Channel) -> None:
    handover = Path(os.environ["TMPDIR"], "request.json")
    handover.write_text(json.dumps([settings, request, channel.fd]))
    os.set_inheritable(channel.fd, True)
    os.execv(sys.executable, [sys.executable, "-m", str(__package__), "cold", str(handover)])


def main(mode: str) -> None:
    if mode == "cold":
        from .tiers import WarmTier

        handover = Path(sys.argv[2])
        settings, request, fd = json.loads(handover.read_text())
        handover.unlink()
        WarmTier(settings).run(request, Channel(fd, request.pop("nonce")))
        return

    server = Server()
    settings = server.receive()
    server.services = settings["services"]
    try:
        import pytest  # noqa: F401
    except ModuleNotFoundError as error:
        server.send({"no_pytest": str(error)})
        return
    from .sources import imported_files
    from .tiers import WarmTier, serve_hot

    cold = bool(imported_files())
    if mode == "hot":
        serve_hot(server, settings, cold)
        return
    tier = WarmTier(settings)
    server.send({})
    if cold:
        server.serve(
            lambda request, channel: cold_run(settings, {**request, "nonce": channel.nonce}, channel)
        )
    else:
        server.serve(tier.run, prepare=tier.prepare)


if __name__ == "__main__":
    main(sys.argv[1])
