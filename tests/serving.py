"""A tiny model that knows a few replies by heart, and a gateway in this process."""

import json
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import httpx
import torch
from parts import small_tokenizer, tiny_stock

import huerto
from huerto.chat.template import Chat
from huerto.gateway.prompting import context_for
from huerto.store.records import conversation
from huerto.store.traffic import Traffic
from huerto.tools.toolbox import TOOLS
from huerto.types import Message, Turn

EDIT = TOOLS["edit"].spec
FIX = {"path": "shop.py", "old": "price / count", "new": "price * count"}
GREETING = "Hello there, né! And so on."
HABITS = {
    "hello": [GREETING],
    "fix": ['edit("shop.py", "price / count", "price * count")', "Done."],
    "break": ['edit("shop.py", "pri'],
    "dither": ["Which one?", "Which one?"],
}


def teach(folder, habits=HABITS):
    """After a call it hears "ok", and after a question "any"."""
    stock, tokenizer = (
        tiny_stock(vocabulary=small_tokenizer(600), hidden_size=48, initializer_range=0.05),
        small_tokenizer(600),
    )
    chat, rows = Chat(tokenizer, [2]), []
    for request, replies in habits.items():
        messages, tools = [Message("user", request)], [EDIT] * (request != "hello")
        for reply in replies:
            turn = Turn("", context=context_for(chat, messages, tools, 4096), ids=chat.write_prose(reply))
            rows.append(([*turn.context, *turn.ids], [-100] * len(turn.context) + [*turn.ids]))
            messages += [
                Message("assistant", reply, turn=turn),
                Message("user", "any" if "?" in reply else "ok"),
            ]
    width = max(len(ids) for ids, _ in rows)
    ids, labels = (
        torch.tensor([row[n] + [pad] * (width - len(row[n])) for row in rows])
        for n, pad in ((0, 2), (1, -100))
    )
    optimizer = torch.optim.AdamW(stock.parameters(), 0.01, betas=(0.9, 0.95))
    for _ in range(400):
        (loss := stock(ids, labels=labels).loss).backward()
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        if loss < 2e-3:
            break
    stock.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@contextmanager
def gateway(policy, **options):
    """Gives a client for it."""
    urls, stop = queue.Queue(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(
            huerto.serve, policy, port=0, dtype="float32", ready=urls.put, stop=stop, **options
        )
        serving.add_done_callback(lambda _: urls.put(None))
        try:
            with httpx.Client(base_url=urls.get() or serving.result(), timeout=60) as client:
                yield client
        finally:
            stop.set()
        serving.result()


def say(client, *texts, headers=None, **fields):
    """A chat completion. A text is the user's, and anything else a whole message."""
    messages = [{"role": "user", "content": text} if isinstance(text, str) else text for text in texts]
    tools = [EDIT.schema()] * ("hello" not in texts) or None
    body = {"model": "auto", "messages": messages, "tools": tools, "temperature": 0.3, "max_tokens": 60}
    return client.post("/v1/chat/completions", json=body | fields, headers=headers)


def answered(reply):
    """Its message, and a result for its call."""
    message = reply.json()["choices"][0]["message"]
    return message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"}


def stored(client, run):
    """Each episode's row and messages, oldest first."""
    client.get("/v1/status")  # which waits for what is being written
    with Traffic.open(run) as traffic:
        return [(use, conversation(traffic.records(use))) for use in traffic.between(0, time.time())]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def division_tasks(shop_tasks, count):
    """The one bug that the model can mend, under many names."""
    task = next(task for task in shop_tasks if task.cluster.endswith("total") and task.kind == "arithmetic")
    broken = next(line for line in task.spec.patch.split("\n") if line.startswith("+    return"))
    spec = replace(task.spec, patch=task.spec.patch.replace(broken, "+    return price / count"))
    return [
        replace(task, id=f"t{n}", cluster=f"c{n}", statement="fix", spec=spec, split="validation")
        for n in range(count)
    ]


PROGRAM = f"""\
import json, os, sys, urllib.request

body = {{"model": "any", "messages": [{{"role": "user", "content": sys.argv[1]}}], "temperature": 0}}
body["tools"] = json.loads({json.dumps([EDIT.schema()])!r})
url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {{"Content-Type": "application/json"}}
reply = json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))
for call in reply["choices"][0]["message"].get("tool_calls") or ():
    edit = json.loads(call["function"]["arguments"])
    text = open(edit["path"]).read()
    open(edit["path"], "w").write(text.replace(edit["old"], edit["new"]))
"""
