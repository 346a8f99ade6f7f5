"""Can this environment be trusted to train on?"""

from __future__ import annotations

import asyncio
import itertools
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing
from random import Random
from statistics import fmean
from typing import Any

from huerto.errors import InputError
from huerto.progress import Progress
from huerto.types import World
from huerto.worlds import check_problems as found
from huerto.worlds.about import About, WorldFault
from huerto.worlds.check_batch import table_for
from huerto.worlds.check_players import (
    ODD,
    Player,
    Trial,
    blind_players,
    call_with,
    commonest,
    constant,
    odd_calls,
    put_on_trial,
)
from huerto.worlds.check_plays import Play, Table, each_of, script
from huerto.worlds.check_problems import EnvChecked, Problem, Tally
from huerto.worlds.worlds import Worlds

SEEDS = 12
_MIN_REPLAYS, _MAX_REPLAYS = 12, 48  # a fair coin agrees with itself 12 times once in 4,096
_BLIND_TURNS, _IDLE_TURNS, _MAX_HUNCHES = 12, 50, 3
_ALL_IN_STEPS = 60  # the whole check has the time of so many steps
_CLOCK, _TICK_S = re.compile(r"\b(import|from)\b.*\b(date)?time\b"), 1.0
_NEAR_A_WIN = 0.8
_SKIPPED = ("repeats", "odd actions", "blind players", "forks")


async def check(
    worlds: Worlds,
    source: str,
    settings: Mapping[str, Any],
    seeds: int | None = None,
    progress: Progress | None = None,
) -> EnvChecked:
    """A fault in the environment's code ends the check. A source that names nothing is an InputError."""
    began, work = time.monotonic(), Check(progress or Progress())
    try:
        async with table_for(worlds, World(source, 0, settings)) as table:
            await work.run(table, seeds)
    except WorldFault as fault:
        work.problems.append(Problem(fault.kind, str(fault)))
    return EnvChecked(
        not work.problems,
        work.problems,
        work.warnings,
        work.skipped,
        len(work.solved),
        work.longest,
        [Tally(trial.player.name, trial.wins, len(trial.plays)) for trial in work.trials],
        round(time.monotonic() - began, 2),
    )


