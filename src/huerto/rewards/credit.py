"""From episodes' rewards to an advantage for each turn. An unscored episode gets none, and is in no mean."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean, pstdev

from huerto.types import Episode

Gains = dict[str, list[float]]  # by episode

# Rewards closer than this differ by rounding.
_ROUNDING = 1e-6
_LEAST_DIVISOR = 0.02  # about what a turn costs


def over(reward: float, mean: float) -> float:
    return reward - mean if abs(reward - mean) > _ROUNDING else 0.0


def scored(episodes: Sequence[Episode]) -> list[tuple[Episode, float]]:
    return [(episode, episode.reward) for episode in episodes if episode.reward is not None]


def has_signal(group: Sequence[Episode]) -> bool:
    rewards = [reward for _, reward in scored(group)]
    return bool(rewards and over(max(rewards), min(rewards)))


def over_mean(episodes: Sequence[Episode]) -> Gains:
    """Every turn gets its episode's reward minus the mean, of a group or of a whole batch."""
    mean = fmean([reward for _, reward in scored(episodes)] or [0])
    return {episode.id: [over(reward, mean)] * len(episode.turns) for episode, reward in scored(episodes)}


def by_spread(gains: Gains, values: Iterable[float]) -> Gains:
    """Divided by the standard deviation of these values, but rounding is not made to look large."""
    spread = max(pstdev([*values] or [0]), _LEAST_DIVISOR)
    return {id: [gain / spread for gain in turns] for id, turns in gains.items()}


def tree_values(group: Sequence[Episode]) -> Gains:
    """A turn gets the value of where it led, minus that of the last place from which several were drawn.

    A place is a history of turns. Its value is the mean over the draws that were made there, so a fork
    sharpens the value of its branch and does not weigh that branch more. A replayed turn is no draw.
    """
    Place = tuple[object, ...]
    paths = {e.id: tuple(turn.ids or turn.text for turn in e.turns) for e, _ in scored(group)}
    draws: dict[Place, list[Place]] = defaultdict(list)
    ends: dict[Place, list[float]] = defaultdict(list)
    for episode, reward in scored(group):
        path = paths[episode.id]
        ends[path].append(reward)
        for depth in range(episode.replayed_turns, len(path)):
            draws[path[:depth]].append(path[: depth + 1])

    @cache
    def value(place: Place) -> float:
        return fmean([*ends[place], *map(value, draws[place])])

    for place in sorted(draws, key=len, reverse=True):  # so that a long episode needs no deep recursion
        value(place)
    gains: Gains = {}
    for episode, _ in scored(group):
        path, gains[episode.id] = paths[episode.id], [0.0] * episode.replayed_turns
        baseline = None
        for depth in range(episode.replayed_turns, len(path)):
            if baseline is None or len(draws[path[:depth]]) > 1:
                baseline = value(path[:depth])
            gains[episode.id].append(over(value(path[: depth + 1]), baseline))
    return gains


def gae(episodes: Sequence[Episode], values: Mapping[str, Sequence[float]], decay: float) -> Gains:
    """Generalised advantages over the policy's own turns, with no discount. `values` are before each turn."""
    gains: Gains = {}
    for episode, reward in scored(episodes):
        later, after, backwards = 0.0, reward, []
        for value in reversed(values[episode.id]):
            later, after = after - value + decay * later, value
            backwards.append(over(later, 0))
        gains[episode.id] = backwards[::-1]
    return gains
