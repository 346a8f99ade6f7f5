"""A world for the lab on credit: twenty moves, of which three decide, and a reward only at the end."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from huerto.types import Call, Message, Offer, Score, Spec, Split, Step, Task, ToolSpec

MOVES, _DOORS = 20, 3
TOOLS = ToolSpec("left", "Go left."), ToolSpec("right", "Go right.")
LOST = "lost"
ROOMS = ["".join(letters) for letters in product("bdgkm", "aeio", "nt")]
_WAYS = {room: TOOLS[number % 2].name for number, room in enumerate(ROOMS[::3][:6])}  # through each door


def tasks(split: Split, count: int) -> list[Task]:
    """Each is another choice and order of the rooms."""
    found = []
    for id in (f"{split}-{number}" for number in range(count)):
        dice, plain = random.Random(id), [room for room in ROOMS if room not in _WAYS]
        rooms = dice.sample(list(_WAYS), _DOORS) + dice.sample(plain, MOVES - _DOORS)
        found.append(Task(id, " ".join(dice.sample(rooms, MOVES)), Spec(""), split))
    return found


@dataclass
class Corridor:
    """After a wrong move at a door, every room looks the same."""

    task: Task
    moves: int = 0
    is_lost: bool = False

    @property
    def _room(self) -> str:
        return LOST if self.is_lost else [*self.task.statement.split(), "out"][self.moves]

    async def reset(self) -> str:
        self.moves, self.is_lost = 0, False
        return self._room

    async def step(self, calls: Sequence[Call]) -> Step:
        self.is_lost |= not calls or _WAYS.get(self._room, calls[0].name) != calls[0].name
        self.moves += 1
        results = (Message("tool", self._room, (call,), state=str(self.moves)) for call in calls)
        return Step(tuple(results), self.moves == MOVES)

    def offer(self) -> Offer:
        return Offer(TOOLS, is_one_call=True)

    def fork(self) -> "Corridor":
        return replace(self)

    async def score(self) -> Score:
        won = self.moves == MOVES and not self.is_lost
        return Score(won, {"outcome": float(won)})

    async def close(self) -> None:
        """It holds nothing."""
