"""The harness, and the commands that play in it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from huerto.errors import InputError
from huerto.settings.base import DEFAULT_SUITE, Settings, Several, listed, reject_unknown
from huerto.settings.command_line import anchored
from huerto.settings.tasks import RepoSettings
from huerto.settings.worlds import WorldSettings
from huerto.types import Split, Syntax


def _absolute(name: str) -> str:
    """So that a run can be resumed from any folder."""
    return name if name == "none" else str(Path(name).absolute())


class HarnessSettings(Settings):
    """What is left unset comes from the run that is the policy, or else from the model's call syntax."""

    syntax: Syntax | None = None
    """How tools are called. By default, natively if the model's template can."""
    parser: Literal["strict", "lenient"] | None = None
    """For the compact syntax. Strict reads a call a line; lenient finds whole calls anywhere in a reply."""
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
    max_stuck_turns: int | None = Field(None, ge=1, le=1000)
    """Turns in a row that end an episode, if each is refused, has no call or repeats an earlier one."""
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
    rename_tool: Several = []
    """NAME=NEW, for the name by which the policy calls a tool in the compact syntax. May be repeated."""
    skills: Annotated[str, Field(min_length=1), AfterValidator(_absolute)] | None = None
    """A file of lessons, of which the best few for a request go into its prompt. Or none, to drop a run's."""
    dtype: Literal["bfloat16", "float32"] | None = None
    """By default bfloat16 where the processor has it."""


class ProgramSettings(HarnessSettings):
    agent: Annotated[str, AfterValidator(anchored)] | None = None
    """Your own agent program, to play tasks in place of huerto's. {task} stands for a task's text."""
    agent_path: Annotated[list[Annotated[Path, AfterValidator(Path.absolute)]], BeforeValidator(listed)] = []
    """A further file or folder that the program may read. May be repeated."""
    agent_timeout: float = Field(900, gt=0)
    """Seconds that the program may take on a task."""
    agent_jobs: int | None = Field(None, ge=1, le=4096)
    """Copies of the program that run at once. By default four for each core."""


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


class EvalSettings(PolicySettings, ProgramSettings, WorldSettings):
    tasks: str = DEFAULT_SUITE
    """A bundled suite's name, a tasks file, a Harbor folder or an environment."""
    samples: int = Field(1, ge=1, le=1024)
    """Episodes for each task."""
    split: Split | Literal["all"] | None = None
    """By default the held-out tasks if there are any, else all."""
    out: Path | None = None
    """Where to write a row for each episode."""
    trajectories: Path | None = None
    """Where to write the episodes as chat JSON Lines."""
    vary: Several = []
    """A harness flag as KEY=VALUE, or several with commas. Plays again with it, for the paired effect."""

    def varied(self, changes: str) -> Self:
        options = self.model_dump(exclude_unset=True, exclude={"vary"})
        parts = HarnessSettings.model_fields.keys() - Settings.model_fields.keys() - {"tool", "mcp", "dtype"}
        for change in changes.split(","):
            key, has_value, value = (word.strip() for word in change.partition("="))
            if not has_value:
                raise InputError(
                    f"--vary {changes}: write each change as KEY=VALUE, as in "
                    "max-turns=4, or without-tool=undo,without-tool=ls."
                )
            key = key.lstrip("-").replace("-", "_")
            reject_unknown([key], sorted(parts), f"--vary {changes}: ", "part of the harness")
            options[key] = [*options.get(key, ()), value] if isinstance(getattr(self, key), list) else value
        try:
            return self.of(options)
        except InputError as error:
            raise InputError(f"--vary {changes}: {error}") from None
