"""`tasks make` on real projects: its speed, the verifier's, and whether plain git and pytest agree.

make bench BENCH=making ARGS="path/to/toolz path/to/click"
"""

import argparse
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from huerto.sandbox import Interpreter, Limits
from huerto.suite import Project, Projects
from huerto.suite.junit import read_junit
from huerto.suite.layout import import_roots
from huerto.tasks import read_tasks, start_of, verify
from huerto.types import Task


def plain_pytest(repo: Path, patch: str, tests: list[str]) -> tuple[dict[str, str], float]:
    """Each test's status in a fresh copy, with none of huerto's runner, and the seconds that pytest took."""
    with tempfile.TemporaryDirectory() as scratch:
        copy, report = Path(shutil.copytree(repo, Path(scratch, "copy"))), Path(scratch, "report.xml")
        if patch:
            subprocess.run(["git", "apply"], input=patch.encode(), cwd=copy, check=True, capture_output=True)
        roots = import_roots([str(path.relative_to(copy)) for path in copy.rglob("*.py")])
        command = [
            Interpreter.find(repo).path,
            "-m",
            "pytest",
            "-q",
            "--tb=no",
            f"--junitxml={report}",
            *tests,
        ]
        started = time.monotonic()
        env = os.environ | {"PYTHONPATH": ":".join(roots)}
        try:
            subprocess.run(command, cwd=copy, env=env, capture_output=True, timeout=60 if patch else None)
        except subprocess.TimeoutExpired:
            return {}, time.monotonic() - started
        seconds = time.monotonic() - started
        outcomes = read_junit([report.read_bytes()], str(copy), lambda path: (copy / path).exists())
    return {test: outcome.status for test, outcome in outcomes.items()}, seconds


def is_confirmed(task: Task) -> bool:
    spec = task.spec
    tests = [*spec.fail_to_pass, *spec.pass_to_pass]
    broken, fixed = (plain_pytest(Path(spec.repo), patch, tests)[0] for patch in (spec.patch, ""))
    expected = dict.fromkeys(spec.pass_to_pass, "passed") | dict.fromkeys(spec.fail_to_pass, "failed")
    return all(broken.get(test) == expected[test] and fixed.get(test) == "passed" for test in tests)


def verifier_ms(project: Project, task: Task) -> tuple[float, float, float]:
    """A failure, a fix that is not the reference, and a cold pytest on the same tests in the same sandbox."""
    start, tests = start_of(project, task), [*task.spec.fail_to_pass, *task.spec.pass_to_pass]
    [path] = start.overlay
    lines, right = start.read(path).split(b"\n"), project.base.read(path).split(b"\n")
    at = next(n for n, (a, b) in enumerate(zip(lines, right, strict=True)) if a != b)
    times = []
    for source, success in ((lines, False), (right, True)):
        reworded = start.write(
            path, b"\n".join([*source[:at], source[at].rstrip(b"\r") + b"  # a", *source[at + 1 :]])
        )
        started = time.monotonic()
        score = verify(project, task, reworded)
        times.append(time.monotonic() - started)
        assert score.success is success, (task.id, score)
    started = time.monotonic()
    project.site.run(reworded, shlex.join(["python", "-m", "pytest", "-q", *tests[:500]]), Limits(120))
    return 1000 * times[0], 1000 * times[1], 1000 * (time.monotonic() - started)


def measure(repo: Path, count: int, sample: int, kinds: str, scratch: Path) -> None:
    huerto = [sys.executable, "-m", "huerto", "tasks", "make", repo, "--json", "--out", scratch / "t.jsonl"]
    started = time.monotonic()
    made = json.loads(subprocess.check_output([*huerto, f"--count={count}", f"--kinds={kinds}"]))
    make_s, tasks = time.monotonic() - started, read_tasks(scratch / "t.jsonl")
    repairs = [task for task in tasks if task.spec.patch and not task.spec.goal]
    chosen = random.Random(0).sample(repairs, min(sample, len(repairs)))
    confirmed = [task.id for task in chosen if is_confirmed(task)]
    _, cold_s = plain_pytest(repo, "", ["--continue-on-collection-errors"])
    with Projects() as projects:
        one_line = [task for task in chosen if task.lineage[-1].startswith("mutate")]
        timings = [verifier_ms(projects(repo), task) for task in [tasks[0], *one_line]][1:]
        tests = len(projects(repo).suite.tests)
    wrong, right, cold = (median(column) for column in zip(*timings, strict=True))
    row = {
        "project": repo.name,
        "tests": tests,
        "left_out": {cause: len(ids) for cause, ids in made["left_out"].items()},
        "tasks": made["tasks"],
        "kinds": Counter(task.lineage[-1].partition(":")[0] for task in tasks),
        "confirmed": f"{len(confirmed)}/{len(chosen)}",
        "unconfirmed": [task.id for task in chosen if task.id not in confirmed],
        "make_s": round(make_s, 1),
        "cold_suite_s": round(cold_s, 1),
        # As if every mutant became a task, one cold run proved it, and the runs shared the cores.
        "speed_up": round(made["tasks"] * cold_s / (os.cpu_count() or 1) / make_s, 1),
        "verify_ms": {"wrong": round(wrong, 1), "right": round(right, 1), "cold": round(cold)},
    }
    print(json.dumps(row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--sample", type=int, default=8)
    parser.add_argument("--kinds", default="bug")
    parser.add_argument("--build-env", action="store_true", help="build an environment first, untimed")
    given = parser.parse_args()
    for repo in map(Path.resolve, given.repos):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            with Projects(build_env=given.build_env) as projects:
                projects(repo)
            measure(repo, given.count, given.sample, given.kinds, Path(scratch))
