"""The two ways in which huerto stops. A message gives the value, the rule and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class HuertoError(Exception):
    """The work itself failed. The CLI exits with status 1."""


class InputError(HuertoError):
    """The user gave something that cannot be used. The CLI exits with status 2."""


class BadWrapper(InputError):
    """A wrapper does not fit its task. The rigger passes such a candidate over."""


class ContextFull(HuertoError):
    """A conversation no longer fits the model's context. The policy summarises, or the episode ends."""


class Terminated(KeyboardInterrupt):
    """SIGTERM. Unlike Ctrl-C, it never stops only the request in hand."""


@contextmanager
def passing_over_faults() -> Iterator[None]:
    """For work that one broken task must not stop. Bad input still does."""
    try:
        yield
    except InputError:
        raise
    except HuertoError:
        pass
