"""The gateway, and learning from live use."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from huerto.settings.playing import ProgramSettings


class ServeSettings(ProgramSettings):
    host: str = "127.0.0.1"
    """Any but a loopback address needs --keys."""
    port: int = Field(8000, ge=0, le=65535)
    """With 0, any that is free."""
    keys: Path | None = None
    """A file with a line `NAME KEY` for each user. Every request then needs a key."""
    max_requests: int = Field(256, ge=1, le=65536)
    """Requests in the queue. More get a 429."""
    record: bool = False
    """Store episodes and their feedback, and do not learn."""
    learn: bool = False
    """Store them, and learn from them: update, gate, canary, promote."""
    out: Path | None = None
    """The run folder, which a restart goes on with. By default runs/live."""
    keep_days: float = Field(30, gt=0)
    """A stored episode is deleted after this long."""

    cycle_episodes: int = Field(256, ge=1, le=100_000)
    """A cycle starts when this many new episodes have a signal."""
    cycle_minutes: float = Field(24 * 60, gt=0)
    """Or this long after the last one, if 16 have."""
    quiet_seconds: float = Field(120, ge=0)
    """An episode counts once it has had no reply for this long."""
    judge: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """What tells a dissatisfied follow-up: an embedding model, URL#MODEL of an endpoint, or none."""
    judge_key_env: str | None = None
    """The environment variable that holds the judge's key."""
    user_share: float = Field(0.2, gt=0, le=1)
    """The most that one user weighs in an update, or an equal share if there are too few users for that."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """By default that of RL in `train`."""
    lora_rank: int | None = Field(None, ge=0, le=1024)
    """Train an adapter of this rank, or with 0 the model itself. By default 0 if that fits, else 32."""
    rollouts: int = Field(0, ge=0, le=1024)
    """Training tasks to play in each step, four times each, beside the live episodes."""

    tasks: str | None = None
    """The gate's: a tasks file or a bundled suite. By default a run's own, or else `repair`."""
    gate_tasks: int = Field(96, ge=2)
    """Tasks in one cycle's gate. They rotate."""
    gate_samples: int = Field(4, ge=1, le=1024)
    """Episodes for each of them."""
    margin: float = Field(0.05, gt=0, lt=1)
    """A candidate must be shown to lose less success than this. 0.05 is 5 points."""
    canary_share: float = Field(0.5, gt=0, lt=1)
    """The share of users who get a candidate."""
    canary_stints: int = Field(100, ge=16)
    """Users with feedback that a canary waits for, 16 or more. In a small team, two episodes are one."""

    @property
    def stores(self) -> bool:
        return self.learn or self.record

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.out and not self.stores:
            raise ValueError("--out is where --learn or --record stores episodes. Add one of them")
        return self
