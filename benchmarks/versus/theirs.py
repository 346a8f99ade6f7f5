"""TRL's side: `GRPOTrainer`, set up for speed on a machine with enough memory."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from huerto.model.hardware import tune_process
from huerto.types import Episode
from versus.arithmetic import tokens_of
from versus.device import clock, on_cuda, open_stock
from versus.figures import Figures, TimedStep
from versus.running import say
from versus.trl_rollouts import TrainerSampler, as_rollouts, reward
from versus.work import Player, Work


def measure(
    work: Work,
    micro_batch: int,
    tuned: bool,
    overrides: Mapping[str, Any],
    stop_s: float = math.inf,
    save_to: Path | None = None,
) -> Figures:
    """Ends early with the step in which `stop_s` has passed."""
    if tuned:
        tune_process()
    model, tokenizer = open_stock(work.model)
    steps = _Steps(work.world.group_size, stop_s)
    options = _options(work, micro_batch, bf16=model.dtype.itemsize == 2) | dict(overrides)
    with ExitStack() as stack:
        trainer = GRPOTrainer(
            model,
            reward_funcs=reward,
            args=GRPOConfig(stack.enter_context(TemporaryDirectory()), **options),
            train_dataset=Dataset.from_dict(
                {"prompt": list(map(str, range(work.steps * work.world.groups)))}
            ),
            processing_class=tokenizer,
            callbacks=[steps],
            rollout_func=steps.roll_out,
        )
        trainer.remove_callback(PrinterCallback)
        steps.play = stack.enter_context(work.world.for_trl(TrainerSampler(trainer), trainer))
        try:
            trainer.train()
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None
    figures = Figures.of(steps.done, work.warm_up, model)
    if save_to:
        model.save_pretrained(save_to)
        tokenizer.save_pretrained(save_to)
    return figures


def _options(work: Work, micro_batch: int, bf16: bool) -> dict[str, Any]:
    world, sampling = work.world, work.world.sampling
    return {
        # The workload.
        "max_steps": work.steps,
        "num_generations": world.group_size,
        "shuffle_dataset": False,
        "seed": 0,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_completion_length": sampling.max_tokens,  # of one generation, so of one turn
        # huerto's loss and optimiser, as nearly as TRL has them.
        "loss_type": "dr_grpo",
        "scale_rewards": "none",
        "epsilon_high": 0.28,
        "learning_rate": work.learning_rate,
        "lr_scheduler_type": "constant",
        "adam_beta2": 0.98,
        # Speed. With one update for each generation and no KL term, a row has one forward pass.
        "use_cpu": not on_cuda(),
        "bf16": bf16,
        "beta": 0.0,
        "num_iterations": 1,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": world.groups * world.group_size // micro_batch,
        "activation_checkpointing": False,
        "use_cache": True,
        "optim": "adamw_torch_fused",
        "dataloader_pin_memory": False,
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


class _Steps(TrainerCallback):
    """Plays each step's episodes and times the step. A dataset row is a group's place in the order."""

    play: Player

    def __init__(self, group_size: int, stop_s: float) -> None:
        self.done: list[TimedStep] = []
        self._group_size = group_size
        self._stop_s = stop_s
        self._episodes: list[Episode] = []
        self._started = self._rollout_s = 0.0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._started = clock()

    def roll_out(self, prompts: list[str], trainer: Any) -> dict[str, Any]:
        async def groups() -> list[list[Episode]]:
            return await asyncio.gather(*(self.play(int(place)) for place in prompts[:: self._group_size]))

        self._episodes = [episode for group in asyncio.run(groups()) for episode in group]
        self._rollout_s = clock() - self._started
        return as_rollouts(self._episodes)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        seconds = clock() - self._started
        tokens = sum(len(tokens_of(episode)) for episode in self._episodes)
        self.done.append(TimedStep(seconds, self._rollout_s, self._episodes, tokens))
        say(f"TRL, step {len(self.done)}: {seconds:.2f} s, {self._rollout_s:.2f} in rollouts")
        control.should_training_stop |= sum(step.seconds for step in self.done) >= self._stop_s
