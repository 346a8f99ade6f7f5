"""May a program that a model wrote enter the pool? It must pass `env check`, and stricter rules."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

from huerto.designer.guessing import Luck, best_luck, saying
from huerto.progress import Progress
from huerto.tools.desk import shorten
from huerto.types import World
from huerto.worlds import WorldFault, Worlds
from huerto.worlds.check import Check
from huerto.worlds.check_batch import table_for
from huerto.worlds.check_players import Trial, call_with, constant, put_on_trial
from huerto.worlds.check_plays import Play, Table, each_of
from huerto.worlds.check_problems import lost, unknown
from huerto.worlds.designed import literals, mark_designed
from huerto.worlds.worker import Lost

MAX_TURNS, MAX_CHANCE = 25, 0.45
_SEEDS, _FRESH_SEEDS, _MAX_LITERALS = 12, 24, 200
_PROBLEM_CHARS = 400
_REFUSING = ("fixed", "unproved")  # of the check's warnings


@dataclass(frozen=True)
class Admission:
    kind: str = ""  # of the refusal; empty if admitted
    problem: str = ""  # for the Designer to mend from
    chance: float = 0  # the win rate of the best player that only guesses, plus one standard error
    horizon: int = 0  # turns of the longest solution
    behaviour: str = ""  # a hash of the solved plays, so it is equal for renamed copies


async def admit(worlds: Worlds, file: Path) -> Admission:
    """It marks the file's folder as designed, so that the rules hold wherever the file is played later."""
    try:
        return await _at_table(worlds, file, _admit)
    except WorldFault as fault:
        return Admission(fault.kind, shorten(str(fault), _PROBLEM_CHARS).encode(errors="replace").decode())


async def chance_of(worlds: Worlds, file: Path) -> float:
    """Also of a program that is refused. One that cannot be played raises WorldFault."""

    async def measure(table: Table) -> float:
        solved = [play for play in await _solve_fresh(table) if play.calls]
        anything = call_with(table.worlds.about(table.world).tools[0], "1", Random(0))
        return (await _luck(table, solved or [Play(0, ("", ""), (anything,))])).chance

    return await _at_table(worlds, file, measure)


async def _at_table[T](worlds: Worlds, file: Path, job: Callable[[Table], Awaitable[T]]) -> T:
    async def within(place: Worlds) -> T:
        async with table_for(place, World(str(file))) as table:
            return await job(table)

    if file.is_file():
        mark_designed(file.resolve().parent)
    try:
        return await within(worlds.passing())
    except Lost:  # another program may have ended the sandbox that they share
        with closing(worlds.another()) as alone:
            return await within(alone)


async def _admit(table: Table) -> Admission:
    await (check := Check(Progress())).run(table, _SEEDS)
    for problem in (*check.problems, *(w for w in check.warnings if w.kind in _REFUSING)):
        return Admission(problem.kind, problem.detail)
    fresh = await _solve_fresh(table)
    if losses := [play for play in fresh if play.calls and not play.is_won]:
        return Admission("solution", lost(losses, len(fresh)).detail)
    if unsolved := [play.seed for play in fresh if not play.calls]:
        return Admission("unproved", unknown(unsolved).detail)
    solved = [*check.solved, *fresh]
    if (horizon := max(len(play.calls) for play in solved)) > MAX_TURNS:
        return Admission("long", f"The solution takes {horizon} turns. Let it win within {MAX_TURNS}.")
    if door := await _back_door(table, solved[0], horizon):
        return Admission("back_door", f"Every seed is won by {door.player.name}. Let only the answer win.")
    luck = await _luck(table, solved)
    plays = [(play.seen, [(c.name, c.arguments) for c in play.calls]) for play in check.solved]
    facts = luck.chance, horizon, hashlib.sha256(repr(plays).encode()).hexdigest()[:16]
    if luck.chance < MAX_CHANCE:
        return Admission("", "", *facts)
    fix = "Give it more possible answers, or fewer tries."
    return Admission("luck", f"{luck.rate:.0%} of seeds are won by {luck.player.name}. {fix}", *facts)


async def _back_door(table: Table, solved: Play, turns: int) -> Trial | None:
    tools, text = table.worlds.about(table.world).tools, table.worlds.source(table.world.source).text
    calls = [
        call for word in literals(text)[:_MAX_LITERALS] for call in saying(word, tools, solved.calls[-1])
    ]
    trials = await each_of(
        lambda call: put_on_trial(constant(call, lives=1), table, _fresh(table), turns), calls
    )
    return next((trial for trial in trials if trial.is_won), None)


async def _solve_fresh(table: Table) -> list[Play]:
    return await each_of(table.solve, range(_fresh(table) - _FRESH_SEEDS, _fresh(table)))


async def _luck(table: Table, solved: Sequence[Play]) -> Luck:
    is_typed = table.worlds.about(table.world).is_typed
    return await best_luck(table, solved, _fresh(table), MAX_TURNS, is_typed=is_typed)


def _fresh(table: Table) -> int:
    """A seed that depends on the text, so that a program cannot be fitted to it."""
    return 1000 + zlib.crc32(table.worlds.source(table.world.source).text.encode()) % 100_000
