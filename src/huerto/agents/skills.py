"""Short lessons that a harness carries, and the choice of those that suit a request."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from pydantic import RootModel, StringConstraints

from huerto.errors import InputError
from huerto.rows import read_rows, write_rows
from huerto.tools.search.chunks import terms

MAX_WHEN_CHARS, MAX_LESSON_CHARS, MAX_SKILLS = 200, 300, 256
_SHOWN = 3


@dataclass(frozen=True)
class Skill:
    when: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_WHEN_CHARS)]
    lesson: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LESSON_CHARS)
    ]


SkillRow = RootModel[Skill]


def read_skills(path: str | Path) -> tuple[Skill, ...]:
    if len(rows := read_rows(path, SkillRow)) > MAX_SKILLS:
        raise InputError(f"{path} holds {len(rows)} skills, and a harness takes {MAX_SKILLS}. Remove some.")
    return tuple(row.root for row in rows)


def write_skills(path: str | Path, skills: Iterable[Skill]) -> None:
    write_rows(path, map(asdict, skills))


def retrieve(skills: Sequence[Skill], request: str) -> list[Skill]:
    """Those whose `when` shares the rarest words with the request, for its length. Ties keep their order."""
    asked, words = set(terms(request)), {skill: set(terms(skill.when)) for skill in skills}
    holders = Counter(word for own in words.values() for word in own)

    def fit(skill: Skill) -> float:
        # A set's order differs between processes, and fsum does not depend on it.
        shared = math.fsum(math.log(len(words) / holders[word]) for word in words[skill] & asked)
        return shared / math.sqrt(len(words[skill]) or 1)

    return sorted(words, key=fit, reverse=True)[:_SHOWN]


def advice(skills: Sequence[Skill], request: str) -> str:
    """The part of a system message that holds them, a line each."""
    lines = (" ".join(f"- When {skill.when}: {skill.lesson}".split()) for skill in retrieve(skills, request))
    return "\n".join(["Lessons from earlier tasks:", *lines])
