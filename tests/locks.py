"""A small environment for wrappers and the rigger, and a player of known skill."""

import re
from collections import defaultdict
from itertools import count

from huerto.types import Call, Spec, Task, World

LOCK = """
import random


class LockEnv:
    def __init__(self, length=4):
        self.length = length

    def reset(self, seed=None):
        self.code, self.at = random.Random(seed).sample(range(10, 99), self.length), 0
        return f"A lock.\\nSay {self.code[0]}", {}

    def step(self, action):
        if action == "wait":
            return f"Say {self.code[self.at]}", 0, False, False, {}
        if action != str(self.code[self.at]):
            return "Jammed.", 0, True, False, {}
        self.at += 1
        is_open = self.at == self.length
        return "Open." if is_open else f"Say {self.code[self.at]}", int(is_open), is_open, False, {}

    def solution(self):
        return str(self.code[self.at])
"""


def lock(path, seed=0, length=4, split="train"):
    return Task(f"lock-{seed}", "", Spec("", world=World(str(path), seed, {"length": length})), split)


def act(action):
    return Call("act", {"action": str(action)})


def player(skill, dawdling=0.0):
    """Says the number that it is asked for, in that share of its visits to each conversation."""
    visits = defaultdict(count)

    def answer(texts):
        visit = next(visits[seen := "\n".join(texts)])
        asked, luck = re.findall(r"Say (\d+)", seen), (visit + 1) * 0.618 % 1
        if luck < dawdling:
            return "wait"
        return asked[-1] if asked and luck < skill else "0"

    return answer
