"""Follows a stage step by step, and holds its alarms."""

from collections import deque
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from huerto.monitors.alarms import Alarm
from huerto.monitors.conduct import HACKS
from huerto.monitors.hacks import Seen, hacks, share
from huerto.monitors.health import troubles
from huerto.rewards.scoring import Rewards
from huerto.types import Episode

# In episodes, rounded up to whole steps. The short one sees a sudden change sooner.
_WINDOW, _SHORT_WINDOW = 32, 16
_HISTORY = 4096
_CLEARED = 0.1  # above the first share


class Watch:
    """`before` are episodes of the policy that the stage begins from. Its first step's are such too."""

    def __init__(self, rewards: Rewards, before: Sequence[Episode] = ()) -> None:
        self.alarms: dict[str, Alarm] = {}
        self.steps = 0
        self._rewards = rewards
        self._before = Seen.all_of(before, rewards)
        self._history = deque(self._before, _HISTORY)
        self._recent: deque[list[Seen]] = deque()

    def step(self, episodes: Sequence[Episode], steps: Sequence[Mapping[str, Any]]) -> None:
        """The next step's episodes, and the metrics of the steps up to it."""
        rows, self.steps = Seen.all_of(episodes, self._rewards), self.steps + 1
        self._history += rows
        if self.steps == 1 or not self._before:
            self._before += rows
        else:
            self._recent.append(rows)
        while sum(map(len, self._recent)) - len(self._recent[0] if self._recent else ()) >= _WINDOW:
            self._recent.popleft()
        recent = [row for some in self._recent for row in some]
        found = [*hacks(self._before, recent, self._history), *troubles(steps, self._before, recent)]
        latest: list[Seen] = []
        for some in reversed(self._recent):
            latest = some + latest if len(latest) < _SHORT_WINDOW else latest
        self._clear(recent)
        self._raise([*found, *hacks(self._before, latest, self._history)])

    def gate(self, episodes: Sequence[Episode]) -> None:
        """Those of the stage's last weights, which no step has shown."""
        rows = Seen.all_of(episodes, self._rewards)
        if len(rows) >= _WINDOW:
            self._clear(rows, HACKS)
        self._raise(hacks(self._before, rows, [*self._history, *rows]))

    def _clear(self, rows: Sequence[Seen], names: Container[str] | None = None) -> None:
        """A hack must be gone, and not only have become doubtful."""
        for name, alarm in self.alarms.items():
            stays = name in HACKS and share(rows, name) > share(self._before, name) + _CLEARED
            if rows and not stays and (names is None or name in names):
                self.alarms[name] = replace(alarm, is_active=False)

    def _raise(self, found: Iterable[Alarm]) -> None:
        for alarm in found:
            known = self.alarms.get(alarm.name)
            # The first sight is kept, unless a later one knows more.
            is_better = known is None or (alarm.is_hack, bool(alarm.term)) > (known.is_hack, bool(known.term))
            first = replace(alarm, step=known.step if known else self.steps)
            self.alarms[alarm.name] = replace(known, is_active=True) if known and not is_better else first
