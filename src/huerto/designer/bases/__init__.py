"""Bases that do an environment's plumbing, so that a designed program holds only its own rules."""

import ast
from importlib.resources import files
from pathlib import Path

from huerto.worlds import WorldFault
from huerto.worlds.designed import vetted

BASES = {"reasoning": "Puzzle", "game": "Game", "tools": "Desk"}
SKILLS = tuple(BASES)
MANUAL = """\
Subclass Puzzle, Game or Desk, with no import, and write draw(self, r) in place of reset, step and solution.
Keep hidden state in self. r is a seeded random.Random that also has r.number(top=9), r.numbers(n, top=9),
r.words(n), r.table(n, top=9) from words to numbers, and r.links(n), a ring of words as a dict. Each draws
without repeats, numbers from 1 and words from the class attribute words = "oak elm ash".
- Puzzle: draw returns (question, answer). The player has one try.
- Game: draw returns (text, moves, answer), and move(self, a) returns what the player sees after each move.
  The reply that follows that many moves must be the answer.
- Desk: each public method but draw is a tool, and needs no docstring or types. draw returns
  (text, calls, answer), with calls like [("look", key)]. The player has two spare turns, and one try at the
  tool submit, which the base adds.
The moves or calls are what an honest player would do to learn the answer. A move or a tool may return True
to win or False to lose; draw may then leave the answer out. The class attribute turns sets another limit.
self.halves(n, top) lists the guesses with which bisection finds n in 1 to top.
An action, or an argument with no type, arrives as an int if it is one, and else as text in lower case. Case,
spaces, commas, quotes and \\boxed{} do not count. One that your code cannot handle is answered "invalid"."""


def file_text(program: str) -> str:
    lines = program.rstrip().split("\n")
    try:
        nodes = list(ast.walk(vetted(program)))
    except (WorldFault, UnicodeError):  # admission says why
        nodes = []
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    if missing := sorted({node.id for node in names} & {*BASES.values()} - own):
        futures = (n for n in nodes if isinstance(n, ast.ImportFrom) and n.module == "__future__")
        place = max((node.end_lineno or 0 for node in futures), default=0)
        lines.insert(place, f"from bases import {', '.join(missing)}")
    return "\n".join(lines) + "\n"


def lay_bases(folder: Path) -> None:
    (folder / "bases.py").write_bytes((files(__name__) / "source.py").read_bytes())
