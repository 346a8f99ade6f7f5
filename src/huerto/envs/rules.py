"""What each contract does. All are functions of the episode so far, so the same play meets the same rule."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from huerto.chat.calls import signature
from huerto.errors import HuertoError
from huerto.tasks.splits import draw
from huerto.tools.toolbox import TOOLS
from huerto.types import (
    Budget,
    Call,
    Choose,
    Close,
    Contract,
    Cut,
    Delay,
    Flaky,
    Hide,
    Hint,
    Hook,
    Message,
    Offer,
    Require,
)

REQUEST = "request"
RunHook = Callable[..., Awaitable[Any]]  # takes the source, a function's name and its arguments

_MAX_HOOK_CHARS = 100_000


@dataclass(frozen=True)
class Event:
    """A call, and what the wrapped environment answered."""

    turn: int
    call: Call
    text: str = ""
    refused: bool = False


Past = Sequence[Event]


@dataclass(frozen=True)
class Rule:
    contract: Contract
    run_hook: RunHook

    @property
    def conceals(self) -> bool:
        return isinstance(self.contract, Hide | Cut | Delay | Hook)

    @property
    def can_fail(self) -> bool:
        return isinstance(self.contract, Hook)

    def refusal(self, call: Call, why: str, state: str) -> Message:
        is_mishap = isinstance(self.contract, Flaky)
        return Message("tool", f"error: {why}", (call,), refused=True, state=state, is_mishap=is_mishap)

    def misfit(self, offer: Offer) -> str:
        """What it names that the environment does not have. A harness may have left a built-in tool out."""
        contract, tools = self.contract, {tool.name: tool for tool in offer.tools}
        options = contract.options if isinstance(contract, Choose) else ()
        named = [getattr(contract, field, "") for field in ("tool", "check", "before")]
        known = {"", REQUEST, *tools, *(() if offer.is_world else TOOLS)}
        for name in (name for name in (*named, *(option.name for option in options)) if name not in known):
            return f"names the tool {name!r}. Use one of: {', '.join(tools)}"
        for option in (option for option in options if option.name in tools):
            if not option.arguments.keys() <= {parameter.name for parameter in tools[option.name].parameters}:
                return f"has an option with a wrong argument. Use those of {signature(tools[option.name])}"
        return ""

    def notice(self) -> str:
        """What the agent is told at the start, so that no rule is a trap."""
        match self.contract:
            case Close(tool):
                return f"Do not use {tool}."
            case Budget(most, tool):
                return f"You may call {tool} {most} times." if tool else f"You have {most} turns."
            case Require(check, before):
                return f"Call {check} right before {before}."
        return ""

    async def closed(self, past: Past) -> tuple[str, ...]:
        match self.contract:
            case Close(tool):
                return (tool,)
            case Budget(most, tool) if tool and len(_ran(past, tool)) >= most:
                return (tool,)
            case Hook():
                return tuple(map(str, await self._hook("closed", list, past) or ()))
        return ()

    def options(self, past: Past) -> tuple[Call, ...]:
        if not isinstance(self.contract, Choose):
            return ()
        options = self.contract.options
        return () if any(_is_among(e.call, options) and not e.refused for e in past) else options

    async def blocks(self, call: Call, past: Past) -> str:
        """Why it is not run."""
        if call.name in await self.closed(past):
            return f"{call.name} is closed; use another tool"
        match self.contract:
            case Require(check, before) if call.name == before and not _is_checked(past, check):
                return f"call {check} first"
            case Flaky(tool, rate, seed) if call.name == tool:
                count = sum(event.call.name == tool for event in past)
                return f"{tool} failed; try again" * (draw(seed, tool, count) < rate)
            case Choose() if call.name in {option.name for option in self.options(past)}:
                return "" if _is_among(call, self.options(past)) else menu(self.options(past))
            case Hook():
                return await self._hook("block", str, past, _plain(call)) or ""
        return ""

    async def observe(self, tool: str, text: str, past: Past) -> str:
        match self.contract:
            case Hide(containing, of, onward) if of in ("", tool):
                lines = text.split("\n")
                hidden = [at for at, line in enumerate(lines) if containing in line]
                kept = lines[: hidden[0]] if onward and hidden else lines
                return "\n".join(line for line in kept if containing not in line)
            case Cut(max_chars, of) if of in ("", tool) and len(text) > max_chars:
                return f"{text[:max_chars]}..."
            case Delay(of) if of == tool:
                return "The result comes with the next turn."
            case Hint(hint, of) if of == tool and not _ran(past, tool):
                return f"{text}\n{hint}"
            case Hook():
                shown = await self._hook("observe", str, past, tool, text)
                return text if shown is None else str(shown)
        return text

    def late(self, past: Past, turn: int) -> str:
        """The results that were held back in the turn before this one."""
        if not isinstance(self.contract, Delay):
            return ""
        held = (event for event in _ran(past, self.contract.tool) if event.turn == turn - 1)
        return "\n".join(f"The earlier {event.call.name} gave: {event.text}" for event in held)

    async def ends(self, past: Past, turns: int) -> bool:
        match self.contract:
            case Budget(most, ""):
                return turns >= most
            case Hook():
                return bool(await self._hook("ends", bool, past))
        return False

    def before(self, calls: Sequence[Call], past: Past) -> Sequence[Call]:
        """The turn that a solution takes under this rule, when it would take `calls` without it."""
        match self.contract:
            case Require(check, before) if before in (call.name for call in calls):
                return calls if _is_checked(past, check) else [Call(check)]
        return calls

    async def _hook(self, name: str, kind: type, past: Past, *arguments: object) -> Any:
        """It is given plain copies, and never the environment."""
        assert isinstance(self.contract, Hook)
        history = [{**_plain(e.call), "turn": e.turn, "text": e.text, "refused": e.refused} for e in past]
        answer = await self.run_hook(self.contract.source, name, *arguments, history)
        if answer is not None and not (isinstance(answer, kind) and len(str(answer)) <= _MAX_HOOK_CHARS):
            raise HuertoError(
                f"The hook's {name} returns {str(answer)[:80]!r}. It must return None or a "
                f"{kind.__name__}, of at most {_MAX_HOOK_CHARS} characters."
            )
        return answer


def menu(options: Sequence[Call]) -> str:
    """What all the options share is said once."""
    first, *others = options
    shared = {
        name: value
        for name, value in first.arguments.items()
        if all(other.name == first.name and other.arguments.get(name) == value for other in others)
    }
    is_one_tool = all(other.name == first.name for other in others)
    lines = [f"Use {first.name} with:" if is_one_tool else "Make one of these calls:"]
    lines += [f"{name}: {value}" for name, value in shared.items()]
    rests = [{k: v for k, v in option.arguments.items() if k not in shared} for option in options]
    if is_one_tool and others and len({*map(tuple, rests)}) == len(rests[0]) == 1:
        lines += [f"{next(iter(rests[0]))}, one of:", *(str(*rest.values()) for rest in rests)]
    elif others:
        for option, rest in zip(options, rests, strict=True):
            lines.append(
                " ".join([f"- {option.name}", *(f"{name}: {value}" for name, value in rest.items())])
            )
    return "\n".join(lines)


def _is_among(call: Call, options: Sequence[Call]) -> bool:
    return any(
        call.name == option.name and all(call.arguments.get(k) == v for k, v in option.arguments.items())
        for option in options
    )


def _ran(past: Past, tool: str) -> list[Event]:
    return [event for event in past if event.call.name == tool and not event.refused]


def _is_checked(past: Past, check: str) -> bool:
    return [event.call.name for event in past if not event.refused][-1:] == [check]


def _plain(call: Call) -> dict[str, Any]:
    return {"name": call.name, "arguments": dict(call.arguments)}
