"""The two places to fork from: after collection (hot), or before the repository is imported (warm)."""

from __future__ import annotations

import gc
import importlib
from pathlib import Path
from time import process_time
from typing import Any

import pytest
from _pytest.config import default_plugins

from .collect import Collector, Errors, Items, arguments
from .runner import Runner, limit_cpu, skip_unread_reports
from .server import Channel, Server
from .sources import Compiler
from .swap import LiveFunctions
from .tracing import stop_tracing, trace_calls


def serve_hot(server: Server, settings: dict[str, Any], cold: bool) -> None:
    """Collect the base once, say what was found, and then serve edits to function bodies."""
    if trouble := server.start_services():
        server.send({"no_service": trouble})
        return
    Compiler()
    skip_unread_reports()
    runner = Runner(set(settings["test_files"]))
    args = [*arguments(settings), *settings["paths"]]
    started = process_time()
    called = trace_calls() if settings["survey"] else {}

    def serve(items: Items, errors: Errors) -> None:
        stop_tracing()
        gc.collect()
        live = LiveFunctions()

        def run(request: dict[str, Any], channel: Channel) -> None:
            if not all(live.swap(edit) for edit in request["edits"]):
                channel.finish(needs_import=True)
            runner.watch(request, channel)
            runner.run(items, request, channel)

        server.send(
            {
                "tests": list(items),
                "doctests": [test for test, item in items.items() if isinstance(item, pytest.DoctestItem)],
                "errors": errors,
                "called": {path: sorted(lines) for path, lines in called.items()},
                "import_s": process_time() - started,
                "cold": cold,
            }
        )
        server.serve(run)

    Collector(runner, serve).collect(args)


class WarmTier:
    """Holds pytest and compiled text, and nothing that the repository has executed."""

    def __init__(self, settings: dict[str, Any]) -> None:
        for name in default_plugins:
            importlib.import_module(f"_pytest.{name}")
        skip_unread_reports()
        self._compiler = Compiler()
        self._test_files = set(settings["test_files"])
        self._args = arguments(settings)
        self._paths = settings["paths"]

    def prepare(self, request: dict[str, Any]) -> None:
        for path in set(request["imported"]) - set(request["changed"]):
            self._compiler.remember(path, path in self._test_files)

    def run(self, request: dict[str, Any], channel: Channel) -> None:
        for path in request["changed"]:
            self._compiler.forget(path)
        importlib.invalidate_caches()
        runner = Runner(self._test_files)

        def run_collected(items: Items, errors: Errors) -> None:
            gc.freeze()
            gc.enable()
            errors = {node: error for node, error in errors.items() if node not in request["ignored"]}
            if errors:
                channel.send(error=next(iter(errors.values())))
                if request["fail_fast"]:
                    channel.finish()
            runner.run(items, request, channel)

        files = [path for path in request["files"] if Path(path).exists()]
        if request["files"] and not files:
            channel.finish()
        runner.watch(request, channel)
        limit_cpu(request["import_s"])
        gc.disable()  # what an import allocates stays, so collecting it is wasted work
        Collector(runner, run_collected).collect([*self._args, *(files or self._paths)])
