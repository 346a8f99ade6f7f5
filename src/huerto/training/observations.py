"""Teaches the model to predict what its tools answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from huerto.chat.template import Chat
from huerto.tools.guides import NAME
from huerto.tools.testing import LIKELIEST
from huerto.training.embargo import Embargo
from huerto.types import Episode, Message, Turn

_OF_THE_HARNESS = re.compile(rf"ok|{LIKELIEST}|Suspect, in .*|Or \S+ in .*|\[.*\]|\.\.\.|")
_GUIDES = re.compile(rf"\n.*/{NAME} says:\n")
_UNWORLDLY = {"ask", "edit", "undo", "finish"}


@dataclass(frozen=True)
class Observations:
    weight: float
    chat: Chat
    embargo: Embargo
    shuffled: bool = False  # the control: each is taught in the context of another

    def of(self, episodes: Sequence[Episode]) -> dict[str, list[Turn]]:
        """For each episode, stretches of its context, as if they were turns to imitate."""
        found = [(episode.id, runs) for episode in episodes for runs in self._by_turn(episode)]
        if self.shuffled:
            half = len(found) // 2  # neighbours are of one task, and may be equal
            others = found[half:] + found[:half]
            found = [
                (id, _moved(theirs, runs)) for (id, runs), (_, theirs) in zip(found, others, strict=True)
            ]
        taught: dict[str, list[Turn]] = {}
        for id, runs in found:
            taught.setdefault(id, []).extend(runs)
        return taught

    def _by_turn(self, episode: Episode) -> Iterator[list[Turn]]:
        starts = [at for at, message in enumerate(episode.messages) if message.turn]
        for (start, stop), (turn, after) in zip(pairwise(starts), pairwise(episode.turns), strict=True):
            before = turn.context + turn.ids
            goes_on = after.context[: len(before)] == before  # a rewind or a summary starts elsewhere
            if goes_on and (runs := self._runs(episode.messages[start:stop], after.context, len(before))):
                yield runs

    def _runs(self, messages: Sequence[Message], context: tuple[int, ...], first: int) -> list[Turn]:
        """The tokens that lie in a line which the world wrote."""
        results = [message for message in messages if message.role == "tool"]
        if any(self.embargo.is_in(result.text) for result in results):
            return []
        pieces = self.chat.pieces(context[first:])
        text, at = "".join(pieces), 0
        is_real = [False] * len(text)
        for result in results:
            at = max(text.find(result.text[:40].strip(), at), at)
            if result.refused or result.calls[0].name in _UNWORLDLY:
                continue
            for line in map(str.strip, _GUIDES.split(result.text)[0].split("\n")):
                if not _OF_THE_HARNESS.fullmatch(line) and (found := text.find(line, at)) >= 0:
                    at = found + len(line)
                    is_real[found:at] = [True] * len(line)
        bounds = pairwise([0, *accumulate(map(len, pieces))])
        flags = enumerate((any(is_real[start:stop]) for start, stop in bounds), first)
        runs = ([index for index, _ in run] for real, run in groupby(flags, key=lambda pair: pair[1]) if real)
        return [Turn("", context=context[: run[0]], ids=context[run[0] : run[-1] + 1]) for run in runs]


def _moved(runs: list[Turn], onto: list[Turn]) -> list[Turn]:
    return [replace(run, context=onto[0].context + run.context[len(runs[0].context) :]) for run in runs]
