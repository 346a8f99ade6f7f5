"""Puts a stage's source of batches together, from the settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from huerto.agents.arena import Arena
from huerto.errors import InputError
from huerto.learner.learner import Learner
from huerto.learner.objectives import OBJECTIVES
from huerto.model.network import Model
from huerto.policies.local import LocalPolicy
from huerto.policies.taught import TaughtPolicy
from huerto.rigger.acceptance import OneGroup
from huerto.rigger.case import Proposer, unrigged
from huerto.rigger.proposers import search
from huerto.rigger.rigger import Rigger
from huerto.settings import RIGGED_GROUP, TrainSettings
from huerto.training.advantages import credit_for
from huerto.training.batches import Source
from huerto.training.corpus import Pieces, split_code
from huerto.training.demonstrations import Detours
from huerto.training.embargo import Embargo
from huerto.training.lessons import Lessons
from huerto.training.observations import Observations
from huerto.training.order import TaskOrder
from huerto.training.plot import Nursery, Plot
from huerto.training.reference import Reference
from huerto.training.replay import Replay
from huerto.training.retention import Kept
from huerto.training.rigging import TRIES, Rigging
from huerto.training.sources import Demonstrations, Rollouts, adding
from huerto.types import Policy, Task

PRIMING = "designer"
PRETRAINING, WARM, LONGER, RL, CONTROL = "pretraining", "warm-start", "longer-warm-start", "rl", "control"


def _rate(model: Model) -> float:
    return float(1.5e-4 * min(576 / model.config.hidden_size, 1) * (10 if model.lora_rank else 1))


def rl_rate(model: Model) -> float:
    return _rate(model) / 3


@dataclass(frozen=True)
class Recipe:
    settings: TrainSettings
    arena: Arena
    tasks: Sequence[Task]
    kept: Sequence[Kept] = ()
    general_text: str = ""
    teacher: Policy | None = None
    detours: Detours | None = None
    propose: Proposer = search
    plot: Plot | None = None  # with --grow

    def learning_rate(self, stage: str, model: Model) -> float:
        s = self.settings
        return (s.learning_rate or rl_rate(model)) if stage == RL else (s.warm_learning_rate or _rate(model))

    def learner(self, stage: str, model: Model) -> Learner:
        s = self.settings
        return Learner(model, clip=OBJECTIVES[s.loss].clip, fits_values=stage == RL and s.credit == "gae")

    def source(
        self,
        stage: str,
        drawn: int,
        policy: LocalPolicy,
        learner: Learner,
        open_start: Callable[[], Model],
    ) -> Source:
        """`drawn` tasks went to earlier stages. `open_start` gives the stage's first weights, frozen."""
        s = self.settings
        order = TaskOrder(
            [task for task in self.tasks if task.split == "train"], s.seed, s.tasks_per_step, drawn
        )
        source: Source
        if stage == PRETRAINING:
            source = self._code(learner.model)
        elif stage == RL:
            forks = s.group_size // 2 * (s.credit == "tree")
            rigging = self._rigging(policy, order.tasks) if s.rig else None
            lessons = self._lessons(policy, learner, open_start)
            curriculum = self._nursery(policy).curriculum(lessons, rigging) if self.plot else rigging
            source = Rollouts(stage, order, lessons, s.group_size, forks, curriculum)
        else:
            taught = self.teacher and TaughtPolicy(self.teacher, policy.chat, policy.max_context)
            shown = Demonstrations(stage, order, self.arena, policy.chat, self._embargo, taught, self.detours)
            source = self._nursery(policy).priming(shown) if stage == PRIMING else shown
        share = s.replay_share(len(self.kept))
        return (
            adding(source, Replay.of(self.kept, self.general_text, policy, self._embargo, share, order))
            if share
            else source
        )

    def _rigging(self, policy: Policy, tasks: Sequence[Task]) -> Rigging:
        s, pool = self.settings, [unrigged(task)[0] for task in tasks]
        test = OneGroup(max(s.group_size, RIGGED_GROUP) if s.grow else s.group_size)
        return Rigging(Rigger(self.arena, policy, self.propose, test, TRIES, pool))

    def _nursery(self, policy: LocalPolicy) -> Nursery:
        assert self.plot
        known = [*self.tasks, *(t for k in self.kept for t in k.tasks if t.split != "train")]
        texts, embargo = self._split_code
        return Nursery(
            self.settings, self.plot, self.arena, policy, known, texts or [self.general_text], embargo
        )

    def _code(self, model: Model) -> Pieces:
        if not (texts := self._split_code[0]):
            raise InputError(
                "Pretraining found no Python code outside the tests and the held-out functions. "
                "Start a new run with --pretrain-steps 0."
            )
        return Pieces.of(list(map(model.plain_ids, texts)), self.settings.tasks_per_step, self.settings.seed)

    def _lessons(self, policy: LocalPolicy, learner: Learner, open_start: Callable[[], Model]) -> Lessons:
        s, objective = self.settings, OBJECTIVES[self.settings.loss]
        # By default, overlap only where the model has a processor of its own.
        if (bound := s.max_staleness) is None:
            bound = 0 if learner.model.device.type == "cpu" else 4
        policy.engine.lockstep &= not bound
        observations = (
            Observations(s.observations, policy.chat, self._split_code[1], s.shuffle_observations)
            if s.observations
            else None
        )
        return Lessons(
            self.arena,
            policy,
            self._embargo,
            credit_for(s.credit, learner, scaled=objective.by_spread),
            # A lone rollout has no signal of its own, and is no worse for that.
            replace(objective, refills=objective.refills and s.group_size > 1),
            s.corrections,
            observations,
            Reference(open_start(), s.kl, self.arena.rewards) if s.kl else None,
            fits_values=learner.fits_values,
            max_staleness=bound,
        )

    @cached_property
    def _embargo(self) -> Embargo:
        """Of the earlier suites too, or their measure would be flattered."""
        suites: list[Recipe | Kept] = [] if self.arena.worlds else [self, *self.kept]
        return Embargo(frozenset().union(*(Embargo.over(suite.tasks, suite.arena).lines for suite in suites)))

    @cached_property
    def _split_code(self) -> tuple[list[str], Embargo]:
        return split_code(self.tasks, self.arena, self._embargo)
