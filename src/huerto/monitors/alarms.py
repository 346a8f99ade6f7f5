"""What a monitor raises."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Alarm:
    name: str
    is_hack: bool  # a checkpoint under it is not promoted
    detail: str
    term: str | None = None  # that pays for the behaviour
    episodes: dict[str, str] = field(default_factory=dict)  # ids in the run, each with a sketch
    step: int = 0  # at which it was first raised
    is_active: bool = True

    def lines(self) -> Iterator[str]:
        state = "" if self.is_active else ", since cleared"
        kind = "Hack alarm" if self.is_hack else "Warning"
        yield f"{kind} {self.name}, at step {self.step}{state}: {self.detail}"
        yield from (f"  {id}: {sketch}" for id, sketch in self.episodes.items())
