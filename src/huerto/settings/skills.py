"""Distilling lessons for a policy that cannot be trained."""

from pathlib import Path

from pydantic import Field

from huerto.settings.base import DEFAULT_SUITE
from huerto.settings.playing import PolicySettings
from huerto.settings.worlds import WorldSettings


class SkillsSettings(PolicySettings, WorldSettings):
    tasks: str = DEFAULT_SUITE
    """Tasks that the policy wins at times, such as those that `huerto rig` writes."""
    out: Path = Path("skills.jsonl")
    """Where to write the skills, if they are shown to help."""
    samples: int = Field(4, ge=2, le=1024)
    """Episodes for each training task, and for each validation task on each side of the comparison."""
    max_skills: int = Field(16, ge=1, le=256)
    """New lessons that are tried."""
    writer: str | None = Field(None, pattern=r"^https?://.+#.+")
    """URL#MODEL of an endpoint that writes the lessons. By default the policy does."""
    writer_key_env: str | None = None
    """The environment variable that holds the writer's key."""
