"""Observe, propose, prove, try, and again."""

import random
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from huerto.agents.arena import Arena
from huerto.errors import BadWrapper, HuertoError, InputError
from huerto.rigger.acceptance import OneGroup, Sequential
from huerto.rigger.case import Case, Proposer, Trial
from huerto.rigger.diagnosis import moves_of
from huerto.tasks.wrappers import Nest, wrapped
from huerto.types import Episode, Hook, Policy, Task

_MATES = 6
_HOOK_REPLAYS = 8  # that must agree, or the spread could be the hook's dice


@dataclass(frozen=True)
class Rigger:
    arena: Arena
    policy: Policy
    propose: Proposer
    test: Sequential | OneGroup
    tries: int  # candidates that are played, for each task
    pool: Sequence[Task] = ()  # training tasks

    async def rig(self, task: Task, label: str, first: Sequence[Nest] = ((),)) -> Case:
        """The `first` nests are tried as they are: the empty one, and any that once served."""
        assert task.split == "train"
        dice = random.Random(f"{label}/{task.id}")
        mates = dice.sample(self.pool, min(_MATES, len(self.pool)))
        case = Case(task, self.arena, dice, [mate for mate in mates if mate.id != task.id])
        for nest in dict.fromkeys([*first, ()]):
            case.trials.append(await self._play(case, nest, label))
            if case.accepted:
                return case
        if not case.plain.refusal:
            await self._find_a_win(case)
            try:
                await self._refine(case, label)
            except InputError:
                raise
            except HuertoError as error:
                case.failure = str(error)
        return case

    async def _refine(self, case: Case, label: str) -> None:
        trials: list[Trial] = []
        async with aclosing(self.propose(case)) as candidates:
            async for nest in candidates:
                if not (trial := await self._prove(case, nest)).refusal:
                    trial = replace(await self._play(case, nest, label), win=trial.win)
                if trial.verdict == "in band" and not case.win and not await self._replays(case, trial):
                    trial = replace(trial, verdict=None, refusal="Its wins do not replay.")
                case.trials.append(trial)
                trials.append(trial)
                played = sum(bool(each.episodes) for each in trials)
                if case.accepted or played >= self.tries or len(trials) >= 2 * self.tries:
                    return

    async def _play(self, case: Case, nest: Nest, label: str) -> Trial:
        task, episodes = wrapped(case.task, nest), list[Episode]()
        # A hook that fails where the policy does badly would flatter the rest.
        bearable = 0 if _has_hook(nest) else self.test.round // 2
        while True:
            name = f"{label}/{len(case.trials)}.{len(episodes)}" if nest or episodes else label
            try:
                episodes += (group := await self.arena.play(self.policy, task, self.test.round, name))
            except BadWrapper as error:
                return Trial(nest, episodes, refusal=str(error))
            if len(lost := [e.score.reason for e in group if e.score and e.success is None]) > bearable:
                return Trial(nest, episodes, refusal=f"Episodes could not be scored: {lost[0]}")
            scored = [episode.success for episode in episodes if episode.success is not None]
            if verdict := self.test(sum(scored), len(scored)):
                return Trial(nest, episodes, verdict)

    async def _find_a_win(self, case: Case) -> None:
        """The task's own solution. Without one, the policy's shortest win is recorded in its place."""
        task = case.task
        try:
            case.win = await self.arena.win(task)
            if not case.win and (wins := list(map(moves_of, case.plain.wins))):
                case.win = await self.arena.win(task, moves := min(wins, key=len))
                if case.win and task.spec.world and not task.spec.wrappers:
                    case.task = replace(
                        task, spec=replace(task.spec, world=replace(task.spec.world, win=moves))
                    )
        except InputError:
            raise
        except HuertoError:  # the task is played as it is
            case.win = None

    async def _prove(self, case: Case, nest: Nest) -> Trial:
        """Before any rollout is spent on it."""
        if any(trial.nest == nest for trial in case.trials):
            return Trial(nest, refusal="It has been tried." if nest else "It is not a JSON list of wrappers.")
        task, times = wrapped(case.task, nest), _HOOK_REPLAYS if _has_hook(nest) else 1
        try:
            wins = [await self.arena.win(task) for _ in range(times)]
            if case.win and not wins[0]:
                wins = [await self.arena.win(task, case.win.moves) for _ in range(times)]
        except HuertoError as error:
            return Trial(nest, refusal=str(error))
        if any(win != wins[0] for win in wins):
            return Trial(nest, refusal="The same moves do not always give the same observations.")
        return Trial(
            nest, refusal="The known solution no longer wins." * bool(case.win and not wins[0]), win=wins[0]
        )

    async def _replays(self, case: Case, trial: Trial) -> bool:
        try:
            return bool(await self.arena.win(wrapped(case.task, trial.nest), moves_of(trial.wins[0])))
        except HuertoError:
            return False


def _has_hook(nest: Nest) -> bool:
    return any(isinstance(wrapper, Hook) for wrapper in nest)
