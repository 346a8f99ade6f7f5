"""The charge for leaving a reference model."""

from dataclasses import dataclass
from itertools import chain

from huerto.learner.examples import reinforce
from huerto.learner.passes import log_likelihoods
from huerto.model.network import Model
from huerto.rewards.credit import scored
from huerto.rewards.scoring import KL, Rewards
from huerto.training.advantages import Groups
from huerto.types import Episode


@dataclass(frozen=True)
class Reference:
    """Puts the k1 estimate of the KL divergence from a frozen model into the reward."""

    model: Model
    weight: float
    rewards: Rewards

    def charge(self, groups: Groups) -> list[list[Episode]]:
        episodes = [episode for episode, _ in scored(list(chain(*groups)))]
        rows = [row for e in episodes for row in reinforce(e, [1.0] * len(e.turns), 1.0)]
        theirs = log_likelihoods(self.model, rows)

        def charged(episode: Episode) -> Episode:
            if episode.id not in theirs:
                return episode
            ours = sum(logprob for turn in episode.turns for logprob in turn.logprobs)
            return self.rewards.adding(episode, {KL: -self.weight * (ours - theirs[episode.id])})

        return [list(map(charged, group)) for group in groups]
