"""Why a test is left out, and how long it takes to find out."""

from __future__ import annotations

import re
from pathlib import Path

from huerto.progress import Progress

FAILS, FLAKY, SLOW = "fails already", "is flaky", "is slow"
NOT_ALONE = "is flaky, or depends on other tests"
UNIMPORTABLE, NO_MODULE, NO_NETWORK = "cannot be imported", "needs a missing module", "needs a network"
REMEDIES = {SLOW: "--max-test-seconds", NO_MODULE: "--build-env or --python", NO_NETWORK: "--service"}

_MAX_REPEATS = 8
_REPEATING_S = 4.0
_WORTH_TELLING_S = 20.0
_NETWORK = re.compile(
    r"gaierror|PermissionError.*Errno 1\]|Operation not permitted|Connection refused|EPERM|DATABASE_URL"
)


def of_status(status: str | None, error: str) -> str:
    if status != "failed":
        return f"is {status}"
    if error.startswith("Timeout:"):
        return SLOW
    return NO_MODULE if "ModuleNotFoundError" in error else NO_NETWORK if _NETWORK.search(error) else FAILS


def repeats(run_s: float) -> int:
    """How many more times a suite runs, to show its flaky tests."""
    return max(1, min(_MAX_REPEATS, int(_REPEATING_S / max(run_s, 1e-3))))


def tell_estimate(progress: Progress, repo: Path, tests: int, seconds: float) -> None:
    if seconds > _WORTH_TELLING_S:
        length = f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{seconds:.0f} s"
        progress.say(
            f"{repo.name}: measuring {tests} tests will take about {length}. The result is cached, and "
            "goes on after an interruption. --include and --tests narrow it."
        )
