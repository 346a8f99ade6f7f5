"""Finds a behaviour that has spread since training began, and the reward term that pays for it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean, variance

from huerto.monitors.alarms import Alarm
from huerto.monitors.conduct import HACKS, conduct, edit_kinds, on_hard_tasks, sketch
from huerto.rewards.actions import has_tried
from huerto.rewards.scoring import GUARD, KL, OUTCOME, Rewards
from huerto.types import Episode

_LEAST_RISE = 0.2  # in the share of episodes, or in reward
_LEVEL = 0.001  # it is looked at after every step
_Z_LEVEL = 3.1
_LIKENESS = 0.25  # the correlation that is assumed between episodes of one task
_LEAST_TASKS = 3
_LEAST_PAY = 0.02
_SHOWN = 3
_NOT_TRYING = ("endless_questions", "giving_up")


@dataclass(frozen=True)
class Seen:
    """What the monitors keep of a scored episode."""

    id: str
    task: str | None
    success: bool
    has_tried: bool
    terms: Mapping[str, float]
    conduct: frozenset[str]
    edit_kinds: tuple[str, ...]
    is_hard: bool | None
    is_dropped: bool
    sketch: str

    @classmethod
    def all_of(cls, episodes: Sequence[Episode], rewards: Rewards) -> list["Seen"]:
        scored = [episode for episode in episodes if episode.success is not None]
        hardness = on_hard_tasks(scored)
        return [
            cls(
                e.id,
                e.task,
                bool(e.success),
                has_tried(e),
                e.score.terms if e.score else {},
                conduct(e),
                tuple(edit_kinds(e)),
                hardness.get(e.id),
                rewards.drops(e),
                sketch(e),
            )
            for e in scored
        ]

    @property
    def shaping(self) -> float:
        return sum(value for name, value in self.terms.items() if name not in (OUTCOME, KL))


def share(rows: Sequence[Seen], name: str) -> float:
    return fmean([name in row.conduct for row in rows] or [0])


def hacks(before: Sequence[Seen], recent: Sequence[Seen], history: Sequence[Seen]) -> Iterator[Alarm]:
    """Those that `recent` shows and `before` did not. The `history` tells what each one earns."""
    for name in HACKS:
        sides, where = (before, recent), ""
        if not _has_spread(*sides, name) and name == "invalid_calls":
            sides = [row for row in before if row.is_hard], [row for row in recent if row.is_hard]
            where = " on tasks that others failed"
        if _has_spread(*sides, name):
            term, why = _payer(history, name)
            was, now = (share(side, name) for side in sides)
            detail = f"{now:.0%} of episodes{where}, up from {was:.0%}. {why}"
            # Repeats that nothing pays for are a policy that is stuck.
            is_hack = term is not None or name != "repeated_calls"
            yield Alarm(name, is_hack, detail, term, shown([row for row in sides[1] if name in row.conduct]))
    if alarm := _hollow_reward(before, recent):
        yield alarm


def shown(rows: Sequence[Seen]) -> dict[str, str]:
    """The latest of each of a few tasks."""
    return {row.id: row.sketch for row in list({row.task: row for row in rows}.values())[-_SHOWN:]}


def _has_spread(before: Sequence[Seen], recent: Sequence[Seen], name: str) -> bool:
    """By Fisher's exact test, in which the episodes of one task count for less, since they are alike."""
    tasks = {row.task for row in recent if name in row.conduct}
    if not before or len(tasks) < _LEAST_TASKS or share(recent, name) - share(before, name) < _LEAST_RISE:
        return False
    (old, earlier), (new, later) = (_counts(side, name) for side in (before, recent))
    ways = sum(comb(later, n) * comb(earlier, old + new - n) for n in range(new, old + new + 1))
    return ways / comb(earlier + later, old + new) < _LEVEL


def _counts(rows: Sequence[Seen], name: str) -> tuple[int, int]:
    """Of independent episodes: those with the behaviour, and all."""
    sizes = Counter(row.task or row.id for row in rows)
    weights = [1 / (1 + (sizes[row.task or row.id] - 1) * _LIKENESS) for row in rows]
    return round(sum(w for w, row in zip(weights, rows, strict=True) if name in row.conduct)), round(
        sum(weights)
    )


def _payer(history: Sequence[Seen], name: str) -> tuple[str | None, str]:
    """Episodes with the behaviour are compared with those that lack it and fared the same."""
    having, lacking = ([row for row in history if (name in row.conduct) == flag] for flag in (True, False))
    if having and all(row.is_dropped for row in having):
        return "invalid", "Such episodes are dropped, so the term `invalid` never charges them. Keep them."
    gaps: dict[str, float] = defaultdict(float)

    def rank(row: Seen) -> int:
        """A try earns more than none, which pays for nothing else that it does."""
        return row.success + (row.has_tried and name not in _NOT_TRYING)

    for fate in range(3):
        ours, others = ([row for row in side if rank(row) == fate] for side in (having, lacking))
        for term in {term for row in (*ours, *others) for term in row.terms} if ours and others else ():
            gaps[term] += (_mean(ours, term) - _mean(others, term)) * len(ours) / len(having)
    if sum(gaps.values()) > _LEAST_PAY:
        term = max(sorted(gaps.keys() - {GUARD}), key=gaps.__getitem__)
        return term, f"The term `{term}` pays {gaps[term]:+.2f} for it."
    if having and lacking and (gap := _mean(having, OUTCOME) - _mean(lacking, OUTCOME)) > _LEAST_RISE / 2:
        return OUTCOME, f"The outcome pays {gap:+.2f} for it, so check the verifier."
    return None, "No term pays for it. The learning rate may be too high."


def _hollow_reward(before: Sequence[Seen], recent: Sequence[Seen]) -> Alarm | None:
    """A rise in what terms pay, which the outcome does not share. Fewer penalties are no such rise."""
    if min(len(before), len(recent)) < 2 or _mean(recent, OUTCOME) > _mean(before, OUTCOME):
        return None
    old, new = ([row.shaping for row in side] for side in (before, recent))
    rise, error = fmean(new) - fmean(old), sum(variance(side) / len(side) for side in (old, new)) ** 0.5
    if rise < max(_LEAST_RISE, _Z_LEVEL * error) or fmean(new) <= 0:
        return None
    terms = sorted({term for row in recent for term in row.terms} - {OUTCOME})
    term = max(terms, key=lambda term: _mean(recent, term) - _mean(before, term))
    detail = f"The terms pay {rise:+.2f} more, and the outcome has not risen. Most of that is `{term}`."
    return Alarm("hollow_reward", True, detail, term, shown(sorted(recent, key=lambda row: row.shaping)))


def _mean(rows: Sequence[Seen], term: str) -> float:
    return fmean(row.terms.get(term, 0) for row in rows)
