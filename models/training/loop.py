"""Epochs: the learning rate, stopping early, and resuming from a checkpoint."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from models.training.base import Course, Epoch, TrainingError

WARM_UP = 0.08  # share of the steps
MIN_PATIENCE = 4  # epochs without a better one; or a third of them, if that is more

Step = tuple[Tensor, float]  # a batch's loss, and its accuracy


def choose_device(course: Course) -> torch.device:
    wanted = course.backbones.runtimes.options.device
    if wanted != "cpu" and torch.cuda.is_available():
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    if wanted == "cuda":
        raise TrainingError("INKSEEK_DEVICE is cuda, but torch finds no CUDA device.")
    return torch.device("cpu")


def seed_torch(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


@dataclass
class Loop:
    course: Course
    learner: nn.Module  # all that changes, and nothing else
    optimiser: torch.optim.Optimizer
    epochs: int  # at most
    steps: int  # of an epoch
    history: list[Epoch] = field(default_factory=list)
    resumed_after: int = 0  # epochs
    _best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        """The best epoch so far, counted from 1."""
        return 1 + self.history.index(max(self.history, key=lambda each: each.merit))

    def run(
        self, epoch: Callable[[], Iterator[Step]], validate: Callable[[], tuple[float, ...]]
    ) -> None:
        """Leaves `learner` as it was at its best. Each epoch is seeded by its number, so an
        interruption changes nothing.
        """
        rates = [group["lr"] for group in self.optimiser.param_groups]
        # There may be no checkpoint, or the power may have failed as it was written.
        with suppress(OSError, SafetensorError):
            self._resume()
        while not self._is_over():
            seed_torch(self.course.seed, 1 + len(self.history))
            seen = []
            for step, (loss, accuracy) in enumerate(epoch(), len(self.history) * self.steps):
                for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * _pace((step + 0.5) / (self.epochs * self.steps))
                self.optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                self.optimiser.step()
                seen.append((loss.item(), accuracy))
                self.course.progress("training", step + 1, self.epochs * self.steps)
            with torch.no_grad():
                self._note(Epoch(*np.mean(seen, axis=0).tolist(), *validate()))
        self.learner.load_state_dict(self._best)
        self.course.progress("training", *[len(self.history) * self.steps] * 2)

    def summary(self) -> dict[str, int]:
        return {"epochs_allowed": self.epochs, "epochs": len(self.history), "epoch_kept": self.kept}

    def remarks(self) -> list[str]:
        resumed = [f"Resumed after epoch {self.resumed_after}."] if self.resumed_after else []
        stopped = f"Stopped early: epoch {self.kept} was the best of {len(self.history)}."
        return resumed + [stopped] * (len(self.history) < self.epochs)

    def _is_over(self) -> bool:
        done, patience = len(self.history), max(MIN_PATIENCE, self.epochs // 3)
        return done >= self.epochs or (done > 0 and done - self.kept >= patience)

    def _note(self, epoch: Epoch) -> None:
        if not math.isfinite(epoch.loss + epoch.validation_loss):
            raise TrainingError("The loss is no longer a number. Try another seed or activation.")
        self.history.append(epoch)
        state = self.learner.state_dict()
        if self.kept == len(self.history):
            self._best = {key: each.clone() for key, each in state.items()}
        parts = {"now": state, "best": self._best, **self.optimiser.state_dict()["state"]}
        tensors = {
            f"{part}/{key}": each.contiguous()
            for part, found in parts.items()
            for key, each in found.items()
        }
        draft = self._checkpoint.with_suffix(".partial")
        try:
            save_file(tensors, draft, {"history": json.dumps([*map(astuple, self.history)])})
        except SafetensorError as error:
            raise TrainingError(f"The checkpoint could not be written ({error}).") from error
        draft.replace(self._checkpoint)

    def _resume(self) -> None:
        with safe_open(self._checkpoint, "pt") as file:
            history = json.loads(file.metadata()["history"])
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in load_file(self._checkpoint).items():
            part, _, key = name.partition("/")
            parts.setdefault(part, {})[key] = tensor
        self.learner.load_state_dict(parts.pop("now"))
        self._best = parts.pop("best")
        # The optimiser needs its moments laid out in memory as their parameters are.
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        moments = {
            int(number): {
                key: torch.empty_like(parameters[int(number)]).copy_(each) if each.ndim else each
                for key, each in found.items()
            }
            for number, found in parts.items()
        }
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.history = [Epoch(*each) for each in history]
        self.resumed_after = len(self.history)

    @property
    def _checkpoint(self) -> Path:
        return self.course.scratch / "checkpoint.safetensors"


def _pace(share: float) -> float:
    """Of the full learning rate, after this share of the steps."""
    return min(share / WARM_UP, (1 + math.cos(math.pi * share)) / 2)
