"""What a user can set. Each field is a flag, a key of the TOML file and a keyword of the Python call."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from huerto.errors import InputError
from huerto.types import Setup, Split, Syntax

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_SUITE = "repair"
KINDS = ("bug", "several", "body", "history", "lint", "test", "question", "fact")


def _listed(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    return (
        [str(item) if isinstance(item, Path) else item for item in items]
        if isinstance(items, list | tuple)
        else items
    )


Several = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed)]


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
    given = error["input"] if isinstance(error["input"], list) else [error["input"]]
    value = "" if error["type"] == "missing" else f" {shlex.join(map(str, given))}"
    return f"{flag}{value}: {error['msg'].removeprefix('Value error, ')}."


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    python: str | None = None
    """The interpreter for a repository's tests. By default its own virtual environment, else huerto's."""
    sandbox: Literal["auto", "bubblewrap", "landlock"] = "auto"
    """The sandbox's back end."""
    build_env: bool | None = None
    """For a repository with no environment, build one with pip. By default, ask if its tests need one."""

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        reject_unknown(options, cls.model_fields)
        try:
            return cls.model_validate(
                {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
            )
        except ValidationError as errors:
            raise InputError(explain(errors)) from None


class RepoSettings(Settings):
    """How a repository's tests run. Each task keeps these."""

    include: Several = []
    """A folder, file or pattern to make tasks from, by its path in the repository. May be repeated."""
    tests: Several = []
    """A path or an option for pytest. May be repeated. By default the tests under --include, or else all."""
    test_command: str = ""
    """In place of pytest, a shell command that runs the tests and writes JUnit XML to {junit}."""
    lint_command: str = ""
    """In place of ruff, a shell command. {paths} stands for what is to be linted."""
    service: Several = []
    """Started privately for each run: postgres, loopback, or a command that returns once it is ready."""
    env: Several = []
    """NAME=VALUE, for the tests and commands. The agent can read it, so give no secret. May be repeated."""

    @property
    def setup(self) -> Setup:
        return Setup(
            include=tuple(map(posixpath.normpath, self.include)),
            tests=tuple(part if part[0] == "-" else posixpath.normpath(part) for part in self.tests),
            test_command=self.test_command,
            lint_command=self.lint_command,
            services=tuple(self.service),
            env=tuple(self.env),
        )

    @field_validator("test_command")
    @classmethod
    def _writes_a_report(cls, command: str) -> str:
        if command and "{junit}" not in command:
            raise ValueError("it must write JUnit XML to {junit}, as `pytest --junitxml={junit}` does")
        return command

    @field_validator("env")
    @classmethod
    def _are_pairs(cls, pairs: list[str]) -> list[str]:
        if not all(re.match(r"[A-Za-z_]\w*=", pair) for pair in pairs):
            raise ValueError("write each as NAME=VALUE")
        return pairs


class TeacherSettings(Settings):
    teacher: str | None = Field(None, pattern=r"^https?://.+#.+")
    """URL#MODEL of an endpoint. It words statements and solves requests, or in `train` demonstrates."""
    teacher_key_env: str | None = None
    """The environment variable that holds the teacher's key."""


class MakerSettings(RepoSettings, TeacherSettings):
    kinds: Several = []
    """With commas between: bug (the default), several, body, history, lint, test, question, fact, or all."""
    max_test_seconds: float = Field(0.1, gt=0, le=3600)
    """A test that takes more processor time is left out."""

    @property
    def setup(self) -> Setup:
        return replace(super().setup, max_test_s=self.max_test_seconds)

    @property
    def chosen_kinds(self) -> tuple[str, ...]:
        return KINDS if "all" in self.kinds else tuple(self.kinds or KINDS[:1])

    @field_validator("kinds")
    @classmethod
    def _are_kinds(cls, given: list[str]) -> list[str]:
        kinds = [kind.strip() for some in given for kind in some.split(",")]
        if not {*kinds} <= {*KINDS, "all"}:
            raise ValueError(f"the kinds are {', '.join(KINDS)} and all")
        return kinds


class MakeSettings(MakerSettings):
    out: Path
    """The tasks file to write."""
    count: int | None = Field(None, ge=1)
    """At most this many tasks. By default, up to ten for each function."""
    seed: int = 0
    """Seeds the choice of bugs. The split does not depend on it."""
    requests: Path | None = None
    """JSON Lines of your own requests, each with a command that checks it."""
    keep_unproved: bool = False
    """Keep a request that has no solution, although nothing shows that its check can pass."""


class CheckSettings(Settings):
    count: int | None = Field(None, ge=1)
    """Check only the first so many tasks."""


class ImportSettings(Settings):
    out: Path
    """The tasks file to write."""
    format: Literal["auto", "swe-bench", "swe-smith", "harbor"] = "auto"
    """By default Harbor for a folder, SWE-bench for a row with a base_commit, else SWE-smith."""
    repos: Path | None = None
    """A git clone, or a folder of them. With it the tasks need no container."""


class ExportSettings(Settings):
    out: Path
    """A new file, or for Harbor a new folder."""
    format: Literal["swe-bench", "swe-smith", "harbor"]
    """The format to write."""
    image: str = Field("python:3.15", pattern=r"^\S+$")
    """The base image of the Dockerfile."""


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
    context_tokens: int | None = Field(None, ge=128)
    """Summarise before the context passes this size. By default the model's own."""
    max_summaries: int | None = Field(None, ge=0, le=1000)
    """In an episode. With 0, a full context ends it."""
    embedding_model: str | None = Field(None, min_length=1)
    """For `search`: a hub id, a folder, or none for words alone."""
    tool: Several = []
    """FILE.py or FILE.py:NAME, whose typed functions become tools. May be repeated."""
    mcp: Several = []
    """The command line or URL of an MCP server, whose tools are added. May be repeated."""
    without_tool: Several = []
    """A tool to take out of the harness. May be repeated."""
    dtype: Literal["bfloat16", "float32"] | None = None
    """By default bfloat16 where the processor has it."""


class PolicySettings(HarnessSettings):
    policy: str
    """A hub id, a model folder, a run folder, or URL#MODEL for an OpenAI-compatible endpoint."""
    api_key_env: str | None = None
    """The environment variable that holds the endpoint's key."""
    seed: int = 0
    """Seeds the sampling."""


class AgentSettings(PolicySettings, RepoSettings):
    repo: Path = Path()
    """The repository to work on."""
    apply: bool = False
    """Write the changes to the repository without asking."""


class EvalSettings(PolicySettings):
    tasks: str = DEFAULT_SUITE
    """A bundled suite's name, a tasks file or a Harbor folder."""
    samples: int = Field(1, ge=1, le=1024)
    """Episodes for each task."""
    split: Split | Literal["all"] | None = None
    """By default the held-out tasks if there are any, else all."""
    out: Path | None = None
    """Where to write a row for each episode."""
    trajectories: Path | None = None
    """Where to write the episodes as chat JSON Lines."""


class TrainSettings(HarnessSettings, MakerSettings):
    repo: list[Path] = []
    """A repository with tests, to make tasks from. May be given several times."""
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
