"""The optimiser and its learning-rate schedule."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from ml_collections import ConfigDict

from pin_jax.models.interface import MATRICES, OTHERS, Model
from pin_jax.training.muon import muon

_MOST_EPOCHS = 150


def epochs_of(train: ConfigDict, steps_per_epoch: int) -> int:
    """`train.epochs` or, where that is unset, enough of them for a small corpus or a large batch to learn."""
    return train.epochs or max(
        train.least_epochs, min(math.ceil(train.least_steps / steps_per_epoch), _MOST_EPOCHS)
    )


class Schedule(NamedTuple):
    """The learning rate, which runs in straight lines between these steps."""

    steps: Any
    rates: Any

    @classmethod
    def of(cls, train: ConfigDict, steps_per_epoch: int) -> "Schedule":
        """Under `plateau` the loop lowers the rate, through `TrainState.rate_scale`."""
        steps = epochs_of(train, steps_per_epoch) * steps_per_epoch
        warmup = round(train.warmup * steps)
        shares = 1 / (warmup + 1), 1, {"linear": 0.01, "plateau": 1}[train.schedule]
        return cls(
            np.array([0, warmup, max(steps, warmup + 1)], np.float32),
            np.array([train.learning_rate * share for share in shares], np.float32),
        )

    def rate(self, step: jax.Array) -> jax.Array:
        return jnp.interp(step, self.steps, self.rates)


def make_optimizer(train: ConfigDict, model: Model, mesh: Mesh) -> optax.GradientTransformation:
    """Turns a gradient into the direction of an update, which the step multiplies by the rate."""
    decay, adam = optax.add_decayed_weights(train.weight_decay), optax.scale_by_adam(b2=0.98)
    by_group = optax.partition(
        {MATRICES: muon(model.dtype, mesh), OTHERS: adam},
        lambda params: jax.tree.map(
            lambda group: MATRICES if group == MATRICES else OTHERS, model.parameter_groups(params)
        ),
    )
    choices = {"adamw": [adam, decay], "muon": [by_group, decay], "adam": [decay, optax.scale_by_adam()]}
    return optax.chain(*choices[train.optimizer])
