"""Prefill, training and decoding beside what the machine allows, on a CPU or CUDA, over random ids.

A share is useful arithmetic a second over the best measured rate of a matrix product. Useful are the linear
layers for each distinct token, attention over its real prefix, and the logits that are needed.
"""

import argparse
import asyncio
import json
import subprocess
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch
from versus.arithmetic import TRAINING_PASSES, Tree, tokens_of
from versus.device import clock, device_name, on_cuda, open_model, open_stock
from versus.running import positive, report, run, say
from versus.scripted import Script, random_ids

from huerto.engine.engine import Engine
from huerto.errors import HuertoError
from huerto.learner.examples import imitate
from huerto.learner.learner import Learner
from huerto.model.hardware import tune_process
from huerto.model.network import Model
from huerto.settings import DEFAULT_MODEL
from huerto.types import Episode, Sampling, Turn

_BATCH = 32
_MATRIX_SHAPES = {
    "cpu": [(2048, 2048, 2048), (4096, 1024, 1024), (1024, 1024, 4096)],
    "cuda": [(8192, 8192, 8192), (4096, 4096, 4096), (16384, 2048, 6144)],
}
_MATRIX_SECONDS = 1
_USUAL = Script(4, 8, prompt_tokens=160, turns=1, turn_tokens=20, output_tokens=0)
_SMALL = replace(_USUAL, groups=1, group_size=2, prompt_tokens=32)
_SEEDS = count()  # no measurement meets the ids of another, which a cache would hold


@dataclass(frozen=True)
class Speed:
    tokens: int
    seconds: float
    flop: int = 0

    @property
    def tokens_per_s(self) -> float:
        return self.tokens / self.seconds


