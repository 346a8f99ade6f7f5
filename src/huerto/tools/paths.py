"""The paths that the agent has been told of. Only text is read, so a mask that uses them reveals nothing."""

import re
from collections.abc import Iterable

_MAX_PATHS = 256
_MAX_WORD_CHARS = 256
_PATH = re.compile(r"(?:[\w@+.-]+/)*[\w@+.-]*\.[A-Za-z]\w*|(?:[\w@+.-]+/)+[\w@+-]+")


def paths_in(text: str) -> list[str]:
    """The words that have a folder or a suffix."""
    words = (word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w@+./-]++(?!\()", text))
    return [word for word in words if len(word) <= _MAX_WORD_CHARS and _PATH.fullmatch(word)]


def latest(paths: Iterable[str]) -> tuple[str, ...]:
    """Each once, oldest first."""
    return tuple(dict.fromkeys(reversed(list(paths))))[:_MAX_PATHS][::-1]
