"""huerto's RL step beside that of TRL's GRPOTrainer, on the CPU, with one checkpoint and one harness.

Each side runs in a fresh process, one after the other. Its time covers rollouts and update, the first step's
warm-up included. Its memory is that process's peak RSS, without the sandboxed test workers.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from versus.figures import Figures
from versus.workload import WARM_CHECKPOINT, Workload, bundled_tasks, make_warm_start

from huerto.errors import HuertoError, InputError

T = TypeVar("T")


def main() -> None:
    flags = _flags()
    os.environ.update(CUDA_VISIBLE_DEVICES="", TRL_EXPERIMENTAL_SILENCE="1")
    if flags.checkpoint is None and not WARM_CHECKPOINT.exists():
        _say(f"Making the warm start in {WARM_CHECKPOINT}, once.")
        _apart(make_warm_start)
    work = Workload(flags.checkpoint or WARM_CHECKPOINT, bundled_tasks(), flags.steps)
    _say("Measuring huerto.")
    ours = _apart(_ours, work)
    _say(f"huerto took {ours.seconds_per_step:.1f} s a step. Measuring TRL.")
    tuning = {"micro_batch": flags.trl_micro_batch, "tuned": flags.trl_tuned, "overrides": flags.trl_config}
    _report(work, ours, _apart(_theirs, work, tuning), tuning)


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--checkpoint", type=Path, help=f"a model folder; by default {WARM_CHECKPOINT}, made if missing")
    add("--steps", type=int, default=3, help="measured steps on each side (3)")
    add("--trl-micro-batch", type=int, default=2, choices=[1, 2, 4, 8, 16, 32], help="rows in a pass (2)")
    add("--trl-untuned", dest="trl_tuned", action="store_false", help="without huerto's process tuning")
    add("--trl-config", type=json.loads, default={}, help="a JSON object of GRPOConfig fields to change")
    flags = parser.parse_args()
    if flags.steps < 1:
        parser.error(f"--steps is {flags.steps}, and must be at least 1.")
    if flags.checkpoint and not (flags.checkpoint / "config.json").is_file():
        parser.error(f"--checkpoint {flags.checkpoint} has no config.json. Name a folder of full weights.")
    if not isinstance(flags.trl_config, dict):
        parser.error(f"--trl-config is {flags.trl_config!r}, and must be a JSON object.")
    if find_spec("trl") is None:
        parser.error("TRL is not installed. Run `make bench`, or install huerto[bench].")
    return flags


def _apart(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


# A side's libraries count towards its memory, so only its own process imports them.
def _ours(work: Workload) -> Figures:
    from versus import ours

    return ours.measure(work)


def _theirs(work: Workload, tuning: dict[str, Any]) -> Figures:
    from versus import theirs

    return theirs.measure(work, **tuning)


def _report(work: Workload, ours: Figures, theirs: Figures, tuning: dict[str, Any]) -> None:
    speedup = theirs.seconds_per_step / ours.seconds_per_step
    memory_ratio = ours.peak_memory_gb / theirs.peak_memory_gb
    print(f"{work.steps} steps of {work.tasks_per_step} tasks x {work.group_size} rollouts, with no mask.")
    print("Times include the first step's warm-up on both sides. Counts are sums over the steps.")
    print(f"{'':28}{'huerto':>22}{'TRL ' + version('trl'):>22}")
    for (name, left), right in zip(ours.lines().items(), theirs.lines().values(), strict=True):
        print(f"{name:28}{left:>22} {right:>21}")
    print("TRL's update still computes the groups that have no signal, and has one advantage for an episode.")
    print("huerto's has one for each try, and in bf16 keeps a remainder for each weight (Kahan summation).")
    print(f"huerto is {speedup:.2f} times as fast, in {memory_ratio:.2f} of the memory.")
    summary = {
        "speedup": speedup,
        "memory_ratio": memory_ratio,
        "steps": work.steps,
        "checkpoint": str(work.checkpoint),
        "harness": work.harness.fingerprint,
        "huerto": asdict(ours),
        "trl": asdict(theirs) | {"version": version("trl"), **tuning},
    }
    print(json.dumps(summary))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main()
    except HuertoError as error:
        _say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
