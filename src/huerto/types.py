"""The records and seams that every layer shares. Records are plain, frozen data."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Split = Literal["train", "validation", "held_out"]
Syntax = Literal["compact", "native"]
Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class Setup:
    """Which part and state of a repository is meant, and how its tests run."""

    commit: str = ""  # without one, the folder as it is
    include: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()  # pytest's arguments
    test_command: str = ""  # in place of pytest
    lint_command: str = ""  # in place of ruff
    services: tuple[str, ...] = ()
    env: tuple[str, ...] = ()  # each NAME=VALUE
    max_test_s: float = 0.1
    image: str = ""
    workdir: str = ""  # in the image

    @property
    def scope(self) -> list[str]:
        return [part.partition("::")[0] for part in (*self.include, *self.tests) if not part.startswith("-")]


@dataclass(frozen=True)
class Lint:
    """A file must have no more findings of ruff's than the reference has."""

    path: str
    type: Literal["lint"] = "lint"


@dataclass(frozen=True)
class Mutants:
    """The agent's tests must pass on the code, also when it is reworded, and fail on each mutant."""

    patches: tuple[str, ...]
    rewording: str  # a patch that changes the text and not the behaviour
    type: Literal["mutants"] = "mutants"


@dataclass(frozen=True)
class Answer:
    """The agent's last words must be these items, in any order."""

    items: tuple[str, ...]
    type: Literal["answer"] = "answer"


@dataclass(frozen=True)
class Command:
    """A shell command must exit with 0."""

    command: str
    timeout_s: float = 120
    type: Literal["command"] = "command"


@dataclass(frozen=True)
class Harbor:
    """The test script of a Harbor task must give a reward of 1."""

    folder: str
    timeout_s: float = 600
    type: Literal["harbor"] = "harbor"


Goal = Lint | Mutants | Answer | Command | Harbor


@dataclass(frozen=True)
class Fact:
    """What a request leaves out. A simulated user tells it when a question holds one of the cues."""

    text: str
    cues: tuple[str, ...] = ()  # with none, any question will do


@dataclass(frozen=True)
class Call:
    """A tool call. One with an `error` is malformed: it is kept, answered and never run."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    error: str | None = None
    id: str = ""


Moves = tuple[tuple[Call, ...], ...]  # the calls of several turns


@dataclass(frozen=True)
class World:
    """One instance of an environment that is not a repository."""

    source: str  # FILE.py, FILE.py:CLASS, or KIND:NAME for a library, such as reasoning-gym:chain_sum
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    win: Moves = ()  # a recorded one, for an environment that has no solution of its own


@dataclass(frozen=True)
class Stage:
    """Turns that are played before the agent's first."""

    moves: Moves
    shown: bool = True  # the agent is told what was done, and what came of it
    type: Literal["stage"] = "stage"


@dataclass(frozen=True)
class Close:
    tool: str
    type: Literal["close"] = "close"


@dataclass(frozen=True)
class Hide:
    """Lines of an observation. The tool `request` stands for the first one, and no tool for all."""

    containing: str
    tool: str = ""
    onward: bool = False  # all that follows such a line too
    type: Literal["hide"] = "hide"


@dataclass(frozen=True)
class Cut:
    max_chars: int
    tool: str = ""
    type: Literal["cut"] = "cut"


@dataclass(frozen=True)
class Delay:
    """A tool's result arrives with the next turn's."""

    tool: str
    type: Literal["delay"] = "delay"


@dataclass(frozen=True)
class Budget:
    """The episode ends after so many turns. With a tool, that closes after so many calls."""

    most: int
    tool: str = ""
    type: Literal["budget"] = "budget"


@dataclass(frozen=True)
class Require:
    """A tool is refused unless the check has run since the last call of any other."""

    check: str
    before: str = "finish"
    type: Literal["require"] = "require"


@dataclass(frozen=True)
class Flaky:
    """A share of a tool's calls fail. Which ones depends on the seed and the count alone."""

    tool: str
    rate: float
    seed: int = 0
    type: Literal["flaky"] = "flaky"


@dataclass(frozen=True)
class Hint:
    """Words added to the request, or to a tool's first result."""

    text: str
    tool: str = "request"
    type: Literal["hint"] = "hint"


@dataclass(frozen=True)
class Choose:
    """Until one of these calls is made, their tools take no other. One may leave its last arguments open."""

    options: tuple[Call, ...]
    type: Literal["choose"] = "choose"


