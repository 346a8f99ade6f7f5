"""Credit for episodes that try an edit, take it back and try again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from huerto.rewards.credit import Gains, over, over_mean, scored
from huerto.types import Episode

_IDLE_TRY = -0.25


@dataclass(frozen=True)
class Try:
    """A turn that asked for an edit."""

    turn: int
    edits_before: int  # that stood when the turn began
    stayed: bool  # some edit of it is in the final workspace
    idle: bool  # it was refused, or had been made and undone before
    redrawn: bool  # after a rewind, from a context in which an earlier try was ruled out


def tries(episode: Episode) -> list[Try]:
    standing: list[tuple[int, object]] = []  # each edit's turn and arguments
    undone: list[object] = []
    found: dict[int, Try] = {}
    contexts = [turn.context for turn in episode.turns]
    turn = before = -1
    for message in episode.messages:
        if message.role == "assistant":
            turn, before = turn + 1, len(standing)
        elif message.role == "tool" and message.calls[0].name == "edit" and not message.is_mishap:
            arguments = message.calls[0].arguments
            redrawn = any(contexts[at] == contexts[turn] != () for at in found if at != turn)
            found[turn] = Try(turn, before, False, message.refused or arguments in undone, redrawn)
            standing += [] if message.refused else [(turn, arguments)]
        elif message.role == "tool" and message.calls[0].name == "undo" and not message.refused:
            undone.append(standing.pop()[1])
    return [replace(each, stayed=any(at == each.turn for at, _ in standing)) for each in found.values()]


def advantages(group: Sequence[Episode]) -> Gains:
    """For each turn of each scored episode: its reward minus the group's mean.

    Tries are compared with the group's other tries, and one earns its episode's reward only if it stayed.
    Otherwise a wrong try would be reinforced whenever a right one followed it. An undo earns nothing:
    a failure has the most of them, and would teach the agent to leave its wrong edits in.
    """
    found = over_mean(group)
    for episode, _ in scored(group):
        for number, turn in enumerate(episode.turns):
            found[episode.id][number] *= not turn.only_calls("undo")
    earned = [
        (e.id, each, reward if each.stayed and (e.success or not each.idle) else _IDLE_TRY * each.idle)
        for e, reward in scored(group)
        for each in tries(e)
    ]
    rewards = [reward for _, _, reward in earned]
    if rewards and over(max(rewards), min(rewards)):
        mean = fmean(reward for _, each, reward in earned if not each.redrawn)
        for id, each, reward in earned:
            found[id][each.turn] = over(reward, mean)
    for id, each, reward in earned:
        # The policy may have found it unlikely already, and pushing it lower breaks the model.
        if each.redrawn:
            found[id][each.turn] = max(found[id][each.turn], 0.0) * (reward > 0)
    return found
