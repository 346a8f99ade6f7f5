"""Training runs, their rewards, and the labs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from huerto.settings.base import DEFAULT_MODEL, Numbers, Settings, Several, listed
from huerto.settings.designing import CorpusName, DesignerSettings
from huerto.settings.playing import ProgramSettings
from huerto.settings.rigging import ProposerSettings
from huerto.settings.tasks import MakerSettings
from huerto.settings.worlds import WorldSettings

Guard = Literal["outcome-first", "bonus-once", "keep-invalid"]
LABS = (
    *("test-bonus", "dropped-calls", "endless-questions", "cost", "masking", "harness", "credit"),
    *("observations", "pretraining", "forgetting", "eval-noise", "levers"),
)
_REPLAY = 0.25
RIGGED_GROUP = 8
_TO_GROW = {"rig": True, "minutes": 30}
_WITH_A_PROGRAM = {"warm_steps": 0, "corrections": 0, "observations": 0, "teacher": None, "control": False}


class RewardSettings(Settings):
    """What RL pays for, and how that becomes a gradient."""

    reward: Several = []
    """FILE.py or FILE.py:NAME, whose functions of an episode become reward terms. May be repeated."""
    weight: Numbers = []
    """TERM=NUMBER, for cost, parallel, conventions, claims, invalid, questions, no_try or your own."""
    bonus: Numbers = []
    """TOOL=NUMBER, paid once an episode for a call after a change. May be repeated."""
    without_guard: Annotated[list[Guard], BeforeValidator(listed)] = []
    """Turn a safeguard off, to study the hack that it prevents. May be repeated."""
    credit: Literal["tries", "group", "batch", "gae", "tree"] = "tries"
    """How a reward is shared among turns."""
    loss: Literal["default", "grpo", "dapo"] = "default"
    """The clip, the scale of advantages and the mean over tokens."""
    kl: float = Field(0, ge=0, le=10)
    """What a nat of divergence from RL's first weights costs in reward. Needs memory for a second model."""
    observations: float = Field(0, ge=0, le=10)
    """In RL, the weight of predicting what tools answer, such as 0.05."""
    shuffle_observations: bool = False
    """The control for --observations: each is taught in the context of another."""


class TrainSettings(
    ProgramSettings, MakerSettings, RewardSettings, WorldSettings, ProposerSettings, DesignerSettings
):
    repo: list[Path] = []
    """A repository with tests, to make tasks from. May be given several times."""
    tasks: str | None = None
    """A bundled suite, a tasks file or an environment, in place of --repo. By default `repair`."""
    model: str = DEFAULT_MODEL
    """A hub id, a model folder or a run folder."""
    out: Path | None = None
    """The run folder. By default a new one under runs/."""
    seed: int = 0
    """Seeds the order of tasks and the sampling. The split does not depend on it."""
    minutes: float = Field(9, gt=0)
    """The time budget, from making the tasks to the report. With --grow, 30 by default."""
    resume: bool = False
    """Go on with the run in --out, or else with the newest under runs/."""
    pretrain_steps: int = Field(0, ge=0)
    """Steps on the repository's own code, before the warm start."""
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
    group_size: int = Field(2, ge=1, le=1024)
    """Rollouts of each task in an RL step. With --rig and no --grow, 8 by default."""
    rig: bool = False
    """In RL, make a task easier when all its rollouts fail, and harder when all win."""
    grow: bool = False
    """In RL, also learn in environments and bugs that the model designs. Turns --rig on, unless --no-rig."""
    corpus: CorpusName | None = None
    """What designed environments are about, as for `huerto design`. By default the training code."""
    designer_steps: int | None = Field(None, ge=0)
    """Steps that teach a small model to design. By default a third of RL's time; 0 if it can already."""
    real_share: float = Field(0.3, ge=0, le=0.95)
    """With --grow, the least share of the work that goes to real tasks as they are."""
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

    keep: Several = []
    """An earlier run or set of tasks, to measure at each gate and replay. A run given as --model is one."""
    general_text: Path | None = None
    """A text file whose start is measured at each gate, and whose rest is replayed. One is bundled."""
    replay: float | None = Field(None, ge=0, le=4)
    """In a step, the weight of earlier suites and general text. By default 0.25 if there is a suite."""

    def replay_share(self, earlier_suites: int) -> float:
        return _REPLAY * bool(earlier_suites) if self.replay is None else self.replay

    @model_validator(mode="before")
    @classmethod
    def _suit_a_program(cls, given: Any) -> Any:
        if given.get("grow"):
            given = {**_TO_GROW, **given}
        elif given.get("rig"):
            given = {"group_size": RIGGED_GROUP, **given}
        return (
            {**_WITH_A_PROGRAM, "credit": "group", "group_size": 4, **given} if given.get("agent") else given
        )

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        unfit = [key for key, value in _WITH_A_PROGRAM.items() if getattr(self, key) != value]
        if self.agent and (unfit or self.credit in ("tries", "tree")):
            flag = unfit[0].replace("_", "-") if unfit else f"credit {self.credit}"
            raise ValueError(
                f"--{flag} needs huerto's own tools, and --agent has others. Leave it out. To warm a model "
                "up, train it without --agent first, and give that run as --model"
            )
        if (self.rig or self.grow) and (self.agent or self.group_size == 1 or self.credit == "tree"):
            raise ValueError(
                f"{'--grow' if self.grow else '--rig'} needs whole groups in huerto's own harness. "
                "Leave out --agent, --group-size 1 and --credit tree"
            )
        growing = {*DesignerSettings.model_fields, "corpus", "designer_steps", "real_share"}
        for key in sorted(growing - Settings.model_fields.keys()):
            if not self.grow and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"--{key.replace('_', '-')} is for --grow. Add that")
        if self.designer and self.designer_steps:
            raise ValueError(
                "--designer-steps teach the policy to design, and --designer does that. Drop one"
            )
        if self.proposer and not self.rig:
            raise ValueError("--proposer writes candidates for --rig. Add that")
        if self.group_size == 1 and self.credit not in ("batch", "gae"):
            raise ValueError(
                f"--group-size 1 leaves --credit {self.credit} nothing to compare with. Raise it, "
                "or use --credit batch or gae"
            )
        if self.credit == "tree" and self.group_size < 3:
            raise ValueError("--credit tree needs two rollouts and a fork. Give --group-size 3 or more")
        if self.shuffle_observations and not self.observations:
            raise ValueError("--shuffle-observations is the control for --observations. Give that a weight")
        return self

    def in_proportion(self, per_minute: int, least: int) -> int:
        """A number of tasks that leaves the budget time for training."""
        return max(round(per_minute * self.minutes), least)

    @field_validator("repo", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class LabSettings(Settings):
    out: Path = Path("runs/labs")
    """Holds the warm start, which all labs share, each arm's run, and the plots."""
    seed: int = 0
    """Seeds the arms. The warm start is the same for all."""
    model: str = DEFAULT_MODEL
    """A hub id or a model folder."""
    steps: int | None = Field(None, ge=1)
    """Training steps in each arm. By default the lab's own."""
    tasks: int = Field(64, ge=1)
    """Held-out tasks that measure each arm. The lab `credit` plays four times as many."""
