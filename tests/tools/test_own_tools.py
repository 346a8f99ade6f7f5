"""A user's tools: typed functions, and a real MCP server."""

import shlex
import sys
from typing import Literal

import pytest
from parts import completion, endpoint, in_turn, sample, tiny_model, write_shop
from pydantic import BaseModel
from repos import EXAMPLES

import huerto
from huerto.agents.harness import Harness
from huerto.api.wiring import harness_for
from huerto.chat import calls as compact
from huerto.chat.grammar import turn_grammar
from huerto.policies.local import LocalPolicy
from huerto.settings import HarnessSettings
from huerto.tools.functions import tool_from
from huerto.types import Call, Offer

SERVER = '''
import os
from mcp.server import MCPServer

server = MCPServer("tickets")

@server.tool(name="get-ticket")
def ticket(number: int) -> str:
    """Show a ticket."""
    if number == 0:
        os._exit(1)
    return {7: "The change is wrong."}[number]

server.run()
'''


class Point(BaseModel):
    x: int


def move(desk: Point, steps: list[int], unit: Literal["m", "km"] = "m", copy: bool = False) -> dict:
    """Move a point."""
    return {"x": desk.x + sum(steps) // len(steps), "unit": unit}


def answers(tmp_path, *calls, **options):
    with endpoint(in_turn(completion(*calls), completion(("finish", {})))) as (policy, requests):
        huerto.agent("Go.", repo=write_shop(tmp_path / "shop"), policy=policy, **options)
    tools = {tool["function"]["name"]: tool["function"] for tool in requests[0]["tools"]}
    return tools, [message["content"] for message in requests[1]["messages"] if message["role"] == "tool"]


def test_a_function_is_described_checked_and_called(tmp_path):
    calls = [("move", {"desk": {"x": 1}, "steps": steps}) for steps in ([2], ["far"], [])]
    calls += [("edit", {"path": "big.py", "old": "", "new": "\n" * 99}), ("longest_files", {"count": 1})]
    tools, results = answers(
        tmp_path, *calls, functions=[move], tool=EXAMPLES / "tools.py", without_tool="ls"
    )
    schema = tools["move"]["parameters"]
    assert schema["required"] == ["desk", "steps"] and "Point" in schema["$defs"] and "ls" not in tools
    assert results[0] == '{"x":3,"unit":"m"}' and results[4] == '{"big.py":99}'
    assert "steps.0: Input should be a valid integer" in results[1] and "ZeroDivisionError" in results[2]


def test_an_mcp_servers_tools_are_called_and_its_death_is_not_the_agents_failure(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    mcp = shlex.join([sys.executable, str(tmp_path / "server.py")])
    tools, results = answers(tmp_path, ("get_ticket", {"number": 7}), ("get_ticket", {"number": 8}), mcp=mcp)
    assert tools["get_ticket"]["description"] == "Show a ticket."
    assert results[0] == "The change is wrong." and results[1].startswith("error:")
    with pytest.raises(huerto.HuertoError, match="The MCP server"):
        answers(tmp_path, ("get_ticket", {"number": 0}), mcp=mcp)
    with pytest.raises(huerto.InputError, match="does not answer as an MCP server"):
        answers(tmp_path, mcp="true")


def test_a_function_without_types_or_with_a_taken_name_is_refused(tmp_path):
    def untyped(a):
        """Does it."""

    def read(path: str) -> str:
        """Reads."""

    for function, message in ((untyped, "'a' has no type"), (read, "Two tools are named 'read'")):
        with pytest.raises(huerto.InputError, match=message):
            answers(tmp_path, functions=[function])


def test_typed_arguments_go_through_the_compact_syntax_and_its_mask():
    spec = tool_from(move).spec
    call = Call("move", {"desk": {"x": -1}, "steps": [1, 2], "copy": True})
    assert compact.parse(compact.render([call], [spec]), [spec]) == (call,)

    def count(n: int, loud: bool) -> None:
        """Counts."""

    policy, specs = LocalPolicy.of(tiny_model()), (tool_from(count).spec,)
    for turn in sample(policy.engine, [[1, 5]] * 4, turn_grammar(Offer(specs)), max_tokens=200):
        calls = policy.chat.read(turn.context, turn.ids, specs)[1]
        assert {tuple(map(type, call.arguments.values())) for call in calls} == {(int, bool)}


def test_a_policy_that_was_trained_with_a_tool_needs_it_again():
    tools = {"move": tool_from(move)}
    trained = harness_for(HarnessSettings(), None, "compact", tools)
    assert trained.fingerprint != Harness().fingerprint and "Move a point." in trained.system_prompt
    assert harness_for(HarnessSettings(), trained, "compact", tools) == trained
    with pytest.raises(huerto.InputError, match="trained with the tool 'move'"):
        harness_for(HarnessSettings(), trained, "compact", {})
