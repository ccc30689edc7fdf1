"""The sharded step."""

import re

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.errors import UserError
from pin_jax.evaluation.predictor import Predictor
from pin_jax.training.compiling import compiled_ahead
from pin_jax.training.feed import Feed
from pin_jax.training.muon import muon, orthogonalised
from pin_jax.training.optimizer import Schedule
from pin_jax.training.step import initial_state, make_gradient, make_train_step
from tests.models.pin.small import EXTENSIONS, close, corpus, lively_params, mesh_of, small_model


def gradient_on(devices, microbatches):
    """Of six dialogues of unequal lengths, so that some of eight blocks are empty."""
    model, config = small_model()
    config.train.microbatches = microbatches
    mesh = mesh_of(devices)
    batch, _ = next(Feed(model, corpus().splits["train"][:6], config, mesh).batches(0, 1))
    assert batch.blocks["words"].shape[:2] == (devices, microbatches)
    return jax.device_get(jax.jit(make_gradient(model, mesh))(lively_params(model), batch, jax.random.key(0)))


@pytest.fixture(scope="module")
def on_one_device():
    return gradient_on(1, 1)


@pytest.mark.parametrize(("devices", "microbatches"), [(4, 1), (8, 1), (1, 4)])
def test_devices_and_accumulation_give_one_gradient(on_one_device, devices, microbatches):
    jax.tree.map(close, gradient_on(devices, microbatches), on_one_device)


def step_on(devices, platform="cpu", **settings):
    model, config = small_model(platform, **settings)
    config.train.warmup = 0.0
    mesh = mesh_of(devices)
    batch, _ = next(Feed(model, corpus().splits["train"], config, mesh).batches(0, 1))
    return model, make_train_step(model, config, mesh), initial_state(model, config, 10, mesh), batch


@pytest.fixture(scope="module")
def compiled():
    _, step, state, batch = step_on(4, precision="bfloat16", hidden_size=64, dropout=0.1, **EXTENSIONS)
    return step.lower(state, batch).compile(), state, batch


def test_devices_exchange_only_sums_and_their_shares_of_muons_work(compiled):
    step, state, _ = compiled
    text = step.as_text()
    exchanges = re.findall(r"= (.*?) (all-[\w-]+|collective-[\w-]+|reduce-scatter|send|recv)\(", text)
    assert {kind for _, kind in exchanges} == {"all-reduce", "all-gather"}
    assert all("/optimizer/" in line for line in text.splitlines() if " all-gather(" in line)
    exchanges = [exchange for exchange in exchanges if exchange[1] == "all-reduce"]
    assert text.partition("\nENTRY")[2].count(" all-reduce(") == len(exchanges), "one is inside a loop"
    shapes = [shape for result, _ in exchanges for shape in re.findall(r"\[([\d,]*)\]", result)]
    numbers = sum(np.prod([int(size) for size in shape.split(",") if size]) for shape in shapes)
    assert numbers == sum(array.size for array in jax.tree.leaves(state.params)) + 4


def test_bfloat16_learns_and_a_bad_gradient_reaches_no_weight(compiled):
    step, state, batch = compiled
    given, losses = state, []
    for _ in range(12):
        state, metrics = step(state, batch)
        losses.append(float(metrics["loss"]))
    assert losses[-1] < 0.8 * losses[0]
    assert jax.tree.leaves(given.params)[0].is_deleted(), "the state is donated"
    before = jax.tree.map(np.array, state.params)
    state, metrics = step(state, batch._replace(counts=batch.counts * np.nan))
    assert np.isnan(metrics["gradient_norm"])
    jax.tree.map(np.testing.assert_array_equal, state.params, before)
    for _ in range(2):
        state, metrics = step(state, batch)
    assert float(metrics["loss"]) < losses[-1], "it has not reached the optimiser either"


def test_a_step_that_was_compiled_ahead_is_not_traced_again():
    traced = []

    @jax.jit
    def step(state, batch):
        traced.append(batch.shape)
        return state + batch.sum(), {}

    state, batches = jax.numpy.zeros(()), [jax.numpy.ones(size) for size in (2, 3, 4)]
    with compiled_ahead(step, state, batches[:2]) as run:
        for batch in batches * 2:
            state, _ = run(state, batch)
    assert state == 18 and sorted(traced) == [(2,), (3,), (4,)]


