"""One run: the request that a worker takes, and the reading of what came back."""

from __future__ import annotations

import signal
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from huerto.sandbox import Workspace
from huerto.suite.output import import_failure_text
from huerto.suite.pool import Pool, Reply, Tier

TAMPERED = "E a planted test that must fail has passed, so the test runner was tampered with"
# A wall limit only catches code that waits for ever, so it leaves room for a machine under heavy load.
STALL_FLOOR_S = 5.0
STALL_FACTOR = 8.0


@dataclass(frozen=True)
class Job:
    """What to run, and within which limits."""

    tests: Sequence[tuple[str, float, bool]]  # a node id, its limit in CPU seconds, and whether to trace it
    memory_mb: int
    import_s: float  # the CPU limit for import and collection
    wait_s: float = 0.0  # the longest that one of the tests is known to take on the clock
    fail_fast: bool = False
    seed: int = 0
    guard: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)  # what only one tier takes


@dataclass(frozen=True)
class Run:
    """The events of the tests that ended, and of the one that was cut short, if any."""

    tests: Mapping[str, Mapping[str, Any]]
    timed_out: bool = False
    broken: str = ""
    needs_import: bool = False  # the hot tier declined
    tricks: frozenset[str] = frozenset()  # that the guard saw


def execute(pool: Pool, tier: Tier, workspace: Workspace, job: Job) -> Run:
    limits = [limit_s for _, limit_s, _ in job.tests]
    if tier == "warm":
        limits += [job.import_s, job.extra.get("unknown", [0])[0]]
    stall_s = STALL_FLOOR_S + STALL_FACTOR * max(job.wait_s, *limits, 0)
    request = {
        "tests": job.tests,
        "memory_mb": job.memory_mb,
        "import_s": job.import_s,
        "fail_fast": job.fail_fast,
        "seed": job.seed,
        "guard": job.guard,
        "stall_s": stall_s,
        "known": None,
        "edits": (),
        **job.extra,
    }
    reply = pool.run(tier, workspace, request, wall_s=3 * stall_s + 2 * sum(limits))
    return replace(
        _read(reply), tricks=frozenset(event["trick"] for event in reply.events if "trick" in event)
    )


def files_of(tests: Iterable[str]) -> list[str]:
    return sorted({test.partition("::")[0] for test in tests})


def _read(reply: Reply) -> Run:
    tests = {event["test"]: event for event in reply.events if "test" in event}
    plan: list[str] = next((event["plan"] for event in reply.events if "plan" in event), [])
    broken = next((import_failure_text(event["error"]) for event in reply.events if "error" in event), "")
    end = next((event for event in reply.events if "end" in event), {})
    if end.get("tampered"):
        return Run({}, broken=TAMPERED)
    if end and not end.get("timed_out"):
        return Run(tests, broken=broken, needs_import="needs_import" in end)

    timed_out = bool(end) or reply.exit_code in (None, -signal.SIGPROF, -signal.SIGVTALRM, -signal.SIGXCPU)
    facts = {"type": "Timeout", "message": "", "frames": end.get("frames", [])}
    if not timed_out:
        code = reply.exit_code or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        facts.update(type="Crash", message=f"the process {how}")
    current = next((test for test in plan if test not in tests), None)
    if current:
        tests[current] = {"status": "failed", "failure": facts, "lines": end.get("lines", {})}
    if not (timed_out and current):
        broken = broken or import_failure_text(facts)
    return Run(tests, timed_out, broken)