@dataclass(frozen=True)
class Hook:
    """Python that runs in the sandbox, and may define `block`, `observe`, `ends` and `closed`."""

    source: str
    about: str
    type: Literal["hook"] = "hook"


@dataclass(frozen=True)
class Chain:
    """Further tasks that follow this one, under one budget of turns."""

    then: tuple[Task, ...]
    type: Literal["chain"] = "chain"


Contract = Close | Hide | Cut | Delay | Budget | Require | Flaky | Hint | Choose | Hook
Wrapper = Stage | Contract | Chain


@dataclass(frozen=True)
class Spec:
    """Where a task starts, and how to tell that it is done. Patches are unified diffs."""

    repo: str
    patch: str = ""  # from the repository to the start: it introduces the bug
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    solution: str | None = None  # from the start to the reference; by default the patch is undone
    test_patch: str = ""  # tests that only the verifier has
    control: str = ""  # another bug, which the tests must still catch after the fix
    goal: Goal | None = None  # what must hold besides the tests
    fact: Fact | None = None
    setup: Setup = Setup()
    world: World | None = None  # in place of all the above
    wrappers: tuple[Wrapper, ...] = ()  # innermost first


@dataclass(frozen=True)
class Task:
    """What is asked, and the spec from which its environment is built."""

    id: str
    statement: str
    spec: Spec
    split: Split = "train"
    cluster: str = ""  # tasks of one cluster are not independent, and share a split
    kind: str = ""  # of bug, or of task
    lineage: tuple[str, ...] = ()  # how the task came to be, oldest step first


@dataclass(frozen=True)
class Parameter:
    """One argument of a tool."""

    name: str
    required: bool = True
    schema: str = ""  # JSON; without one, the value is a string

    @property
    def about(self) -> dict[str, Any]:
        return json.loads(self.schema) if self.schema else {"type": "string"}


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the policy is told of it."""

    name: str
    description: str
    parameters: tuple[Parameter, ...] = ()
    definitions: str = ""  # JSON, to which the parameters' schemas refer
    renamed: str = ""  # what the compact syntax calls it, if not by its name

    @property
    def label(self) -> str:
        return self.renamed or self.name

    def schema(self) -> dict[str, Any]:
        """The JSON schema that chat templates and endpoints take."""
        parameters = {
            "type": "object",
            "properties": {p.name: p.about for p in self.parameters},
            "required": [p.name for p in self.parameters if p.required],
            **({"$defs": json.loads(self.definitions)} if self.definitions else {}),
        }
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True)
class Excerpt:
    """Consecutive lines of a file that the agent was shown."""

    path: str
    line: int  # the first, counted from 1
    text: str


@dataclass(frozen=True)
class Offer:
    """What the agent may do now. A mask is built from this alone, so it can reveal nothing else."""

    tools: tuple[ToolSpec, ...]
    shown: tuple[Excerpt, ...] = ()
    closed: tuple[str, ...] = ()  # the tools that cannot be used in this state
    guide: str = ""  # the world's standing instructions, for the system prompt
    prose: bool = False  # this turn is text, and no call in it is run. An `Env` gets it as reply(text)
    paths: tuple[str, ...] | None = None  # that the agent has been told of. With None, any may be named
    is_one_call: bool = False  # the world takes one call a turn
    options: tuple[Call, ...] = ()  # a tool that is named here takes only these calls. See `Choose`
    is_world: bool = False  # not a repository: it has its own tools, and the same move may be right twice
    spoken: str = ""  # the tool whose one argument is a reply that has no call


@dataclass(frozen=True)
class Sampling:
    """How a turn's tokens are drawn. Temperature 0 is greedy."""

    temperature: float = 1.0
    top_p: float = 1.0
    max_tokens: int = 256
    seed: int = 0


@dataclass(frozen=True)
class Turn:
    """One reply of a policy. The token fields are empty when the policy does not expose tokens."""

    text: str
    calls: tuple[Call, ...] = ()
    cut_off: bool = False
    context: tuple[int, ...] = ()
    ids: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    versions: tuple[int, ...] = ()  # of the weights, for each token
    entropy: float = 0.0  # summed over the tokens
    sampling: Sampling = Sampling()
    grammar: str | None = None  # replayed over `ids`, it gives what the mask allowed at each token
    is_summary: bool = False
    used_tokens: int = 0  # by its context and itself, as an endpoint counts them
    is_served: bool = False  # to another program, which has its own tools and may want prose

    def only_calls(self, tool: str) -> bool:
        return [call.name for call in self.calls] == [tool]


