"""Short programs on the bases, with which a small Designer is warmed up. They are in primer.txt."""

import ast
import keyword
import random
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product
from textwrap import indent

from huerto.designer.bases import BASES, SKILLS
from huerto.designer.bases.source import SPARE_WORDS
from huerto.errors import InputError
from huerto.worlds import WorldFault
from huerto.worlds.designed import vetted

_CHOICE = re.compile(r"«(?:([A-Z]):)?(.*?)»")
_WORDS, _LETTERS = 5, range(3, 9)  # a longer word is seldom one token
_DULL = re.compile(
    "the|and|are|was|were|has|had|have|its|this|that|these|those|they|them|their|there|than|then|but|can|"
    "will|would|been|also|into|you|your|our|his|her|she|who|when|which|what|self|cls|true|false|none|invalid"
)


@dataclass(frozen=True)
class Primed:
    program: str
    hint: str


@dataclass(frozen=True)
class Template:
    skill: str
    text: str  # the hint's line, and then the body of the class

    @property
    def choices(self) -> dict[str, int]:
        return {_key(found): found[2].count("|") + 1 for found in _CHOICE.finditer(self.text)}

    def filled(self, words: list[str], picks: Mapping[str, int]) -> Primed:
        text = _CHOICE.sub(lambda found: found[2].split("|")[picks[_key(found)]], self.text)
        hint, body = text.replace("NOUN", words[0]).split("\n", 1)
        if re.search(r"r\.(words|table|links)", body):
            body = f'words = "{" ".join(words[1:])}"\n{body}'
        return Primed(f"class {words[0].title()}Env({BASES[self.skill]}):\n{indent(body, '    ')}", hint)

    def drawn(self, document: str, dice: random.Random) -> Primed:
        taken = {*re.findall("[a-z]+", self.text.lower())}  # or a question could be read in two ways
        found = [word for word in _words_of(document) if word not in taken]
        words = [found[i] for i in sorted(dice.sample(range(len(found)), min(len(found), _WORDS + 1)))]
        spare = [word for word in SPARE_WORDS if word not in {*words, *taken}]
        words += dice.sample(spare, _WORDS + 1 - len(words))
        return self.filled(words, {key: dice.randrange(count) for key, count in self.choices.items()})


def primed(skill: str, document: str, dice: random.Random) -> Primed:
    if skill not in SKILLS:
        raise InputError(f"There is no skill {skill!r}. Give one of {', '.join(SKILLS)}.")
    return dice.choice([each for each in templates() if each.skill == skill]).drawn(document, dice)


def is_primed(program: str) -> bool:
    """Other names, numbers or wording do not make a program new."""
    try:
        return _skeleton(vetted(program)) in _skeletons()
    except (WorldFault, UnicodeError):
        return False


@cache
def templates() -> tuple[Template, ...]:
    blocks = (files("huerto.designer") / "primer.txt").read_text(encoding="utf-8").strip().split("\n\n")
    return tuple(Template(*block.split(": ", 1)) for block in blocks if not block.startswith("#"))


def _key(choice: re.Match[str]) -> str:
    return choice[1] or str(choice.start())


def _words_of(document: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", document) if not unicodedata.combining(c))
    words = dict.fromkeys(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", plain))
    return [w for w in words if len(w) in _LETTERS and not (keyword.iskeyword(w) or _DULL.fullmatch(w))]


@cache
def _skeletons() -> set[tuple[object, ...]]:
    programs = (
        template.filled(["a", "b"], dict(zip(template.choices, picks, strict=True))).program
        for template in templates()
        for picks in product(*map(range, template.choices.values()))
    )
    return {_skeleton(ast.parse(program)) for program in programs}


def _skeleton(tree: ast.Module) -> tuple[object, ...]:
    nodes = list(_in_order(tree))
    # A variable, an attribute or a method that the program names is known by its first appearance.
    own = [_name(n) for n in nodes if not isinstance(getattr(n, "ctx", None), ast.Load)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(own))}
    return tuple((type(node), numbers.get(_name(node), _name(node))) for node in nodes)


def _in_order(tree: ast.Module) -> Iterator[ast.AST]:
    """Without what is only dress: imports, the list of words, and the wording around an f-string's values."""
    left: list[ast.AST] = [tree]
    while left:
        match node := left.pop():
            case ast.Import() | ast.ImportFrom() | ast.Assign(targets=[ast.Name(id="words")]):
                continue
            case ast.JoinedStr() | ast.Constant():
                yield ast.Constant(None)
                left += [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.FormattedValue)]
            case _:
                yield node
                left += ast.iter_child_nodes(node)


def _name(node: ast.AST) -> str:
    return next((getattr(node, key) for key in ("id", "attr", "arg", "name") if hasattr(node, key)), "")
