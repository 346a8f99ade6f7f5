"""TRL's side: `GRPOTrainer`, set up for speed on a CPU with enough memory."""

import asyncio
import time
from collections.abc import Mapping
from tempfile import TemporaryDirectory
from typing import Any

from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from huerto.agents.arena import Arena, together
from huerto.chat.template import Chat
from huerto.model.hardware import tune_process
from huerto.model.loading import load_stock
from huerto.types import Episode
from versus.figures import Figures, TimedStep, tokens_of
from versus.trl_rollouts import TrainerPolicy, as_rollouts, reward
from versus.workload import Workload


def measure(work: Workload, micro_batch: int, tuned: bool, overrides: Mapping[str, Any]) -> Figures:
    if tuned:
        tune_process()
    model, tokenizer = load_stock(str(work.checkpoint))
    with work.arena() as arena, TemporaryDirectory() as folder:
        steps = _Steps(work, arena)
        options = _options(work, micro_batch, bf16=model.dtype.itemsize == 2) | dict(overrides)
        trainer = GRPOTrainer(
            model,
            reward_funcs=reward,
            args=GRPOConfig(folder, **options),
            train_dataset=Dataset.from_dict({"prompt": list(steps.tasks)}),
            processing_class=tokenizer,
            callbacks=[steps],
            rollout_func=steps.roll_out,
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return Figures.of(steps.done, str(model.dtype))


def _options(work: Workload, micro_batch: int, bf16: bool) -> dict[str, Any]:
    return {
        # The workload.
        "max_steps": work.steps,
        "num_generations": work.group_size,
        "shuffle_dataset": False,
        "seed": work.seed,
        "temperature": work.harness.temperature,
        "top_p": work.harness.top_p,
        "max_completion_length": work.harness.max_turn_tokens,  # of one generation, so of one turn
        # huerto's loss and optimiser, as nearly as TRL has them.
        "loss_type": "dr_grpo",
        "scale_rewards": "none",
        "epsilon_high": 0.28,
        "learning_rate": work.learning_rate,
        "lr_scheduler_type": "constant",
        "adam_beta2": 0.98,
        # Speed. With one update for each generation and no KL term, a row has one forward pass.
        "use_cpu": True,
        "bf16": bf16,
        "beta": 0.0,
        "num_iterations": 1,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": work.tasks_per_step * work.group_size // micro_batch,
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
    """Plays each step's episodes and times the step. A dataset row is a task's place in the order."""

    def __init__(self, work: Workload, arena: Arena) -> None:
        self.tasks = {str(place): task for step in range(work.steps) for place, task in work.order.at(step)}
        self.done: list[TimedStep] = []
        self._work = work
        self._arena = arena
        self._episodes: list[Episode] = []
        self._started = self._rollout_s = 0.0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._started = time.perf_counter()

    def roll_out(self, prompts: list[str], trainer: Any) -> dict[str, Any]:
        work = self._work
        chat = Chat(trainer.processing_class, trainer.eos_token_ids, work.harness.syntax)
        policy = TrainerPolicy(trainer, chat)
        groups = together(
            self._arena.play(policy, self.tasks[place], work.group_size, f"rl/{work.seed}/{place}")
            for place in prompts[:: work.group_size]
        )
        self._episodes = [episode for group in asyncio.run(groups) for episode in group]
        self._rollout_s = time.perf_counter() - self._started
        return as_rollouts(self._episodes)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        seconds = time.perf_counter() - self._started
        tokens = sum(len(tokens_of(episode)) for episode in self._episodes)
        self.done.append(TimedStep(seconds, self._rollout_s, self._episodes, tokens))
