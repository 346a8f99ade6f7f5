"""The ways in which chat templates write tool calls, as response templates for transformers' parser.

The parser is lenient: it closes what is left open and skips what it does not know. So each of these also
reports how a call ended and keeps what did not parse, and a broken call can be told from a whole one.
"""

from typing import Any

Format = dict[str, Any]

_CHATML = ["<|im_start|>assistant\n"]
_MISTRAL = ["[/INST]", "[/TOOL_RESULTS]"]
_LLAMA = ["<|start_header_id|>assistant<|end_header_id|>\n\n"]

_JSON = {"content": "json", "content_args": {"allow_non_json": True}}

# One newline on each side of a value is the template's. Anything else between the parameters is taken for
# a parameter's name, which no tool has.
_PARAMETER = (
    r"<parameter=(?P<key>[^>]*)>\n?+(?P<value>(?:(?!<parameter=).)*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))"
    r"|(?P<key>\S.*)"
)


def _format(anchors: list[str], call: dict[str, Any], think: str = "<think>") -> Format:
    return {
        "start_anchor": anchors,
        "fields": {
            "thinking": {"open": think, "close": f"{think[0]}/{think[1:]}"},
            "calls": {**call, "repeats": True},
            "content": {"repeats": True, "join": "\n"},
        },
    }


# <tool_call>{"name": "read", "arguments": {"path": "a.py"}}</tool_call>
_TAGGED_JSON = {
    "open": "<tool_call>",
    "close_pattern": r"(?P<end></tool_call>|\Z)",
    **_JSON,
    "transform": {"call": "{content}", "end": "{end}"},
}

# <tool_call><function=read><parameter=path>a.py</parameter></function></tool_call>
_TAGGED_XML = {
    "open_pattern": r"<tool_call>\s*<function=(?P<name>[^<>\n]*)>|(?P<name>)(?:<tool_call>|<function=)",
    "close_pattern": r"(?P<end></function>\s*</tool_call>)|(?P<end>)(?:</tool_call>|\Z)",
    "content": "xml-inline",
    "content_args": {"tag_pattern": _PARAMETER, "merge_duplicates": True},
    "transform": {"call": {"name": "{name}", "arguments": "{content}"}, "end": "{end}"},
}

# {"name": "read", "parameters": {"path": "a.py"}}
_BARE_JSON = {
    "open_pattern": r"<\|python_tag\|>|\A\s*(?=\{)",
    "content": "json",
    "transform": {"call": {"name": "{content.name}", "arguments": "{content.parameters}"}},
}

# [TOOL_CALLS][{"name": "read", "arguments": {"path": "a.py"}, "id": "call00000"}]
_JSON_LIST = {"open": "[TOOL_CALLS]", **_JSON, "transform": {"list": "{content}"}}

# [TOOL_CALLS]read[ARGS]{"path": "a.py"}
_NAME_THEN_JSON = {
    "open_pattern": r"\[TOOL_CALLS\](?:(?P<name>[^\[]*)\[ARGS\]|(?P<name>))",
    "close_pattern": r"(?=\[TOOL_CALLS\])",
    **_JSON,
    "transform": {"call": {"name": "{name}", "arguments": "{content}"}},
}

FORMATS = (
    _format(_CHATML, _TAGGED_JSON),
    _format(_CHATML, _TAGGED_XML),
    _format(_LLAMA, _BARE_JSON),
    _format(_MISTRAL, _JSON_LIST, "[THINK]"),
    _format(_MISTRAL, _NAME_THEN_JSON, "[THINK]"),
)