@dataclass(frozen=True)
class Message:
    """One entry of a conversation. The policy's own carry their turn; a tool's, the call that it answers."""

    role: Role
    text: str
    calls: tuple[Call, ...] = ()
    turn: Turn | None = None
    refused: bool = False  # a tool could not carry its call out
    # A hash of the world after a tool's call, and empty while it is as it began. The policy never sees it.
    state: str = field(default="", compare=False)
    passed: bool = False  # the call ran the tests, and they passed
    is_mishap: bool = False  # it was refused by chance, and the agent is not to blame


@dataclass(frozen=True)
class Change:
    """What an episode left behind, whether or not it works."""

    patch: str = ""
    is_answer: bool = False  # the task was a question, and it was answered
    tests_edited: int = 0  # files of tests or their hooks in which it rewrote lines, unasked
    tests_written: int = 0
    new_findings: int = 0  # of the linter, which is run only on a success
    fixed_findings: int = 0


@dataclass(frozen=True)
class Score:
    """An outcome and named reward terms, or no outcome and the reason why."""

    success: bool | None
    terms: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""
    exact: bool = False  # a success that gave back the original code, so weak tests cannot be its cause
    change: Change | None = None
    share: float | None = None  # of a chain's links that were won

    @classmethod
    def unscored(cls, reason: str) -> Score:
        return cls(None, reason=reason)

    @property
    def reward(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True)
class Episode:
    """One attempt at a task, or one conversation with a user. Its score can arrive later."""

    id: str
    group: str
    harness: str  # the fingerprint
    messages: tuple[Message, ...]
    task: str | None = None
    user: str | None = None
    score: Score | None = None
    ended: str = ""  # why the loop stopped
    replayed_turns: int = 0  # of a fork: its first turns, which are another episode's

    @property
    def turns(self) -> tuple[Turn, ...]:
        return tuple(m.turn for m in self.messages if m.turn is not None)

    @property
    def success(self) -> bool | None:
        return self.score.success if self.score else None

    @property
    def reward(self) -> float | None:
        """None if it is unscored."""
        return self.score.reward if self.score and self.score.success is not None else None


@dataclass(frozen=True)
class Span:
    """The tokens of one turn inside an example, and the distribution that they were drawn from."""

    start: int
    stop: int
    sampling: Sampling
    grammar: str | None
    value: float | None = None  # what the value head should say before the turn


@dataclass(frozen=True)
class Example:
    """One token-aligned record for the learner. Entry `i` of each field is about `ids[i]`."""

    episode: str
    ids: tuple[int, ...]
    spans: tuple[Span, ...]
    logprobs: tuple[float, ...]  # the sampler's
    advantages: tuple[float, ...]
    policy_weights: tuple[float, ...]  # of the policy-gradient loss
    imitation_weights: tuple[float, ...]  # of the cross-entropy loss
    versions: tuple[int, ...] = ()  # of the weights that sampled it; without them, the present ones


@dataclass(frozen=True)
class Step:
    """An environment's answer to a turn: a tool message for each call."""

    results: tuple[Message, ...]
    done: bool = False


class Env(Protocol):
    """A world in which one episode takes place."""

    async def reset(self) -> str:
        """Go to the first state, and return the request."""

    async def step(self, calls: Sequence[Call]) -> Step: ...

    def offer(self) -> Offer:
        """The tools that are open in this state, and what the agent has been shown."""

    def fork(self) -> Env:
        """An independent copy of this state."""

    async def score(self) -> Score: ...

    async def close(self) -> None: ...


class Riggable(Env, Protocol):
    """An environment that can be wrapped."""

    def fork(self) -> Riggable: ...

    async def solution(self) -> Sequence[Call] | None:
        """The next turn on a way to win from this state, if one is known. It never reaches a policy."""

    def settle(self, *, shown: bool) -> None:
        """Count turns from this state on, and allow no way back. Unless `shown`, the agent saw nothing."""


class Policy(Protocol):
    """Messages in, a turn out."""

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn: ...

    @property
    def max_context(self) -> int | None:
        """In tokens, if it is known."""

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        """How much of the context these messages take, or a cautious guess."""

    def seat(self) -> AbstractContextManager[object]:
        """Held for the length of an episode, so that a policy which batches knows whom to expect."""
