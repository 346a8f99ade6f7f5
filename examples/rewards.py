"""Reward terms of your own: huerto train --reward examples/rewards.py --weight small_diff=0.1"""

from huerto import Episode


def small_diff(episode: Episode) -> float:
    """Charges for the lines that it changes, up to 40."""
    change = episode.score.change
    lines = [
        line for line in change.patch.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")
    ]
    return -min(len(lines) / 40, 1)
