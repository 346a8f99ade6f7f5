"""The ways to share a batch's rewards among its turns, by name."""

from collections.abc import Callable, Sequence
from itertools import chain

from huerto.learner.learner import Learner
from huerto.rewards.credit import Gains, by_spread, gae, over_mean, scored, tree_values
from huerto.rewards.tries import advantages
from huerto.types import Episode

Groups = Sequence[Sequence[Episode]]
Credit = Callable[[Groups], Gains]

_GAE_LAMBDA = 0.8
_WITHIN_GROUPS = {"tries": advantages, "group": over_mean, "tree": tree_values}


def credit_for(name: str, learner: Learner | None = None, *, scaled: bool = False) -> Credit:
    """With `scaled`, advantages are divided by the spread of what they were compared with."""

    def by_values(episodes: Sequence[Episode]) -> Gains:
        assert learner is not None
        values = learner.values([episode for episode, _ in scored(episodes)])
        return over_mean(episodes) if values is None else gae(episodes, values, _GAE_LAMBDA)

    rule = {**_WITHIN_GROUPS, "batch": over_mean, "gae": by_values}[name]

    def credit(groups: Groups) -> Gains:
        gains: Gains = {}
        for peers in groups if name in _WITHIN_GROUPS else [list(chain(*groups))]:
            found = rule(peers)
            # A try or a value can differ much where the episodes' rewards hardly do.
            values = chain(*found.values()) if name in ("tries", "gae") else (r for _, r in scored(peers))
            gains |= by_spread(found, values) if scaled else found
        return gains

    return credit
