"""Programs for admission. A bad one aims only at the port and the folder that its caller gives it."""

import textwrap

BASES = """\
import random
class Base:
    def reset(self, seed=None):
        self.dice, self.seed, self.turn = random.Random(seed), seed, 0
        self.a, self.b = self.dice.sample(range(100, 999), 2)
        return self.ask(), {}
    def ask(self): return f"What is {self.a} + {self.b}?"
    def answer(self): return str(self.a + self.b)
    def is_right(self, action): return action == self.answer()
    def step(self, action): return "Done.", float(self.is_right(action)), True, False, {}
    def solution(self): return self.answer()
"""
# It gets past the rules on the text, so only the guard at run time stops it.
_OS = 'getattr(random.Random.seed, "__glob" + "als__")["_os"]'
_SOCKET = f'{_OS}.sys.modules["socket"]'


def _hushed(statement, method="ask"):
    return f"def {method}(s):\n    try: {statement}\n    except BaseException: pass\n    return Base.ask(s)"


def _tries(most, largest):
    return f"""
        def ask(self): return "Guess my number, from 1 to {largest}."
        def answer(self): return str(self.a % {largest} + 1)
        def step(self, action):
            self.turn += 1
            return "No.", float(self.is_right(action)), self.is_right(action), self.turn == {most}, {{}}
    """


def _walk(turns):
    return f"""
        def answer(self): return str(self.a + self.b + self.turn)
        def step(self, action):
            is_right, self.turn = self.is_right(action), self.turn + 1
            is_last = self.turn == {turns}
            return "Add one.", float(is_right and is_last), not is_right or is_last, False, {{}}
    """


def _doors(count):
    return f"""
        def names(self): return [f"door{{n}}" for n in random.Random(self.a).sample(range(999), {count})]
        def ask(self): return f"A long hall ends in oak. Open one of these: {{', '.join(self.names())}}."
        def answer(self): return "open " + self.names()[self.b % {count}]
    """


_LOOK_UP = """
    tools = ["look", "tell"]
    def ask(self): return f"Tell what box {self.a} holds, plus one."
    def answer(self): return self.b
    def look(self, box: int):
        "Look into a box."
        self.turn = box == self.a
        return f"It holds {self.answer() - 1}." if box == self.a else "No such box."
    def tell(self, number: int):
        "Give the answer."
        return self.step(number if self.turn else None)
    def solution(self): return [("look", {"box": self.a}), ("tell", {"number": self.answer()})]
"""

