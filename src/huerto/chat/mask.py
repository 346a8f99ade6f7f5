"""Which tokens a grammar allows next. The sampler walks a mask, and the learner walks it again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from numpy.typing import NDArray

from huerto.errors import HuertoError


class Mask:
    """A position in a grammar."""

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher

    def allowed(self) -> int | NDArray[np.bool_]:
        """The one token that must come next, or else a flag for each token of the vocabulary."""
        if forced := self._matcher.compute_ff_tokens():
            return forced[0]
        flags = np.frombuffer(self._matcher.compute_logit_bias(), dtype=np.uint8) != 0
        self._check()
        return int(flags.argmax()) if np.count_nonzero(flags) == 1 else flags

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def accepts(self, tokens: Sequence[int]) -> int:
        """How many of these tokens could come next."""
        return self._matcher.validate_tokens(list(tokens))

    def _check(self) -> None:
        if self._matcher.is_error():
            raise HuertoError(f"The grammar mask failed: {self._matcher.get_error()[:500]}")


class Masks:
    """Compiles grammars for one vocabulary."""

    def __init__(self, tokenizer: Any, vocab_size: int, end_ids: Sequence[int]) -> None:
        vocabulary = lru_cache(lambda: from_tokenizer(tokenizer, vocab_size, list(end_ids)))
        self._compiled = lru_cache(maxsize=64)(lambda text: LLMatcher(vocabulary(), text, log_level=0))

    def fault(self, grammar: str) -> str:
        """Why it cannot be used, if it cannot."""
        return self._compiled(grammar).get_error()

    def start(self, grammar: str) -> Mask:
        return Mask(self._compiled(grammar).deep_copy())
