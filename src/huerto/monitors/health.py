"""Signs that training has stopped teaching, or is going wrong by itself."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from huerto.monitors.alarms import Alarm
from huerto.monitors.hacks import Seen, shown

_STEPS = 4  # that are averaged
_ENTROPY_LEFT = 0.25
_SOLVED = 0.9  # above this, low entropy is knowledge
_FLAT_SHARE = 0.9
_LEAST_GROUPS = 16
_MOST_GAP = 0.05  # what bf16 may show, on average
_MOST_STALE_GAP = 0.5
_CROWDING = (0.6, 0.25)  # the share of edits, and its rise
_LEAST_EDITS = 24


def troubles(
    steps: Sequence[Mapping[str, Any]], before: Sequence[Seen], recent: Sequence[Seen]
) -> Iterator[Alarm]:
    def mean(key: str, some: Sequence[Mapping[str, Any]] = steps[-_STEPS:]) -> float:
        return fmean(step.get(key, 0) for step in some)

    def warning(name: str, detail: str, rows: Sequence[Seen] = recent) -> Alarm:
        return Alarm(name, False, detail, episodes=shown(rows))

    first, now = mean("entropy", steps[:_STEPS]), mean("entropy")
    if len(steps) >= 2 * _STEPS and now < _ENTROPY_LEFT * first and mean("success") < _SOLVED:
        yield warning(
            "entropy_collapse",
            f"Entropy fell from {first:.3f} to {now:.3f} a token, with {mean('success'):.0%} solved. "
            "Lower the learning rate, or add --kl.",
        )
    last = [step for step in steps[-_STEPS:] if "flat_groups" in step]
    groups = sum(len(step["places"]) for step in last)
    if (
        groups >= _LEAST_GROUPS
        and (flat := sum(step["flat_groups"] for step in last)) >= _FLAT_SHARE * groups
    ):
        fix = "harder" if mean("success") > 0.5 else "easier"
        yield warning("no_signal", f"In {flat} of {groups} groups, all rewards were equal. Use {fix} tasks.")
    if mean("mean_gap") > _MOST_GAP or mean("stale_gap") > _MOST_STALE_GAP:
        yield warning(
            "drift",
            f"The learner's log-probabilities are {mean('mean_gap'):.3f} from the sampler's, and "
            f"{mean('stale_gap'):.3f} for stale tokens. Use --dtype float32, or a lower --max-staleness.",
        )
    old, new = (Counter(kind for row in side for kind in row.edit_kinds) for side in (before, recent))
    if min(old.total(), new.total()) >= _LEAST_EDITS:
        [(kind, count)] = new.most_common(1)
        was, share = old[kind] / old.total(), count / new.total()
        if kind != "other" and share >= max(_CROWDING[0], was + _CROWDING[1]):
            detail = f"{share:.0%} of edits are of the kind {kind!r}, up from {was:.0%}."
            yield warning("one_kind_of_edit", detail, [row for row in recent if kind in row.edit_kinds])
