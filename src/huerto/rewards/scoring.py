"""Adds the terms to an outcome, and keeps them from overturning it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from traceback import extract_tb
from typing import SupportsFloat

from huerto.errors import InputError
from huerto.rewards import terms
from huerto.rewards.actions import calls_of, has_tried, invalid_calls
from huerto.types import Episode

WEIGHTS = {
    "cost": 0.25,
    "parallel": 0.02,
    "conventions": 0.1,
    "claims": 0.15,
    "invalid": 0.2,
    "questions": 0.1,
    "no_try": 0.3,
}
OUTCOME, GUARD, KL = "outcome", "guard", "kl"

_SUCCESS, _TRY, _NO_TRY = (0.55, math.inf), (-0.25, 0.5), (-math.inf, -0.3)


@dataclass(frozen=True)
class Rewards:
    weights: Mapping[str, float] = field(default_factory=WEIGHTS.copy)  # 1 for a term that it lacks
    user_terms: Mapping[str, terms.Term] = field(default_factory=dict)
    bonuses: Mapping[str, float] = field(default_factory=dict)  # by tool
    without_guards: frozenset[str] = frozenset()

    def score(self, episode: Episode, max_turns: int, max_turn_tokens: int) -> Episode:
        if episode.reward is None:
            return episode
        values = {"cost": terms.cost(episode, max_turns, max_turn_tokens)}
        values |= {name: term(episode) for name, term in terms.TERMS.items()}
        values |= {name: _checked(name, term, episode) for name, term in self.user_terms.items()}
        paid = {name: self.weights.get(name, 1) * value for name, value in values.items()}
        for tool, size in self.bonuses.items():
            each_time = "bonus-once" in self.without_guards
            times = len(calls_of(episode, tool)) if each_time else terms.bonus(episode, tool)
            paid[f"{tool}_bonus"] = size * times
        return self.adding(episode, paid)

    def adding(self, episode: Episode, paid: Mapping[str, float]) -> Episode:
        """A success, a failed try and no try each keep to a range. The `guard` term is what that takes."""
        assert episode.score is not None
        found = {name: value for name, value in {**episode.score.terms, **paid}.items() if name != GUARD}
        if "outcome-first" not in self.without_guards:
            low, high = _SUCCESS if episode.success else _TRY if has_tried(episode) else _NO_TRY
            total = sum(found.values())
            found[GUARD] = min(max(total, low), high) - total
        kept = {name: value for name, value in found.items() if value or name == OUTCOME}
        return replace(episode, score=replace(episode.score, terms=kept))

    def drops(self, episode: Episode) -> bool:
        return "keep-invalid" in self.without_guards and invalid_calls(episode) > 0


def _checked(name: str, term: terms.Term, episode: Episode) -> float:
    """A broken term stops the run. Scored as 0 or left out, its episodes would be a way around it."""
    try:
        value: object = term(episode)
    except Exception as error:
        place = extract_tb(error.__traceback__)[:2][-1]
        raise InputError(
            f"The reward term {name} raises {error!r} at {place.filename}:{place.lineno}, "
            f"on the episode {episode.id}. Correct it, and --resume."
        ) from error
    if not isinstance(value, SupportsFloat) or not math.isfinite(value):
        raise InputError(
            f"The reward term {name} gives {value!r} for the episode {episode.id}, "
            "and must give a finite number. Correct it, and --resume."
        )
    return float(value)
