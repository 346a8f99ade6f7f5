"""huerto's RL step beside that of TRL's GRPOTrainer, with one model and one workload, on a CPU or CUDA.

Each side runs in a fresh process, one after the other. Its time covers rollouts and update. Its memory is
torch's peak on CUDA, and otherwise the process's peak RSS, without the sandboxed test workers.
"""

import argparse
import json
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from versus.figures import Figures
from versus.running import apart, checkpoint, positive, report, run, say
from versus.scripted import Script
from versus.work import Work

from huerto.errors import HuertoError
from huerto.settings import DEFAULT_MODEL

_USUAL = {"groups": 4, "group_size": 8}
_SIZES = {
    "usual": _USUAL,
    "apart": {"groups": 16, "group_size": 2},
    "race": _USUAL,
    "scripted": asdict(Script(4, 8, prompt_tokens=1000, turns=4, turn_tokens=64, output_tokens=200)),
    "long": asdict(Script(1, 4, prompt_tokens=4000, turns=20, turn_tokens=24, output_tokens=176)),
}


def main() -> None:
    flags = _flags()
    sizes = {name: getattr(flags, name) for name in _SIZES[flags.work]}
    if "turns" in sizes:
        work = Work(flags.checkpoint or flags.model, Script(**sizes), flags.steps, flags.warm_up)
    else:
        from versus.bundled import Bundled, warm_start  # slow to import, and a script needs none of it

        model = flags.checkpoint or warm_start(flags.model)
        work = Work(model, Bundled.of(**sizes), flags.steps, flags.warm_up)
    tunings = [
        {"micro_batch": rows, "tuned": flags.trl_tuned, "overrides": flags.trl_config}
        for rows in ([] if flags.ours_only else flags.trl_micro_batch)
    ]
    if flags.work == "race":
        from versus.race import race

        race(work, tunings[0], flags.minutes, flags.validation_tasks, flags.samples, flags.out)
    else:
        _compare(work, tunings, {"work": flags.work, **sizes})


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", nargs="?", default="usual", choices=_SIZES, help="scripted and long use random ids (usual)")
    add(
        "--model",
        default=DEFAULT_MODEL,
        help="to warm-start; a script runs it as it is, or random-qwen3-1.7b",
    )
    add("--checkpoint", type=checkpoint, help="a model folder, in place of --model and its warm start")
    add("--steps", type=positive, default=3, help="on each side, the warm-up included (3)")
    add("--warm-up", type=int, default=0, help="first steps to leave out of the figures (0)")
    add("--ours-only", action="store_true", help="without TRL")
    add("--trl-micro-batch", type=positive, nargs="+", help="rows in a pass, a column each (2; 1 for long)")
    add("--trl-untuned", dest="trl_tuned", action="store_false", help="without huerto's process tuning")
    add("--trl-config", type=json.loads, default={}, help="a JSON object of GRPOConfig fields to change")
    add = parser.add_argument_group("sizes, in place of the work's own").add_argument
    for name in _SIZES["scripted"]:
        add(f"--{name.replace('_', '-')}", type=positive)
    add = parser.add_argument_group("race").add_argument
    add("--minutes", type=float, default=20, help="TRL stops with the step in which they have passed (20)")
    add("--validation-tasks", type=positive, default=64, help="that score a checkpoint (64)")
    add("--samples", type=positive, default=1, help="episodes for each of them (1)")
    add("--out", type=Path, default=Path("runs/bench-race"), help="for huerto's last weights (%(default)s)")
    flags = parser.parse_args()
    own = _SIZES[flags.work]
    for name in _SIZES["scripted"]:
        if getattr(flags, name) is None:
            setattr(flags, name, own.get(name))
        elif name not in own:
            parser.error(
                f"--{name.replace('_', '-')} is for scripted and long, and the work is {flags.work}."
            )
    flags.trl_micro_batch = flags.trl_micro_batch or [1 if flags.work == "long" else 2]
    rows = flags.groups * flags.group_size
    if flags.group_size < 2:
        parser.error("--group-size is 1, and a group needs at least 2 to have a signal.")
    if not 0 <= flags.warm_up < flags.steps:
        parser.error(f"--warm-up is {flags.warm_up}, and must be from 0 to {flags.steps - 1}. Add --steps.")
    if flags.work == "race" and (flags.ours_only or flags.warm_up or len(flags.trl_micro_batch) > 1):
        parser.error("A race takes one --trl-micro-batch, and neither --ours-only nor --warm-up.")
    if not isinstance(flags.trl_config, dict):
        parser.error(f"--trl-config is {flags.trl_config!r}, and must be a JSON object.")
    if not flags.ours_only and any(rows % size for size in flags.trl_micro_batch):
        parser.error(f"--trl-micro-batch is {flags.trl_micro_batch}, and each must divide the {rows} rows.")
    if not flags.ours_only and find_spec("trl") is None:
        parser.error("TRL is not installed. Run `make bench`, or install huerto[bench].")
    return flags


def _compare(work: Work, tunings: list[dict[str, Any]], sizes: dict[str, Any]) -> None:
    ours: Figures = apart("versus.ours:measure", work)
    say(f"huerto: {json.dumps(asdict(ours))}")  # in case the rest is cut short
    columns = {"huerto": ours.lines()}
    notes = [
        f"{work.model} on {ours.device}: " + ", ".join(f"{name} {value}" for name, value in sizes.items()),
        f"Means and summed counts are of the last {work.steps - work.warm_up} of {work.steps} steps.",
    ]
    trl = []
    for tuning in tunings:
        name = f"TRL, micro-batch {tuning['micro_batch']}"
        try:
            theirs: Figures = apart("versus.theirs:measure", work, **tuning)
        except (MemoryError, BrokenProcessPool) as error:
            notes.append(f"{name} ran out of memory or was killed: {str(error)[:100]}")
            continue
        speedup = theirs.seconds_per_step / ours.seconds_per_step
        memory_ratio = ours.peak_memory_gb / theirs.peak_memory_gb
        ratios = {"huerto's speed-up": f"{speedup:.2f}", "huerto's share of memory": f"{memory_ratio:.2f}"}
        columns[name] = theirs.lines() | ratios
        trl.append({"speedup": speedup, "memory_ratio": memory_ratio, **tuning, **asdict(theirs)})
        say(f"{name}: {json.dumps(trl[-1])}")
    summary = {**sizes, "model": work.model, "steps": work.steps, "warm_up": work.warm_up}
    if trl:
        fastest = min(trl, key=lambda column: column["speedup"])
        speedup, memory_ratio = fastest["speedup"], fastest["memory_ratio"]
        summary |= {"speedup": speedup, "memory_ratio": memory_ratio, "trl_version": version("trl")}
        notes += [
            "TRL also computes the groups that have no signal, and has one advantage for an episode.",
            f"Beside the fastest TRL: {speedup:.2f} times as fast, in {memory_ratio:.2f} of the memory.",
        ]
    lines = [[line, *(c.get(line, "") for c in columns.values())] for line in max(columns.values(), key=len)]
    report([["", *columns], *lines], notes, summary | {"huerto": asdict(ours), "trl": trl})
    if tunings and not trl:
        raise HuertoError(
            "TRL finished with no micro-batch. Try --trl-micro-batch 1, or "
            """--trl-config '{"activation_checkpointing": true}'."""
        )


if __name__ == "__main__":
    run(main)
