"""All that has been designed: the Designer's memory, and the pool that the Agent plays in."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from huerto.designer.design import BUG, Design
from huerto.rows import write_rows
from huerto.tasks import write_tasks

VISITS = 3  # after which a design leaves the pool

_REMEMBERED, _BEST = 200, 10
_WORTH_SHOWING = 0.15, 0.85
_DESIGN = TypeAdapter(Design)


@dataclass
class Garden:
    folder: Path
    designs: dict[str, Design] = field(default_factory=dict)  # oldest first
    _admitted: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by skill
    _behaviours: dict[str, str] = field(default_factory=dict)

    def add(self, designs: Iterable[Design]) -> None:
        """Each takes the place of its earlier record."""
        for design in designs:
            if not design.refusal and design.id not in self.designs:
                self._admitted[design.skill].append(design.id)
                self._behaviours[design.behaviour] = design.id
            self.designs[design.id] = design

    def file(self, design: Design) -> Path:
        return self.folder / f"{design.id}.py"

    def twin_of(self, behaviour: str) -> str | None:
        return self._behaviours.get(behaviour)

    def recent(self, skill: str) -> list[Design]:
        return [self.designs[id] for id in self._admitted[skill][-_REMEMBERED:]]

    def examples(self, skill: str, good: int, dice: random.Random) -> tuple[list[Design], list[Design]]:
        """Some of those with the highest regret that are won now and then, and one that is not."""
        played = [d for d in self.recent(skill) if d.win_rate is not None]
        fair = [d for d in played if max(_WORTH_SHOWING[0], d.chance) < (d.win_rate or 0) < _WORTH_SHOWING[1]]
        best = sorted(fair, key=lambda design: design.regret or 0)[-_BEST:]
        bad = [design for design in played if design not in fair]
        return dice.sample(best, min(good, len(best))), dice.sample(bad, min(1, len(bad)))

    def pool(self, skills: Sequence[str]) -> list[Design]:
        """Those that have been tried and still have something to teach, the least visited first."""
        tried = (design for skill in skills for design in self.recent(skill) if 0 < design.visits < VISITS)
        return sorted((d for d in tried if d.last_rate not in (None, 1)), key=lambda design: design.visits)

    def write(self) -> None:
        if not (designs := self.designs.values()):
            return
        rows = (
            {"file": self.file(d).name if d.skill != BUG and not d.refusal else None}
            | _DESIGN.dump_python(d, mode="json", exclude={"bug", "is_paid", "episode", "turn", "behaviour"})
            for d in designs
        )
        write_rows(self.folder / "designs.jsonl", rows)
        if bugs := [design.bug for design in designs if design.bug]:
            write_tasks(self.folder / "bugs.jsonl", bugs)


def design_data(design: Design) -> dict[str, Any]:
    data: dict[str, Any] = _DESIGN.dump_python(design, mode="json", exclude_defaults=True)
    return data


def design_from(data: object) -> Design:
    return _DESIGN.validate_python(data)
