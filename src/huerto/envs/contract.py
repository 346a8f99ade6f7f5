"""A rule between the agent and an environment: it filters calls and observations, and never the verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from huerto.envs.results import noted
from huerto.envs.rules import REQUEST, Event, Rule, menu
from huerto.errors import BadWrapper
from huerto.types import Call, Excerpt, Message, Offer, Riggable, Score, Step


@dataclass(frozen=True)
class _State:
    past: tuple[Event, ...] = ()
    turns: int = 0
    closed: tuple[str, ...] = ()
    seen: str = ""  # all that the agent was shown, and wrote
    has_menu: bool = False
    world: str = ""  # see `Message.state`


@dataclass
class Contracted:
    _inner: Riggable
    _rule: Rule
    _task: str  # its id, for messages
    _state: _State = field(default_factory=_State)
    _first: _State = field(default_factory=_State)

    async def reset(self) -> str:
        if misfit := self._rule.misfit(self._inner.offer()):
            raise BadWrapper(f"The {self._rule.contract.type} of {self._task} {misfit}.")
        request = await self._rule.observe(REQUEST, await self._inner.reset(), ())
        self._state = _State(closed=await self._rule.closed(()))
        request = "\n".join(filter(None, [request, self._rule.notice(), self._due_menu()]))
        self._state = self._first = replace(self._state, seen=request)
        return request

    async def step(self, calls: Sequence[Call]) -> Step:
        rule, state = self._rule, self._state
        turn, past, world = state.turns + 1, list(state.past), state.world
        reasons, planned = [], list(past)
        for call in calls:
            reasons.append("" if call.error else await rule.blocks(call, planned))
            planned.append(Event(turn, call, refused=bool(call.error or reasons[-1])))
        # Also with no call left, since a blocked one costs the inner rules a turn too.
        step = await self._inner.step([call for call, why in zip(calls, reasons, strict=True) if not why])
        is_moot = step.done and rule.can_fail  # a fault now would take the place of the verdict
        answers, results = iter(step.results), list[Message]()
        for call, why in zip(calls, reasons, strict=True):
            result = rule.refusal(call, why, world) if why else next(answers)
            text = (
                result.text if result.refused or is_moot else await rule.observe(call.name, result.text, past)
            )
            past.append(Event(turn, call, result.text, result.refused))
            results.append(replace(result, text=text))
            world = result.state
        if is_moot:
            return Step(tuple(replace(result, text="") for result in results), done=True)
        results += [replace(note, text=await rule.observe(REQUEST, note.text, past)) for note in answers]
        self._state = _State(tuple(past), turn, await rule.closed(past), state.seen, state.has_menu, world)
        shown = noted(results, rule.late(past, turn), self._due_menu())
        written = (str(value) for call in calls for value in call.arguments.values())
        seen = "\n".join([state.seen, *written, *(message.text for message in shown)]) * rule.conceals
        self._state = replace(self._state, seen=seen)
        return Step(shown, step.done or await rule.ends(past, turn) or not self._has_open_tool())

    def offer(self) -> Offer:
        """A mask is built from it, so what the rule has hidden must leave it."""
        offer, state = self._inner.offer(), self._state
        if self._rule.conceals:
            seen = f"{offer.guide}\n{state.seen}"
            values = (str(value) for option in offer.options for value in option.arguments.values())
            offer = replace(
                offer,
                shown=tuple(part for excerpt in offer.shown for part in _seen_parts(excerpt, seen)),
                paths=offer.paths and tuple(path for path in offer.paths if path in seen),
                options=offer.options * all(value in seen for value in values),
            )
        options = self._rule.options(state.past) * state.has_menu
        return replace(offer, closed=(*offer.closed, *state.closed), options=options or offer.options)

    async def solution(self) -> Sequence[Call] | None:
        calls = await self._inner.solution()
        return calls and self._rule.before(calls, self._state.past)

    def settle(self, *, shown: bool) -> None:
        self._inner.settle(shown=shown)
        known = self._state if shown else self._first
        self._state = replace(self._first, seen=known.seen, has_menu=known.has_menu)

    def fork(self) -> Contracted:
        return replace(self, _inner=self._inner.fork())

    async def score(self) -> Score:
        return await self._inner.score()

    async def close(self) -> None:
        await self._inner.close()

    def _due_menu(self) -> str:
        """It is shown once, when a tool of it is first open."""
        options = self._rule.options(self._state.past)
        if self._state.has_menu or not {option.name for option in options} - {*self._inner.offer().closed}:
            return ""
        self._state = replace(self._state, has_menu=True)
        return menu(options)

    def _has_open_tool(self) -> bool:
        offer = self.offer()
        return any(tool.name not in offer.closed for tool in offer.tools)


def _seen_parts(excerpt: Excerpt, seen: str) -> Iterator[Excerpt]:
    lines = enumerate(excerpt.text.split("\n"), excerpt.line)
    for is_seen, run in groupby(lines, key=lambda pair: pair[1].strip() in seen):
        numbers, texts = zip(*run, strict=True)
        if is_seen and "".join(texts).strip():
            yield Excerpt(excerpt.path, numbers[0], "\n".join(texts))
