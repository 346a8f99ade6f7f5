"""Runs the two scripts of a Harbor task in its container."""

from __future__ import annotations

import json
import math
import shutil
from pathlib import Path

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Container, Limits, Workspace, on_disk
from huerto.sandbox.container import left_file
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.suite import Site
from huerto.types import Harbor

_MEMORY_MB = 4096


def solved(site: Site, goal: Harbor, start: Workspace) -> Workspace | None:
    has_solution = Path(goal.folder, "solution/solve.sh").is_file()
    return _run(site, goal, start, "solution/solve.sh")[0] if has_solution else None


def reward(site: Site, goal: Harbor, workspace: Workspace) -> float:
    """0 if the tests ran out of time. A reward that is missing is the verifier's failure."""
    _, timed_out, output, (as_json, as_text) = _run(site, goal, workspace, "tests/test.sh")
    try:
        rewards = json.loads(as_json) if as_json else {"reward": as_text}
        value = 0.0 if timed_out else float(rewards.get("reward", min(rewards.values())))
    except (ValueError, TypeError, AttributeError):
        value = math.nan
    if not math.isfinite(value):
        raise HuertoError(f"{goal.folder}/tests/test.sh left no number in /logs/verifier: {output[-300:]}")
    return value


def _run(
    site: Site, goal: Harbor, workspace: Workspace, script: str
) -> tuple[Workspace, bool, str, list[bytes]]:
    if not isinstance(site.sandbox, Container):
        raise InputError(f"The Harbor task {goal.folder} has no image in its setup. Import it again.")
    outside, part = scratch().new_folder("harbor-"), script.partition("/")[0]
    try:
        shutil.copytree(Path(goal.folder, part), outside / part, symlinks=True)
        (logs := outside / "logs").mkdir()
        with on_disk(workspace) as folder:
            done = site.sandbox.run(
                ["sh", "-c", f"chmod +x /{script}; /{script}"],
                folder.path,
                env=site.environment(folder.path),
                limits=Limits(goal.timeout_s, _MEMORY_MB),
                mounts={f"/{part}": outside / part, "/logs/verifier": logs},
            )
            left = [left_file(logs / name) for name in ("reward.json", "reward.txt")]
            return folder.capture(workspace), done.timed_out, done.output, left
    finally:
        remove_tree(outside)
