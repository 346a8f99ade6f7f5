"""What the user is told of a stage, while it runs and when it ends."""

from statistics import fmean
from typing import Any

from huerto.progress import Progress
from huerto.training.loop import Stage, seconds_of
from huerto.training.recipe import CONTROL, PRETRAINING, PRIMING, RL

_RECENT_STEPS = 5
_FEW_EXPIRED = 0.1  # turns for each episode


def show(progress: Progress, stage: Stage, steps: list[dict[str, Any]], left_s: float) -> None:
    recent = steps[-_RECENT_STEPS:]
    figures = {"step": str(len(steps))}
    if recent and stage.name == RL:
        figures["success"] = f"{fmean(step['success'] for step in recent):.0%}"
        figures["turns"] = f"{fmean(step['turns'] for step in recent):.1f}"
        figures["entropy"] = f"{fmean(step['entropy'] for step in recent):.3f}"
        if "wrapped_groups" in recent[-1]:
            figures["rigged"] = f"{fmean(step['wrapped_groups'] / _groups(step) for step in recent):.0%}"
        if "designs" in recent[-1]:
            admitted = {d["id"] for step in steps for d in step["designs"] if "refusal" not in d}
            figures["designed"] = str(len(admitted))
    elif recent:
        figures["loss"] = f"{fmean(step['loss'] for step in recent):.2f}"
    if recent:
        tokens = sum(step["engine_tokens"] + step["distinct_tokens"] for step in recent)
        figures["tokens/s"] = f"{tokens / seconds_of(recent):,.0f}"
    if stage.steps is None and stage.name != CONTROL:
        figures["time left"] = "{}:{:02}".format(*divmod(max(int(left_s), 0), 60))
    progress.show(stage.name, stage.share_done(steps), figures)


def _groups(step: dict[str, Any]) -> int:
    return int(step.get("groups") or len(step.get("places") or [0]))


def explain(progress: Progress, stage: Stage, steps: list[dict[str, Any]]) -> None:
    """Says why, if a stage learned nothing or lost episodes."""
    if unscored := sum(step["unscored"] for step in steps):
        progress.say(f"{stage.name}: {unscored} episodes could not be scored, and were left out.")
    if failures := [reason for step in steps for reason in step.get("failures", ())]:
        progress.say(
            f"{stage.name}: {len(failures)} episodes of the Designer, or in its programs, could not be "
            f"scored. The last: {failures[-1]}"
        )
    expired = sum(step.get("expired_turns", 0) for step in steps)
    if expired > _FEW_EXPIRED * sum(step["episodes"] for step in steps):
        progress.say(f"{stage.name}: {expired} turns were too old to use. Raise --max-staleness.")
    # Replay is learned even where the stage's own tasks give nothing.
    taught = (step["episodes"] and step["skipped_groups"] < _groups(step) for step in steps)
    if stage.name in (PRETRAINING, PRIMING) or any(taught):
        return
    if stage.name != RL:
        why = "no reference fix could be reached and played with edit, undo, test and finish"
    elif fmean(step["cut_off"] for step in steps) > 0.5:
        why = "most turns were cut off. Raise --max-turn-tokens, or warm up for longer"
    elif fmean(step["success"] for step in steps) > 0.5:
        why = "the rollouts of each task all did equally well. Use harder tasks, or --rig"
    else:
        why = "the rollouts of each task all did equally badly. Warm up for longer, or use --rig"
    progress.say(f"{stage.name}: nothing was learned, because {why}.")
