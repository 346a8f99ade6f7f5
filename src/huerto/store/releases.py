"""Which checkpoint a run stands for, which is on trial, and the decisions that led there."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from huerto.errors import InputError
from huerto.store.run import BASE, Run


@dataclass(frozen=True)
class Trial:
    """A canary's plan, which is fixed before it sees any traffic."""

    candidate: str
    began: float
    salt: str
    share: float
    stints: int  # that it waits for
    stint_episodes: int | None  # after which a user's version is drawn again. With None, never


@dataclass(frozen=True)
class Decision:
    action: Literal["refused", "canary", "promoted", "rolled back"]
    candidate: str
    serving: str  # behind `auto` from now on
    reason: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Releases:
    lineage: tuple[str, ...] = (BASE,)  # those that were promoted and not rolled back, oldest first
    trial: Trial | None = None

    @classmethod
    def of(cls, run: Run) -> Releases:
        lineage = [BASE]
        for name in run.history("promoted"):
            lineage[lineage.index(name) if name in lineage else len(lineage) :] = [name]
        trial = run.latest("canary")
        kept = (name for name in lineage if name in (BASE, lineage[-1]) or run.checkpoint(name).exists())
        return cls(tuple(kept), trial and Trial(**trial))

    @property
    def promoted(self) -> str:
        return self.lineage[-1]

    def serves_as(self, other: Releases) -> bool:
        """Old checkpoints leave the lineage as they are deleted, which decides nothing."""
        return (self.promoted, self.trial) == (other.promoted, other.trial)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.lineage, *([self.trial.candidate] if self.trial else ()))


def decide(run: Run, seen: Releases, decision: Decision, trial: Trial | None = None) -> bool:
    """Records it and carries it out, in one step. False if another process has decided since `seen`."""
    with run.transaction():
        if not Releases.of(run).serves_as(seen):
            return False
        run.note_all(
            {"decision": asdict(decision), "promoted": decision.serving, "canary": trial and asdict(trial)}
        )
    return True


def decisions(run: Run) -> list[Decision]:
    return [Decision(**fields) for fields in run.history("decision")]


def roll_back(run: Run) -> Decision:
    """Ends a canary if one is running, and else goes back to the checkpoint that was promoted before."""
    while True:
        seen = Releases.of(run)
        if len(seen.names) < 2:
            raise InputError(
                f"{run.path} stands for the model that it began from, so there is nothing to go back to."
            )
        decision = Decision("rolled back", seen.names[-1], seen.names[-2], "`huerto rollback` was run.")
        if decide(run, seen, decision):
            return decision
