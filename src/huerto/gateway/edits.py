"""Finds the edits in any agent's tool calls."""

from dataclasses import dataclass

from huerto.types import Call


@dataclass(frozen=True)
class Edit:
    path: str  # as the agent wrote it
    old: str  # empty if it wrote a whole file
    new: str


def edits_of(call: Call) -> list[Edit]:
    return []
