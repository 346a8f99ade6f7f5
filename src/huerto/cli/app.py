"""The list of commands. Each is imported when it is chosen, so that `--help` is quick."""

from cyclopts import App, Parameter

_COMMANDS = {
    "train": "Warm a model up, train it with RL, and report how much better it got on held-out tasks.",
    "agent": "Work on a repository and show the diff. Writes to it only on a yes, or with --apply.",
    "eval": "Measure a policy on tasks, in its harness.",
    "compare": "Is B better than A? Paired by task, with a 95% interval.",
    "power": "How many tasks it takes to show an effect, at 5% and 80% power.",
    "tasks make": "Make proved tasks from repositories with tests, or from your own requests.",
    "tasks grade": "Run each task's own checks on each predicted patch.",
    "tasks check": "Audit tasks: references, flakiness, leaks, stock cheats and random edits.",
    "tasks import": "Read SWE-bench or SWE-smith rows, or Harbor folders.",
    "tasks export": "Write tasks as SWE-bench or SWE-smith rows, or as Harbor folders.",
    "env check": "Can this environment be trusted to train on? Exits with 1 if not.",
    "rig": "Reshape training tasks until a policy wins about half of its tries at each.",
    "design": "Have a model write new environments, and keep those that pass every check.",
    "skills": "Distil episodes into lessons for the prompt, and keep them if they help.",
    "serve": "Serve a model over OpenAI's and Anthropic's APIs. With --learn, learn from its use.",
    "watch": "Tell a gateway which of its edits stayed in this repository.",
    "rollback": "End a run's canary, or else go back to the checkpoint that was promoted before.",
    "forget": "Delete a user's recorded episodes. This does not untrain weights.",
    "lab": "Run a small controlled experiment: a reward hack, or what one change buys.",
    "export": "Write a run's promoted checkpoint as a folder that stock transformers loads.",
    "doctor": "Say what this machine offers: sandboxes, device and precision.",
}

app = App(
    name="huerto",
    help="Train coding agents with reinforcement learning, in the harness that they will work in.",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.meta.suppress_keyboard_interrupt = False
app.command(App(name="tasks", help="Make, audit and convert tasks, and grade patches for them."))
app.command(App(name="env", help="Work with environments that are not repositories."))
for words, summary in _COMMANDS.items():
    group, _, name = words.rpartition(" ")
    (app[group] if group else app).command(
        f"huerto.cli.commands:{words.replace(' ', '_')}", name=name, help=summary
    )