def main() -> None:
    flags = _flags()
    tune_process()
    speeds: dict[str, Speed] = {}

    def best(name: str, measure: Callable[[], Speed]) -> None:
        speeds[name] = max((measure() for _ in range(flags.repeats)), key=lambda speed: speed.tokens_per_s)
        say(f"{name}: {speeds[name].tokens_per_s:,.0f} tokens a second")

    stock, _ = open_stock(flags.model)
    flop_per_s = _matrix_rate(stock.device, stock.dtype)
    _generate(stock, 4, 2)
    best("decoding, stock generate", partial(_generate, stock, flags.prompt_tokens, flags.new_tokens))
    del stock

    model = open_model(flags.model)
    turn_tokens = max(flags.long_tokens // 16, 1)
    long = Script(1, 1, flags.long_tokens - turn_tokens, 1, turn_tokens, 0)
    engine = Engine(model)
    _decode(engine, model, 4, 2)
    best("decoding, huerto", partial(_decode, engine, model, flags.prompt_tokens, flags.new_tokens))
    best("prefill, usual tree", partial(_prefill, engine, model, _USUAL))
    best("prefill, long context", partial(_prefill, engine, model, long))
    engine.release()

    learner = Learner(model)
    update = partial(learner.update, learning_rate=1e-7)
    _train(update, model, _SMALL)
    best("training, usual tree, with the optimiser", partial(_train, update, model, _USUAL))
    best("training, usual tree, without it", partial(_train, learner.backward, model, _USUAL))
    best("training, long context, without it", partial(_train, learner.backward, model, long))
    if flags.llama_cpp:
        best("decoding, llama.cpp, without sampling", partial(_llama_cpp, flags))
    _report(flags, str(model.dtype).removeprefix("torch."), flop_per_s, speeds)


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, cuda = parser.add_argument, on_cuda()
    add("--model", default=DEFAULT_MODEL, help="a hub id, a model folder, or random-qwen3-1.7b")
    add("--long-tokens", type=positive, default=8000 if cuda else 4096, help="of context (%(default)s)")
    add("--prompt-tokens", type=positive, default=64, help="before decoding (64)")
    add("--new-tokens", type=positive, default=128 if cuda else 48, help="to decode (%(default)s)")
    add("--repeats", type=positive, default=3 if cuda else 1, help="the best one counts (%(default)s)")
    add("--llama-cpp", type=Path, metavar="DIR", help="the folder that holds llama-batched-bench")
    add("--gguf", type=Path, metavar="FILE", help="the same model, for llama.cpp")
    flags = parser.parse_args()
    if flags.long_tokens < 2:
        parser.error("--long-tokens is 1, and must be at least 2.")
    if (flags.llama_cpp is None) != (flags.gguf is None):
        parser.error("--llama-cpp and --gguf go together. Give both or neither.")
    for path in [flags.llama_cpp / "llama-batched-bench", flags.gguf] if flags.gguf else []:
        if not path.is_file():
            parser.error(f"There is no file {path}. Check --llama-cpp and --gguf.")
    return flags


def _matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP a second in the quickest product, by the default library or, on a CPU, by oneDNN."""
    rates = []
    for rows, inner, columns in _MATRIX_SHAPES[device.type]:
        left, right = (torch.randn(size, inner, device=device, dtype=dtype) for size in (rows, columns))
        operands = [(left, right)]
        if device.type == "cpu" and torch.backends.mkldnn.is_available():
            operands.append((left.to_mkldnn(), right.to_mkldnn()))
        for pair in operands:
            until = clock() + _MATRIX_SECONDS
            while (started := clock()) < until:
                for _ in range(products := 10 if device.type == "cuda" else 1):
                    torch.nn.functional.linear(*pair)
                rates.append(2 * rows * inner * columns * products / (clock() - started))
    return max(rates)


@dataclass(frozen=True)
class _Dice:
    """A sampler with no model."""

    vocab_size: int
    seat = nullcontext

    async def sample(self, context: Sequence[int], sampling: Sampling) -> Turn:
        ids = random_ids(sampling.seed, sampling.max_tokens, self.vocab_size)
        return Turn("", context=tuple(context), ids=ids)


def _episodes(model: Model, script: Script) -> list[Episode]:
    vocab_size = model.config.vocab_size
    groups = asyncio.run(script.play(_Dice(vocab_size), vocab_size, next(_SEEDS)))
    return [episode for group in groups for episode in group]


def _sample(engine: Engine, contexts: Sequence[Sequence[int]], max_tokens: int) -> tuple[list[Turn], float]:
    async def together() -> list[Turn]:
        samplings = (Sampling(max_tokens=max_tokens, seed=next(_SEEDS)) for _ in contexts)
        return await asyncio.gather(*map(engine.sample, contexts, samplings))

    started = clock()
    return asyncio.run(together()), clock() - started


def _prefill(engine: Engine, model: Model, script: Script) -> Speed:
    episodes = _episodes(model, script)
    _, seconds = _sample(engine, [tokens_of(episode) for episode in episodes], 1)
    tree = replace(Tree.of(episodes), logits=len(episodes))
    return Speed(tree.tokens, seconds, tree.forward_flop(model.config))


def _train(learn: Callable[[Any], object], model: Model, script: Script) -> Speed:
    episodes = _episodes(model, script)
    examples = [row for episode in episodes for row in imitate(episode.id, episode.turns, 1 / len(episodes))]
    tree, started = Tree.of(episodes), clock()
    learn(examples)
    return Speed(tree.tokens, clock() - started, TRAINING_PASSES * tree.forward_flop(model.config))


def _prompts(config: Any, tokens: int) -> list[tuple[int, ...]]:
    return [random_ids(next(_SEEDS), tokens, config.vocab_size) for _ in range(_BATCH)]


def _decode(engine: Engine, model: Model, prompt_tokens: int, new_tokens: int) -> Speed:
    """The prefill draws the first token. The clock covers those after it, which take a pass each."""
    firsts, _ = _sample(engine, _prompts(model.config, prompt_tokens), 1)
    turns, seconds = _sample(engine, [turn.context + turn.ids for turn in firsts], new_tokens)
    return Speed(sum(len(turn.ids) for turn in turns), seconds)


def _generate(stock: Any, prompt_tokens: int, new_tokens: int) -> Speed:
    """Timed and counted like `_decode`. No row ends early, since it would go on as mere padding."""
    ids = torch.tensor(_prompts(stock.config, prompt_tokens), device=stock.device)
    started: list[float] = []

    def start_clock(rows: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        if not started:
            started.append(clock())
        return rows.new_zeros(len(rows), dtype=torch.bool)

    rows = stock.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=1 + new_tokens, eos_token_id=None,
        do_sample=True, temperature=1.0, top_k=0, top_p=1.0, repetition_penalty=1.0,
        stopping_criteria=[start_clock],
    )  # fmt: skip
    return Speed(rows[:, prompt_tokens + 1 :].numel(), clock() - started[0])


def _llama_cpp(flags: argparse.Namespace) -> Speed:
    options = {
        "-m": flags.gguf,
        "-c": _BATCH * (flags.prompt_tokens + flags.new_tokens),
        "-npp": flags.prompt_tokens,
        "-ntg": flags.new_tokens,
        "-npl": _BATCH,
        "-t": torch.get_num_threads(),
        "--output-format": "jsonl",
    }
    command = [flags.llama_cpp / "llama-batched-bench", *(str(x) for pair in options.items() for x in pair)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    for line in done.stdout.splitlines():
        if '"t_tg"' in line:
            return Speed(_BATCH * flags.new_tokens, json.loads(line[line.index("{") :])["t_tg"])
    raise HuertoError(f"llama-batched-bench gave no figure. Its log ends so:\n{done.stderr[-1000:]}")


def _report(flags: argparse.Namespace, dtype: str, flop_per_s: float, speeds: dict[str, Speed]) -> None:
    rows = [["", "distinct tokens", "seconds", "tokens a second", "of the limit"]]
    figures = {}
    for name, speed in sorted(speeds.items()):
        share = speed.flop / speed.seconds / flop_per_s or None
        figures[name] = asdict(speed) | {"tokens_per_s": speed.tokens_per_s, "share": share}
        cells = [f"{speed.tokens:,}", f"{speed.seconds:.3f}", f"{speed.tokens_per_s:,.0f}"]
        rows.append([name, *cells, f"{share:.0%}" if share else ""])
    ratio = speeds["decoding, huerto"].tokens_per_s / speeds["decoding, stock generate"].tokens_per_s
    notes = [
        f"{flags.model} in {dtype} on {device_name()}, at {flop_per_s / 1e9:,.0f} GFLOPS in matrix products.",
        f"Decoding at batch {_BATCH} and temperature 1, after prefill: {ratio:.2f} times stock generate.",
    ]
    machine = {"device": device_name(), "dtype": dtype, "matrix_flop_per_s": flop_per_s}
    report(rows, notes, vars(flags) | machine | {"decoding_speedup": ratio, "speeds": figures})


if __name__ == "__main__":
    run(main)
