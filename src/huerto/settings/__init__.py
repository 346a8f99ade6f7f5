"""What a user can set. Each field is a flag, a key of the TOML file and a keyword of the Python call."""

from huerto.settings.base import (
    DEFAULT_MODEL,
    DEFAULT_SUITE,
    KINDS,
    Settings,
    explain,
    numbers_in,
    reject_unknown,
)
from huerto.settings.designing import NO_CORPUS, DesignerSettings, DesignSettings
from huerto.settings.playing import (
    AgentSettings,
    EvalSettings,
    HarnessSettings,
    PolicySettings,
    ProgramSettings,
)
from huerto.settings.rigging import ProposerSettings, RigSettings
from huerto.settings.serving import ServeSettings
from huerto.settings.skills import SkillsSettings
from huerto.settings.tasks import (
    CheckSettings,
    ExportSettings,
    ImportSettings,
    MakerSettings,
    MakeSettings,
    RepoSettings,
    TeacherSettings,
)
from huerto.settings.training import LABS, RIGGED_GROUP, LabSettings, TrainSettings
from huerto.settings.watching import WatchSettings
from huerto.settings.worlds import EnvCheckSettings, WorldSettings

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_SUITE",
    "KINDS",
    "LABS",
    "NO_CORPUS",
    "RIGGED_GROUP",
    "AgentSettings",
    "CheckSettings",
    "DesignSettings",
    "DesignerSettings",
    "EnvCheckSettings",
    "EvalSettings",
    "ExportSettings",
    "HarnessSettings",
    "ImportSettings",
    "LabSettings",
    "MakeSettings",
    "MakerSettings",
    "PolicySettings",
    "ProgramSettings",
    "ProposerSettings",
    "RepoSettings",
    "RigSettings",
    "ServeSettings",
    "Settings",
    "SkillsSettings",
    "TeacherSettings",
    "TrainSettings",
    "WatchSettings",
    "WorldSettings",
    "explain",
    "numbers_in",
    "reject_unknown",
]