def test_runs_that_differ_in_seed_and_schedule_share_one_program():
    def lowered(seed, steps, **train):
        (model, config), mesh = small_model(dropout=0.1, value_swap=0.5), mesh_of(1)
        config.update(seed=seed, train=train)
        feed, state = (
            Feed(model, corpus().splits["train"], config, mesh),
            initial_state(model, config, steps, mesh),
        )
        batch = feed.batch_of(feed.plan.epoch(0), 0)
        return feed.plan.buckets, make_train_step(model, config, mesh).lower(state, batch).as_text()

    assert lowered(0, 10) == lowered(7, 33, learning_rate=0.5, warmup=0.3, epochs=2, schedule="plateau")


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"warmup": 0.3}, [0.25, 0.5, 1, 1 - 0.99 * 2 / 7, 0.01, 0.01]),
        ({"warmup": 0.0}, [1, 0.901, 0.703, 0.505, 0.01, 0.01]),
        ({"warmup": 0.3, "schedule": "plateau"}, [0.25, 0.5, 1, 1, 1, 1]),
    ],
)
def test_the_rate_warms_up_and_then_falls_or_stays(settings, rates):
    _, config = small_model()
    config.train.update(learning_rate=1.0, epochs=2, **settings)
    np.testing.assert_allclose(Schedule.of(config.train, 5).rate(np.array([0, 1, 3, 5, 10, 11])), rates, 1e-5)


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def test_an_accelerator_trains_in_static_loops_that_index_nothing_per_word():
    _, step, state, batch = step_on(1, "tpu", precision="bfloat16", teacher_forcing=0.5, **EXTENSIONS)
    every = list(equations(step.trace(state, batch).jaxpr))
    # The choice by platform is a `cond` that lowering resolves.
    assert not [
        e for e in every if e.primitive.name in ("while", "cond") and "branches_platforms" not in e.params
    ]
    longest = batch.blocks["utterance_room"].longest
    word_loops = [e for e in every if e.primitive.name == "scan" and e.params["length"] == longest]
    assert len(word_loops) >= 4, "two layers, forwards and backwards"
    names = {e.primitive.name for loop in word_loops for e in equations(loop.params["jaxpr"])}
    assert "dot_general" in names and not [name for name in names if re.match("gather|scatter", name)]


def test_float32_asks_for_the_highest_precision_in_every_product():
    _, step, state, batch = step_on(1, "tpu", **EXTENSIONS)
    products = [e for e in equations(step.trace(state, batch).jaxpr) if e.primitive.name == "dot_general"]
    assert {e.params["precision"] for e in products} == {(jax.lax.Precision.HIGHEST,) * 2}


def test_a_very_long_dialogue_trains_alone_in_a_shape_of_its_own_or_is_refused():
    model, config = small_model()
    config.train.update(shapes=5, batch_size=4)
    short = corpus().splits["train"]

    def with_long(words):
        return [*short, Dialogue((Turn("so " * words, "", {}),) * 1000, id="long")]

    usual, top = Feed(model, with_long(1), config, mesh_of(1)).plan.buckets
    assert usual.capacity.longest[0] < 20 and top.capacity.examples == 1
    with pytest.raises(UserError, match="'long' is too long to train on"):
        model.training_examples(with_long(30))


def test_both_steps_lower_for_accelerators():
    model, step, state, batch = step_on(4, "tpu", precision="bfloat16", teacher_forcing=0.5, **EXTENSIONS)
    work = model.prediction_blocks(corpus().splits["dev"], 4)
    capacity, shards = work.rounds[0]
    blocks = jax.tree.map(lambda *arrays: np.stack(arrays), *(work.pack(each, capacity) for each in shards))
    predict = Predictor(model, mesh_of(4)).step
    for function, arguments in ((step, (state, batch)), (predict, (state.params, blocks))):
        exported = jax.export.export(function, platforms=["tpu", "cuda"])(*arguments)
        assert (exported.platforms, exported.nr_devices) == (("tpu", "cuda"), 4)


def test_muon_gives_each_matrix_its_own_direction_on_any_number_of_devices():
    rng = np.random.default_rng(0)
    grads = [rng.normal(size=shape).astype(np.float32) for shape in [(2, 2, 12, 4), (4, 6), (1, 12, 4)]]
    optimizer = muon("float32", mesh_of(4))
    directions, _ = jax.jit(optimizer.update)(grads, optimizer.init(grads))
    for direction, grad in zip(directions, grads, strict=True):
        each = [orthogonalised(matrix, "float32") for matrix in grad.reshape(-1, *grad.shape[-2:])]
        close(direction, np.reshape(each, grad.shape))


@pytest.mark.parametrize("shape", [(48, 16), (16, 48)])
def test_muon_evens_out_singular_values_and_keeps_directions(shape):
    matrices = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    result = np.array(orthogonalised((left * np.geomspace(1, 0.05, 16)) @ right, "float32"))
    values = np.diagonal(left.mT @ result @ right.mT, axis1=-2, axis2=-1)
    np.testing.assert_allclose((left * values[..., None, :]) @ right, result, atol=1e-4)
    assert values.max() < 2 * values.min()
    assert not np.array(orthogonalised(np.zeros(shape, np.float32), "float32")).any()
