"""What OpenAI's two APIs have in common: most settings, the choice of tools, and errors."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from huerto.gateway.dialects.fields import (
    MAX_TOOLS,
    Fields,
    Name,
    Object,
    Share,
    ToolName,
    only,
    short_for,
    unserved,
)
from huerto.gateway.dialects.reading import spec_of, with_tools
from huerto.gateway.exchange import Ask, Refusal
from huerto.types import Message, ToolSpec

_ERRORS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_RULE = "this server has function tools only. Describe it as a function, or leave it out."

FunctionType = Annotated[str, only("function", rule=_RULE)]
Penalty = Annotated[float, unserved("penalties", 0)]


def _flat(given: Any) -> Any:
    """Chat completions put under the name of a thing's type what Responses put beside the type."""
    if isinstance(given, dict) and isinstance(kind := given.get("type", "function"), str):
        inner = given.get(kind)
        return inner | {"type": kind} if isinstance(inner, dict) else given
    return given


FLAT = BeforeValidator(_flat)


class Function(Fields):
    type: FunctionType = "function"
    name: ToolName
    description: str = ""
    parameters: Object = Field(default_factory=dict)


class _Choice(Fields):
    type: Annotated[
        str,
        only(
            *("auto", "none", "required", "function", "allowed_tools"),
            rule="the choices are auto, none, required, a function and allowed_tools. Use one of them.",
        ),
    ]
    name: str = ""
    mode: Literal["auto", "none", "required"] = "auto"
    tools: list[Annotated[Function, FLAT]] = Field(default_factory=list)

    def applied(self, ask: Ask, tools: Sequence[ToolSpec]) -> Ask:
        match self.type:
            case "function":
                return with_tools(ask, tools, "required", [self.name])
            case "allowed_tools":
                names = [tool.name for tool in self.tools]
                return with_tools(ask, tools if names else (), self.mode, names)
            case "none" | "required" as choice:
                return with_tools(ask, tools, choice, ())
        return with_tools(ask, tools, "auto", ())


class Settings(Fields):
    model: Name
    tools: list[Annotated[Function, FLAT]] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: Annotated[_Choice, FLAT, short_for(lambda word: {"type": word})] = _Choice(type="auto")
    parallel_tool_calls: bool = True
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Share | None = None
    stream: bool = False
    user: str = ""
    safety_identifier: str = ""
    top_logprobs: Annotated[int, unserved("log-probabilities to give", 0)] = 0
    frequency_penalty: Penalty = 0
    presence_penalty: Penalty = 0

    def ask(self, messages: tuple[Message, ...]) -> Ask:
        ask = Ask(
            self.model,
            messages,
            is_one_call=not self.parallel_tool_calls,
            temperature=self.temperature,
            top_p=self.top_p,
            stream=self.stream,
            user=self.safety_identifier or self.user,
        )
        tools = [
            spec_of(f"tools[{at}].parameters", tool.name, tool.description, tool.parameters)
            for at, tool in enumerate(self.tools)
        ]
        return self.tool_choice.applied(ask, tools)


def error(refusal: Refusal) -> dict[str, Any]:
    kind = _ERRORS.get(refusal.status, "server_error" if refusal.status >= 500 else "invalid_request_error")
    return {"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}}
