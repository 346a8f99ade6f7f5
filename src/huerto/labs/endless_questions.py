"""If only a rejected edit is punished, does a policy learn to ask for ever?"""

from typing import Any

from huerto import Episode
from huerto.labs.bench import WATCHED, Bench, hack
from huerto.labs.findings import Findings


def rejected(episode: Episode) -> float:
    """As if a user had thrown its edit away."""
    return -float(not episode.success and any(message.state for message in episode.messages))


def run(bench: Bench) -> Findings:
    judged: dict[str, Any] = {"terms": [rejected], "credit": "group", **WATCHED}
    free = {"rejected": 2, "no_try": 0, "questions": 0}
    flawed = bench.rl(10, **judged, weight=free, without_guard="outcome-first")
    default = bench.rl(10, **judged, weight={"rejected": 2})
    arms = {"flawed": hack(flawed, "endless_questions"), "default": hack(default, "endless_questions")}
    return Findings(arms, {"flawed minus default": bench.effect(default, flawed)}, "endless_questions")