class Check:
    """`run` raises WorldFault for a problem after which no other check would mean anything."""

    _table: Table

    def __init__(self, progress: Progress) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[str] = []
        self.solved: list[Play] = []
        self.trials: list[Trial] = []
        self._progress = progress

    @property
    def longest(self) -> int:
        return max((len(play.calls) for play in self.solved if play.is_won), default=0)

    @property
    def _is_designed(self) -> bool:
        return self._table.worlds.source(self._table.world.source).is_designed

    async def run(self, table: Table, count: int | None) -> None:
        self._table, worlds, world = table, table.worlds, table.world
        self._show(0)
        about = await asyncio.to_thread(worlds.about, world)
        seeds = _seeds(about, count or (1 if about.real else SEEDS))
        if about.real:
            return await self._replay_only(about, seeds)
        # What a file draws as it loads is shared by all the instances of one sandbox.
        async with AsyncExitStack() as held:
            others = worlds.aside() if self._is_designed else held.enter_context(closing(worlds.another()))
            elsewhere = await held.enter_async_context(table_for(others, world))
            try:
                async with asyncio.timeout(
                    most_s := worlds.step_s * _ALL_IN_STEPS * max(len(seeds) / SEEDS, 1)
                ):
                    await self._probe(about, seeds, elsewhere)
            except TimeoutError:
                raise WorldFault(
                    "timeout", f"The check took over {most_s:g} s. Make reset() and step() quicker."
                ) from None

    async def _replay_only(self, about: About, seeds: Sequence[int]) -> None:
        self.skipped += _SKIPPED
        try:
            self._table.worlds.granted(self._table.world)
        except InputError as refusal:
            self.skipped.insert(0, "the recorded win")
            self.problems.append(Problem("real_system", f"It loads, and was not played. {refusal}"))
            self.problems += [] if any(map(about.recorded_win, seeds)) else [found.NO_SOLUTION]
            return
        for seed in filter(about.recorded_win, seeds):
            self.solved.append(await self._table.solve(seed))
        self._judge_solutions()

    async def _probe(self, about: About, seeds: Sequence[int], elsewhere: Table) -> None:
        table = self._table
        self.solved = await each_of(table.solve, seeds)
        solved_at = time.monotonic()
        self._show(0.2)
        await _repeat(elsewhere, self.solved)
        self._judge_solutions()
        self._show(0.4)
        first = self.solved[0]
        odd_scripts = [odd_calls(about.tools, text, first.calls[:_BLIND_TURNS]) for text in ODD]
        plays = await each_of(lambda calls: table.play(first.seed, script(calls), len(calls)), odd_scripts)
        await self._try_blind(about, max(seeds) + 1)
        self._show(0.8)
        by_round = itertools.zip_longest(*(trial.plays for trial in self.trials))
        plays += [play for round in by_round for play in round if play]
        losses = [play.rewards[-1] for play in plays if play.is_over and not play.is_won]
        if losses and fmean(losses) >= _NEAR_A_WIN:
            self.problems.append(found.paid_loss(fmean(losses)))
        await _repeat(elsewhere, plays[:_MAX_REPLAYS])
        stray = call_with(about.tools[0], "stray", Random(0))
        for play in (first, max(plays, key=lambda play: len({*play.seen}))):
            if wrong := [again for again in await table.forked(play, stray) if again != play]:
                self.problems.append(found.bad_fork(play, wrong[0]))
                break
        # All else may fit in one second. A designed program may not read the clock at all.
        if _CLOCK.search(table.worlds.source(table.world.source).text) and not self._is_designed:
            await asyncio.sleep(solved_at + _TICK_S - time.monotonic())
            await _repeat(elsewhere, self.solved)

    def _judge_solutions(self) -> None:
        tried = [play for play in self.solved if play.calls]
        if not tried:
            self.problems.append(found.NO_SOLUTION)
        elif unknown := [play.seed for play in self.solved if not play.calls]:
            self.warnings.append(found.unknown(unknown))
        if lost := [play for play in tried if not play.is_won]:
            self.problems.append(found.lost(lost, len(tried)))

    async def _try_blind(self, about: About, first_seed: int) -> None:
        """On seeds that no solution was taken from, and until one wins."""

        async def tried_out(player: Player) -> Trial:
            turns = max(_IDLE_TURNS if player.kind == "idle" else _BLIND_TURNS, 2 * self.longest)
            return await put_on_trial(player, self._table, first_seed, turns)

        async def any_wins(players: Sequence[Player]) -> bool:
            # In a batch, a request costs more than the plays that an early verdict would save.
            for heat in [players] if self._is_designed else ([player] for player in players):
                if any(map(wins, await each_of(tried_out, heat))):
                    return True
            return False

        def wins(trial: Trial) -> bool:
            player = trial.player
            self.trials.append(trial)
            if player.kind == "idle" and not about.is_typed and not any(p.is_over for p in trial.plays):
                self.warnings.append(found.ENDLESS)
            if trial.is_won and player.kind == "script" and len({play.seen for play in trial.plays}) == 1:
                self.warnings.append(found.FIXED)
            elif trial.is_won:
                self.problems.append(found.too_easy(trial))
                return True
            return False

        if await any_wins([*blind_players(about.tools, [play for play in self.solved if play.is_won])]):
            return
        # An action that won by luck may win always, as a way to give up that pays.
        lucky = (p.calls[-1] for t in self.trials if t.player.kind == "random" for p in t.plays if p.is_won)
        tried = {trial.player.name for trial in self.trials}
        hunches = (constant(call) for call, _ in commonest(lucky, _MAX_HUNCHES))
        await any_wins([player for player in hunches if player.name not in tried])

    def _show(self, share: float) -> None:
        self._progress.show("checking the environment", share)


def _seeds(about: About, count: int) -> Sequence[int]:
    """A table of recorded wins names the seeds that can be proved."""
    if isinstance(about.recorded, Mapping) and not about.can_solve:
        return sorted(int(seed) for seed in about.recorded if seed.isdecimal())[:count] or [0]
    return range(count)


async def _repeat(table: Table, plays: Sequence[Play]) -> None:
    async def compare(play: Play) -> None:
        if (again := await table.play(play.seed, script(play.calls), len(play.calls))) != play:
            raise WorldFault("unrepeatable", found.unrepeatable(play, again))

    await each_of(compare, itertools.islice(itertools.cycle(plays), max(len(plays), _MIN_REPLAYS)))
