"""Where the repository is."""

from __future__ import annotations

import os
from pathlib import Path

ROOT = f"{os.environ.get('HUERTO_ROOT') or Path.cwd()}{os.sep}"


def relative(filename: str) -> str | None:
    """The path within the repository, if the file is in it."""
    return filename[len(ROOT) :] if filename.startswith(ROOT) else None
