"""How often a program is won by a player that only guesses."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from huerto.types import Call, ToolSpec
from huerto.worlds.check_players import Player, call_with, commonest, constant, dice_of
from huerto.worlds.check_plays import Play, Table, each_of, script

# All play a few seeds, and the best go on: the best of many on the same few would be too high.
_HEATS = ((None, 24), (4, 48), (2, 192))
_WORTH_A_FINAL = 1 / 3  # a fair coin falls short of it, in 48, once in 150
_MAX_CONSTANTS, _MAX_SCRIPTS, _MAX_IN_TURN, _READ_CHARS = 3, 2, 25, 4000
_TOKEN = re.compile(r"-?\d+(?:\.\d+)?\b|\w+")

Pick = Callable[[Play, str], Sequence[str]]  # what might stand in place of a solution's token


@dataclass(frozen=True)
class Luck:
    player: Player
    wins: int = 0
    plays: int = 0

    @property
    def rate(self) -> float:
        return self.wins / max(self.plays, 1)

    @property
    def chance(self) -> float:
        return upper_rate(self.wins, max(self.plays, 1))


def upper_rate(wins: int, plays: int) -> float:
    """With one standard error added."""
    return min((wins + math.sqrt(wins * (1 - wins / plays))) / plays, 1)


async def best_luck(
    table: Table, solved: Sequence[Play], first_seed: int, turns: int, *, is_typed: bool
) -> Luck:
    """The players learn from `solved`, which holds at least one play, and are tried on other seeds."""
    own: dict[int, Play] = {}
    field = [Luck(player) for player in _guessers(solved, own if is_typed else None)]

    async def go_on(luck: Luck, count: int) -> Luck:
        seeds = range(first_seed + luck.plays, first_seed + count)
        plays = await each_of(lambda seed: table.play(seed, luck.player.choose, turns), seeds)
        return Luck(luck.player, luck.wins + sum(play.is_won for play in plays), count)

    for places, count in _HEATS:
        if count == _HEATS[-1][1] and field[0].rate < _WORTH_A_FINAL:
            break
        field = field[:places]
        if any(luck.player.kind == "last" for luck in field):
            unsolved = range(first_seed + len(own), first_seed + count)
            own |= {play.seed: play for play in await each_of(table.solve, unsolved)}
        field = await each_of(lambda luck: go_on(luck, count), field)  # noqa: B023 (it is awaited here)
        field.sort(key=lambda luck: -luck.wins)
    return field[0]


def saying(text: str, tools: Sequence[ToolSpec], like: Call) -> list[Call]:
    """The calls that say this text: by itself, and in the form of a solution's call."""
    calls = [call_with(tool, text, Random(text)) for tool in tools if tool.parameters]
    return [call for call, _ in commonest([*calls, _refilled(like, lambda _: text)], len(calls) + 1)]


def _guessers(solved: Sequence[Play], own: dict[int, Play] | None) -> Iterator[Player]:
    def picking(name: str, pick: Pick) -> Player:
        def choose(play: Play) -> Call | None:
            """In the form of another seed's solution, whose last call it tries while it can vary it."""
            calls, dice = solved[play.seed % len(solved)].calls, dice_of(name, play)
            like, tries = calls[min(len(play.calls), len(calls) - 1)], play.calls[len(calls) - 1 :]
            said = {_last_token(call) for call in tries}
            call = _refilled(like, lambda old: _any_of(pick(play, old), said, dice) or old)
            return None if call in tries else call

        return Player("random", f"guessing {name}", choose)

    known = [call for play in solved for call in play.calls]
    endings = [call for call, _ in commonest((play.calls[-1] for play in solved), _MAX_IN_TURN)]
    for call, _ in commonest(known, _MAX_CONSTANTS):
        yield replace(constant(call), choose=script([call] * 2 * max(len(play.calls) for play in solved)))
    scripts = [calls for calls, _ in commonest((p.calls for p in solved if p.calls[1:]), _MAX_SCRIPTS)]
    for calls in scripts:
        yield Player("script", "one fixed script", script(calls))
    for opening in [(), *(calls[:-1] for calls in scripts[:1])]:
        yield Player("script", "trying the usual answers in turn", script([*opening, *endings]))
    yield picking("from the last observation", lambda play, old: _alike(play.seen[-1], old))
    yield picking("from the first observation", lambda play, old: _alike(play.seen[0], old))
    for is_latest in (False, True):
        if pick := _by_place(solved, is_latest):
            yield picking("among the options shown", pick)
    if own is not None and len(endings) > 1 and any(play.calls[1:] for play in solved):
        yield from _last_guessers(endings, own)


