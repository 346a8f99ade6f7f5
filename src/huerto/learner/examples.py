"""Turns episodes into the learner's token-aligned records."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from huerto.types import Episode, Example, Sampling, Span, Turn

# Rewards closer than this differ by rounding.
_LEAST_SPREAD = 1e-6


def advantages(group: Sequence[Episode]) -> dict[str, float]:
    """Reward minus the group's mean, by episode id. Empty if the scored episodes all did equally well."""
    rewards = {e.id: e.score.reward for e in group if e.score and e.score.success is not None}
    if not rewards or max(rewards.values()) - min(rewards.values()) < _LEAST_SPREAD:
        return {}
    mean = fmean(rewards.values())
    return {id: reward - mean for id, reward in rewards.items()}


def reinforce(
    groups: Sequence[Sequence[Episode]], skip: Callable[[Episode], Collection[int]] = lambda episode: ()
) -> list[Example]:
    """Policy-gradient examples for all turns but those that `skip` numbers.

    A token's weight does not depend on how many others are in the loss.
    """
    count = sum(map(len, groups))
    examples: list[Example] = []
    for group in groups:
        found = advantages(group)
        for episode in group:
            if episode.id in found:
                turns = _without(episode.turns, skip(episode))
                examples += _rows(episode.id, turns, advantage=found[episode.id], policy=1 / count)
    return examples


def imitate(episode: Episode, weight: float, skip: Collection[int] = ()) -> list[Example]:
    """Cross-entropy examples for all turns but those numbered in `skip`.

    No mask applies, so the model learns the syntax too and keeps it on a server that has no masks.
    """
    turns = [replace(t, grammar=None, sampling=Sampling()) for t in _without(episode.turns, skip)]
    return list(_rows(episode.id, turns, imitation=weight))


def _without(turns: Sequence[Turn], numbers: Collection[int]) -> list[Turn]:
    return [turn for number, turn in enumerate(turns) if number not in numbers]


def _rows(
    episode: str, turns: Sequence[Turn], advantage: float = 0.0, policy: float = 0.0, imitation: float = 0.0
) -> Iterator[Example]:
    """Turns share a row only while each one's context extends the one before, id for id."""
    chains: list[list[Turn]] = []
    before: tuple[int, ...] = ()
    for turn in (turn for turn in turns if turn.ids):
        if not chains or turn.context[: len(before)] != before:
            chains.append([])
        chains[-1].append(turn)
        before = turn.context + turn.ids
    for chain in chains:
        ids = chain[-1].context + chain[-1].ids
        spans = [Span(len(t.context), len(t.context) + len(t.ids), t.sampling, t.grammar) for t in chain]
        own, logprobs = [0.0] * len(ids), [0.0] * len(ids)
        for span, turn in zip(spans, chain, strict=True):
            own[span.start : span.stop] = [1.0] * len(turn.ids)
            logprobs[span.start : span.start + len(turn.logprobs)] = turn.logprobs
        gains, policies, imitations = (tuple(x * value for x in own) for value in (advantage, policy, imitation))
        yield Example(episode, ids, tuple(spans), tuple(logprobs), gains, policies, imitations)
