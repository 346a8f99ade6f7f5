"""Median wall time of `huerto --help`, and of `huerto compare` on two generated results files."""

import argparse
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from versus.running import positive, report, run

from huerto.evals.results import Result, write_results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=positive, default=100_000, help="in each file (100,000)")
    parser.add_argument("--repeats", type=positive, default=7, help="after one run that is not counted (7)")
    flags = parser.parse_args()
    with TemporaryDirectory() as folder:
        files = [_write(Path(folder, f"{name}.jsonl"), flags.rows) for name in "ab"]
        commands = {"help": ["--help"], "compare": ["compare", *files]}
        times = {
            name: [_time(words) for _ in range(1 + flags.repeats)][1:] for name, words in commands.items()
        }
    rows = [[name, *(f"{of(runs):.3f}" for of in (median, min, max))] for name, runs in times.items()]
    report(
        [["seconds", "median", "least", "most"], *rows],
        [f"{flags.repeats} runs each. Each file has {flags.rows:,} rows, one a task, in clusters of ten."],
        {f"{name}_s": median(runs) for name, runs in times.items()} | vars(flags),
    )


def _write(path: Path, rows: int) -> str:
    """With every field that `huerto eval` writes."""
    dice = random.Random(path.name)
    wins = (dice.random() < 0.5 for _ in range(rows))
    results = (
        Result(
            f"task-{n}", won, f"cluster-{n // 10}", float(won), "harness", "kind", dice.randint(1, 12), won
        )
        for n, won in enumerate(wins)
    )
    write_results(path, results)
    return str(path)


def _time(words: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "huerto", *words], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    run(main)
