"""The host's side of a run's state, which a checkpoint holds beside the arrays."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from ml_collections import ConfigDict

_EPOCHS_BEFORE_HALVING = 2
_LOWEST_PLATEAU_RATE = 1e-4


@dataclass
class Window:
    """Sums over the steps since the last line of metrics."""

    sums: dict[str, float] = field(default_factory=dict)
    steps: int = 0
    skipped_steps: int = 0
    turns: int = 0
    start_seconds: float = 0.0


@dataclass
class Progress:
    step: int = 0
    turns: int = 0
    seconds: float = 0.0
    """Wall time, over every start of the run."""
    window: Window = field(default_factory=Window)
    skipped_in_a_row: int = 0
    best_step: int | None = None
    best_accuracy: float = -1.0
    """Negative until there is a dev score, which a run without a dev split never has."""
    epochs_without_gain: int = 0
    rate_scale: float = 1.0
    finished: bool = False
    log_bytes: int = 0
    """The length of `metrics.jsonl`, to which a resumed run cuts it back."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Progress":
        """The inverse of `dataclasses.asdict`."""
        return replace(cls(**stored), window=Window(**stored["window"]))

    def add_step(self, metrics: dict[str, float], turns: int) -> None:
        """Count a step. One with a non-finite gradient changed no weight, and stays out of the means."""
        self.step += 1
        self.turns += turns
        self.window.turns += turns
        if math.isfinite(metrics["gradient_norm"]):
            self.skipped_in_a_row = 0
            self.window.steps += 1
            self.window.sums = {
                name: self.window.sums.get(name, 0) + value for name, value in metrics.items()
            }
        else:
            self.skipped_in_a_row += 1
            self.window.skipped_steps += 1

    def close_window(self, steps_per_epoch: int) -> dict[str, Any]:
        """The line of metrics for the steps since the last one."""
        window, self.window = self.window, Window(start_seconds=self.seconds)
        return {
            "step": self.step,
            "epoch": round(self.step / steps_per_epoch, 4),
            "loss": None,
            **{name: total / window.steps for name, total in window.sums.items() if math.isfinite(total)},
            "skipped_steps": window.skipped_steps,
            "turns": self.turns,
            "turns_per_second": round(window.turns / max(self.seconds - window.start_seconds, 1e-9), 1),
            "seconds": round(self.seconds, 3),
        }

    def add_epoch(self, accuracy: float | None, train: ConfigDict, last_step: int) -> None:
        """Follow dev joint accuracy: the best step, the plateau schedule and early stopping."""
        if accuracy is None:
            # Without a dev split, the last checkpoint is the one to keep.
            self.best_step, self.finished = self.step, self.step == last_step
            return
        self.epochs_without_gain = 0 if accuracy > self.best_accuracy else self.epochs_without_gain + 1
        # Of two that tie, the later has learnt more; a small dev split often ties.
        if accuracy >= self.best_accuracy:
            self.best_step, self.best_accuracy = self.step, accuracy
        stale = self.epochs_without_gain
        if train.schedule == "plateau" and stale and stale % _EPOCHS_BEFORE_HALVING == 0:
            self.rate_scale = max(self.rate_scale / 2, min(1.0, _LOWEST_PLATEAU_RATE / train.learning_rate))
        self.finished = self.step == last_step or stale == train.patience