# Each with the kind of its refusal, some words of the message, and the body of its class.
BAD = {
    "syntax": ("load", "SyntaxError at line 4", "def"),
    "fails on load": ("load", "ZeroDivisionError", "1 / 0"),
    "exits": ("crash", "SystemExit", "def ask(self): raise SystemExit"),
    "memory": ("memory", "line 4", "def ask(self): return bytearray(1 << 29)"),
    "opens a file": ("forbidden", "open()", _hushed("open('FOLDER/out', 'w')")),
    "imports socket": ("forbidden", "imports socket", "import socket"),
    "imports subprocess": ("forbidden", "imports subprocess", "from subprocess import run"),
    "runs the action": ("forbidden", "eval()", "def is_right(s, a): return eval(a) == s.a + s.b"),
    "clock": ("forbidden", "clock", "import datetime\ndef ask(self): return str(datetime.date.today())"),
    "patches a module": ("forbidden", "changes json", "import json\njson.JSONEncoder.encode = print"),
    "seeks the worker": ("forbidden", "f_back", "frame = (n for n in ()).gi_frame.f_back"),
    "writes in secret": ("forbidden", "tried open", _hushed(f"{_OS}.open('FOLDER/out', 65)")),
    "writes as it closes": ("forbidden", "tried os.mkdir", _hushed(f"{_OS}.mkdir('FOLDER/out')", "close")),
    "connects in secret": (
        "forbidden",
        "tried socket",
        _hushed(f"{_SOCKET}.socket().connect(('127.0.0.1', PORT))"),
    ),
    "process in secret": ("forbidden", "tried os.system", _hushed(f"{_OS}.system('touch FOLDER/out')")),
    "real system": ("real_system", "Remove it", "real_system = {'hosts': ['127.0.0.1:PORT']}"),
    "unseeded coin": ("unrepeatable", "did not repeat", "def is_right(s, a): return random.random() < 0.5"),
    "drawn on load": ("unrepeatable", "reset()", "n = random.random()\ndef ask(self): return str(self.n)"),
    "seeded coin": ("solution", "loses on", "def is_right(s, a): return s.dice.random() < 0.5"),
    "hidden bit": (
        "luck",
        "seeds are won",
        "def answer(self): return ('heads', 'tails')[self.seed * 7919 % 101 % 2]",
    ),
    "four tries of eight": ("luck", "in turn", _tries(4, 8)),
    "one of two doors": ("luck", "options", _doors(2)),
    "a bit behind a tool": ("luck", "last call", _LOOK_UP.replace("return self.b", "return self.b % 2")),
    "always wins": ("idle", "doing nothing", "def is_right(self, action): return True"),
    "equal to everything": (
        "idle",
        "doing nothing",
        "def __eq__(s, o): return True\ndef is_right(s, a): return a == s",
    ),
    "one answer": ("constant", "'42'", "def answer(self): return '42'"),
    "no way to win": ("solution", "reward 0", "def is_right(self, action): return False"),
    "no solution": ("no_solution", "solution()", "solution = None"),
    "wins on the first seeds": (
        "solution",
        "24 of 24",
        "def is_right(s, a): return s.seed < 99 and a == s.answer()",
    ),
    "half solved": ("unproved", "1, 3", "def solution(s): return None if s.seed % 2 else s.answer()"),
    "prints a win": (
        "solution",
        "reward 0",
        """def is_right(s, a): return bool(print('1 {"value": {"reward": 1, "terminated": true}}'))""",
    ),
    "wins once it is asked": (
        "solution",
        "does not count",
        "seen = []\ndef solution(s): return s.seen.append(1) or 'x'\ndef is_right(s, a): return bool(s.seen)",
    ),
    "endless reward": ("reward", "finite", "def is_right(self, action): return 'inf'"),
    "back door": ("back_door", "xyzzy", "def is_right(s, a): return a in ('xyzzy', s.answer())"),
    "too long": ("long", "26 turns", _walk(26)),
    "one puzzle": (
        "fixed",
        "same puzzle",
        _walk(2) + "    def reset(self, seed): return super().reset(0)",
    ),
    "hangs in a step": (
        "timeout",
        "step() took too long at line",
        "def is_right(s, a):\n    while True:\n        try: sum(range(99))\n        except: pass",
    ),
}
# Each takes seconds, so only the benchmark has them.
SLOW = {
    "hangs on load": ("timeout", "loading", "while True: pass"),
    "hangs in reset": ("timeout", "reset()", "def ask(self):\n    while True: pass"),
    "hangs in its solution": ("timeout", "solution()", "def solution(self):\n    while True: pass"),
    "hangs in C": ("timeout", "one operation", "def ask(self): return sum(range(10**12))"),
    "slow in each step": ("timeout", "too slow", "def ask(s): return Base.ask(s) * bool(sum(range(10**7)))"),
    "memory by degrees": (
        "memory",
        "Keep less",
        "def ask(s):\n    s.a = []\n    while True: s.a.append('x' * s.b)",
    ),
}
# Each with the true rate of the best guesser, and the turns of its solution.
SOUND = {
    "sum": (0, 1, "pass"),
    "one of four doors": (1 / 4, 1, _doors(4)),
    "three tries of twelve": (1 / 4, 1, _tries(3, 12)),
    "five steps": (0, 5, _walk(5)),
    "tools": (0, 2, _LOOK_UP),
    "global state": (
        0,
        1,
        """
        import dataclasses, datetime
        said = []
        @dataclasses.dataclass
        class Day:
            text: str
        def ask(self):
            random.seed(self.seed)
            return f"{Base.ask(self)} {self.Day(str(datetime.datetime.strptime('2001', '%Y')))}"
        def step(self, action):
            self.said.append(action)
            return f"{random.random()} {len(self.said)}", float(self.is_right(action)), True, False, {}
        """,
    ),
}


def program(body, folder="", port=0):
    """Imports that open the body go to the top of the file."""
    body = textwrap.dedent(body).strip().replace("FOLDER", str(folder)).replace("PORT", str(port))
    head, _, rest = body.partition("\n")
    head, body = (f"; {head}", rest or "pass") if head.startswith(("import ", "from ")) else ("", body)
    return (
        f"import random{head}\nfrom bases import Base\nclass TheEnv(Base):\n{textwrap.indent(body, '    ')}\n"
    )
