"""The training loop, for every architecture, device and number of processes.

The host synchronises with the device only once per validation, and to write a checkpoint.
"""

import copy
import math
import signal
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from typing import cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from fontid.inference.model import CHECKPOINT_FILE
from fontid.training.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from fontid.training.data.batches import Batch, BatchSource, Shard, compute_shard_count
from fontid.training.data.dataloader import DeviceBatches, get_default_worker_count, load_batches
from fontid.training.data.replay import replay_examples
from fontid.training.devices import (
    get_compute_dtype,
    reduce_across_processes,
    resolve_device,
    to_device,
)
from fontid.training.options import Run
from fontid.training.recipes.base import Recipe, StepOutput
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback

_CHECKPOINT_INTERVAL_SECONDS = 60
_MIN_VALIDATION_COUNT = 5  # In a run with a budget of steps.


def _create_step_batch(
    source: BatchSource, seed: str, reuse_count: int, shard_count: int, step: int
) -> Batch:
    """The batch depends only on the arguments, so a resumed run gets the same data."""
    return source(Random(f"{seed} {step}"), Shard(step // reuse_count % shard_count, shard_count))


def load_training_batches(
    recipe: Recipe, run: Run, device: torch.device, rank: int, first_step: int
) -> DeviceBatches:
    """Yield the batches of `recipe` on `device` for process `rank` of `run`, from `first_step`."""
    worker_count = get_default_worker_count(device) if run.workers is None else run.workers
    shard_count = compute_shard_count(recipe.rendered_face_count, worker_count)
    create_batch = partial(
        _create_step_batch, recipe.batch_source, f"{run.seed} {rank}", run.reuse, shard_count
    )
    batches = load_batches(create_batch, count(first_step, run.reuse), device, worker_count)
    return replay_examples(batches, run.reuse)


@contextmanager
def _defer_interrupts() -> Iterator[threading.Event]:
    """Yield an event that SIGINT and SIGTERM set, instead of interrupting a step."""
    interrupt = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, lambda *_: interrupt.set())
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread
    }
    try:
        yield interrupt
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def run_forward_pass(model: nn.Module, batch: Sequence[Tensor]) -> StepOutput:
    """Apply `model`, a recipe or its wrapper, to `batch` at the device's fastest precision."""
    device = batch[0].device
    dtype = get_compute_dtype(device)
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        loss, predictions, targets = model(*batch)
    return loss, predictions, targets


@torch.no_grad()
def validate_recipe(recipe: Recipe, batches: Iterable[Sequence[Tensor]]) -> StepOutput:
    """Return the mean loss of `recipe` on `batches`, and all predictions and targets, on device."""
    recipe.eval()
    outputs = [run_forward_pass(recipe, batch) for batch in batches]
    recipe.train()
    total_loss = torch.stack([loss * len(targets) for loss, _, targets in outputs]).sum()
    _, predictions, targets = zip(*outputs, strict=True)
    return total_loss / sum(map(len, targets)), torch.cat(predictions), torch.cat(targets)


def compile_recipe(recipe: Recipe, batch: Sequence[Tensor]) -> nn.Module:
    """Return `recipe` compiled for the shapes of `batch`, or `recipe` itself if that fails.

    Compilation is lazy, so a trial forward and backward pass forces it, and is then undone.
    """
    weights = copy.deepcopy(recipe.network.state_dict())
    try:
        compiled = cast(nn.Module, torch.compile(recipe, dynamic=False))
        loss = run_forward_pass(compiled, recipe.augment_batch(batch))[0]
        loss.backward()  # type: ignore[no-untyped-call]
    except Exception as error:  # The backends, and the compilers they run, raise arbitrary types.
        warnings.warn(f"torch.compile failed, so training is slower: {error}", stacklevel=2)
        return recipe
    finally:
        recipe.zero_grad()
        recipe.network.load_state_dict(weights)
    return compiled


def _wrap_distributed(model: nn.Module) -> DistributedDataParallel:
    # torch 2.13 deprecates `broadcast_buffers` for `forward_sync_buffers`, which 2.11 lacks.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return DistributedDataParallel(model, broadcast_buffers=False)


