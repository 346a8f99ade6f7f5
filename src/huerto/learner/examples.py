"""Turns episodes into the learner's token-aligned records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from huerto.types import Episode, Example, Sampling, Span, Turn


def reinforce(
    episode: Episode, advantages: Sequence[float], weight: float, value: float | None = None
) -> list[Example]:
    """Policy-gradient examples, given each turn's advantage. A turn without one is left out.

    With a `value` for the value head, every turn is kept.
    A token's weight does not depend on how many others are in the loss.
    """
    taught = [
        (turn, gain)
        for turn, gain in zip(episode.turns, advantages, strict=True)
        if gain or value is not None
    ]
    return list(_rows(episode.id, taught, policy=weight, value=value))


def imitate(episode: str, turns: Sequence[Turn], weight: float) -> list[Example]:
    """Cross-entropy examples.

    No mask applies, so the model learns the syntax too and keeps it on a server that has no masks.
    """
    plain = [(replace(turn, grammar=None, sampling=Sampling()), 0.0) for turn in turns]
    return list(_rows(episode, plain, imitation=weight))


def _rows(
    episode: str,
    turns: Sequence[tuple[Turn, float]],
    policy: float = 0.0,
    imitation: float = 0.0,
    value: float | None = None,
) -> Iterator[Example]:
    """Turns share a row only while each one's context extends the one before, id for id."""
    chains: list[list[tuple[Turn, float]]] = []
    before: tuple[int, ...] = ()
    for turn, gain in turns:
        if turn.ids:
            if not chains or turn.context[: len(before)] != before:
                chains.append([])
            chains[-1].append((turn, gain))
            before = turn.context + turn.ids
    for chain in chains:
        ids = chain[-1][0].context + chain[-1][0].ids
        own, logprobs, gains = ([0.0] * len(ids) for _ in range(3))
        spans, versions = [], [0] * len(ids)
        for turn, gain in chain:
            start, stop = len(turn.context), len(turn.context) + len(turn.ids)
            spans.append(Span(start, stop, turn.sampling, turn.grammar, value))
            own[start:stop], gains[start:stop] = (
                [float(bool(gain or imitation))] * len(turn.ids),
                [gain] * len(turn.ids),
            )
            logprobs[start : start + len(turn.logprobs)] = turn.logprobs
            versions[start : start + len(turn.versions)] = turn.versions
        policies, imitations = (tuple(x * weight for x in own) for weight in (policy, imitation))
        yield Example(
            episode, ids, tuple(spans), tuple(logprobs), tuple(gains), policies, imitations, tuple(versions)
        )
