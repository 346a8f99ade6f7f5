"""From scored groups to examples: the policy gradient, and what is taught beside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import fmean

from huerto.agents.arena import Arena
from huerto.learner.examples import imitate, reinforce
from huerto.learner.objectives import Objective
from huerto.policies.local import LocalPolicy
from huerto.rewards.credit import has_signal
from huerto.tasks.wrappers import moves_start
from huerto.training.advantages import Credit, credit_for
from huerto.training.batches import Batch
from huerto.training.demonstrations import correct, habits
from huerto.training.embargo import Embargo
from huerto.training.observations import Observations
from huerto.training.reference import Reference
from huerto.types import Episode, Example, Task, Turn


@dataclass(frozen=True)
class Lessons:
    arena: Arena
    policy: LocalPolicy
    embargo: Embargo
    credit: Credit = field(default_factory=lambda: credit_for("tries"))
    objective: Objective = field(default_factory=Objective)
    corrections: float = 0  # the weight of the reference fix, where a try was wrong
    observations: Observations | None = None
    reference: Reference | None = None
    fits_values: bool = False
    # A turn whose log-probability is above this has next to no gradient. Most are a closing `finish()`.
    certain: float = -0.003
    max_staleness: int = 0  # in updates

    def batch(self, played: Mapping[int, Sequence[Episode]], task_at: Callable[[int], Task]) -> Batch:
        """Of groups, by their place in the order of tasks."""
        groups = self.reference.charge(list(played.values())) if self.reference else list(played.values())
        kept = [[episode for episode in group if not self.arena.rewards.drops(episode)] for group in groups]
        gains = self.credit(kept)
        counted = [e for group in groups if not self.objective.refills or has_signal(group) for e in group]
        weights = self.objective.weights(episodes := list(chain(*groups)), counted or episodes)
        # A wrapper's words are not the world's.
        plain = [e for place, group in played.items() if not task_at(place).spec.wrappers for e in group]
        seen = self.observations.of(plain) if self.observations else {}
        parts = {}
        for place, group in zip(played, groups, strict=True):
            examples, expired = self._corrections(task_at(place), group, weights), 0
            for episode in (episode for episode in group if episode.id in gains):
                fresh, stale = self._useful(episode, gains[episode.id])
                value = episode.reward if self.fits_values else None
                examples += reinforce(episode, fresh, weights[episode.id], value)
                expired += stale
                if self.observations and episode.id in seen:
                    weight = weights[episode.id] * self.observations.weight
                    examples += imitate(episode.id, seen[episode.id], weight)
            parts[place] = Batch(list(group), examples, skipped_groups=not examples, expired_turns=expired)
        return replace(Batch.joining(parts), scale=fmean(weights.values()) * len(counted or episodes))

    def _useful(self, episode: Episode, gains: Sequence[float]) -> tuple[list[float], int]:
        """The advantages, with 0 for a turn that may not or need not be learned. Also how many expired."""
        oldest = self.policy.engine.model.version - self.max_staleness
        kept, expired = [], 0
        for number, (turn, gain) in enumerate(zip(episode.turns, gains, strict=True)):
            is_sure, is_copy = sum(turn.logprobs) > self.certain, number < episode.replayed_turns
            is_wanted = bool(gain) and not (is_sure or is_copy) and self.embargo.allows(turn)
            is_stale = any(version < oldest for version in turn.versions)
            kept.append(gain if is_wanted and not is_stale else 0.0)
            expired += is_wanted and is_stale
        return kept, expired

    def _corrections(
        self, task: Task, group: Sequence[Episode], weights: Mapping[str, float]
    ) -> list[Example]:
        if not self.corrections:
            return []
        # A fix that rests on a user's answer would teach the policy to make the answer up.
        fixes = [] if task.spec.fact or moves_start(task) else self.arena.fixes(task)
        specs = self.arena.harness.specs
        examples: list[Example] = []

        def teach(episode: Episode, turns: Sequence[Turn], share: float) -> None:
            examples.extend(imitate(episode.id, turns, weights[episode.id] * self.corrections * share))

        for episode in group:
            if episode.reward is not None and (right := correct(episode, fixes, self.policy.chat, specs)):
                teach(episode, right, 1 / len(right))
        teach(group[0], list(filter(self.embargo.allows, habits(group[0]))), 1)
        return examples
