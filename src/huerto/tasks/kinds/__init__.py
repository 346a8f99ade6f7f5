"""The kinds of task that can be made from a repository. Each maker gives proved tasks, one at a time."""

from collections.abc import Callable, Iterator

from huerto.tasks.kinds.bodies import bodies
from huerto.tasks.kinds.bugs import bugs
from huerto.tasks.kinds.facts import facts
from huerto.tasks.kinds.history import history
from huerto.tasks.kinds.lints import lints
from huerto.tasks.kinds.questions import questions
from huerto.tasks.kinds.several import several
from huerto.tasks.kinds.testing import tests_to_write
from huerto.tasks.stock import Stock
from huerto.types import Task

MAKERS: dict[str, Callable[[Stock], Iterator[Task]]] = {
    "bug": bugs,
    "several": several,
    "body": bodies,
    "history": history,
    "lint": lints,
    "test": tests_to_write,
    "question": questions,
    "fact": facts,
}
