"""One problem of HumanEval. Its tests run here, and call the answer in a process that can open no file."""

import ast
import random
import re
import subprocess
import sys
import textwrap
import threading
from contextlib import suppress
from typing import IO, Any

from human_eval.data import read_problems

_PROBLEMS = list(read_problems().values())
_WAIT_S = 7  # by the clock, within a step's limit. It is for an answer that sleeps
_MAX_RESULT_BYTES = 1 << 20
_BLOCK = re.compile(r"^[ \t]*```.*\n((?s:.*?))(?:^[ \t]*```|\Z)", re.MULTILINE)
# A new interpreter, since a fork would hold the solutions. Only plain values come back from it.
_CANDIDATE = """
import os, resource, sys
import bisect, collections, copy, functools, heapq, itertools, math, operator, re, string, unicodedata
import contextlib, warnings

program, entry_point, imports = eval(sys.stdin.readline())
requests, results = open(os.dup(0)), open(os.dup(1), "w", buffering=1)
for number in (0, 1, 2):
    os.dup2(os.open(os.devnull, os.O_RDWR), number)
for limit, most in (("CPU", 3), ("DATA", 256 << 20), ("CORE", 0)):
    resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (most, most))
print("ready", file=results)
for statement in imports:
    with contextlib.suppress(ImportError):
        exec(statement, {})
resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
OUTWARD = ("os.kill", "os.fork", "os.exec", "os.system", "os.posix_spawn", "ctypes.", "resource.")

def audit(event, _, outward=OUTWARD):
    if event.startswith(outward):
        raise PermissionError(event)

def plain(value):
    if isinstance(value, dict):
        return {plain(key): plain(part) for key, part in value.items()}
    kind = next((kind for kind in (list, tuple, set) if isinstance(value, kind)), None)
    return kind(map(plain, value)) if kind else value

sys.addaudithook(audit)
exec(program, space := {})
for request in requests:
    print(ascii(plain(space[entry_point](*eval(request)))), file=results)
"""


class HumanEvalEnv:
    def __init__(self, name: str, /) -> None:
        if name != "all":
            raise ValueError(f"HumanEval has no part {name!r}. Write human-eval:all.")

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        self._problem = _PROBLEMS[(seed or 0) % len(_PROBLEMS)]
        return f"Complete this Python function.\n```python\n{self._problem['prompt'].strip()}\n```", {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        program = _program(self._problem, action)
        is_right = program is not None and _passes(self._problem, program)
        return "Right." if is_right else "Wrong.", float(is_right), True, False, {}

    def solution(self) -> str:
        return str(self._problem["prompt"] + self._problem["canonical_solution"]).strip()


def _program(problem: dict[str, str], reply: str) -> str | None:
    """The reply is the whole function or its body, which may have lost its first indent."""
    defines = re.compile(rf"^def {problem['entry_point']}\(", re.MULTILINE).search
    blocks = _BLOCK.findall(reply) or [reply]
    code = next(filter(defines, reversed(blocks)), blocks[0])
    forms = [f"\n{code}"] if defines(code) else [f"    {code}", code, textwrap.indent(code, "    ")]
    for form in forms:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            compile(program := problem["prompt"] + form, "<answer>", "exec", dont_inherit=True)
            return program
    return None


def _imports(program: str) -> list[str]:
    """These run before the files are shut off. With -S, they find only the standard library."""
    nodes = ast.walk(ast.parse(program))
    return [ast.unparse(node) for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))]


def _passes(problem: dict[str, str], program: str) -> bool:
    command, entry_point = [sys.executable, "-I", "-S", "-c", _CANDIDATE], problem["entry_point"]
    space: dict[str, Any] = {}
    exec(problem["prompt"] + problem["test"], space)  # some tests use the prompt's other functions
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.stdin and child.stdout
    requests, results, timer = child.stdin, child.stdout, threading.Timer(_WAIT_S, child.kill)

    def candidate(*arguments: Any) -> Any:
        return ast.literal_eval(_ask(requests, results, arguments))

    try:
        if _ask(requests, results, (program, entry_point, _imports(program))) != "ready\n":
            raise RuntimeError("the process for the answer did not start")
        timer.start()
        space[entry_point] = candidate
        random.seed(0)  # some tests draw their cases
        with suppress(Exception):
            space["check"](candidate)
            return True
        return False
    finally:
        timer.cancel()
        child.kill()
        child.communicate()


def _ask(requests: IO[bytes], results: IO[bytes], value: object) -> str:
    requests.write(f"{value!a}\n".encode())
    requests.flush()
    return results.readline(_MAX_RESULT_BYTES).decode()
