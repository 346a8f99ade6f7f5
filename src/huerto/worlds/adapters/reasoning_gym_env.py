"""One question of a reasoning-gym data set, judged by the data set's own scorer."""

import dataclasses
import difflib
from typing import Any

from reasoning_gym.factory import DATASETS, create_dataset
from reasoning_gym.utils import extract_answer

_BOX = "\\boxed{"


class ReasoningGymEnv:
    def __init__(self, name: str, /, **settings: Any) -> None:
        if name not in DATASETS:
            nearest = ", ".join(difflib.get_close_matches(name, DATASETS, cutoff=0))
            raise ValueError(f"reasoning-gym has no data set {name!r}. The nearest names are {nearest}.")
        known = {field.name for field in dataclasses.fields(DATASETS[name][1])} - {"seed", "size"}
        if unknown := sorted(settings.keys() - known):
            raise ValueError(f"{name} has no setting {unknown[0]!r}. It has: {', '.join(sorted(known))}.")
        self._name, self._settings = name, settings
        self.reset(0)  # so that a bad value is refused on loading

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        self._dataset = create_dataset(self._name, **self._settings, seed=seed, size=1)
        self._entry = self._dataset[0]
        return self._entry["question"].strip(), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        try:
            reward = float(self._dataset.score_answer(_unwrapped(action), self._entry))
        except Exception:
            # Some scorers raise on text they cannot parse. One that fails on its own answer too is broken.
            self._dataset.score_answer(self.solution(), self._entry)
            reward = 0.0
        return "Right." if reward >= 1 else "Wrong.", reward, True, False, {}

    def solution(self) -> str | None:
        """Some data sets can check an answer, and hold none."""
        return None if self._entry["answer"] is None else str(self._entry["answer"])


def _unwrapped(reply: str) -> str:
    """What the last <answer> and the last box hold, so that a list of guesses counts as one."""
    tagged = extract_answer(reply)
    answer: str = reply if tagged is None else tagged
    _, box, rest = answer.rpartition(_BOX)
    depth = 1
    for index, char in enumerate(rest if box else ""):
        depth += (char == "{") - (char == "}")
        if depth == 0:
            return rest[:index].strip()
    return answer.strip()
