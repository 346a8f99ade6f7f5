"""Everything around the weights that shapes what an agent does, as one frozen value."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

from huerto.agents.skills import Skill, advice
from huerto.chat.calls import with_tools
from huerto.tools.toolbox import TOOLS
from huerto.types import Offer, Sampling, Syntax, ToolSpec

# Raise this when a tool's output, the parser or the grammar changes: a policy will see another harness.
_REVISION = 3
# A stored run is known by the fingerprint that it began with, which had only the fields of its day.
_SINCE_REVISION = {
    **dict.fromkeys(("user_tools", "embedding_model", "max_guide_chars", "context_tokens"), 3),
    **dict.fromkeys(("max_summaries", "max_summary_tokens", "summary_prompt", "parser", "renames"), 3),
}
# While empty, these are no part of it, so a harness without them keeps its fingerprint.
_OPTIONAL = ("agent", "skills")
_SUMMARY_PROMPT_TOKENS = 64
_IN_A_WORLD = "You do what you are asked, using tools."


@dataclass(frozen=True)
class Harness:
    """The defaults suit a small model. See `for_syntax`."""

    prompt: str = "You fix code in a repository, using tools."
    tools: tuple[str, ...] = tuple(TOOLS)
    syntax: Syntax = "compact"
    parser: Literal["strict", "lenient"] = "strict"  # of the compact syntax
    renames: tuple[tuple[str, str], ...] = ()  # a tool's own name, and the one that the policy uses
    mask: bool = True
    temperature: float = 0.8
    top_p: float = 1.0
    max_turns: int = 12
    max_turn_tokens: int = 96
    # In a row, each with no call, a refused one, or an earlier turn's calls and results.
    max_stuck_turns: int = 2
    # How often a turn is drawn again, unseen, because its edit changes nothing or was tried before.
    max_redraws: int = 64
    # An edit that is undone at once leaves the context. A small model copies the failed tries it sees.
    rewind: bool = True
    max_output_chars: int = 1200
    reminder: str = "error: no tool was called; call one, or finish"
    user_tools: tuple[ToolSpec, ...] = ()
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    max_guide_chars: int = 1200  # of each AGENTS.md
    context_tokens: int | None = None  # if less than the model's own
    max_summaries: int = 4
    max_summary_tokens: int = 96
    summary_prompt: str = (
        "Your context is full. Call no tool. Write what you need to go on: what is done, and what is left."
    )
    agent: str = ""  # the command of a user's program, which has its own prompt, tools and loop
    skills: tuple[Skill, ...] = ()

    @classmethod
    def for_syntax(cls, syntax: Syntax) -> Harness:
        """A model that has tool calls of its own can use longer episodes, and reasons outside any grammar."""
        if syntax == "compact":
            return cls()
        return replace(
            cls(),
            syntax=syntax,
            mask=False,
            temperature=1.0,
            max_turns=30,
            max_stuck_turns=5,
            max_redraws=0,
            rewind=False,
            max_turn_tokens=2048,
            max_output_chars=8000,
            max_guide_chars=32000,
            max_summary_tokens=1024,
        )

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        specs, names = (*(TOOLS[name].spec for name in self.tools), *self.user_tools), dict(self.renames)
        return tuple(replace(spec, renamed=names.get(spec.name, "")) for spec in specs)

    @property
    def summary_room(self) -> int:
        return self.max_summary_tokens + _SUMMARY_PROMPT_TOKENS

    @cached_property
    def system_prompt(self) -> str:
        if self.syntax == "native":
            return self.prompt
        return with_tools(self.prompt, self.specs, undescribed=self.tools)

    def system_message(self, offer: Offer, request: str) -> str:
        """An environment that is not a repository brings its own tools."""
        prompt = "" if offer.prose else self.system_prompt
        if offer.is_world:
            own = [spec.name for spec in self.specs if spec in offer.tools and spec.name in self.tools]
            prompt = _IN_A_WORLD if self.syntax == "native" else with_tools(_IN_A_WORLD, offer.tools, own)
        message = f"{prompt}\n\n{offer.guide}".strip()
        # Last, so that requests with different lessons still share what comes before.
        return f"{message}\n\n{advice(self.skills, request)}" if self.skills else message

    @cached_property
    def fingerprint(self) -> str:
        return self._fingerprint(_REVISION)

    @property
    def parts(self) -> dict[str, Any]:
        """By which two harnesses are told apart."""
        parts: dict[str, Any] = json.loads(json.dumps(self._fields()))
        return parts | {"revision": _REVISION}

    def once_had(self, fingerprint: str) -> bool:
        """In this release of huerto or an earlier one."""
        return any(self._fingerprint(revision + 1) == fingerprint for revision in range(_REVISION))

    def _fields(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name not in _OPTIONAL}

    def _fingerprint(self, revision: int) -> str:
        parts = [
            revision,
            {
                name: value
                for name, value in self._fields().items()
                if _SINCE_REVISION.get(name, 0) <= revision
            },
            self.system_prompt,
            [TOOLS[name].spec.schema() for name in self.tools],
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    def sampling(self, seed: int) -> Sampling:
        return Sampling(self.temperature, self.top_p, self.max_turn_tokens, seed)
