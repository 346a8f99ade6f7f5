"""What a user can set. Each field is a flag, a key of the TOML file and a keyword of the Python call."""

import shlex
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from huerto.errors import InputError
from huerto.types import Split, Syntax

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_SUITE = "repair"


def reject_unknown(
    keys: Iterable[str], known: Collection[str], where: str = "", what: str = "setting"
) -> None:
    for key in keys:
        if key not in known:
            nearest = get_close_matches(key, known, n=1, cutoff=0)[0]
            raise InputError(f"{where}There is no {what} {key!r}. Did you mean {nearest!r}?")


def explain(errors: ValidationError) -> str:
    error = errors.errors()[0]
    flag = "--" + str(error["loc"][0]).replace("_", "-")
    value = "" if error["type"] == "missing" else f" {shlex.quote(str(error['input']))}"
    return f"{flag}{value}: {error['msg']}."


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    python: str | None = None
    """The interpreter for a repository's tests. By default its own virtual environment, else huerto's."""
    sandbox: Literal["auto", "bubblewrap", "landlock"] = "auto"
    """The sandbox's back end."""

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        reject_unknown(options, cls.model_fields)
        try:
            return cls.model_validate(
                {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
            )
        except ValidationError as errors:
            raise InputError(explain(errors)) from None


class MakeSettings(Settings):
    out: Path
    """The tasks file to write."""
    count: int | None = Field(None, ge=1)
    """At most this many tasks. By default, up to ten for each function."""
    seed: int = 0
    """Seeds the choice of bugs. The split does not depend on it."""


class HarnessSettings(Settings):
    """What is left unset comes from the run that is the policy, or else from the model's call syntax."""

    syntax: Syntax | None = None
    """How tools are called. By default, natively if the model's template can."""
    mask: bool | None = None
    """Sample only well-formed calls. Needs the compact syntax and huerto's own engine."""
    temperature: float | None = Field(None, ge=0, le=2)
    """0 is greedy."""
    top_p: float | None = Field(None, gt=0, le=1)
    """The share of probability that tokens are drawn from."""
    max_turns: int | None = Field(None, ge=1, le=1000)
    """Turns in an episode."""
    max_redraws: int | None = Field(None, ge=0, le=1000)
    """How often a turn is drawn again if its edit changes nothing or was tried before."""
    rewind: bool | None = None
    """Take an edit that is undone at once out of the agent's context."""
    max_turn_tokens: int | None = Field(None, ge=1)
    """Tokens in a turn."""
    max_output_chars: int | None = Field(None, ge=100)
    """Characters in a tool's answer."""
    dtype: Literal["bfloat16", "float32"] | None = None
    """By default bfloat16 where the processor has it."""


class PolicySettings(HarnessSettings):
    policy: str
    """A hub id, a model folder, a run folder, or URL#MODEL for an OpenAI-compatible endpoint."""
    api_key_env: str | None = None
    """The environment variable that holds the endpoint's key."""
    seed: int = 0
    """Seeds the sampling."""


class AgentSettings(PolicySettings):
    repo: Path = Path()
    """The repository to work on."""
    apply: bool = False
    """Write the changes to the repository without asking."""


class EvalSettings(PolicySettings):
    tasks: str = DEFAULT_SUITE
    """A bundled suite's name or a tasks file."""
    samples: int = Field(1, ge=1, le=1024)
    """Episodes for each task."""
    split: Split | Literal["all"] | None = None
    """By default the held-out tasks if there are any, else all."""
    out: Path | None = None
    """Where to write a row for each episode."""


class TrainSettings(HarnessSettings):
    repo: list[Path] = []
    """A Python repository with tests, to make tasks from. May be given several times."""
    tasks: str | None = None
    """A bundled suite's name or a tasks file, in place of --repo. By default the suite `repair`."""
    model: str = DEFAULT_MODEL
    """A hub id, a model folder or a run folder."""
    out: Path | None = None
    """The run folder. By default a new one under runs/."""
    seed: int = 0
    """Seeds the order of tasks and the sampling. The split does not depend on it."""
    minutes: float = Field(9, gt=0)
    """The time budget, from making the tasks to the report."""
    resume: bool = False
    """Go on with the run in --out, or else with the newest under runs/."""
    warm_share: float | None = Field(None, ge=0, le=1)
    """The warm start's share of training time. By default a third, or all if that solves too few tasks."""
    warm_steps: int | None = Field(None, ge=0)
    """Warm up for this many steps instead of by the clock."""
    rl_steps: int | None = Field(None, ge=0)
    """Run this many RL steps instead of by the clock."""
    warm_learning_rate: float | None = Field(None, gt=0, le=1)
    """By default 1.5e-4, less for a wider model, and ten times as much for an adapter."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """For RL. By default a third of the warm start's default."""
    tasks_per_step: int = Field(4, ge=1, le=4096)
    """Tasks in each update."""
    group_size: int = Field(2, ge=2, le=1024)
    """Rollouts of each task in an RL step."""
    max_staleness: int | None = Field(None, ge=0, le=64)
    """Updates that a rollout may lag behind. 0 is synchronous. By default 0 on a CPU and 4 on a GPU."""
    corrections: float = Field(1, ge=0, le=100)
    """In RL, the weight of the reference fix where a try was wrong. 0 is pure policy gradient."""
    lora_rank: int | None = Field(None, ge=0, le=1024)
    """Train an adapter of this rank, or with 0 the model itself. By default 0 if that fits, else 32."""
    train_embeddings: bool = False
    """Without an adapter, train the embeddings and the output layer too."""
    validation_tasks: int | None = Field(None, ge=1)
    """At most this many validation tasks choose the checkpoint. By default 4 a minute, and at least 64."""
    held_out_tasks: int | None = Field(None, ge=1)
    """At most this many held-out tasks make the report. By default what fits in 30% of the budget."""
    samples: int = Field(1, ge=1, le=1024)
    """Episodes for each validation and held-out task. The base model plays one."""
    control: bool = False
    """After the budget, also report what RL's minutes would have bought as more warm start."""

    def in_proportion(self, per_minute: int, least: int) -> int:
        """A number of tasks that leaves the budget time for training."""
        return max(round(per_minute * self.minutes), least)

    @field_validator("repo", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value