def _last_guessers(endings: Sequence[Call], own: dict[int, Play]) -> Iterator[Player]:
    """They are given the seed's own solution but for its last call, and read none of its results."""

    def player(guess: Callable[[Play, int], Call]) -> Player:
        def choose(play: Play) -> Call | None:
            opening, turn = own[play.seed].calls[:-1], len(play.calls)
            if turn < len(opening):
                return opening[turn]
            call = guess(play, turn - len(opening))
            return None if call in play.calls[len(opening) :] else call

        return Player("last", "guessing the last call", choose)

    def named(play: Play, _: int) -> Call:
        dice = dice_of("last", play)
        return _refilled(endings[0], lambda old: _any_of(_alike(play.seen[0], old), set(), dice) or old)

    yield player(lambda _, tries: endings[tries % len(endings)])
    yield player(lambda _, tries: endings[(tries + 1) % len(endings)])
    yield player(named)


def _by_place(solved: Sequence[Play], is_latest: bool) -> Pick | None:
    """Options stand in the same few places of an observation, however many other words it has."""
    places: dict[int, set[int]] = {}
    for play in solved:
        for turn, call in enumerate(play.calls):
            tokens, answer = _tokens(play.seen[turn if is_latest else 0]), _last_token(call)
            if answer in tokens:
                places.setdefault(turn, set()).add(tokens.index(answer))
    # A single place leaves nothing to guess, and one turn has only one observation.
    if all(len(found) < 2 for found in places.values()) or (is_latest and max(places) == 0):
        return None

    def pick(play: Play, _: str) -> list[str]:
        tokens, turn = _tokens(play.seen[-1 if is_latest else 0]), min(len(play.calls), max(places))
        return [tokens[place] for place in sorted(places.get(turn, ())) if place < len(tokens)]

    return pick


def _refilled(call: Call, fill: Callable[[str], str]) -> Call:
    """With the last token of each argument replaced, so that "open 3" stays a way to open."""

    def refill(value: Any) -> Any:
        if type(value) is int:
            return int(new) if re.fullmatch(r"-?[0-9]{1,15}", new := fill(str(value))) else value
        if not isinstance(value, str) or not (found := list(_TOKEN.finditer(value))):
            return value
        return value[: found[-1].start()] + fill(found[-1][0]) + value[found[-1].end() :]

    return replace(call, arguments={name: refill(value) for name, value in call.arguments.items()})


def _last_token(call: Call) -> str:
    return "".join(_TOKEN.findall(" ".join(map(str, call.arguments.values())))[-1:])


def _tokens(observation: str) -> list[str]:
    return _TOKEN.findall(observation[-_READ_CHARS:])


def _alike(text: str, token: str) -> list[str]:
    shape = _shape(token)
    return [each for each in _tokens(text) if _shape(each) == shape]


def _shape(token: str) -> tuple[bool, bool]:
    is_number = token.lstrip("-")[:1].isdigit()
    return is_number, len(token) == 1 and not is_number


def _any_of(tokens: Sequence[str], tried: set[str], dice: Random) -> str:
    left = [token for token in dict.fromkeys(tokens) if token not in tried]
    return dice.choice(left) if left else ""
