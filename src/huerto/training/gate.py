"""Decides whether a checkpoint may be promoted, and keeps the run's alarms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from huerto.model.network import Model
from huerto.monitors.alarms import Alarm
from huerto.monitors.watch import Watch
from huerto.store.run import BASE
from huerto.training.judge import Judge
from huerto.training.report import Retained
from huerto.training.retention import Retention

_ALARMS = TypeAdapter(list[Alarm])


@dataclass
class Gate:
    judge: Judge
    retention: Retention
    open_model: Callable[[str], Model]  # by a checkpoint's name
    retained: dict[str, Retained] = field(default_factory=dict)
    _watches: dict[str, Watch] = field(default_factory=dict)
    _steps: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    _forgetting: Alarm | None = None

    @property
    def alarms(self) -> list[Alarm]:
        watched = (alarm for watch in self._watches.values() for alarm in watch.alarms.values())
        return [*watched, *filter(None, [self._forgetting])]

    def follow(self, stage: str, start: str) -> None:
        """Shows the monitors the steps that the run has stored since they last looked."""
        judge, run = self.judge, self.judge.run
        if stage not in self._watches:
            self._watches[stage] = Watch(judge.arena.rewards, judge.episodes(start, "validation"))
        watch, steps = self._watches[stage], self._steps.setdefault(stage, [])
        steps += run.steps(stage, skip=len(steps))
        for episodes in run.episodes_by_step(stage, skip=watch.steps):
            watch.step(episodes, steps[: watch.steps + 1])
        self._publish()

    async def measure(self, checkpoint: str) -> None:
        """What it solves, and what it has kept."""
        await self.judge.results(checkpoint, "validation")
        loss = self._text_loss(checkpoint)
        self.retained[checkpoint] = await self.retention.of(checkpoint, loss, self._text_loss(BASE))

    async def choose(self, candidate: str, incumbent: str) -> str:
        """The better on validation tasks, unless the candidate is under a hack alarm."""
        if candidate == incumbent:
            return incumbent
        await self.measure(candidate)
        watch, steps = self._watches.get(candidate), len(self.judge.run.steps(candidate))
        if watch:
            watch.gate(self.judge.episodes(candidate, "validation"))
        earlier = self._forgetting and replace(self._forgetting, is_active=False)
        self._forgetting = self.retention.alarm(candidate, self.retained[candidate], steps) or earlier
        self._publish()
        if hacks := [a.name for a in watch.alarms.values() if a.is_hack and a.is_active] if watch else ():
            self.judge.progress.say(f"{candidate} is not promoted, because of the alarm {hacks[0]}.")
            return incumbent
        return await self.judge.better(candidate, incumbent)

    def _text_loss(self, checkpoint: str) -> float:
        run, name = self.judge.run, f"text loss, {checkpoint}"
        if run.latest(name) is None:
            run.note(name, self.retention.text_loss(self.open_model(checkpoint)))
        return float(run.latest(name))

    def _publish(self) -> None:
        run, alarms = self.judge.run, self.alarms
        stored = _ALARMS.validate_python(run.latest("alarms") or [])
        if alarms != stored:
            run.note("alarms", _ALARMS.dump_python(alarms, mode="json"))
        for alarm in alarms:
            if (alarm.name, alarm.is_hack) not in {(old.name, old.is_hack) for old in stored}:
                for line in alarm.lines():
                    self.judge.progress.say(line)
