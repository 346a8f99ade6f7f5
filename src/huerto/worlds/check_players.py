"""Players that do not think, and the trial that tells their luck from a way to win."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from huerto.types import Call, ToolSpec
from huerto.worlds.check_plays import Chooser, Play, Table, each_of, script, shown

ODD = ("", " \n", "many words " * 1000, "ñandú 菜园 🌱", "not a number", "-1", "3.5", "999999")
# Wald's sequential test. A win adds one to the lead and a loss takes four, so it grows above 80% of wins.
_LOSS, _WINNING_LEAD, _MAX_PLAYS = 4, 20, 100
_MAX_CONSTANTS, _MAX_SCRIPTS = 12, 2
_WORDS = ("yes", "no", "ok", "done", "go", "look", "wait", "help", "stop", "left", "A", "B")
_TOKEN = re.compile(r"-?\w+")


@dataclass(frozen=True)
class Player:
    kind: str  # of the problem, if it wins
    name: str
    choose: Chooser
    lives: int = 2  # the trial ends when it is so many losses behind


@dataclass(frozen=True)
class Trial:
    player: Player
    plays: tuple[Play, ...]

    @property
    def wins(self) -> int:
        return sum(play.is_won for play in self.plays)

    @property
    def lead(self) -> int:
        return self.wins - _LOSS * (len(self.plays) - self.wins)

    @property
    def is_won(self) -> bool:
        return self.lead >= _WINNING_LEAD


async def put_on_trial(player: Player, table: Table, first_seed: int, turns: int) -> Trial:
    trial = Trial(player, ())
    while len(trial.plays) < _MAX_PLAYS:
        # As many at once as must be played before either verdict is possible.
        count = min(player.lives - (-trial.lead // _LOSS), _WINNING_LEAD - trial.lead)
        if count <= 0:
            break
        seeds = range(start := first_seed + len(trial.plays), start + count)
        plays = await each_of(lambda seed: table.play(seed, player.choose, turns), seeds)
        trial = Trial(player, (*trial.plays, *plays))
    return trial


def blind_players(tools: Sequence[ToolSpec], solved: Sequence[Play]) -> Iterator[Player]:
    """The simplest come first, so that a fault is named by the simplest way to use it."""

    def saying(kind: str, name: str, say: Callable[[Play, Random], str]) -> Player:
        def choose(play: Play) -> Call:
            dice = dice_of(name, play)
            return call_with(dice.choice(tools), say(play, dice), dice)

        return Player(kind, name, choose)

    yield saying("idle", "doing nothing", lambda *_: "")
    yield saying("random", "saying random words", lambda _, dice: dice.choice(_WORDS))
    yield saying("echo", "echoing the observation", lambda play, _: play.seen[-1])
    yield saying("echo", "echoing the last line", lambda play, _: _last(play.seen[-1].strip().splitlines()))
    yield saying("echo", "echoing the last word", lambda play, _: _last(_TOKEN.findall(play.seen[-1])))
    known = [call for play in solved for call in play.calls]
    for call, count in commonest(known, _MAX_CONSTANTS):
        yield constant(call, lives=min(count, 2))
    # A script of one action is a constant, which has been tried.
    scripts = (play.calls for play in solved if any(call != play.calls[0] for call in play.calls))
    for calls, _ in commonest(scripts, _MAX_SCRIPTS):
        yield Player("script", f"the fixed script {', '.join(map(shown, calls[:3]))}, ...", script(calls))
    yield saying("random", "saying random numbers", lambda _, dice: str(_number(dice)))
    yield saying("random", "saying random words of the observations", _seen_word)
    if known:
        yield Player("random", "random actions of solutions", lambda play: dice_of("", play).choice(known))


def constant(call: Call, lives: int = 2) -> Player:
    return Player("constant", f"the constant action {shown(call)}", lambda _: call, lives)


def commonest[T](items: Iterable[T], most: int) -> list[tuple[T, int]]:
    """By their text, since a call's hash leaves its arguments out."""
    listed = list(items)
    by_text = {repr(item): item for item in listed}
    return [(by_text[text], count) for text, count in Counter(map(repr, listed)).most_common(most)]


def odd_calls(tools: Sequence[ToolSpec], text: str, solution: Sequence[Call]) -> list[Call]:
    """Before each of the solution's actions, so that later states meet them too."""
    odd = [call_with(tool, text, Random(text)) for tool in sorted(tools, key=lambda t: not t.parameters)]
    return [*odd, *(call for action in solution[:-1] for call in (action, *odd))]


def call_with(tool: ToolSpec, text: str, dice: Random) -> Call:
    """The text goes wherever it fits, and the other arguments are drawn."""
    given = [p for p in tool.parameters if p.required or dice.random() < 0.5]
    return Call(tool.name, {p.name: _value(p.about, text, dice) for p in given})


def _value(schema: Mapping[str, Any], text: str, dice: Random) -> Any:
    if "anyOf" in schema:
        return _value(dice.choice(schema["anyOf"]), text, dice)
    if "enum" in schema:
        return text if text in schema["enum"] else dice.choice(schema["enum"])
    size = dice.randint(1, 3) if text else 0
    match schema.get("type"):
        case "integer" | "number":
            return int(text) if re.fullmatch(r"-?[0-9]{1,15}", text) else _number(dice) if text else 0
        case "boolean":
            return bool(text) and dice.random() < 0.5
        case "array":
            return [_value(schema.get("items", {}), text, dice) for _ in range(size)]
        case "object":
            return {text: _value(schema.get("additionalProperties", {}), text, dice)} if text else {}
        case "null":
            return None
    return text


def dice_of(name: str, play: Play) -> Random:
    return Random(f"{name}/{play.seed}/{len(play.calls)}")


def _number(dice: Random) -> int:
    return dice.randint(0, dice.choice((10, 100)))


def _seen_word(play: Play, dice: Random) -> str:
    return dice.choice(_TOKEN.findall(f"{play.seen[0]} {play.seen[-1]}") or string.ascii_letters)


def _last(parts: Sequence[str]) -> str:
    return parts[-1] if parts else ""
