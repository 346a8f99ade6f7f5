"""Help for a task that is too hard: the least first, and more only while it is still too hard."""

import random
from collections.abc import Iterator
from itertools import chain

from huerto.rigger.case import Case
from huerto.rigger.diagnosis import WRONG_EDIT, Diagnosis, made
from huerto.rigger.rivals import rivals
from huerto.tasks.wrappers import Nest, has_world, moves_start
from huerto.types import Budget, Call, Choose, Moves, Stage

_FIRST_RIVALS = 2
_MOST_RIVALS = 6
_MOST_MENUS = 256


def easier(case: Case) -> Iterator[Nest]:
    if case.win:
        is_one_repository = not (has_world(case.task) or moves_start(case.task))
        has_edits = any(call.name == "edit" for call in chain(*case.win.moves))
        yield from (_point_at_the_fault if is_one_repository and has_edits else _walk)(case, case.win.moves)


def _point_at_the_fault(case: Case, moves: Moves) -> Iterator[Nest]:
    *others, right = [call for call in chain(*moves) if call.name == "edit"]
    base: Nest = (Stage((tuple(others),), shown=False),) if others else ()
    if others:
        yield base
    if not others and (reads := tuple(call for call in chain(*moves) if call.name == "read")):
        base = (Stage((moves[0], reads)),)
    # With tries to spare, any short list would be won by going through it.
    one_try = Budget(1 if base and not others else 2)
    if Diagnosis.of(case.plain, moves).fault != WRONG_EDIT:
        place = Choose((Call("edit", {name: right.arguments[name] for name in ("path", "old")}),))
        yield (*base, place)
        if case.trials[-1].verdict == "too easy":
            yield (*base, place, one_try)
    yield from _menus(case, base, right, one_try)


def _walk(case: Case, moves: Moves) -> Iterator[Nest]:
    """Bisects for how much of the win to play first. A move that makes all the difference is offered."""

    def after(turns: int) -> Nest:
        return (Stage(moves[:turns]),) if turns else ()

    hard, easy = 0, len(moves)
    turns = max(Diagnosis.of(case.plain, moves).astray_at + 1, easy // 2)
    while hard < turns < easy:
        yield after(turns)
        hard, easy = (turns, easy) if case.trials[-1].verdict == "too hard" else (hard, turns)
        turns = (hard + easy) // 2
    if choices := [call for call in moves[hard] if call.arguments]:
        yield from _menus(case, after(hard), choices[-1], Budget(len(moves) - hard))


def _menus(case: Case, base: Nest, right: Call, budget: Budget) -> Iterator[Nest]:
    """The right call among wrong ones. One that draws the policy away is dropped, and others are added."""
    dice, tried = random.Random(case.task.id), set[Nest]()
    if not (spare := rivals(case, right)):
        return
    menu, spare = spare[:_FIRST_RIVALS], spare[_FIRST_RIVALS:]
    for _ in range(_MOST_MENUS):
        orders = (dice.sample([right, *menu], 1 + len(menu)) for _ in range(2 + 2 * len(menu)))
        nests = ((*base, Choose(tuple(order)), budget) for order in orders)
        if nest := next((nest for nest in nests if nest not in tried), None):
            tried.add(nest)
            yield nest
        last = case.trials[-1]
        if last.verdict == "too easy" and spare and len(menu) < _MOST_RIVALS:
            menu.append(spare.pop(0))
            continue
        taken = [call for call in made(last.failures, right.name) if call in menu]
        spare.append(menu.pop(menu.index(taken[0]) if taken and last.verdict == "too hard" else 0))
        menu = menu or [spare.pop(0)]
