"""Help for a task that is too hard: the least first, and more only while it is still too hard."""

from collections.abc import Iterator
from itertools import chain

from huerto.rigger.case import Case, Trial
from huerto.rigger.diagnosis import WRONG_EDIT, Diagnosis, made
from huerto.rigger.rivals import mistakes, near_misses
from huerto.tasks.wrappers import Nest, has_world, links, wrapped
from huerto.types import Budget, Call, Choose, Moves, Stage

_AT_ONCE = 3  # wrong options that are added
_LONG_MENU = 4  # beyond it, options that nobody takes make room
_MOST_MENUS = 256


def easier(case: Case, hard: Trial) -> Iterator[Nest]:
    """On top of a trial's nest, which is empty unless an obstacle went too far."""
    if not (win := hard.win or case.win):
        return
    task = wrapped(case.task, hard.nest)
    is_repair = not (has_world(task) or len(list(links(task))) > 1)
    has_edits = any(call.name == "edit" for call in chain(*win.moves))
    for nest in (_point_at_the_fault if is_repair and has_edits else _walk)(case, hard, win.moves):
        yield (*hard.nest, *nest)


def _point_at_the_fault(case: Case, hard: Trial, moves: Moves) -> Iterator[Nest]:
    known = list(chain(*case.win.moves)) if case.win else []
    edits = (call for call in chain(*moves) if call.name == "edit")
    *others, right = sorted(edits, key=lambda call: call not in known)
    base: Nest = (Stage((tuple(others),), shown=False),) if others else ()
    if others:
        yield base
    elif reads := tuple(call for call in chain(*moves) if call.name == "read"):
        base = (Stage((moves[0], reads)),)
    # With tries to spare, any short list would be won by going through it.
    one_try = Budget(1 if base and not others else 2)
    if others or Diagnosis.of(hard, moves).fault != WRONG_EDIT:
        place = Choose((Call("edit", {name: right.arguments[name] for name in ("path", "old")}),))
        yield (*base, place)
        if case.trials[-1].verdict == "too easy":
            yield (*base, place, one_try)
    yield from _menus(case, base, right, one_try)


def _walk(case: Case, trial: Trial, moves: Moves) -> Iterator[Nest]:
    """Bisects for how much of the win to play first. A move that makes all the difference is offered."""

    def after(turns: int) -> Nest:
        return (Stage(moves[:turns]),) if turns else ()

    hard, easy = 0, len(moves)
    turns = min(max(Diagnosis.of(trial, moves).astray_at + 1, easy // 2), easy - 1)
    while hard < turns < easy:
        yield after(turns)
        hard, easy = (turns, easy) if case.trials[-1].verdict == "too hard" else (hard, turns)
        turns = (hard + easy) // 2
    if choices := [call for call in moves[hard] if call.arguments]:
        yield from _menus(case, after(hard), choices[-1], Budget(len(moves) - hard))


def _menus(case: Case, base: Nest, right: Call, budget: Budget) -> Iterator[Nest]:
    """The right call among wrong ones. Those that draw the policy away are dropped, and others added."""
    own, near = mistakes(case, right), near_misses(case, right)
    # Its own mistakes would always win against a call that it never makes.
    spare = list(dict.fromkeys([*own[:_AT_ONCE], *near] if case.trials[-1].wins else [*near, *own]))
    menu, tried, wanted = [right], set[Nest](), _AT_ONCE + 1
    for _ in range(_MOST_MENUS if spare else 0):
        for call in spare[: max(wanted, len(menu) == 1)]:
            menu.insert(case.dice.randint(0, len(menu)), spare.pop(spare.index(call)))
        if (*base, Choose(tuple(menu)), budget) in tried:
            case.dice.shuffle(menu)
        if (nest := (*base, Choose(tuple(menu)), budget)) not in tried:
            tried.add(nest)
            yield nest
        last = case.trials[-1]
        taken = [call for call in made(last.failures, right.name) if call in menu and call != right]
        if last.verdict == "too easy":
            idle = [call for call in menu if call not in (right, *taken)]
            dropped, wanted = idle[: max(len(menu) - _LONG_MENU, 0)], _AT_ONCE
        elif last.wins:
            dropped, wanted = taken[len(taken) > 2 :][:1], 0
        else:
            dropped, wanted = taken, _AT_ONCE * (len(menu) - len(taken) < 2)
        menu = [call for call in menu if call not in dropped]
        spare += dropped
