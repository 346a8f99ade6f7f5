"""Environments that are not repositories."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from huerto.settings.base import Settings, Several


class _EnvSettings(Settings):
    env_setting: Several = []
    """KEY=VALUE for an environment's constructor. VALUE is JSON, or else text. May be repeated."""

    @property
    def env_settings(self) -> dict[str, Any]:
        return {key: _value(text) for key, _, text in (pair.partition("=") for pair in self.env_setting)}

    @field_validator("env_setting", mode="before")
    @classmethod
    def _keep_their_types(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        try:
            return [f"{key}={json.dumps(value)}" for key, value in given.items()]
        except TypeError:
            raise ValueError("each value must be one that JSON can hold") from None

    @field_validator("env_setting")
    @classmethod
    def _are_pairs(cls, pairs: list[str]) -> list[str]:
        if not all("=" in pair and pair.partition("=")[0].isidentifier() for pair in pairs):
            raise ValueError("write each as KEY=VALUE, where KEY names an argument of the constructor")
        return pairs


class WorldSettings(_EnvSettings):
    env_tasks: int = Field(200, ge=1, le=100_000)
    """How many of an environment's seeds become tasks."""


class EnvCheckSettings(_EnvSettings):
    seeds: int | None = Field(None, ge=1, le=1000)
    """On how many seeds to play the solution. By default 12, and one for a real system."""


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)  # NaN and Infinity are not JSON
    except (ValueError, RecursionError):
        return text
