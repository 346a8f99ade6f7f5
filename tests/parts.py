"""Real parts, made small: models, a repository and an endpoint."""

import asyncio
import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from huerto.model.network import Model
from huerto.settings import DEFAULT_MODEL
from huerto.types import Episode, Message, Sampling, Score

SHOP = '''\
def total(price, count):
    """Return the cost.

    More words.
    """
    return price * count


def change(paid, cost):
    return paid - cost


class Cart:
    def size(self, items):
        if not items:
            return 0
        return len(items)


def cheapest(prices):
    if not prices:
        return 0
    return min(prices)


def is_free(price):
    return price == 0
'''

SHOP_TESTS = """\
from shop import Cart, change, cheapest, is_free, total


def test_total():
    assert total(3, 4) == 12


def test_change():
    assert change(10, 3) == 7


def test_size():
    assert (Cart().size([]), Cart().size([1, 2])) == (0, 2)


def test_cheapest():
    assert (cheapest([]), cheapest([4, 2])) == (0, 2)


def test_is_free():
    assert (is_free(0), is_free(1)) == (True, False)
"""


def write_shop(folder, code=SHOP):
    folder.mkdir(exist_ok=True)
    (folder / "shop.py").write_text(code)
    (folder / "test_shop.py").write_text(SHOP_TESTS)
    return folder


@cache
def tokenizer():
    return AutoTokenizer.from_pretrained(DEFAULT_MODEL)


@cache
def small_tokenizer(size=4096):
    """The first merges of the real one. Its whole vocabulary would be most of a tiny model's work."""
    whole = tokenizer()
    parts = json.loads(whole.backend_tokenizer.to_str())
    kept = parts["model"]["vocab"] = {token: id for token, id in parts["model"]["vocab"].items() if id < size}
    parts["model"]["merges"] = [
        pair for pair in parts["model"]["merges"] if {*pair, "".join(pair)} <= kept.keys()
    ]
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(parts)),
        chat_template=whole.chat_template,
        **whole.special_tokens_map,
    )


@cache
def byte_tokenizer():
    """Needs no download."""
    symbols = ["<pad>", "<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate(symbols)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="</s>")


def tiny_stock(kind="llama", vocabulary=None, **options):
    """The same random weights on every call."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 8}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 4096}
    sizes |= {"vocab_size": len(vocabulary or tokenizer()), "initializer_range": 0.2}
    ends = {"eos_token_id": 2, "pad_token_id": 2, "bos_token_id": 1, "tie_word_embeddings": False}
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes | ends | options)).eval()


def tiny_model(kind="llama", vocabulary=None, **options):
    return Model(tiny_stock(kind, vocabulary, **options), vocabulary or tokenizer())


def sample(engine, contexts, grammar=None, seed=0, **settings):
    async def all_at_once():
        samplings = (Sampling(seed=seed + n, **settings) for n in range(len(contexts)))
        return await asyncio.gather(*map(engine.sample, contexts, samplings, [grammar] * len(contexts)))

    return asyncio.run(all_at_once())


def stock_logprobs(stock, ids):
    """Of every token but the first."""
    ids = torch.tensor(ids, device=stock.device)
    return stock(ids[None, :-1]).logits[0].float().log_softmax(-1).gather(1, ids[1:, None])[:, 0]


@torch.no_grad()
def assert_stock(stock, turns, tolerance=1e-4):
    for turn in turns:
        ids, count = torch.tensor([turn.context + turn.ids], device=stock.device), len(turn.ids)
        logits = stock(ids, logits_to_keep=count + 1).logits[0, :-1].float()
        expected = logits.log_softmax(-1)[range(count), turn.ids].cpu()
        torch.testing.assert_close(torch.tensor(turn.logprobs), expected, atol=tolerance, rtol=0)


def stock_backward(stock, examples):
    """The gradient of the examples' loss, path by path."""
    for e in examples:
        policy, advantage, imitation = torch.tensor([e.policy_weights, e.advantages, e.imitation_weights])
        weights = (policy * advantage + imitation)[1:].to(stock.device)
        (-(weights * stock_logprobs(stock, e.ids)).sum()).backward()


def gradient(module):
    return torch.cat([p.grad.flatten().float() for p in module.parameters() if p.requires_grad])


def episode(id, turns, reward):
    score = Score.unscored("broken") if reward is None else Score(reward > 0, {"outcome": reward})
    return Episode(
        str(id), "group", "harness", tuple(Message("assistant", "", (), t) for t in turns), score=score
    )


def completion(*calls, text="", finish="stop"):
    """A chat completion that makes the (name, arguments) calls."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in calls]
    made = [{"id": f"id{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return 200, {"choices": [{"message": {"content": text, "tool_calls": made}, "finish_reason": finish}]}


@contextmanager
def endpoint(answer, headers=()):
    """Serves `answer(request) -> (status, body)` on loopback. Gives the policy's name and the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            sent = {"key": self.headers["Authorization"], "episode": self.headers["X-Episode-Id"]}
            requests.append(request | sent | {"path": self.path})
            status, body = answer(request)
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if isinstance(body, str) else "application/json"
            )
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1#some-model", requests
        finally:
            server.shutdown()


def in_turn(*completions):
    return lambda request: completions[sum(m["role"] == "assistant" for m in request["messages"])]


def streamed(*deltas, finish="stop"):
    """A completion as server-sent events."""
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    return 200, "".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices) + "data: [DONE]\n\n"
