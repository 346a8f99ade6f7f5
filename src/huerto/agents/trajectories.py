"""Episodes as chat JSON Lines, in the message format of OpenAI's API."""

from collections.abc import Iterable, Iterator
from typing import Any

from huerto.agents.harness import Harness
from huerto.chat.wire import as_dicts
from huerto.tasks.wrappers import has_world
from huerto.types import Episode, Message, Task


def chat_rows(
    episodes: Iterable[Episode], harness: Harness, tasks: Iterable[Task]
) -> Iterator[dict[str, Any]]:
    """A row for each context: a summary ends one, and the next starts from it."""
    by_id: dict[str | None, Task] = {task.id: task for task in tasks}
    return (row for episode in episodes for row in _rows(episode, harness, by_id.get(episode.task)))


def _rows(episode: Episode, harness: Harness, task: Task | None) -> Iterator[dict[str, Any]]:
    parts: list[list[Message]] = [[]]
    for message in episode.messages:
        parts[-1].append(message)
        if message.turn and message.turn.is_summary:
            parts.append([episode.messages[0]])
    syntax = "native" if harness.agent else harness.syntax  # a program's calls are not in its text
    has_tools = syntax == "native" and not harness.agent and not (task and has_world(task))
    tools = {"tools": [spec.schema() for spec in harness.specs]} if has_tools else {}
    for number, part in enumerate(parts):
        if turns := [at for at, message in enumerate(part) if message.role == "assistant"]:
            yield {
                "messages": as_dicts(part[: turns[-1] + 1], syntax, json_arguments=True),
                **tools,
                **{"episode": episode.id, "part": number, "task": episode.task, "split": task and task.split},
                "success": episode.success,
                "reward": episode.reward,
                "harness": episode.harness,
            }
