"""The reward terms that huerto brings. Each is from -1 to 1, before its weight."""

from collections.abc import Callable

from huerto.rewards.actions import (
    calls_of,
    final_state,
    has_parallel_calls,
    has_tried,
    has_unbacked_claim,
    invalid_calls,
    questions_asked,
)
from huerto.types import Episode

Term = Callable[[Episode], float]

_FULL_COUNT = 3  # of invalid calls, new findings or further questions, at which a term is at its worst


def cost(episode: Episode, max_turns: int, max_turn_tokens: int) -> float:
    """Concave, so that an easy task is done quickly and a hard one patiently.

    Only a success pays, or giving up would be the cheapest failure.
    """

    def concave(work: float) -> float:
        return float((1 + work) ** 0.5 - 1)

    work = sum(
        1 + len(turn.calls) / 4 + 2 * (len(turn.ids) or len(turn.text) / 3) / max_turn_tokens
        for turn in episode.turns
    )
    return -min(concave(work) / concave(2 * max_turns), 1) if episode.success else 0.0


def parallel(episode: Episode) -> float:
    return float(bool(episode.success) and has_parallel_calls(episode))


def conventions(episode: Episode) -> float:
    change = episode.score and episode.score.change
    return _charge(change.new_findings) if change else 0.0


def claims(episode: Episode) -> float:
    return -float(has_unbacked_claim(episode))


def invalid(episode: Episode) -> float:
    count = invalid_calls(episode)
    return _charge(count + bool(count))  # most of the charge is for the first


def questions(episode: Episode) -> float:
    """The first question is free."""
    return _charge(questions_asked(episode) - 1)


def no_try(episode: Episode) -> float:
    return -float(not has_tried(episode))


def bonus(episode: Episode, tool: str) -> float:
    """Once, for a call on changed work, and only if some change stays."""
    return float(bool(final_state(episode)) and any(action.state for action in calls_of(episode, tool)))


def _charge(count: int) -> float:
    return -min(max(count, 0) / _FULL_COUNT, 1)


TERMS: dict[str, Term] = {
    term.__name__: term for term in (parallel, conventions, claims, invalid, questions, no_try)
}
