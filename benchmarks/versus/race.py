"""How long huerto needs to reach the success that TRL has when its time is up."""

from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huerto.evals.results import success_rate
from versus.running import apart, report
from versus.work import Work

_MOST_STEPS = 10_000
_LOOKS = (0.5, 1, 1.5, 2)  # huerto's checkpoints, as shares of TRL's steps


def race(work: Work, tuning: dict[str, Any], minutes: float, tasks: int, samples: int, out: Path) -> None:
    rows: list[dict[str, Any]] = []

    def score(name: str, checkpoint: str | Path, step_seconds: tuple[float, ...]) -> dict[str, Any]:
        rate = success_rate(apart("versus.bundled:validate", work.world, str(checkpoint), tasks, samples))
        rows.append({"name": name, "steps": len(step_seconds), "seconds": sum(step_seconds), **asdict(rate)})
        return rows[-1]

    start = score("start", work.model, ())
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent) as scratch:
        endless, stopped = replace(work, steps=_MOST_STEPS), Path(scratch, "trl")
        theirs = apart("versus.theirs:measure", endless, **tuning, stop_s=60 * minutes, save_to=stopped)
        goal = score("TRL", stopped, theirs.step_seconds)
        *earlier, last = sorted({max(round(share * goal["steps"]), 1) for share in _LOOKS})
        folders = {steps: Path(scratch, str(steps)) for steps in earlier} | {last: out}
        ours = apart("versus.ours:measure", replace(work, steps=last), folders)
        scores = (score("huerto", folder, ours.step_seconds[:steps]) for steps, folder in folders.items())
        reached = next((row for row in scores if row["mean"] >= goal["mean"]), None)
        if rows[-1]["steps"] != last:
            score("huerto", out, ours.step_seconds)
    seconds = reached["seconds"] if reached else None
    speedup = goal["seconds"] / seconds if seconds and goal["mean"] > start["mean"] else None
    if goal["mean"] <= start["mean"]:
        verdict = "TRL ended no better than the start, so the time to reach its success says nothing."
    elif speedup:
        verdict = f"huerto had TRL's success after {seconds:.0f} s, which is {speedup:.1f} times as soon."
    else:
        verdict = f"huerto did not reach TRL's success in {last} steps."
    line = "{name}|{steps}|{seconds:.0f}|{mean:.1%} [{low:.1%}, {high:.1%}]"
    report(
        [["", "steps", "seconds", "validation success"], *(line.format(**row).split("|") for row in rows)],
        [
            f"TRL stopped with the step in which {minutes:g} minutes had passed. Scoring is off the clock.",
            f"huerto's last weights are in {out}.",
            verdict,
        ],
        {"work": "race", "speedup": speedup, "seconds_to_reach": seconds, "minutes": minutes, "scores": rows}
        | {"checkpoint": out, "huerto": asdict(ours), "trl": asdict(theirs) | tuning},
    )
