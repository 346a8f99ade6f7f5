"""Trains the default model on tasks longer than its context, and counts those solved through summaries."""

import argparse
from pathlib import Path

import huerto
from huerto.api.sourcing import BUNDLED
from huerto.rewards.tries import advantages
from huerto.settings import DEFAULT_SUITE
from huerto.store.run import Run
from huerto.types import Episode


def length(episode: Episode) -> int:
    """The tokens that it would have held in one context, without its summaries or the tries that it undid."""
    turns, total, start = episode.turns, 0, 0
    for number, turn in enumerate(turns):
        if number + 1 == len(turns) or turns[number + 1].is_summary:
            total += 0 if turn.is_summary else len(turn.context + turn.ids) - start
        if number and turns[number - 1].is_summary:
            start = len(turn.context)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-summaries"))
    parser.add_argument("--context-tokens", type=int, default=560)
    parser.add_argument("--warm-steps", type=int, default=16)
    given = parser.parse_args()
    tasks = given.out.with_suffix(".jsonl")
    huerto.tasks_make(BUNDLED / DEFAULT_SUITE, kinds="several", count=200, out=tasks)
    report = huerto.train(
        **{"tasks": tasks, "out": given.out, "resume": True, "warm_steps": given.warm_steps, "rl_steps": 2},
        **{"context_tokens": given.context_tokens, "max_turn_tokens": 48, "max_turns": 20},
        **{"validation_tasks": 8, "held_out_tasks": 16, "group_size": 4, "tasks_per_step": 4},
    )
    with Run.open(given.out) as run:
        held_out, rollouts = list(run.episodes(f"{report.promoted}/held_out")), list(run.episodes("rl/0/"))
    for name, episodes in (("held-out episodes", held_out), ("RL rollouts", rollouts)):
        won = [e for e in episodes if e.success]
        through = [e for e in won if any(turn.is_summary for turn in e.turns)]
        longer = sorted(length(e) for e in through if length(e) > given.context_tokens)
        print(
            f"{len(episodes)} {name}: {len(won)} solved, {len(through)} through a summary; longer: {longer}"
        )
    gains = {}
    for group in {episode.group for episode in rollouts}:
        gains |= advantages([episode for episode in rollouts if episode.group == group])
    summaries = [(e, t, gains[e.id][n]) for e in rollouts for n, t in enumerate(e.turns) if t.is_summary]
    raised = sum(len(turn.ids) for episode, turn, gain in summaries if episode.success and gain > 0)
    print(
        f"RL raised {raised} summary tokens, and lowered {sum(len(t.ids) for _, t, g in summaries if g < 0)}"
    )
