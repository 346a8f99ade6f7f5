"""The bed in which whole environments are written."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from huerto.chat.calls import without_reasoning
from huerto.designer import briefs
from huerto.designer.admission import admit
from huerto.designer.bases import SKILLS, file_text, lay_bases
from huerto.designer.corpus import Corpus, Document
from huerto.designer.design import Design
from huerto.designer.drafting import Commission, refused
from huerto.designer.garden import Garden
from huerto.designer.likeness import Shape, is_near
from huerto.designer.replies import program_in
from huerto.types import Call, Offer, Spec, Task, World
from huerto.worlds import Worlds
from huerto.worlds.designed import MAX_CHARS

_DOCUMENT_CHARS, _SMALL_DOCUMENT_CHARS = 6000, 160
_shape = lru_cache(maxsize=1024)(Shape.of)


@dataclass(frozen=True)
class Programs:
    garden: Garden
    worlds: Worlds
    corpus: Corpus | None
    is_small: bool
    allows: Callable[[str], bool] = lambda _: True  # a text that holds no held-out code
    skills: Sequence[str] = SKILLS
    plays: int = 8

    def __post_init__(self) -> None:
        self.garden.folder.mkdir(parents=True, exist_ok=True)
        lay_bases(self.garden.folder)

    def document(self, dice: random.Random) -> Document:
        chars = _SMALL_DOCUMENT_CHARS if self.is_small else _DOCUMENT_CHARS
        return self.corpus.draw(dice, chars, self.allows) if self.corpus else Document("", "")

    def commission(self, skill: str, ask: Callable[[str], str], dice: random.Random, near: str) -> Commission:
        document = self.document(dice)
        offer = Offer((), guide=briefs.guide(skill, is_small=self.is_small), prose=True)
        lineage = (f"from the document {document.name}",) * bool(document.name)
        return Commission(skill, ask(document.text), offer, lineage, self._judge)

    def task(self, design: Design, seed: int) -> Task:
        spec = Spec("", world=World(str(self.garden.file(design)), seed))
        return Task(f"{design.id}-{seed}", "", spec, "train", design.id, design.skill, design.lineage)

    async def _judge(self, blank: Design, calls: Sequence[Call]) -> Design:
        if len(reply := without_reasoning(calls[0].arguments["text"])) > MAX_CHARS:
            return refused(blank, "size", f"It has over {MAX_CHARS:,} characters. Write less.")
        design = replace(blank, text=program_in(reply).encode(errors="replace").decode())
        if twin := self._near(design):
            return _copy(design, twin)
        (file := self.garden.file(design)).write_text(file_text(design.text), encoding="utf-8")
        try:
            found = await admit(self.worlds, file)
            if found.kind:
                return refused(design, found.kind, found.problem)
            if design.skill != "reasoning" and found.horizon < 2:
                return refused(
                    design, "skill", f"It is won in one turn. The skill {design.skill} needs several."
                )
            # A sibling may have been admitted meanwhile.
            if twin := self.garden.twin_of(found.behaviour) or self._near(design):
                return _copy(design, twin)
            design = replace(design, chance=found.chance, horizon=found.horizon, behaviour=found.behaviour)
            self.garden.add([design])
            return design
        finally:
            if design.id not in self.garden.designs:
                file.unlink()

    def _near(self, design: Design) -> str | None:
        others = (other for skill in SKILLS for other in self.garden.recent(skill))
        return next((other.id for other in others if is_near(_shape(design.text), _shape(other.text))), None)


def _copy(design: Design, twin: str) -> Design:
    return refused(design, "duplicate", f"It is nearly the same as {twin}. Write something else.")
