"""The simulated team's own agent: it shows the model the failing function, and takes one edit.

It needs only the standard library, and knows nothing of huerto. As a program: agent.py TASK
"""

import json
import os
import re
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

_TEXT = {"type": "string"}
_EDIT = {
    "name": "edit",
    "description": "Replace old text with new.",
    "parameters": {
        "type": "object",
        "properties": {"path": _TEXT, "old": _TEXT, "new": _TEXT},
        "required": ["path", "old", "new"],
    },
}


def fix(task: str, files: dict[str, str], url: str, key: str, model: str = "auto") -> str:
    """Changes `files`, and returns the response's id."""
    names = "|".join(re.findall(r"\w+(?=\()", task))
    shown = (
        f"In {path}:\n{found[0]}"
        for path, text in sorted(files.items())
        for found in re.finditer(rf"^def ({names})\(.*(\n .*)+", text, re.MULTILINE)
    )
    messages = [
        {"role": "system", "content": "You fix bugs."},
        {"role": "user", "content": "\n".join([task.partition("\n")[2], *shown])},
    ]
    request = {"model": model, "messages": messages, "tools": [{"type": "function", "function": _EDIT}]}
    request |= {"tool_choice": "required", "parallel_tool_calls": False, "temperature": 1, "max_tokens": 96}
    place = urlsplit(url)
    connection = HTTPConnection(place.netloc)
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    connection.request("POST", f"{place.path}/chat/completions", json.dumps(request), headers)
    reply = json.load(connection.getresponse())
    connection.close()
    for call in reply["choices"][0]["message"].get("tool_calls") or ():
        edit = json.loads(call["function"]["arguments"])
        if edit["old"] and edit["path"] in files:
            files[edit["path"]] = files[edit["path"]].replace(edit["old"], edit["new"], 1)
    return reply["id"]


if __name__ == "__main__":
    files = {str(path): path.read_text() for path in Path().glob("*.py")}
    before = dict(files)
    fix(sys.argv[1], files, os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"])
    for path, text in files.items() - before.items():
        Path(path).write_text(text)
