"""Reward terms beside the outcome, and which turn earned what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from huerto.types import Episode, Score

_MAX_COST = 0.25
_IDLE_TRY = -0.25
# Rewards closer than this differ by rounding.
_LEAST_SPREAD = 1e-6


def with_cost(episode: Episode, max_turns: int) -> Score | None:
    """A success pays for its turns. A failure pays nothing, or giving up would outrank a fair try."""
    if episode.score is None or not episode.score.success:
        return episode.score
    return replace(
        episode.score, terms={**episode.score.terms, "cost": -_MAX_COST * len(episode.turns) / max_turns}
    )


@dataclass(frozen=True)
class Try:
    """A turn that asked for an edit."""

    turn: int
    edits_before: int  # that stood when the turn began
    stayed: bool  # some edit of it is in the final workspace
    idle: bool  # it was refused, or had been made and undone before


def tries(episode: Episode) -> list[Try]:
    standing: list[tuple[int, object]] = []  # each edit's turn and arguments
    undone: list[object] = []
    found: dict[int, Try] = {}
    turn = before = -1
    for message in episode.messages:
        if message.role == "assistant":
            turn, before = turn + 1, len(standing)
        elif message.role == "tool" and message.calls[0].name == "edit":
            arguments = message.calls[0].arguments
            found[turn] = Try(turn, before, False, message.refused or arguments in undone)
            standing += [] if message.refused else [(turn, arguments)]
        elif message.role == "tool" and message.calls[0].name == "undo" and not message.refused:
            undone.append(standing.pop()[1])
    return [replace(each, stayed=any(at == each.turn for at, _ in standing)) for each in found.values()]


def advantages(group: Sequence[Episode]) -> dict[str, list[float]]:
    """For each turn of each scored episode: its reward minus the group's mean.

    Tries are compared with the group's other tries, and one earns its episode's reward only if it stayed.
    Otherwise a wrong try would be reinforced whenever a right one followed it.
    """
    scored = [(e, e.score.reward) for e in group if e.score and e.score.success is not None]
    by_episode = _centred([reward for _, reward in scored])
    found = {e.id: [gain] * len(e.turns) for (e, _), gain in zip(scored, by_episode, strict=True)}
    earned = {
        (e.id, each.turn): reward if each.stayed and e.success else _IDLE_TRY * each.idle
        for e, reward in scored
        for each in tries(e)
    }
    if any(by_try := _centred(list(earned.values()))):
        for (id, turn), gain in zip(earned, by_try, strict=True):
            found[id][turn] = gain
    return found


def _centred(rewards: Sequence[float]) -> list[float]:
    if not rewards or max(rewards) - min(rewards) < _LEAST_SPREAD:
        return [0.0] * len(rewards)
    mean = fmean(rewards)
    return [reward - mean for reward in rewards]
