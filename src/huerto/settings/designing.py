"""The Designer."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from huerto.settings.base import Endpoint, Settings
from huerto.settings.playing import PolicySettings

NO_CORPUS = "none"


def _anchored(name: str) -> str:
    """So that a run can be resumed from any folder."""
    return name if name == NO_CORPUS or name.startswith("hf:") else str(Path(name).expanduser().absolute())


CorpusName = Annotated[str, Field(min_length=1), AfterValidator(_anchored)]


class DesignerSettings(Settings):
    designer: Endpoint | None = None
    """URL#MODEL of an endpoint that designs, frozen. By default the policy itself does."""
    designer_key_env: str | None = None
    """The environment variable that holds the Designer's key."""
    cohort: int = Field(6, ge=2, le=1024)
    """Designs of one skill that are written together, and compared with each other."""
    mends: int | None = Field(None, ge=0, le=16)
    """How often a refused design may be written again. By default 2, and 0 in the compact syntax."""
    memory: bool = True
    """Show the Designer earlier designs that worked, and one that did not."""


class DesignSettings(PolicySettings, DesignerSettings):
    corpus: CorpusName
    """What environments are about: a folder, a repository, a file, hf:OWNER/NAME for a data set, or none."""
    out: Path
    """A new folder for the environments."""
    count: int = Field(12, ge=1, le=100_000)
    """Environments to attempt."""
    play: bool = True
    """Let the policy play each one that is admitted, for its win rate and its regret."""
