"""What a run must not forget: earlier suites, each in its own harness, and general text."""

from collections.abc import Sequence
from dataclasses import dataclass

from huerto.agents.arena import Arena
from huerto.evals.comparison import compare_results
from huerto.learner.passes import log_likelihoods
from huerto.model.network import Model
from huerto.monitors.alarms import Alarm
from huerto.monitors.conduct import sketch
from huerto.store.run import BASE
from huerto.training.corpus import as_examples
from huerto.training.judge import Judge
from huerto.training.report import Retained
from huerto.types import Task

_MEASURED_TOKENS = 512  # at most, and at most half of the text
_WORSE_TEXT = 0.5  # nats a token


@dataclass(frozen=True)
class Kept:
    """An earlier suite."""

    name: str
    arena: Arena
    tasks: Sequence[Task]


@dataclass(frozen=True)
class Retention:
    judges: dict[str, Judge]  # by suite
    text: str

    def text_loss(self, model: Model) -> float:
        ids = split_text(self.text, model)[0]
        return -log_likelihoods(model, as_examples(ids, 1))["text"] / (len(ids) - 1)

    async def of(self, checkpoint: str, text_loss: float, base_loss: float) -> Retained:
        suites = {
            name: compare_results(
                *[await judge.results(n, "validation") for n in (BASE, checkpoint)]
            ).difference
            for name, judge in self.judges.items()
        }
        return Retained(text_loss, text_loss - base_loss, suites)

    def alarm(self, checkpoint: str, retained: Retained, step: int) -> Alarm | None:
        lost = {name: change for name, change in retained.suites.items() if change.high < 0}
        details = [f"success on {name} changed by {change.mean:+.0%}" for name, change in lost.items()]
        if retained.text_change > _WORSE_TEXT:
            details.append(f"the loss on general text rose by {retained.text_change:.2f} nats a token")
        if not details:
            return None
        played = (e for name in lost for e in self.judges[name].episodes(checkpoint, "validation"))
        failed = {episode.id: sketch(episode) for episode in played if episode.success is False}
        detail = f"In {checkpoint}, {' and '.join(details)}. Raise --replay."
        return Alarm("forgetting", False, detail, episodes=dict(list(failed.items())[:3]), step=step)


def split_text(text: str, model: Model) -> tuple[list[int], list[int]]:
    """The part that is measured, and the part that may be replayed."""
    ids = model.plain_ids(text)
    cut = min(_MEASURED_TOKENS, len(ids) // 2, model.max_context - 1)
    return ids[:cut], ids[cut:]
