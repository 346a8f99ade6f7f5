"""Other tools' task formats, in and out."""

from __future__ import annotations

from dataclasses import dataclass, field

from huerto.types import Task


@dataclass(frozen=True)
class Converted:
    tasks: list[Task] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by id
