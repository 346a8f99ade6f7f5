"""An agent on the OpenAI Agents SDK, which knows nothing of huerto. It mends the function that a test calls.

huerto train --model runs/first --agent "VENV/bin/python examples/agents_sdk.py {task}"
"""

import re
import sys
from pathlib import Path

from agents import Agent, ModelSettings, Runner, function_tool, set_tracing_disabled


@function_tool
def edit(path: str, old: str, new: str) -> str:
    """Replace old text with new."""
    text = Path(path).read_text()
    if not old or old not in text:
        return "error: the old text is not in the file"
    Path(path).write_text(text.replace(old, new, 1))
    return "ok"


def with_code(task: str) -> str:
    names = "|".join(re.findall(r"\w+(?=\()", task))
    shown = (
        f"In {path}:\n{found[0]}"
        for path in sorted(Path().glob("*.py"))
        for found in re.finditer(rf"^def ({names})\(.*(\n .*)+", path.read_text(), re.MULTILINE)
    )
    return "\n".join([task.partition("\n")[2], *shown])


set_tracing_disabled(True)
fixer = Agent(
    name="fixer",
    instructions="You fix bugs.",
    model="auto",
    tools=[edit],
    tool_use_behavior="stop_on_first_tool",
    model_settings=ModelSettings(tool_choice="required", parallel_tool_calls=False),
)
print(Runner.run_sync(fixer, with_code(sys.argv[1])).final_output)
