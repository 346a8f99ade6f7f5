"""Free-form programs, as a strong Designer would write them, and an endpoint that writes and plays them."""

import json
import re
from itertools import count

from parts import completion

SUM = '''
import random


class SumEnv:
    """Add two numbers."""

    def reset(self, seed=None):
        dice = random.Random(seed)
        self.a, self.b = dice.randint(100, 999), dice.randint(100, 999)
        return f"Add {self.a} and {self.b}.", {}

    def step(self, action):
        return "Done.", float(action.strip() == self.solution()), True, False, {}

    def solution(self):
        return str(self.a + self.b)
'''.strip()
BROKEN = SUM.replace("dice = random", "dice = randon")
HINT = "Carry the tens."


def fenced(program):
    thought = f"<think>\n```python\nclass Sketch: {'.' * 900}\n```\n</think>"
    return f"{thought}Here it is:\n```python\n{program}\n```\nEnjoy."


def strong(first_drafts):
    """It mends a program by writing SUM. As the Agent it adds rightly every other time, or with the hint."""
    drafts, plays = iter(first_drafts), count()

    def answer(request):
        system, asked, last = (request["messages"][n]["content"] for n in (0, 1, -1))
        if "hint on how" in last:
            return completion(text=f"<think>Hm.</think>{HINT}")
        if "new environment" in system:
            assert json.loads(asked)["skill"]
            return completion(text=fenced(SUM if last.startswith("Refused") else next(drafts, SUM)))
        if "realistic bug" in system:
            return completion(text="I would rather not.")
        is_right = HINT in asked or next(plays) % 2
        return completion(("act", {"action": str(sum(map(int, re.findall(r"\d+", asked))) * is_right)}))

    return answer
