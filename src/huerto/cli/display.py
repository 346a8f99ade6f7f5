"""Progress, on standard error: a live line in a terminal, and a plain log elsewhere."""

import re
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bars

from huerto.progress import Progress

_LOG_EVERY_S = 15
_WAKE_EVERY_S = 0.1

errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def inert(text: str) -> str:
    """Text from a model or a repository, with nothing left in it that a terminal would obey."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", _escaped, text)


def _escaped(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def is_attended() -> bool:
    """Whether someone can answer a prompt."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def read_line(prompt: str) -> str:
    """Empty at the end of input."""
    # A Ctrl-C that lands just before the wait, or on another thread, is seen only when the wait is broken.
    handler = signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, _WAKE_EVERY_S, _WAKE_EVERY_S)
    try:
        if sys.stdout.isatty() and sys.stdout is sys.__stdout__:
            return input(prompt).strip()  # line editing needs to know the prompt
        errors.print(prompt, end="")
        return input().strip()
    except EOFError:
        return ""
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


class Notices(Progress):
    def say(self, text: str) -> None:
        errors.print(inert(text))


class Display(Notices):
    def __init__(self, bars: Bars) -> None:
        self._bars = bars
        self._line = bars.add_task("", total=1, figures="")
        self._logged = ("", 0.0)

    def confirm(self, question: str) -> bool:
        if not is_attended():
            return False
        self._bars.stop()
        self.say(question)
        answer = read_line("[y/n] (n): ").lower()
        self._bars.start()
        return answer in ("y", "yes")

    def show(self, activity: str, share: float, figures: Mapping[str, str] | None = None) -> None:
        details = "  ".join(f"{name} {value}" for name, value in (figures or {}).items())
        if errors.is_terminal:
            self._bars.update(self._line, description=activity, completed=share, figures=details)
        elif activity != self._logged[0] or time.monotonic() - self._logged[1] > _LOG_EVERY_S:
            self._logged = (activity, time.monotonic())
            self.say(f"{activity} {share:.0%}  {details}".rstrip())


@contextmanager
def display() -> Iterator[Display]:
    columns = TextColumn("{task.description}"), BarColumn(bar_width=12), TextColumn("{task.fields[figures]}")
    with Bars(
        *columns, console=errors, transient=True, refresh_per_second=2, disable=not errors.is_terminal
    ) as bars:
        yield Display(bars)
