"""What a side's steps cost and did. Both sides are counted by this code, after their clocks have stopped."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from huerto.rewards.tries import advantages
from huerto.types import Episode
from versus.arithmetic import TRAINING_PASSES, Tree, tokens_of


@dataclass(frozen=True)
class TimedStep:
    seconds: float  # rollouts and update
    rollout_seconds: float
    episodes: Sequence[Episode]
    update_tokens: int  # that the update ran through the model, without padding


@dataclass(frozen=True)
class Figures:
    """Means and counts leave out the steps of the warm-up. Counts are sums."""

    device: str
    dtype: str
    step_seconds: tuple[float, ...]  # of every step
    seconds_per_step: float
    rollout_seconds_per_step: float
    peak_memory_gb: float
    reserved_memory_gb: float | None
    tflop_per_step: float  # the least: sampling every group, and training on those with a signal
    longest_tokens: int
    all_tokens: int
    distinct_tokens: int
    sampled_tokens: int
    update_tokens: int
    groups: int
    skipped_groups: int  # that had no signal; only huerto leaves them out of its update
    unscored: int
    success: float
    turns: float

    @classmethod
    def of(cls, every_step: Sequence[TimedStep], warm_up: int, model: Any) -> "Figures":
        """To be called in the process that ran the steps."""
        from versus.device import device_name, peak_memory_gb  # only that process imports torch

        peak_gb, reserved_gb = peak_memory_gb()
        steps = every_step[warm_up:]
        episodes = [episode for step in steps for episode in step.episodes]
        groups: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            groups[episode.group].append(episode)
        skipped = {name for name, group in groups.items() if not any(map(any, advantages(group).values()))}
        sampled = [Tree.of(step.episodes) for step in steps]
        taught = [Tree.of(e for e in step.episodes if e.group not in skipped) for step in steps]
        flop = sum(tree.forward_flop(model.config) for tree in sampled + taught * TRAINING_PASSES)
        return cls(
            device=device_name(),
            dtype=str(model.dtype).removeprefix("torch."),
            step_seconds=tuple(step.seconds for step in every_step),
            seconds_per_step=fmean(step.seconds for step in steps),
            rollout_seconds_per_step=fmean(step.rollout_seconds for step in steps),
            peak_memory_gb=peak_gb,
            reserved_memory_gb=reserved_gb,
            tflop_per_step=flop / len(steps) / 1e12,
            longest_tokens=max(len(tokens_of(episode)) for episode in episodes),
            all_tokens=sum(len(tokens_of(episode)) for episode in episodes),
            distinct_tokens=sum(tree.tokens for tree in sampled),
            sampled_tokens=sum(len(turn.ids) for episode in episodes for turn in episode.turns),
            update_tokens=sum(step.update_tokens for step in steps),
            groups=len(groups),
            skipped_groups=len(skipped),
            unscored=sum(episode.success is None for episode in episodes),
            success=fmean(bool(episode.success) for episode in episodes),
            turns=fmean(len(episode.turns) for episode in episodes),
        )

    def lines(self) -> dict[str, str]:
        reserved = {"  reserved": f"{self.reserved_memory_gb:.2f} GB"} if self.reserved_memory_gb else {}
        return {
            "seconds a step": f"{self.seconds_per_step:.2f}",
            "  of them, rollouts": f"{self.rollout_seconds_per_step:.2f}",
            "  each step": " ".join(f"{seconds:.1f}" for seconds in self.step_seconds),
            "peak memory": f"{self.peak_memory_gb:.2f} GB",
            **reserved,
            "least TFLOP a step": f"{self.tflop_per_step:.4g}",
            "  a second": f"{self.tflop_per_step / self.seconds_per_step:.4g}",
            "longest episode, tokens": f"{self.longest_tokens:,}",
            "all tokens": f"{self.all_tokens:,}",
            "distinct tokens": f"{self.distinct_tokens:,}",
            "sampled tokens": f"{self.sampled_tokens:,}",
            "tokens in updates": f"{self.update_tokens:,}",
            "skipped groups (no signal)": f"{self.skipped_groups} of {self.groups}",
            "unscored episodes": str(self.unscored),
            "success": f"{self.success:.0%}",
            "turns an episode": f"{self.turns:.2f}",
            "weights": self.dtype,
        }
