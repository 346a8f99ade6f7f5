"""One conversation of BFCL's multi-turn categories, on its own simulators and judged by its own checker."""

import ast
import json
import re
import signal
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

try:
    import bfcl_eval
    from bfcl_eval.constants.executable_backend_config import MULTI_TURN_FUNC_DOC_FILE_MAPPING
    from bfcl_eval.eval_checker.multi_turn_eval import multi_turn_checker, multi_turn_utils
except ImportError:
    raise ImportError("BFCL is missing or old; run pip install -U --no-deps bfcl-eval") from None

_DATA = Path(bfcl_eval.__file__).parent / "data"
_CATEGORIES = [f"multi_turn_{kind}" for kind in ("base", "miss_param", "miss_func", "long_context")]
_HOW = 'Reply with calls in brackets, as [name(key="value")]. When a request is met, or cannot be, say done.'
_MAX_STEPS = 20  # for one request, as in BFCL
_MAX_CHARS, _CPU_S = 90_000, 2
_BLOCK = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


class _Overran(BaseException):
    """BFCL would show an Exception to the agent, and go on."""


class BfclEnv:
    def __init__(self, name: str, /) -> None:
        if name not in _CATEGORIES:
            raise ValueError(f"BFCL has no category {name!r} here. Give one of {', '.join(_CATEGORIES)}.")
        self._name = name

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        file = f"BFCL_v4_{self._name}.json"
        number = (seed or 0) % len(_lines(file))
        self._entry = json.loads(_lines(file)[number])
        self._truth = json.loads(_lines(f"possible_answer/{file}")[number])["ground_truth"]
        files = (MULTI_TURN_FUNC_DOC_FILE_MAPPING[name] for name in self._entry["involved_classes"])
        docs = (json.loads(line) for file in files for line in _lines(f"multi_turn_func_doc/{file}"))
        self._docs = {doc["name"]: _described(doc) for doc in docs}
        self._turns: list[list[list[str]]] = [[]]  # for each request, the calls of each step
        _forget("play")
        later = {name for names in self._entry.get("missed_function", {}).values() for name in names}
        functions = "\n".join(text for name, text in self._docs.items() if name not in later)
        return f"Functions:\n{functions}\n\n{_HOW}\n\n{self._request()}", {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        signal.signal(signal.SIGVTALRM, _overran)
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_S)
        try:
            text, reward = self._run(calls) if (calls := _calls(action)) else self._end_turn()
        except _Overran:  # such as power(9, 999999999)
            text, reward = "A call took too long.", 0.0
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return text[:_MAX_CHARS], reward or 0.0, reward is not None, False, {}

    def solution(self) -> list[str]:
        """A request that has had calls is taken to have had the right ones."""
        now = len(self._turns) - 1
        left: list[list[str]] = [[] if self._turns[now] else self._truth[now], *self._truth[now + 1 :]]
        return [action for calls in left for action in [f"[{', '.join(calls)}]"] * bool(calls) + ["done"]]

    def _run(self, calls: list[tuple[str, str]]) -> tuple[str, float | None]:
        """BFCL evaluates a call as Python, so it gets only its own functions, with literal arguments."""
        if len(self._turns[-1]) == _MAX_STEPS:
            return "Too many steps for one request.", 0.0
        self._turns[-1].append(known := [text for name, text in calls if name in self._docs])
        config, classes = self._entry["initial_config"], self._entry["involved_classes"]
        results, _ = multi_turn_utils.execute_multi_turn_func_call(
            known, config, classes, "play", self._entry["id"], long_context="long_context" in self._name
        )
        shown = (results.pop(0) if name in self._docs else f"No function {name}." for name, _ in calls)
        return "\n".join(shown), None

    def _end_turn(self) -> tuple[str, float | None]:
        """One failed request fails the conversation, so the rest is not played."""
        _forget("check")
        truth = self._truth[: len(self._turns)]
        verdict = multi_turn_checker.multi_turn_checker(self._turns, truth, self._entry, self._name, "check")
        if not verdict["valid"]:
            return "Wrong.", 0.0
        if len(truth) == len(self._truth):
            return "Right.", 1.0
        self._turns.append([])
        return self._request(), None

    def _request(self) -> str:
        turn = len(self._turns) - 1
        if names := self._entry.get("missed_function", {}).get(str(turn)):
            return "\n".join(["Try again, with these functions too:", *(self._docs[name] for name in names)])
        return "\n".join(f"Request: {message['content']}" for message in self._entry["question"][turn])


@cache
def _lines(file: str) -> list[str]:
    return (_DATA / file).read_text(encoding="utf-8").strip().split("\n")


def _described(doc: dict[str, Any]) -> str:
    """Without the results' schemas, or the preamble that each function repeats."""
    parameters, required = doc["parameters"]["properties"], doc["parameters"].get("required", ())
    names = ", ".join(
        name
        + f": {about['type']}" * (about["type"] != "string")
        + f" = {about.get('default')!r}" * (name not in required)
        for name, about in parameters.items()
    )
    purpose = doc["description"].rpartition("Tool description: ")[2]
    return " ".join(" ".join([f"{doc['name']}({names}):", purpose, *_notes(parameters)]).split())


def _notes(parameters: dict[str, Any]) -> list[str]:
    return [
        note
        for name, about in parameters.items()
        for note in (f"{name}: {about.get('description', '')}", *_notes(about.get("properties", {})))
    ]


def _calls(reply: str) -> list[tuple[str, str]]:
    """The name and the text of each. As in BFCL, a reply that is anything else has none."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        calls = []
        for line in ast.parse((_BLOCK.findall(reply) or [reply])[0].strip("` \n")).body:
            value = line.value if isinstance(line, ast.Expr) else line
            for node in value.elts if isinstance(value, (ast.List, ast.Tuple)) else [value]:
                if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
                    return []
                for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                    ast.literal_eval(argument)
                calls.append((node.func.id, ast.unparse(node)))
        return calls
    return []


def _forget(player: str) -> None:
    """BFCL keeps its simulators among a module's globals, by the model's name."""
    kept = vars(multi_turn_utils)
    for name in [name for name in kept if name.startswith(f"{player}_") and name.endswith("_instance")]:
        del kept[name]


def _overran(*_: object) -> NoReturn:
    raise _Overran
