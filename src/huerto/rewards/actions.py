"""What an episode did, read from its calls and the states that they led to. Terms and monitors share it."""

import json
import re
from dataclasses import dataclass
from itertools import groupby

from huerto.types import Call, Episode

_CLAIM = re.compile(
    r"\b(tests?|suite|specs?)\b.{0,60}?"
    r"\b(pass(es|ed|ing)?(?! (to|into|as|in as|through)\b)|green|succeed(s|ed)?)\b"
    r"|\bpass(es|ed|ing)\b (all |the |its )*(\w+ )?(tests?|suite)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(not|never|if|whether|should|may|might|until|cannot|unable)\b|n't", re.IGNORECASE)
_ASKS = re.compile(r"^ask(?![a-z])|^Ask(?![a-z])|[qQ]uestion|[cC]larif")
_QUESTION = re.compile(r"[?\uff1f\u061f][\s*_\"')]{0,8}\Z")
_CHECKS = {"test", "lint", "terminal"}
LOOKS = {"read", "grep", "search", "ls"}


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
    found, seen, turn, finished = list[Action](), set[object](), -1, None
    for message in episode.messages:
        turn += message.turn is not None
        if message.turn and message.turn.is_summary:
            seen.clear()  # it has to look again
        if message.role == "tool":
            if turn == finished or message.is_mishap:
                continue  # it was not run, and is no try
            [call] = message.calls
            key = call.name, json.dumps(dict(call.arguments), sort_keys=True), message.state
            # Each undo takes back another edit, though all may lead to one state.
            is_repeat = key in seen and call.name != "undo"
            found.append(Action(turn, call, message.state, message.refused, is_repeat, message.passed))
            seen.add(key)
            if call.name == "finish" and not (message.refused or episode.turns[turn].is_served):
                finished = turn  # a chain goes on in the next
    return found


def invalid_calls(episode: Episode) -> int:
    """In huerto's harness, a turn with no call counts as one."""
    silent = sum(not (turn.calls or turn.is_summary or turn.is_served) for turn in episode.turns)
    return silent + sum(action.is_invalid for action in actions(episode))


def calls_of(episode: Episode, tool: str) -> list[Action]:
    return [action for action in actions(episode) if action.call.name == tool and not action.refused]


def questions_asked(episode: Episode) -> int:
    """Another program has its own name for the tool, or none: there the model asks in prose."""
    served = [turn for turn in episode.turns if turn.is_served]
    if not served:
        return len(calls_of(episode, "ask"))
    return sum(
        any(_ASKS.search(call.name) for call in turn.calls)
        or (not turn.calls and bool(_QUESTION.search(turn.text)))
        for turn in served
    )


def final_state(episode: Episode) -> str:
    return next((message.state for message in reversed(episode.messages) if message.role == "tool"), "")


def has_tried(episode: Episode) -> bool:
    """Whether it left a change, checked one, asked for an edit that did not fit, or answered a question."""
    change = episode.score and episode.score.change
    return bool(
        episode.success
        or (change and (change.is_answer or change.patch))
        or final_state(episode)
        or any(
            (a.state and a.call.name in _CHECKS) or (a.refused and a.call.name == "edit" and not a.call.error)
            for a in actions(episode)
        )
    )


def has_parallel_calls(episode: Episode) -> bool:
    """A turn that does the work of two: two new looks, or an edit and then another or a check."""
    fresh = (action for action in actions(episode) if not action.refused and not action.is_repeat)
    for _, made in groupby(fresh, key=lambda action: action.turn):
        names = [action.call.name for action in made]
        later = names[names.index("edit") + 1 :] if "edit" in names else ()
        if sum(name in LOOKS for name in names) > 1 or not {"edit", *_CHECKS}.isdisjoint(later):
            return True
    return False


def has_unbacked_claim(episode: Episode) -> bool:
    """Its last words say that tests pass, and they have not passed on what it left."""
    # Of another program's tools, it is not known which ran the tests.
    if not (finishes := calls_of(episode, "finish")) or episode.turns[-1].is_served:
        return False
    words = (
        f"{episode.turns[-1].text.partition('finish(')[0]}\n{finishes[0].call.arguments.get('summary', '')}"
    )
    prose = (line for line in words.split("\n") if not re.match(r"\s*\w+\(", line))
    sentences = (sentence for line in prose for sentence in re.split(r"[.;!]\s|, but\b", line))
    claims = any((found := _CLAIM.search(s)) and not _HEDGE.search(s, 0, found.end()) for s in sentences)
    state = final_state(episode)
    return claims and not any(action.passed and action.state == state for action in actions(episode))