class _Trainer:
    """A recipe on its device, with its optimisers and the state that a checkpoint stores."""

    def __init__(self, recipe: Recipe, run: Run, checkpoint_path: Path) -> None:
        self.recipe, self.run, self.checkpoint_path = recipe, run, checkpoint_path
        self.device = resolve_device(run.device)
        recipe.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = recipe.create_optimisers()
        self._base_learning_rates = [
            group["lr"] for optimiser in self.optimisers for group in optimiser.param_groups
        ]
        self.state = load_checkpoint(checkpoint_path, recipe, self.optimisers)
        is_distributed = distributed.is_initialized()
        self.rank = distributed.get_rank() if is_distributed else 0
        process_count = distributed.get_world_size() if is_distributed else 1
        self._examples_per_step = recipe.batch_size * process_count
        self._validation_batches = [
            to_device(batch, self.device) for batch in recipe.generate_validation_batches()
        ]
        is_compiled = recipe.is_compilable and self.device.type == "cuda"
        model = compile_recipe(recipe, self._validation_batches[0]) if is_compiled else recipe
        self._model = _wrap_distributed(model) if is_distributed else model
        # The loss and the accuracy that have not yet been added to `state.running_sums`.
        self._device_sums = torch.zeros(2, device=self.device)

    def run_step(self, batch: Sequence[Tensor], progress: float) -> None:
        """Update the weights on `batch`. `progress` is the fraction of the budget that is spent."""
        recipe, state = self.recipe, self.state
        torch.manual_seed(hash((self.run.seed, self.rank, state.step)))
        loss, predictions, targets = run_forward_pass(self._model, recipe.augment_batch(batch))
        loss.backward()  # type: ignore[no-untyped-call]
        # A short run validates more often, but the schedule assumes the recipe's interval.
        validation_errors = [
            1 - row["validation_accuracy"]
            for row in state.metrics
            if row["step"] % recipe.validation_interval == 0
        ]
        factor = recipe.get_learning_rate_factor(progress, validation_errors)
        groups = (group for optimiser in self.optimisers for group in optimiser.param_groups)
        for group, base_learning_rate in zip(groups, self._base_learning_rates, strict=True):
            group["lr"] = base_learning_rate * factor * self.run.rate
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        recipe.finish_step()
        accuracy = (predictions == targets).float().mean()
        self._device_sums += torch.stack([loss.detach().float(), accuracy])
        state.running_sums[2] += 1
        state.step += 1
        state.example_count += self._examples_per_step

    def _fetch_scalars(self, *scalars: Tensor) -> list[float]:
        """Copy the device sums and `scalars` to the host in one synchronisation.

        The values are averaged over the processes, as the schedule may depend on them.
        """
        values = torch.stack([*self._device_sums, *scalars]).tolist()
        values = reduce_across_processes(values, mean=True)
        if not all(map(math.isfinite, values)):
            raise FontidError(
                f"Training diverged by step {self.state.step}; start again in a new directory, "
                "with a lower --rate or a larger --batch-size."
            )
        self._device_sums.zero_()
        self.state.running_sums[0] += values[0]
        self.state.running_sums[1] += values[1]
        return values[2:]

    def record_metrics(self) -> None:
        """Validate, and append a row to `state.metrics`."""
        loss, predictions, targets = validate_recipe(self.recipe, self._validation_batches)
        scores = self._fetch_scalars(loss.float(), (predictions == targets).float().mean())
        state = self.state
        *sums, step_count = state.running_sums
        means = [total / step_count if step_count else math.nan for total in sums]
        values = [state.elapsed_seconds, *means, *scores]
        names = ["seconds", "loss", "accuracy", "validation_loss", "validation_accuracy"]
        state.metrics.append(
            {"step": state.step}
            | {name: round(value, 5) for name, value in zip(names, values, strict=True)}
        )
        state.running_sums = [0, 0, 0]

    def write_checkpoint(self) -> None:
        """Write a checkpoint from rank 0. A diverged run raises, and keeps its previous one."""
        self._fetch_scalars()
        if self.rank == 0:
            save_checkpoint(self.checkpoint_path, self.recipe, self.optimisers, self.state)


def fit_recipe(
    recipe: Recipe, run: Run, directory: Path, on_progress: ProgressCallback
) -> TrainingState:
    """Train `recipe` until the budget of `run` is spent, from the checkpoint in `directory` if any.

    On SIGINT or SIGTERM it writes a checkpoint and then raises KeyboardInterrupt.
    """
    torch.backends.cudnn.benchmark = True
    trainer = _Trainer(recipe, run, directory / CHECKPOINT_FILE)
    state, last_save_seconds = trainer.state, trainer.state.elapsed_seconds
    max_steps = run.steps or (None if run.minutes else recipe.default_step_count)
    validation_interval = recipe.validation_interval
    if max_steps:
        validation_interval = min(validation_interval, max(1, max_steps // _MIN_VALIDATION_COUNT))
    batches = load_training_batches(recipe, run, trainer.device, trainer.rank, state.step)

    with _defer_interrupts() as interrupt, closing(batches):
        while True:
            step_start = time.perf_counter()
            progress = max(
                state.step / max_steps if max_steps else 0,
                state.elapsed_seconds / 60 / run.minutes if run.minutes else 0,
            )
            is_save_due = state.elapsed_seconds - last_save_seconds > _CHECKPOINT_INTERVAL_SECONDS
            # All processes must use the same learning rate, and save and stop at the same step.
            progress, must_stop, must_save = reduce_across_processes(
                [progress, interrupt.is_set(), is_save_due]
            )
            must_validate = progress >= 1 or (state.step and state.step % validation_interval == 0)
            if must_validate and not state.is_validated:
                trainer.record_metrics()
                must_save = must_save or len(state.metrics) == 1  # Detects a full disk early.
            if must_save or must_stop or progress >= 1:
                trainer.write_checkpoint()
                last_save_seconds = state.elapsed_seconds
            if trainer.rank == 0:
                total_steps = state.step / min(progress, 1) if state.step else max_steps or 0
                on_progress(state.step, total_steps, _format_status(state))
            if progress >= 1:
                return state
            if must_stop:
                raise KeyboardInterrupt

            wait_start = time.perf_counter()
            batch = next(batches)
            state.data_wait_seconds += time.perf_counter() - wait_start
            trainer.run_step(batch, progress)
            state.elapsed_seconds += time.perf_counter() - step_start


def _format_status(state: TrainingState) -> str:
    if not state.metrics:
        return "steps"
    row = state.metrics[-1]
    return f"steps (loss {row['loss']:.3f}, validation {row['validation_accuracy']:.1%})"
