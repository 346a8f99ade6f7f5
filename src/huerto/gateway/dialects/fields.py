"""The checked fields that the vendors' requests share, and a failed check as a refusal."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from huerto.gateway.exchange import Refusal

MAX_TOOLS = 512
MAX_STOPS = 16

_PARTS = ("text", "input_text", "output_text", "reasoning_text", "refusal")


class Fields(BaseModel):
    """An unknown field is ignored, and a null one is absent."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


def invalid(param: str, value: object, rule: str, lead: str = "") -> Refusal:
    shown = json.dumps(value)
    shown = shown if len(shown) <= 80 else shown[:77] + "..."
    return Refusal(400, f"{lead}{param or 'The body'} is {shown}: {rule}", "invalid_value", param or None)


def parsed[T: Fields](shape: type[T], body: bytes) -> T:
    try:
        return shape.model_validate_json(body)
    except ValidationError as errors:
        problem = errors.errors(include_url=False)[0]
    param = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in problem["loc"]).lstrip(".")
    cause = problem.get("ctx", {}).get("error")
    match problem["type"]:
        case "json_invalid":
            fix = "Send one JSON object in UTF-8, with no lone surrogates and no deep nesting."
            raise Refusal(400, f"The body cannot be read as JSON: {cause}. {fix}", "invalid_json")
        case "missing":
            raise Refusal(400, f"{param} is required. Add it.", "missing_required_parameter", param)
        case "value_error":
            raise invalid(param, problem["input"], str(cause))
        case "model_type" | "dict_type":
            raise invalid(param, problem["input"], "it must be a JSON object. Send one.")
    rule = problem["msg"]
    raise invalid(param, problem["input"], f"{rule[0].lower()}{rule[1:]}. Correct it.")


def only(*allowed: object, rule: str) -> AfterValidator:
    """Any other value would be wrongly served if it were ignored."""

    def check(value: object) -> object:
        if value not in allowed:
            raise ValueError(rule)
        return value

    return AfterValidator(check)


def unserved(what: str, *harmless: object, fix: str = "Leave it out") -> AfterValidator:
    return only(*harmless, rule=f"this server has no {what}. {fix}.")


def short_for(whole: Callable[[str], object]) -> BeforeValidator:
    """A string may stand for the field's longer form."""
    return BeforeValidator(lambda value: whole(value) if isinstance(value, str) else value)


def _finite(value: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise ValueError("JSON has no NaN and no infinity. Use finite numbers.") from None
    return value


TEXT_ONLY = "this server reads text and function calls only. Send it as text, or leave it out."
AS_PARTS = short_for(lambda text: [{"type": "text", "text": text}])

Object = Annotated[dict[str, Any], AfterValidator(_finite)]
Name = Annotated[str, Field(min_length=1)]
ToolName = Annotated[str, Field(pattern=r"^[\w.:-]+$", max_length=128)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
Stops = Annotated[list[Name], Field(max_length=MAX_STOPS), short_for(lambda text: [text])]


class Part(Fields):
    type: Annotated[str, only(*_PARTS, rule=TEXT_ONLY)]
    text: str = ""
    refusal: str = ""


Parts = Annotated[list[Part], AS_PARTS]


class Format(Fields):
    type: Literal["text", "json_object", "json_schema"] = "text"
    shape: Object | None = Field(default=None, alias="schema")

    def as_json(self, param: str) -> str | None:
        if self.type != "json_schema":
            return None if self.type == "text" else '{"type":"object"}'
        if self.shape is None:
            raise invalid(param, None, "a json_schema format needs a schema. Add one, or use json_object.")
        return json.dumps(self.shape)
