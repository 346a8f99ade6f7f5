"""Turns the flags and functions that users give into rewards."""

import inspect
from collections.abc import Sequence

from huerto.agents.harness import Harness
from huerto.errors import InputError
from huerto.rewards.scoring import GUARD, KL, OUTCOME, WEIGHTS, Rewards
from huerto.rewards.terms import Term
from huerto.settings import TrainSettings, numbers_in, reject_unknown
from huerto.tools.functions import functions_in


def rewards_for(settings: TrainSettings, functions: Sequence[Term]) -> Rewards:
    terms: dict[str, Term] = {}
    for term in (*functions, *(f for name in settings.reward for f in functions_in(name, "--reward"))):
        name = getattr(term, "__name__", "")
        if (
            not name.isidentifier()
            or name.endswith("_bonus")
            or name in (*WEIGHTS, *terms, OUTCOME, GUARD, KL)
        ):
            raise InputError(
                f"A reward term is logged by its function's name, and {name or term!r} is taken or "
                "is no name. Define it with `def`, under another."
            )
        try:
            inspect.signature(term).bind(None)
        except TypeError:
            raise InputError(
                f"The reward term {name} must take one episode. If it is a helper, begin its name with _, "
                "or name the term as FILE.py:NAME."
            ) from None
        terms[name] = term
    weights = numbers_in(settings.weight)
    if fixed := [name for name in weights if name in (OUTCOME, GUARD, KL) or name.endswith("_bonus")]:
        raise InputError(f"--weight {fixed[0]}: the outcome's is fixed, and --kl and --bonus give their own.")
    reject_unknown(weights, [*WEIGHTS, *terms], "--weight: ", "term")
    return Rewards(WEIGHTS | weights, terms, numbers_in(settings.bonus), frozenset(settings.without_guard))


def check_bonuses(rewards: Rewards, harness: Harness) -> None:
    for name, new in harness.renames:
        if new in rewards.bonuses:
            raise InputError(f"--bonus {new}: a bonus goes by the tool's own name. Write {name}.")
    reject_unknown(rewards.bonuses, [spec.name for spec in harness.specs], "--bonus: ", "tool")
