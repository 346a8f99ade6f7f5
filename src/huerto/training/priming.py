"""Warms a small model up as a Designer, and as the Agent in what it will design."""

import random
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from huerto.designer import briefs
from huerto.designer.bases import SKILLS, file_text
from huerto.designer.bugs import Bugs
from huerto.designer.design import BUG, Design
from huerto.designer.drafting import Commission, Writer
from huerto.designer.primer import primed
from huerto.designer.programs import Programs
from huerto.jobs import together
from huerto.learner.examples import imitate
from huerto.policies.scripted import ScriptedPolicy
from huerto.training.batches import Batch
from huerto.training.demonstrations import demonstrate
from huerto.training.order import Steps
from huerto.training.sources import Demonstrations
from huerto.types import Call, Episode, Example

_PROGRAMS = 6  # in a step
_WITH_MEMORY_EVERY = 4  # steps. Their programs are of one skill, and share the memory's tokens
_WEAKNESS = "8 failures took a wrong move"


@dataclass(frozen=True)
class Priming:
    writer: Writer
    programs: Programs  # in a folder of their own, since none of them may enter the pool
    bugs: Bugs | None
    real: Demonstrations  # one a step, so that the model keeps its work

    async def __call__(self, steps: Steps) -> AsyncGenerator[Batch]:
        order = self.real.order
        for step in count(len(steps)):
            dice = random.Random(label := f"{self.real.name}/{order.seed}/{step}")
            remembers = step % _WITH_MEMORY_EVERY == _WITH_MEMORY_EVERY - 1
            skills = [SKILLS[(step if remembers else n) % len(SKILLS)] for n in range(_PROGRAMS)]
            good, bad = (primed(skills[0], self.programs.document(dice).text, dice).program for _ in range(2))
            failed = [Design("", "", "", "", 0, (), bad, win_rate=dice.random())] * dice.randint(0, remembers)
            weakness = _WEAKNESS * (dice.random() < 0.25)
            asks = (
                briefs.Request(s, self.writer.is_small, [good] * remembers, failed, weakness) for s in skills
            )
            jobs = [self._program(ask, f"{ask.skill}_{step}_{n}", label) for n, ask in enumerate(asks)]
            parts = await together([*jobs, self._bug(weakness, label)])
            real = await self.real.at(order.start + step)
            yield replace(real, examples=real.examples + [example for part in parts for example in part])

    async def _program(self, ask: briefs.Request, id: str, label: str) -> list[Example]:
        dice, programs = random.Random(f"{label}/{id}"), self.programs
        document = programs.document(dice)
        shown = primed(ask.skill, document.text, dice)
        order = replace(programs.commission(ask.skill, ask, dice, ""), request=ask(document.text))
        [design], written = await self._write(order, shown.program, shown.hint, id, label)
        programs.garden.file(design).write_text(file_text(shown.program), encoding="utf-8")
        played = await demonstrate(self.real.arena, self.real.chat, programs.task(design, 0), 0, label)
        return self._taught(written) + (self._taught(played.episode) if played else [])

    async def _bug(self, weakness: str, label: str) -> list[Example]:
        """A one-token change, whether or not a test catches it."""
        if not self.bugs:
            return []
        dice = random.Random(f"{label}/{BUG}")
        change = dice.choice((target := dice.choice(list(self.bugs.targets.values()))).candidates)
        old, new = change.old_line.strip(), change.new_line.strip()
        ask = briefs.Request(BUG, self.writer.is_small, weakness=weakness)
        edit, hint = Call("edit", {"path": target.path, "old": old, "new": new}), new.split()[0]
        order = self.bugs.breaking(target, ask)
        _, written = await self._write(order, [edit], f"Look at the line with {hint}", BUG, label)
        return self._taught(written)

    async def _write(
        self, order: Commission, draft: Sequence[Call] | str, hint: str, id: str, label: str
    ) -> tuple[list[Design], Episode]:
        async def take(blank: Design, _: Sequence[Call]) -> Design:
            return blank

        replies = iter([draft, hint])
        script = ScriptedPolicy(lambda *_: next(replies), self.real.chat)
        return await replace(self.writer, policy=script).write(replace(order, judge=take), id, label)

    def _taught(self, episode: Episode) -> list[Example]:
        return imitate(episode.id, list(filter(self.real.embargo.allows, episode.turns)), 1 / _PROGRAMS)
