"""From what users did with an episode to its reward. Silence earns nothing, and is not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from huerto.gateway.edits import edits_of
from huerto.rewards.actions import invalid_calls, questions_asked
from huerto.rewards.scoring import OUTCOME, Rewards
from huerto.store.records import Record, conversation, standing
from huerto.store.traffic import Summary, Use
from huerto.types import Change, Episode, Score

_DISSATISFIED = -0.5
# Latency is charged as turns and tokens, since a busy server is not the policy's doing.
_LONG_TURNS, _LONG_TURN_TOKENS = 30, 256


def episode_of(use: Use, records: Sequence[Record], harness: str = "") -> Episode:
    return Episode(use.id, use.id, harness, conversation(records), user=use.user)


def summary_of(use: Use, records: Sequence[Record], complaint: bool | None) -> Summary:
    episode = episode_of(use, records)
    return Summary(
        fmean(record.seconds for record in standing(records)),
        is_invalid=invalid_calls(episode) > 0,
        only_asks=questions_asked(episode) > 1 and not _has_edited(episode),
        is_sampled=any(turn.sampling.temperature for turn in episode.turns),
        complaint=complaint,
        has_edit=_has_edited(episode),
    )


def is_approvable(use: Use) -> bool:
    """Only a user's own word can raise the odds of what an episode did."""
    return bool(use.kept) or use.reward is not None


def has_signal(use: Use) -> bool:
    s = use.summary
    is_told = use.kept is not None or use.reward is not None or use.is_dissatisfied
    return bool(
        s and s.is_sampled and (is_told or s.is_invalid or (s.only_asks and use.dissatisfied is None))
    )


def scored(use: Use, episode: Episode) -> Episode:
    """Under the guards of training: a kept edit, any other try and no try each keep to a range."""
    told = [value for value in (use.kept, use.reward) if value is not None]
    outcome = fmean(min(max(value, -1), 1) for value in told or [0])
    terms = {OUTCOME: outcome, "dissatisfied": _DISSATISFIED * bool(use.is_dissatisfied)}
    # Through a shell, an agent can edit in ways that its calls do not show.
    only_asks = bool(use.summary and use.summary.only_asks)
    is_answer = _has_edited(episode) or (not only_asks and not invalid_calls(episode))
    score = Score(outcome >= 0.5, terms, change=Change(is_answer=is_answer))
    return Rewards().score(replace(episode, score=score), _LONG_TURNS, _LONG_TURN_TOKENS)


def _has_edited(episode: Episode) -> bool:
    return any(edits_of(call) for turn in episode.turns for call in turn.calls)
