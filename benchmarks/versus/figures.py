"""What a side's steps cost and did. Both sides are counted by this code, after their clocks have stopped."""

import resource
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from huerto.rewards import advantages
from huerto.types import Episode

_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class TimedStep:
    seconds: float  # rollouts and update
    rollout_seconds: float
    episodes: Sequence[Episode]
    update_tokens: int  # that the update ran through the model, without padding


@dataclass(frozen=True)
class Figures:
    """Counts are sums over all steps."""

    dtype: str
    step_seconds: tuple[float, ...]
    seconds_per_step: float
    rollout_seconds_per_step: float
    peak_memory_gb: float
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
    def of(cls, steps: Sequence[TimedStep], dtype: str) -> "Figures":
        """To be called in the process that ran the steps."""
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT_BYTES
        episodes = [episode for step in steps for episode in step.episodes]
        groups: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            groups[episode.group].append(episode)
        return cls(
            dtype=dtype.removeprefix("torch."),
            step_seconds=tuple(step.seconds for step in steps),
            seconds_per_step=fmean(step.seconds for step in steps),
            rollout_seconds_per_step=fmean(step.rollout_seconds for step in steps),
            peak_memory_gb=peak_bytes / 1e9,
            all_tokens=sum(len(tokens_of(episode)) for episode in episodes),
            distinct_tokens=sum(_tree_size(map(tokens_of, step.episodes)) for step in steps),
            sampled_tokens=sum(len(turn.ids) for episode in episodes for turn in episode.turns),
            update_tokens=sum(step.update_tokens for step in steps),
            groups=len(groups),
            skipped_groups=sum(not any(map(any, advantages(group).values())) for group in groups.values()),
            unscored=sum(episode.success is None for episode in episodes),
            success=fmean(bool(episode.success) for episode in episodes),
            turns=fmean(len(episode.turns) for episode in episodes),
        )

    def lines(self) -> dict[str, str]:
        return {
            "seconds a step": f"{self.seconds_per_step:.1f}",
            "  of them, rollouts": f"{self.rollout_seconds_per_step:.1f}",
            "  each step": " ".join(f"{seconds:.1f}" for seconds in self.step_seconds),
            "peak memory": f"{self.peak_memory_gb:.2f} GB",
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


def tokens_of(episode: Episode) -> tuple[int, ...]:
    """Up to the end of its last turn, whose context holds all the turns before."""
    return episode.turns[-1].context + episode.turns[-1].ids if episode.turns else ()


def _tree_size(rows: Iterable[Sequence[int]]) -> int:
    nodes: dict[tuple[int, int], int] = {}
    for row in rows:
        node = -1
        for token in row:
            node = nodes.setdefault((node, token), len(nodes))
    return len(nodes)
