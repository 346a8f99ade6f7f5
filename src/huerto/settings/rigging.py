"""The rigger."""

from pathlib import Path

from pydantic import Field

from huerto.settings.base import DEFAULT_SUITE, Endpoint, Settings
from huerto.settings.playing import PolicySettings
from huerto.settings.worlds import WorldSettings


class ProposerSettings(Settings):
    proposer: Endpoint | None = None
    """URL#MODEL of an endpoint that writes the rigger's candidates. By default, a search that needs none."""
    proposer_key_env: str | None = None
    """The environment variable that holds the proposer's key."""


class RigSettings(PolicySettings, WorldSettings, ProposerSettings):
    tasks: str = DEFAULT_SUITE
    """A bundled suite, a tasks file, a Harbor folder or an environment."""
    out: Path
    """Where to write a row for each training task."""
    tries: int = Field(24, ge=1, le=256)
    """Candidates that may be played for one task."""
    samples: int = Field(16, ge=0, le=1024)
    """Fresh rollouts that measure each task, before and after. With 0, the rigger's own are used."""
    count: int | None = Field(None, ge=1)
    """Rig only this many tasks, from as many functions as there are. The others are written as they are."""
