"""What is known of an environment before an episode, and how one fails."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from huerto.errors import HuertoError, InputError
from huerto.sandbox.relay import host_and_port
from huerto.types import Call, Parameter, ToolSpec

ACT = ToolSpec("act", "Take one action.", (Parameter("action"),))
_FORM = '{"hosts": ["HOST:PORT"], "secrets": ["NAME"], "concurrency": 1}'


class WorldFault(HuertoError):
    """An environment's own failure. `kind` is one of the problems of `env check`."""

    def __init__(self, kind: str, message: str, move: int | None = None) -> None:
        super().__init__(kind, message)
        self.move = move  # which of a batch
        self.kind, self._message = kind, message

    def __str__(self) -> str:
        return self._message


@dataclass(frozen=True)
class RealSystem:
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    concurrency: int = 1

    @classmethod
    def declared(cls, said: Any, name: str) -> RealSystem:
        try:
            real = cls(**said)
            if type(real.concurrency) is not int or real.concurrency < 1:
                raise TypeError
            for words in (real.hosts, real.secrets):
                if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
                    raise TypeError
            for host in real.hosts:
                host_and_port(host)
        except (TypeError, InputError):
            raise WorldFault(
                "interface", f"{name} has real_system = {said!r}. Write it as {_FORM}."
            ) from None
        return cls(tuple(real.hosts), tuple(real.secrets), real.concurrency)

    def granted(self, name: str, consent: bool) -> dict[str, str]:
        """The values of its secrets, if the user allows it."""
        if not consent:
            raise InputError(
                f"{name} reaches a real system. Hosts: {', '.join(self.hosts) or 'none'}. "
                f"Secrets: {', '.join(self.secrets) or 'none'}. Allow that with --real-system."
            )
        if missing := [secret for secret in self.secrets if not os.environ.get(secret)]:
            raise InputError(f"{name} needs {', '.join(missing)}. Set each as an environment variable.")
        return {secret: os.environ[secret] for secret in self.secrets}


@dataclass(frozen=True)
class About:
    tools: tuple[ToolSpec, ...]
    is_typed: bool
    has_solution: bool  # from `solution()` or `recorded_win`
    can_copy: bool  # as it is built. A state that holds a file or a connection is replayed all the same
    real: RealSystem | None
    can_solve: bool = False  # its `solution()` is called
    recorded: Any = field(default=None, hash=False)

    def recorded_win(self, seed: int) -> tuple[Call, ...]:
        return self.calls(
            self.recorded.get(str(seed)) if isinstance(self.recorded, Mapping) else self.recorded
        )

    def calls(self, said: Any) -> tuple[Call, ...]:
        """From what an environment gives as a solution: None, an action or a list of them."""
        if said is None:
            return ()
        is_one = not isinstance(said, list) or (self.is_typed and bool(said) and isinstance(said[0], str))
        return tuple(self._call(action) for action in ([said] if is_one else said))

    def _call(self, action: Any) -> Call:
        match action:
            case str() | int() | float() if not self.is_typed:
                return Call(ACT.name, {"action": str(action)})
            case [str(name), dict(arguments)] if self.is_typed:
                return Call(name, arguments)
        form = "a pair, (tool, {arguments})" if self.is_typed else "text"
        raise WorldFault("interface", f"The solution holds {action!r:.200}. Give each action as {form}.")


def blanked(value: Any, secrets: Mapping[str, str]) -> Any:
    """With each secret's name in place of its value."""
    if not secrets:
        return value
    if isinstance(value, dict):
        return {key: blanked(part, secrets) for key, part in value.items()}
    if isinstance(value, list):
        return [blanked(part, secrets) for part in value]
    if isinstance(value, str):
        forms = {form: name for name, s in secrets.items() for form in (s, quote(s, safe=""), repr(s)[1:-1])}
        longest_first = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        return re.sub(longest_first, lambda found: f"[{forms[found[0]]}]", value)
    return value
