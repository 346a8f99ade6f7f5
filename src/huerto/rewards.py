"""Reward terms beside the outcome."""

from dataclasses import replace

from huerto.types import Episode, Score

_MAX_COST = 0.5


def with_cost(episode: Episode, max_turns: int) -> Score | None:
    """A success pays for its turns, so that a fix at the first try outranks one at the third.

    A failure pays nothing, or giving up would outrank a fair try.
    """
    if episode.score is None or not episode.score.success:
        return episode.score
    return replace(episode.score, terms={**episode.score.terms, "cost": -_MAX_COST * len(episode.turns) / max_turns})
