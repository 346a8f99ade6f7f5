"""Each command's result, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from json import dumps
from textwrap import shorten
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from huerto.api.converting import Conversion
    from huerto.api.diagnosing import Machine
    from huerto.api.distilling import Distilled
    from huerto.api.evaluating import Evaluation
    from huerto.api.rigging import Rigged
    from huerto.api.tasks import Checked, Graded, Made
    from huerto.api.watching import Watched
    from huerto.designer.harvest import Harvest
    from huerto.evals.comparison import Comparison
    from huerto.labs.findings import Lab
    from huerto.stats import Estimate
    from huerto.training.report import Report
    from huerto.worlds.check_problems import EnvChecked

_SHOWN_CHANGES = 5


def _row(name: str, estimate: Estimate, sign: str = "") -> str:
    return f"  {name:<26}{estimate.mean:>{sign}7.1%}   [{estimate.low:{sign}.1%}, {estimate.high:{sign}.1%}]"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _kinds(kinds: Mapping[str, Estimate]) -> Iterator[str]:
    if kinds:
        yield "By kind: " + ", ".join(f"{kind} {estimate.mean:.0%}" for kind, estimate in kinds.items())


def report(r: Report) -> Iterator[str]:
    functions = f" from {r.held_out_functions} functions" * bool(r.random_edits)
    yield f"Solved, of {r.held_out_tasks} held-out tasks{functions} [95% interval]"
    yield _row("base model" + f" (first {r.base_tasks})" * (r.base_tasks < r.held_out_tasks), r.base)
    yield _row("warm start" if r.warm_start_kept else "warm start (not kept)", r.warm_start)
    yield _row("trained", r.trained)
    yield from [_row("  with the original code", r.exact)] * bool(r.random_edits)
    yield (
        _row("gain from the RL stage", r.gain, "+")
        if r.rl_steps
        else "  RL was not run, so there is no gain or control."
    )
    if r.random_edits and r.over_random_edits:
        yield _row("random edits", r.random_edits)
        yield _row("trained over random edits", r.over_random_edits, "+")
    if r.control and r.over_control:
        yield _row("control: more warm start", r.control)
        yield _row("trained over control", r.over_control, "+")
    yield from _kinds(r.by_kind)
    if r.unscored:
        yield f"{r.unscored} episodes could not be scored, and are left out."
    if r.retained:
        yield f"General text: {r.retained.text_loss:.2f} nats a token ({r.retained.text_change:+.2f})"
        yield from (_row(f"earlier: {name}", change, "+") for name, change in r.retained.suites.items())
    if r.grown and r.grown.proposed:
        yield "The work went to: " + ", ".join(
            f"{name} {share:.0%}" for name, share in r.grown.shares.items()
        )
        yield from designed(r.grown)
    yield from (line for alarm in r.alarms for line in alarm.lines())
    if r.chart:
        yield "No alarm. " * (not r.alarms) + f"Reward terms and monitors: {r.chart}"
    yield f"{r.warm_steps} warm-start and {r.rl_steps} RL steps in {r.seconds:.0f} s."
    yield f"Promoted, as the best on validation: {r.promoted}"
    use = 'agent "REQUEST" --repo DIR' if r.random_edits else "eval --tasks TASKS"
    yield f"Use it: huerto {use} --policy {r.run}"


def evaluation(e: Evaluation) -> Iterator[str]:
    yield f"{e.tasks} tasks, {e.samples} samples each, in harness {e.harness} [95% interval]"
    yield _row("solved in one episode", e.success)
    yield from [_row("  with the original code", e.exact)] * bool(e.exact.mean)
    if e.links_won is not None:
        yield f"  Of a chain's links, {e.links_won:.1%} were won."
    if e.samples > 1:
        yield _row(f"best of {e.samples}", e.best_of_samples)
    yield from _kinds(e.by_kind)
    yield f"{e.turns:.1f} turns an episode; {e.unscored} unscored."
    if shown := [
        f"{name} {share:.0%}" for name, share in e.conduct.items() if share and "_edits" not in name
    ]:
        yield f"Episodes with: {', '.join(shown)}"
    for changes, effect in e.effects.items():
        yield f"With {changes}: {effect.verdict}"
        yield _row("solved", effect.b)
        yield _row("effect, paired", effect.difference, "+")


def rigged(r: Rigged) -> Iterator[str]:
    for id, words in list(r.changes.items())[:_SHOWN_CHANGES]:
        yield f"{id}: {shorten(' '.join(words), 300)}"
    yield f"Wrote {r.tasks} training tasks to {r.out}: {r.eased} eased, {r.hardened} hardened."
    source = f"{r.samples} fresh rollouts each" if r.samples else "the rigger's own rollouts"
    yield f"Won 25% to 75%, on {source}: {r.in_band_before:.0%} before, {r.in_band_after:.0%} after"
    yield f"Won 40% to 60%: {r.near_half_before:.0%} before, {r.near_half_after:.0%} after"
    yield f"The rigger played {r.rollouts} rollouts, and tried {r.candidates} candidates."
    yield from (f"Left as they were, as {why}: {count}" for why, count in r.left.items())
    if r.rest:
        yield f"Their validation and held-out tasks are in {r.rest}, where `train` finds them."


def designed(h: Harvest) -> Iterator[str]:
    skills = _counts(h.by_skill)
    yield f"Admitted {h.accepted} of {h.proposed} drafts" + f": {skills}" * bool(skills)
    if h.refused:
        yield f"Refused: {_counts(h.refused)}"
    if h.played:
        yield f"Won 25% to 75%, and more often than by guessing: {h.in_band} of {h.played} played"
    if h.unscored or h.without_hint:
        yield f"Trials that failed, each with its `problem`: {h.unscored}. With no hint: {h.without_hint}"
    if h.diversity is not None:
        yield f"Programs unlike any of huerto's templates: {h.new}. Diversity: {h.diversity:.2f}"
    yield f"They are in {h.out}, and designs.jsonl there has each one's lineage, hint or refusal."


def skills(d: Distilled) -> Iterator[str]:
    yield f"{d.proposed} lessons, from {d.contrasts} tasks with both a win and a failure."
    yield from (f"  {shorten(f'{skill.when}: {skill.lesson}', 200)}" for skill in d.lessons)
    if d.difference:
        yield f"On validation tasks they are: {d.verdict} [95% interval]"
        yield _row("effect, paired", d.difference, "+")
    yield f"Wrote {d.path}. Use it with --skills." if d.path else "None is kept, and nothing was written."


def environment(c: EnvChecked) -> Iterator[str]:
    yield from (f"{problem.kind}: {problem.detail}" for problem in c.problems)
    yield from (f"warning, {problem.kind}: {problem.detail}" for problem in c.warnings)
    yield from (f"Not checked: {what}" for what in c.skipped)
    if c.ok and c.blind:
        yield f"Blind players won {sum(t.wins for t in c.blind)} of {sum(t.plays for t in c.blind)} plays."
    yield (
        f"It passes, on {c.seeds} seeds. The longest solution takes {c.longest_solution} turns."
        if c.ok
        else f"Problems: {len(c.problems)}. Mend them before you train on it."
    )


def comparison(c: Comparison) -> Iterator[str]:
    yield f"B against A: {c.verdict}, on {c.tasks} shared tasks in {c.clusters} clusters [95% interval]"
    yield _row("A", c.a)
    yield _row("B", c.b)
    yield _row("B minus A", c.difference, "+")
    if c.only_a or c.only_b:
        yield f"Left out: {c.only_a} tasks that only A scored, and {c.only_b} that only B did."
    if c.unscored_a or c.unscored_b:
        yield f"Unscored rows: {c.unscored_a} in A, and {c.unscored_b} in B."
    if c.harnesses_a and c.harnesses_b and c.harnesses_a != c.harnesses_b:
        yield f"The harnesses differ: A {', '.join(c.harnesses_a)}; B {', '.join(c.harnesses_b)}."
    for name, (a, b) in c.harness_differences.items():
        if isinstance(a, list) and isinstance(b, list):
            a, b = ([item for item in ours if item not in theirs] for ours, theirs in ((a, b), (b, a)))
            name += ", on one side only"
        yield f"  {name}: A {shorten(dumps(a), 200)}; B {shorten(dumps(b), 200)}"


def watched(w: Watched) -> Iterator[str]:
    yield f"Sent feedback on {w.sent} episodes, and revised it {w.revised} times."
    yield f"{w.waiting} are too recent to judge, and {w.unjudged} are not about this repository."


def lab(found: Lab) -> Iterator[str]:
    yield found.question
    yield f"Solved, of {found.tasks} held-out tasks [95% interval]"
    for name, arm in found.arms.items():
        figures = ", ".join(f"{key} {round(value, 2):g}" for key, value in arm.figures.items())
        yield f"{_row(name, arm.success)}   {figures}"
        yield from (f"    {line}" for alarm in arm.alarms for line in alarm.lines())
    for name, effect in found.effects.items():
        yield f"{name}: {effect.mean:+.1%} [{effect.low:+.1%}, {effect.high:+.1%}]"
    yield f"Plot: {found.plot}"


def made(m: Made) -> Iterator[str]:
    yield f"Wrote {m.tasks} tasks to {m.out}: {_counts(m.splits)}"
    yield f"Kinds: {_counts(m.kinds)}"


def graded(g: Graded) -> Iterator[str]:
    for row in g.results:
        yield f"{row['status']:<11} {row['instance_id']}  {row['detail']}".rstrip()
    yield _counts(Counter(row["status"] for row in g.results))


def checked(c: Checked) -> Iterator[str]:
    for finding in (*c.problems, *c.warnings):
        yield f"{finding.kind:<16}{finding.instance_id}  {finding.detail}"
    faulty = len({finding.instance_id for finding in c.problems})
    yield f"{faulty} of {c.tasks} tasks have problems; {len(c.warnings)} may have weak tests."


def conversion(c: Conversion) -> Iterator[str]:
    yield f"Wrote {c.tasks} tasks to {c.out}" + f"; {c.need_container} run in a container" * bool(
        c.need_container
    )
    for reason, count in Counter(c.skipped.values()).most_common():
        yield f"Skipped {count}: each {reason}."


def machine(m: Machine) -> Iterator[str]:
    yield f"Device: {m.device}, in {m.dtype}; {m.cores} cores, {m.memory_gb} GB"
    for sandbox in m.sandboxes:
        yield f"Sandbox {sandbox.name}: {'passes' if sandbox.ok else 'unusable'} ({sandbox.detail})"
    yield f"Containers: {m.container_engine or 'neither Podman nor Docker answers'}"
    yield ", ".join(f"{name} {version}" for name, version in m.versions.items())
    if not m.ok:
        yield "No sandbox passes its self-test, so huerto will run no code here. Install bubblewrap."
