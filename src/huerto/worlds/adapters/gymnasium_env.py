"""A registered Gymnasium environment that speaks text, or can draw itself in text."""

import re
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.utils import EzPickle

_NOT_TEXT = (
    *(spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete),
    *(spaces.Dict, spaces.Graph, spaces.OneOf, spaces.Sequence, spaces.Tuple),
)
_COLOURS = ("gray", "red", "green", "yellow", "blue", "magenta", "cyan", "white", "crimson")


class GymnasiumEnv:
    def __init__(self, name: str, /, **settings: Any) -> None:
        env = gymnasium.make(name, **{"disable_env_checker": True, **settings})
        actions, observations = getattr(env, "action_space", None), getattr(env, "observation_space", None)
        self._numbers = _numbers(actions) if isinstance(actions, spaces.Discrete) else None
        self._is_drawn = isinstance(observations, _NOT_TEXT)
        if self._numbers is None and isinstance(actions, _NOT_TEXT):
            env.close()
            raise ValueError(f"{name} takes {actions} as actions. Give one that takes Text or Discrete.")
        if self._is_drawn:
            env.close()
            if "ansi" not in env.metadata.get("render_modes", ()):
                raise ValueError(
                    f"{name} shows a {type(observations).__name__}, which is not text. "
                    "Give one whose observations are Text, or that has the render mode 'ansi'."
                )
            env = gymnasium.make(name, **{"disable_env_checker": True, **settings, "render_mode": "ansi"})
        self._env, self._turns = env, 0
        # A copy of an EzPickle is built afresh, and so has lost its state.
        self.copyable = getattr(env.unwrapped, "copyable", not isinstance(env.unwrapped, EzPickle))
        if hasattr(env.unwrapped, "solution"):
            self.solution = self._solution

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        observation, _ = self._env.reset(seed=seed)
        self._turns = 0
        return f"{self._text(observation)}\n{self._rule()}".strip(), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        # Gymnasium's own limit never sees the actions that are refused here.
        self._turns += 1
        is_last = self._turns == getattr(self._env.spec, "max_episode_steps", None)
        move: str | int = action
        if self._numbers is not None:
            if not re.fullmatch(r"-?[0-9]{1,18}", action.strip()) or int(action) not in self._numbers:
                return self._rule(), 0.0, False, is_last, {}
            move = int(action)
        observation, reward, terminated, truncated, _ = self._env.step(move)
        return self._text(observation), float(reward), bool(terminated), bool(truncated or is_last), {}

    def close(self) -> None:
        self._env.close()

    def _solution(self) -> str | list[str] | None:
        moves = self._env.get_wrapper_attr("solution")()
        if isinstance(moves, list | tuple):
            return [str(move) for move in moves]
        return None if moves is None else str(moves)

    def _rule(self) -> str:
        return f"Act with a number from {self._numbers[0]} to {self._numbers[-1]}." if self._numbers else ""

    def _text(self, observation: object) -> str:
        shown = self._env.render() if self._is_drawn else observation
        if not isinstance(shown, str):
            raise TypeError(f"The observation is a {type(shown).__name__}. Make it a str.")
        return re.sub(r"\x1b\[([0-9;]*)m", _in_words, shown).strip("\n") if self._is_drawn else shown


def _numbers(space: "spaces.Discrete[Any]") -> range:
    return range(int(space.start), int(space.start + space.n))


def _in_words(escape: re.Match[str]) -> str:
    """Often a colour is all that says where the player is."""
    codes = [int(code) for code in escape[1].split(";") if code.strip("0")]
    colours = [_COLOURS[code % 10] for code in codes if 30 <= code < 49 and code != 39]
    return f"[{' '.join(colours) or 'marked'}:" if codes else "]"
