"""`env check`."""

import asyncio
from pathlib import Path
from typing import Any

from huerto.api.blocking import with_own_loop
from huerto.api.sourcing import open_projects
from huerto.progress import Progress
from huerto.settings.worlds import EnvCheckSettings
from huerto.worlds import Worlds
from huerto.worlds.check import check
from huerto.worlds.check_problems import EnvChecked


@with_own_loop
def env_check(source: str | Path, *, progress: Progress | None = None, **options: Any) -> EnvChecked:
    """Tell whether an environment can be trusted to train on. Takes the fields of `EnvCheckSettings`."""
    settings, progress = EnvCheckSettings.of(options), progress or Progress()
    with open_projects(settings, progress) as projects:
        worlds = Worlds.of(projects)
        return asyncio.run(check(worlds, str(source), settings.env_settings, settings.seeds, progress))
