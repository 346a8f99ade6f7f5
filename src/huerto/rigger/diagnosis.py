"""Why a policy fails a task, or how it wins, read from its episodes beside a known win."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from statistics import median_low

from huerto.rewards.actions import actions, calls_of, invalid_calls
from huerto.rigger.case import Trial
from huerto.types import Call, Episode, Moves

NO_EDIT, WRONG_PLACE, WRONG_EDIT = "made no edit", "edited another place", "changed the right place wrongly"
MALFORMED, WRONG_MOVE, TOO_SLOW = "made malformed calls", "took a wrong move", "ran out of turns"


@dataclass(frozen=True)
class Diagnosis:
    faults: Counter[str]  # of the failures
    astray_at: int  # the turn in which most of them left the known win's way
    winning_turns: tuple[int, ...]  # in which each win's work was done

    @classmethod
    def of(cls, trial: Trial, moves: Moves) -> "Diagnosis":
        return cls(
            Counter(_fault(episode, moves) for episode in trial.failures),
            median_low([_turns_alike(episode, moves) for episode in trial.failures] or [0]),
            tuple(sorted(map(_turns_of_work, trial.wins))),
        )

    @property
    def fault(self) -> str:
        return next((name for name, _ in self.faults.most_common()), "")

    def words(self) -> str:
        parts = [f"{count} failures {name}" for name, count in self.faults.most_common()]
        if turns := self.winning_turns:
            parts.append(f"{len(turns)} wins took from {turns[0]} to {turns[-1]} turns")
        return "; ".join(parts)


def made(episodes: Sequence[Episode], tool: str) -> list[Call]:
    """The first call that each made to a tool, the commonest first."""
    firsts = (calls[0].call for episode in episodes if (calls := calls_of(episode, tool)))
    return [call for call, _ in Counter(map(_plain, firsts)).most_common()]


def moves_of(episode: Episode) -> Moves:
    """The calls that were carried out."""
    done = (action for action in actions(episode) if not action.refused)
    return tuple(tuple(_plain(a.call) for a in turn) for _, turn in groupby(done, key=lambda a: a.turn))


def _plain(call: Call) -> Call:
    return Call(call.name, call.arguments)


def _fault(episode: Episode, moves: Moves) -> str:
    places = [call.arguments["old"] for call in chain(*moves) if call.name == "edit"]
    edits = [str(action.call.arguments["old"]) for action in calls_of(episode, "edit")]
    if edits and places:
        return WRONG_EDIT if any(a in b or b in a for a in places for b in edits) else WRONG_PLACE
    if 2 * invalid_calls(episode) >= len(episode.turns):
        return MALFORMED
    if places:
        return NO_EDIT
    return TOO_SLOW if episode.ended == "turn limit" else WRONG_MOVE


def _turns_alike(episode: Episode, moves: Moves) -> int:
    pairs = enumerate(zip(moves_of(episode), moves, strict=False))
    return next((turn for turn, (ours, theirs) in pairs if ours != theirs), 0)


def _turns_of_work(episode: Episode) -> int:
    """A last check or `finish` changes nothing."""
    done = actions(episode)
    return next((action.turn + 1 for action in done if action.state == done[-1].state), len(episode.turns))
