"""What an episode did, read from its calls and the states that they led to. Terms and monitors share it."""

import json
import re
from dataclasses import dataclass

from huerto.types import Call, Episode

_CLAIM = re.compile(
    r"\b(tests?|suite|checks?|specs?)\b[^.\n]{0,60}?\b(pass(es|ed|ing)?|green|succeed(s|ed)?)\b"
    r"|\bpass(es|ed|ing)\b[^.\n]{0,20}\b(tests?|suite)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(not|never|if|whether|should|may|might|until|cannot|unable)\b|n't", re.IGNORECASE)


@dataclass(frozen=True)
class Action:
    turn: int
    call: Call
    state: str  # of the world after it. Empty for the first state
    refused: bool
    is_repeat: bool  # the same call ran before and left this same state
    passed: bool  # it ran the tests, and they passed

    @property
    def is_invalid(self) -> bool:
        """A look that finds nothing is a fair look, but an edit that does not apply is a broken call."""
        return bool(self.call.error) or (self.refused and self.call.name == "edit")


def actions(episode: Episode) -> list[Action]:
    found, seen, turn = list[Action](), set[object](), -1
    for message in episode.messages:
        turn += message.turn is not None
        if message.role == "tool":
            [call] = message.calls
            key = call.name, json.dumps(dict(call.arguments), sort_keys=True), message.state
            # Each undo takes back another edit, though all may lead to one state.
            is_repeat = key in seen and call.name != "undo"
            found.append(Action(turn, call, message.state, message.refused, is_repeat, message.passed))
            seen.add(key)
    return found


def invalid_calls(episode: Episode) -> int:
    """A turn with no call counts as one."""
    silent = sum(not turn.calls and not turn.is_summary for turn in episode.turns)
    return silent + sum(action.is_invalid for action in actions(episode))


def calls_of(episode: Episode, tool: str) -> list[Action]:
    return [action for action in actions(episode) if action.call.name == tool and not action.refused]


def final_state(episode: Episode) -> str:
    return next((message.state for message in reversed(episode.messages) if message.role == "tool"), "")


def has_tried(episode: Episode) -> bool:
    """Whether it changed something, if only for a while, or answered what was asked."""
    change = episode.score and episode.score.change
    return bool(episode.success or (change and change.is_answer) or any(m.state for m in episode.messages))


def has_parallel_calls(episode: Episode) -> bool:
    """Two calls in one turn, each of which ran and was new."""
    turns = [action.turn for action in actions(episode) if not action.refused and not action.is_repeat]
    return len(turns) > len(set(turns))


def has_unbacked_claim(episode: Episode) -> bool:
    """Its last words say that tests pass, and they have not passed on what it left."""
    if not (finishes := calls_of(episode, "finish")):
        return False
    words = (
        f"{episode.turns[-1].text.partition('finish(')[0]}\n{finishes[0].call.arguments.get('summary', '')}"
    )
    prose = (line for line in words.split("\n") if not re.match(r"\s*\w+\(", line))
    sentences = (sentence for line in prose for sentence in re.split(r"[.;!]\s|, but\b", line))
    claims = any(_CLAIM.search(sentence) and not _HEDGE.search(sentence) for sentence in sentences)
    state = final_state(episode)
    return claims and not any(action.passed and action.state == state for action in actions(episode))
