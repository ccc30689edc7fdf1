"""One update: a pure function of the state and a batch, jitted and sharded over the mesh."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from ml_collections import ConfigDict

from pin_jax.models.interface import FROZEN, PRETRAINED, Model, Params
from pin_jax.runtime.mesh import compiler_options
from pin_jax.training.optimizer import Schedule, make_optimizer

Metrics = dict[str, jax.Array]


class TrainState(NamedTuple):
    """What an update reads and changes. Every array is replicated.

    The seed and the schedule are here, and not constants of the step, so that runs which differ only in
    them share a compiled program.
    """

    step: Any
    params: Params
    optimizer: Any
    rate_scale: Any
    """Multiplies the schedule's rate."""
    seed: Any
    schedule: Schedule


class Batch(NamedTuple):
    """The examples of one update."""

    blocks: Any
    """Arrays that start with the axes [shard, microbatch]."""
    counts: Any
    """The denominators of the loss, over all blocks."""


def _trained(model: Model, params: Params) -> Params:
    """The weights with `None` for each frozen array, which then has no gradient and no moments."""
    groups = model.parameter_groups(params)
    return jax.tree.map(lambda array, group: None if group == FROZEN else array, params, groups)


def _with_frozen(trained: Params, params: Params) -> Params:
    return jax.tree.map(lambda old, new: old if new is None else new, params, trained)


def seeded_weights(model: Model, config: ConfigDict) -> Params:
    return jax.jit(model.init)(jax.random.key(config.seed))


def initial_state(
    model: Model, config: ConfigDict, steps_per_epoch: int, mesh: Mesh, params: Params = None
) -> TrainState:
    """The state before step 0, with these weights or random ones; `jax.eval_shape` of this costs nothing."""

    def make(params: Params, seed: jax.Array, schedule: Schedule) -> TrainState:
        params = params or seeded_weights(model, config)
        moments = make_optimizer(config.train, model, mesh).init(_trained(model, params))
        return TrainState(jnp.int32(0), params, moments, jnp.float32(1), seed, schedule)

    replicated = jax.jit(make, out_shardings=NamedSharding(mesh, P()))
    return replicated(params, np.uint32(config.seed), Schedule.of(config.train, steps_per_epoch))


def make_gradient(model: Model, mesh: Mesh) -> Callable[[Params, Batch, jax.Array], tuple[Params, Metrics]]:
    """The gradient and losses of a batch. The devices meet once, to add theirs up."""
    (axis,) = mesh.axis_names

    def on_shard(params: Params, batch: Batch, key: jax.Array) -> tuple[Params, Metrics]:
        blocks = jax.tree.map(lambda array: array[0], batch.blocks)
        microbatches = len(jax.tree.leaves(blocks)[0])

        def of_block(index: Any) -> tuple[Params, Metrics]:
            block = jax.tree.map(lambda array: array[index], blocks)
            block_key = jax.random.fold_in(key, 1 + index * mesh.size + lax.axis_index(axis))

            def loss(trained: Params) -> tuple[jax.Array, Metrics]:
                losses = model.loss(
                    _with_frozen(trained, params), block, batch.counts, jax.random.fold_in(key, 0), block_key
                )
                return losses["loss"], losses

            # This reaches the products that do not go through `matmul` too.
            with jax.default_matmul_precision("highest") if model.dtype == "float32" else nullcontext():
                return jax.grad(loss, has_aux=True)(_trained(model, params))

        if microbatches == 1:
            total = of_block(0)
        else:
            zeros = optax.tree.zeros_like(jax.eval_shape(of_block, 0))
            total = lax.fori_loop(0, microbatches, lambda i, sofar: optax.tree.add(sofar, of_block(i)), zeros)
        with jax.named_scope("gradient_sum"):
            return lax.psum(total, axis) if mesh.size > 1 else total

    # Unchecked, the parameters count as each shard's own. Otherwise their sum lands inside the
    # backward word loops, which shards leave at different times.
    return jax.shard_map(
        on_shard, mesh=mesh, in_specs=(P(), Batch(P(axis), P()), P()), out_specs=P(), check_vma=False
    )


def make_train_step(
    model: Model, config: ConfigDict, mesh: Mesh
) -> Callable[[TrainState, Batch], tuple[TrainState, Metrics]]:
    """The jitted step, which consumes the state that it is given.

    Its metrics are the model's losses, `gradient_norm` and `learning_rate`. Where the norm is not
    finite, the weights stay as they were, and the optimiser takes the gradient for zero.
    """
    gradient = make_gradient(model, mesh)
    optimizer = make_optimizer(config.train, model, mesh)

    def train_step(state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        grads, losses = gradient(state.params, batch, key)
        with jax.named_scope("optimizer"):
            norm = optax.tree.norm(grads)
            rate = state.schedule.rate(state.step) * state.rate_scale
            # A select on the results would copy the moments, which triples the update's time on a CPU.
            is_finite, scale = jnp.isfinite(norm), jnp.minimum(1, config.train.clip_norm / norm)
            clipped = jax.tree.map(lambda array: jnp.where(is_finite, scale * array, 0), grads)
            trained = _trained(model, state.params)
            direction, moments = optimizer.update(clipped, state.optimizer, trained)

            def updated(array: jax.Array, change: jax.Array, group: str) -> jax.Array:
                share = config.train.pretrained_rate if group == PRETRAINED else 1
                return array - share * rate * is_finite * change

            trained = jax.tree.map(updated, trained, direction, model.parameter_groups(trained))
            params = _with_frozen(trained, state.params)
        metrics = {**losses, "gradient_norm": norm, "learning_rate": rate}
        return state._replace(step=state.step + 1, params=params, optimizer=moments), metrics

    return jax.jit(
        train_step,
        donate_argnums=0,
        out_shardings=NamedSharding(mesh, P()),
        compiler_options=compiler_options(mesh),
    )
