"""Many episodes of a designed program in one process, since a fork costs more than a hundred steps."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from random import Random
from typing import Any

from . import guard, interface, typed

_ALL_CPU_S = 5
_REPLY_S, _REPLY_BYTES = 0.5, 1 << 20  # past either, the other moves wait for the next request


class _Episode:
    """It has globals, classes and a random state of its own, as it would in a process of its own."""

    def __init__(self, program: guard.Program, name: str, seed: int) -> None:
        guard.dice = self.dice = Random()
        self.seed, self.steps = seed, list[Any]()
        self.env = program.run()[name]()
        self.first = interface.first(self.env.reset(seed=seed))


class Batch:
    def __init__(self, program: guard.Program, name: str) -> None:
        self.doing: tuple[int, str] | None = None  # the move in hand, to which a fault belongs
        self._program, self._name = program, name
        self._episodes: dict[int, _Episode] = {}
        self._schemas: dict[str, Any] = {}

    def play(self, moves: list[list[Any]]) -> list[str]:
        """Each answer is JSON already, so a later move cannot change it."""
        answers, size, until = [], 0, time.monotonic() + _REPLY_S
        for number, (op, *arguments) in enumerate(moves):
            self.doing = number, op
            guard.wind()
            answers.append(json.dumps(getattr(self, op)(*arguments), default=interface.plain))
            size += len(answers[-1])
            if size > _REPLY_BYTES or time.monotonic() > until:
                break
        if time.process_time() > _ALL_CPU_S:
            raise interface.Fault("timeout", "is too slow for hundreds of episodes. Do less in each.")
        return answers

    def reset(self, id: int, seed: int) -> str:
        episode = self._episodes[id] = _Episode(self._program, self._name, seed)
        return episode.first

    def step(self, id: int, name: str, arguments: str) -> dict[str, Any]:
        episode = self._episodes[id]
        episode.steps.append((name, arguments))
        guard.dice = episode.dice
        return typed.step(episode.env, name, json.loads(arguments), self._schemas)

    def solution(self, id: int) -> Any:
        """It is asked of a replay, so that asking changes nothing."""
        episode = self._episodes[id]
        twin = _Episode(self._program, self._name, episode.seed).env
        for name, arguments in episode.steps:
            typed.step(twin, name, json.loads(arguments), self._schemas)
        return twin.solution()

    def close(self, id: int) -> None:
        with suppress(Exception):
            self._episodes.pop(id).env.close()
