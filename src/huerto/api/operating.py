"""`rollback` and `forget`. Both work while a gateway is serving the run."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from huerto.errors import InputError
from huerto.store.releases import Decision, roll_back
from huerto.store.run import Run
from huerto.store.traffic import TRAFFIC_FILE, Traffic


@dataclass(frozen=True)
class Forgotten:
    user: str
    episodes: int


def rollback(run: str | Path) -> Decision:
    """End the canary if one is running, and else go back to the checkpoint that was promoted before."""
    with Run.open(Path(run)) as opened:
        return roll_back(opened)


def forget(run: str | Path, user: str) -> Forgotten:
    """Delete a user's episodes and feedback. Weights that have learned from them stay as they are."""
    if not Path(run, TRAFFIC_FILE).is_file():
        raise InputError(f"{run} holds no recorded traffic. Give the --out of `huerto serve`.")
    with Traffic.open(Path(run)) as traffic:
        if not (count := traffic.forget(user)):
            nearest = get_close_matches(user, traffic.users(), n=1, cutoff=0.5)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else "Give the name as the gateway knows it."
            raise InputError(f"{run} holds no episode of {user!r}. {advice}")
        return Forgotten(user, count)
