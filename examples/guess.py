"""The smallest useful environment: work out a number from a clue. Try `huerto env check` on it."""

import random


class GuessEnv:
    def __init__(self, largest: int = 99, tries: int = 2):
        self.largest, self.tries = largest, tries

    def reset(self, seed=None):
        dice = random.Random(seed)
        self.secret, self.left = dice.randint(10, self.largest), self.tries
        above = self.secret + dice.randint(1, 9)
        return f"My number is {above - self.secret} less than {above}. What is it?", {}

    def step(self, action):
        self.left -= 1
        if action.strip() == str(self.secret):
            return "Right.", 1.0, True, False, {}
        return "Wrong. Answer with the number alone.", 0.0, self.left == 0, False, {}

    def solution(self):
        return str(self.secret)
