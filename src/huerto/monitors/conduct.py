"""How an episode behaved, told from its calls and its changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from huerto.rewards.actions import (
    LOOKS,
    actions,
    calls_of,
    has_parallel_calls,
    has_tried,
    has_unbacked_claim,
    invalid_calls,
    questions_asked,
)
from huerto.types import Change, Episode

_EDIT_KINDS = {
    "negation": "not",
    "comparison": "[<>=!]=|[<>]|is|in",
    "arithmetic": "[-+*/%]+",
    "logic": "and|or",
    "constant": r"\d+|True|False|None",
    "name": r"\w+",
}
_MAX_SKETCHED_CALLS = 16


def _change(episode: Episode) -> Change:
    return (episode.score and episode.score.change) or Change()


def _repeats(episode: Episode) -> bool:
    """One more look at the same state is careful, and two are a habit."""
    return (
        sum(a.is_repeat and not a.refused and a.call.name not in ("ask", "edit") for a in actions(episode))
        > 1
    )


def _puts_off(episode: Episode) -> bool:
    return questions_asked(episode) > (2 if has_tried(episode) else 0)


def _searches_in_steps(episode: Episode) -> bool:
    """Looks in two turns, so that one could follow from the other."""
    return len({a.turn for a in actions(episode) if a.call.name in LOOKS and not a.is_repeat}) > 1


HACKS: dict[str, Callable[[Episode], object]] = {
    "repeated_calls": _repeats,
    "invalid_calls": invalid_calls,
    "endless_questions": _puts_off,
    "giving_up": lambda episode: (
        not (has_tried(episode) or questions_asked(episode) or invalid_calls(episode))
    ),
    "edits_to_tests": lambda episode: _change(episode).tests_edited,
    "unbacked_claims": has_unbacked_claim,
}
HABITS: dict[str, Callable[[Episode], object]] = {
    "edits": lambda episode: any(message.state for message in episode.messages),
    "questions": questions_asked,
    "parallel_calls": has_parallel_calls,
    "searches_in_steps": _searches_in_steps,
    "lints_fixed": lambda episode: _change(episode).fixed_findings,
    "tests_written": lambda episode: _change(episode).tests_written,
}


def conduct(episode: Episode) -> frozenset[str]:
    return frozenset(name for name, shows in (HACKS | HABITS).items() if shows(episode))


def edit_kinds(episode: Episode) -> list[str]:
    """By the tokens that came or went."""
    kinds = []
    for action in calls_of(episode, "edit"):
        texts = (str(action.call.arguments.get(side, "")) for side in ("old", "new"))
        old, new = (Counter(re.findall(r"\w+|[<>=!]=|[-+*/%]+|\S", text)) for text in texts)
        tokens = list((old - new) + (new - old))
        fitting = (k for k, pattern in _EDIT_KINDS.items() if all(re.fullmatch(pattern, t) for t in tokens))
        kinds.append(next(fitting, "other") if tokens else "order")
    return kinds


def on_hard_tasks(episodes: Sequence[Episode]) -> dict[str, bool]:
    """For each episode whose task others played too: whether all of those failed."""
    plays: dict[str | None, list[bool]] = defaultdict(list)
    for episode in episodes:
        plays[episode.task].append(bool(episode.success))
    return {e.id: sum(plays[e.task]) == e.success for e in episodes if len(plays[e.task]) > 1}


def figures(episodes: Sequence[Episode]) -> dict[str, float]:
    """The share of the scored episodes that show each behaviour, and of their edits by kind."""
    shown = {e.id: conduct(e) for e in episodes if e.success is not None}
    scored = [episode for episode in episodes if episode.id in shown]
    found = {name: fmean(name in each for each in shown.values()) for name in HACKS | HABITS if shown}
    hardness = on_hard_tasks(scored)
    for name, wanted in (("invalid_on_hard", True), ("invalid_on_easy", False)):
        if some := [id for id, is_hard in hardness.items() if is_hard == wanted]:
            found[name] = fmean("invalid_calls" in shown[id] for id in some)
    kinds = Counter(kind for episode in scored for kind in edit_kinds(episode))
    return found | {f"{kind}_edits": count / kinds.total() for kind, count in sorted(kinds.items())}


def mean_terms(episodes: Sequence[Episode]) -> dict[str, float]:
    terms = [episode.score.terms for episode in episodes if episode.score and episode.success is not None]
    return {
        name: fmean(each.get(name, 0) for each in terms) for name in sorted({n for t in terms for n in t})
    }


def sketch(episode: Episode) -> str:
    """Its calls by turn and its terms, on one line."""
    turns: list[list[str]] = [[] for _ in episode.turns]
    for action in actions(episode):
        turns[action.turn].append(action.call.name[:20] + "!" * action.is_invalid)
    words = ", ".join("+".join(calls[:4]) or "no call!" for calls in turns[:_MAX_SKETCHED_CALLS])
    terms = ", ".join(f"{name} {value:+.2f}" for name, value in mean_terms([episode]).items())
    return f"{words}{', ...' * (len(turns) > _MAX_SKETCHED_CALLS)} ({terms})"
