"""The least arithmetic that some episodes need: each distinct token once, attending to its own prefix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from huerto.types import Episode

TRAINING_PASSES = 3  # the backward pass is two forward ones; recomputation is not useful work


@dataclass(frozen=True)
class Tree:
    tokens: int
    pairs: int  # of a token and one that it attends to
    logits: int  # tokens after which one was sampled

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> "Tree":
        nodes: dict[tuple[int, int], int] = {}
        choosing: set[int] = set()
        pairs = 0
        for episode in episodes:
            path = [-1]
            for token in tokens_of(episode):
                pairs += 0 if (path[-1], token) in nodes else len(path)
                path.append(nodes.setdefault((path[-1], token), len(nodes)))
            for turn in episode.turns:
                choosing.update(path[len(turn.context) : len(turn.context) + len(turn.ids)])
        return cls(len(nodes), pairs, len(choosing))

    def forward_flop(self, config: Any) -> int:
        """Linear layers, attention and logits, in a dense model with gated MLPs and full attention."""
        c = config
        head = getattr(c, "head_dim", None) or c.hidden_size // c.num_attention_heads
        queries, keys = head * c.num_attention_heads, head * c.num_key_value_heads
        weights = c.hidden_size * (2 * queries + 2 * keys + 3 * c.intermediate_size)
        layer = self.tokens * weights + self.pairs * 2 * queries
        return 2 * (c.num_hidden_layers * layer + self.logits * c.hidden_size * c.vocab_size)


def tokens_of(episode: Episode) -> tuple[int, ...]:
    """Up to the end of its last turn, whose context holds all the turns before."""
    return episode.turns[-1].context + episode.turns[-1].ids if episode.turns else ()
