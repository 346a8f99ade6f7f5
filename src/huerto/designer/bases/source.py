"""Puzzle, Game and Desk: the plumbing of the environments in this folder. It needs only Python."""

from __future__ import annotations

import functools
import inspect
import random
import re
from collections.abc import Callable
from typing import Any, ClassVar

__all__ = ["Desk", "Game", "Puzzle"]

SPARE_WORDS = ("oak", "fig", "bean", "rose", "corn", "mint", "pear", "rice", "seed", "leaf", "root", "lime")
_SHOWN_CHARS = 20_000
Result = tuple[str, float, bool, bool, dict[str, Any]]


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={shown(each).strip()}" for key, each in value.items())
    if isinstance(value, (list, tuple)):
        return " ".join(map(shown, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read(value: Any) -> int | str:
    """What is left of an action or an answer without its dress."""
    text = shown(value).lower()
    text = (re.findall(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", text) or [text])[-1]
    text = " ".join(re.sub(r"""[,"'`\[\]]""", " ", text).split())
    text = re.sub(r"^(the )?answer( is:?|:) ", "", text).rstrip(". ") or text
    return int(text) if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})", text) else text


class Row(list[Any]):
    __str__ = shown


class Table(dict[Any, Any]):
    __str__ = shown


class Dice(random.Random):
    known: tuple[str, ...] = ()

    def number(self, top: int = 9) -> int:
        return self.randint(1, top)

    def numbers(self, count: int, top: int = 9) -> Row:
        return Row(self.sample(range(1, max(top, count) + 1), count))

    def words(self, count: int) -> Row:
        padded = list(dict.fromkeys((*self.known, *SPARE_WORDS)))
        return Row(self.sample(padded[: max(count, len(self.known) or len(padded))], count))

    def table(self, count: int, top: int = 9) -> Table:
        return Table(zip(self.words(count), self.numbers(count, top), strict=True))

    def links(self, count: int) -> Table:
        ring = self.words(count)
        return Table(self.sample([(ring[i - 1], word) for i, word in enumerate(ring)], count))

    def choice(self, seq: Any) -> Any:
        return super().choice(list(seq) if isinstance(seq, dict) else seq)


class _Base:
    words: Any = ""
    turns = 0
    draw: Callable[[Dice], Any]
    _FORM: ClassVar[str]
    _SPARE_TURNS = 0
    _is_busy = False

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        dice = Dice(seed)
        dice.known = tuple(dict.fromkeys(str(read(self.words)).split()))
        match self._parts(self._run(lambda: self.draw(dice))):
            case (str(text), list(moves) | tuple(moves), *rest) if len(rest) < 2 and (moves or rest):
                if any(each is None or callable(each) or read(each) == "" for each in rest):
                    raise TypeError("draw gave no answer; give text, a number or a list")
            case _:
                raise TypeError(f"draw must return {self._FORM}")
        self._answer = read(rest[0]) if rest else None
        self._plan = [*map(self._action, moves), *map(self._last_action, rest)]
        self._limit = self.turns or len(self._plan) + self._SPARE_TURNS
        self._turn, self._is_on_plan = 0, True
        return text, {}

    def solution(self) -> list[Any] | None:
        return self._plan[self._turn :] if self._is_on_plan else None

    @staticmethod
    def halves(number: int, top: int) -> list[int]:
        low, guesses = 1, []
        while low <= top:
            guesses.append(middle := (low + top) // 2)
            low, top = (middle + 1 if middle <= number else low), (middle - 1 if middle >= number else top)
        return guesses

    def _parts(self, drawn: Any) -> Any:
        return drawn

    def _action(self, move: Any) -> Any:
        return shown(move)

    def _last_action(self, answer: Any) -> Any:
        return shown(answer)

    def _run(self, code: Callable[[], Any]) -> Any:
        self._is_busy = True
        try:
            return code()
        finally:
            self._is_busy = False

    def _play(self, action: Any, respond: Callable[[], Any]) -> Result:
        planned = self._plan[self._turn : self._turn + 1]
        self._is_on_plan &= bool(planned) and read(planned[0]) == read(action)
        self._turn += 1
        try:
            seen = self._run(respond)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if self._is_on_plan:  # the program's fault; a plain ValueError would pass for a tool's refusal
                raise RuntimeError(f"its own solution meets {type(error).__name__}: {error}") from error
            seen = "invalid"
        if isinstance(seen, bool):
            return "right" if seen else "wrong", float(seen), True, False, {}
        return "ok" if seen is None else shown(seen)[:_SHOWN_CHARS], 0.0, self._turn >= self._limit, False, {}


class Puzzle(_Base):
    _FORM = "(question, answer)"

    def step(self, action: str) -> Result:
        return self._play(action, lambda: read(action) == self._answer)

    def _parts(self, drawn: Any) -> Any:
        return (drawn[0], [], drawn[1]) if isinstance(drawn, tuple) and len(drawn) == 2 else None


class Game(_Base):
    move: Callable[[Any], Any]
    _FORM = "(text, [moves], answer), or (text, [moves]) if a move returns True"

    def step(self, action: str) -> Result:
        if self._answer is not None and self._turn >= len(self._plan) - 1:
            is_right = read(action) == self._answer
            if is_right or self._turn >= self._limit - 1:
                return self._play(action, lambda: is_right)
        return self._play(action, lambda: self.move(read(action)))


class Desk(_Base):
    tools: ClassVar[list[str]] = ["submit"]
    _FORM = '(text, [("tool", argument)], answer), or the first two if a tool returns True'
    _SPARE_TURNS = 2

    def __init_subclass__(cls) -> None:
        own = {n: f for n, f in vars(cls).items() if inspect.isfunction(f) and not n.startswith("_")}
        names = [name for name in own if name not in ("draw", "reset", "solution", "close")]
        for name in names:
            setattr(cls, name, _tool(name, own[name]))
        cls.tools = list(dict.fromkeys([*names, *cls.tools, "submit"]))

    def submit(self, answer: int | str) -> Result:
        """Answer."""
        return self._play(("submit", {"answer": answer}), lambda: read(answer) == self._answer)

    def _action(self, move: Any) -> Any:
        name, *values = move if isinstance(move, (list, tuple)) and move else [move]
        if name not in self.tools:
            raise TypeError(f"draw calls {name!r}, but the tools are {', '.join(self.tools)}")
        if len(values) > len(names := _parameters(inspect.unwrap(getattr(self, name)))):
            raise TypeError(f"draw calls {name} with too many arguments")
        return name, dict(zip(names, values, strict=False))

    def _last_action(self, answer: Any) -> Any:
        return self._action(("submit", answer if type(answer) is int else shown(answer)))


def _parameters(method: Any) -> tuple[str, ...]:
    """A class is built anew for each episode, and inspect.signature would be most of the cost."""
    code = method.__code__
    return tuple(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount])


def _tool(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    names = _parameters(method)
    untyped = [key for key in names if key not in method.__annotations__]

    @functools.wraps(method)
    def tool(self: Desk, /, *values: Any, **named: Any) -> Any:
        if self._is_busy:  # the program's own call, which takes no turn
            return method(self, *values, **named)
        given = {key: named[key] for key in names if key in named}
        plain = {key: read(value) if key in untyped else value for key, value in given.items()}
        return self._play((name, given), lambda: method(self, **plain))

    tool.__doc__ = method.__doc__ or f"{name.replace('_', ' ').capitalize()}."
    tool.__annotations__ = {**method.__annotations__, **dict.fromkeys(untyped, int | str)}
    return tool
