"""The device side, and its agreement between batches and conversations."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from pin_jax import Dialogue, Tracker, Turn
from pin_jax.data.batching.plan import Capacity
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.bert_dst.labels import SPAN
from pin_jax.training.feed import Feed
from pin_jax.training.step import initial_state, make_gradient, make_train_step
from tests.models.bert_dst.small import lively_params, small_model
from tests.models.pin.small import close, corpus, mesh_of


def gradient_on(devices, microbatches):
    model, config = small_model()
    config.train.update(microbatches=microbatches, batch_size=7)
    mesh = mesh_of(devices)
    batch, _ = next(Feed(model, corpus().splits["train"], config, mesh).batches(0, 1))
    result = jax.jit(make_gradient(model, mesh))(lively_params(model), batch, jax.random.key(0))
    return jax.device_get(result)


def test_packed_turns_give_the_gradient_of_turns_that_are_each_alone():
    jax.tree.map(close, gradient_on(1, 1), gradient_on(4, 2))


def block_of(model):
    data = model.training_examples(corpus().splits["train"])
    members = np.argsort(-data.counts[:, 2], kind="stable")[:4]
    return data.pack(members, Capacity(4, (2, 96), ())), data.counts[members].sum(0)


def test_each_slot_of_the_unshared_model_has_an_encoder_to_itself():
    model, _ = small_model(shared_encoder=False)
    params, (block, _), predict = lively_params(model), block_of(model), jax.jit(model.predict)
    # Copied, since JAX may still be reading the weights that change next.
    before = np.array(predict(params, block)["classes"])
    params["reader"]["bert"]["layers"]["inner"]["weight"][2] *= -1
    changed = np.abs(predict(params, block)["classes"] - before).max((0, 2)) > 0
    assert np.flatnonzero(changed).tolist() == [2]


def test_slot_value_dropout_hides_values_alone_and_afresh():
    (plain, _), (model, _) = small_model(), small_model(value_dropout=0.999, random_pieces=0.0)
    params, (block, counts) = lively_params(model), block_of(model)

    def loss(model, block, seed=0):
        return jax.jit(model.loss)(params, block, counts, None, jax.random.key(seed))["loss"].item()

    hidden = block | {"pieces": np.where(block["value_of"] >= 0, 1, block["pieces"])}
    assert loss(model, block) == pytest.approx(loss(plain, hidden), rel=1e-5)
    sometimes, _ = small_model(value_dropout=0.5)
    assert loss(sometimes, block, 0) != loss(sometimes, block, 1)


def test_earlier_utterances_are_read_but_hold_no_span():
    (plain, _), (model, _) = small_model(), small_model(earlier_utterances=2)
    short, long = (each.training_examples(corpus().splits["train"]) for each in (plain, model))
    added = long.tokens.lengths - short.tokens.lengths
    assert added[0] == 0 < added[1]
    for turn, more in enumerate(added):
        own, read = (data.tokens[np.array([turn])].values for data in (short, long))
        np.testing.assert_array_equal(read[1 + more :, [0, 1, 3, 4]], own[1:, [0, 1, 3, 4]])
        assert not read[: 1 + more, 3:].any()
    is_span = short.labels[..., :1] == SPAN
    np.testing.assert_array_equal(
        long.labels[..., 1:], short.labels[..., 1:] + is_span * added[:, None, None]
    )


@pytest.mark.parametrize("earlier", [0, 3])
def test_conversations_give_the_states_of_a_batch(caplog, earlier):
    model, _ = small_model(earlier_utterances=earlier)
    tracker = Tracker(model, lively_params(model))
    odd = Turn(""), Turn("Café [SEP] 5:30 🙂", "  "), Turn("\ud83d \x00"), Turn("to york , " * 700, "a" * 90)
    dialogues = [*corpus().splits["dev"], Dialogue(()), Dialogue(odd)]

    def follow(dialogue):
        conversation = tracker.start()
        states = [conversation.update(system=turn.system, user=turn.user) for turn in dialogue.turns]
        assert conversation.confidence.keys() == conversation.state.keys()
        return states

    with jax.log_compiles():
        followed = list(map(follow, dialogues))
    assert "Compiling" not in caplog.text
    assert followed == tracker.predict(dialogues)
    assert len({value for states in followed for state in states for value in state.values()}) > 10


def test_both_steps_lower_for_accelerators():
    (model, config), mesh = small_model(platform="tpu", precision="bfloat16", dropout=0.1), mesh_of(4)
    batch, _ = next(Feed(model, corpus().splits["train"], config, mesh).batches(0, 1))
    state, work = initial_state(model, config, 10, mesh), model.prediction_blocks(corpus().splits["dev"], 4)
    capacity, shards = work.rounds[0]
    blocks = jax.tree.map(lambda *arrays: np.stack(arrays), *(work.pack(each, capacity) for each in shards))
    for function, arguments in (
        (make_train_step(model, config, mesh), (state, batch)),
        (Predictor(model, mesh).step, (state.params, blocks)),
    ):
        assert jax.export.export(function, platforms=["tpu", "cuda"])(*arguments).nr_devices == 4


def test_recognised_speech_is_trained_on_in_place_of_the_transcript():
    (plain, _), (model, _) = small_model(), small_model(recognised_speech=True)
    first, second = (dialogue.turns[0] for dialogue in corpus().splits["train"][:2])
    misheard, heard = replace(first, asr=second.user), replace(first, user=second.user)

    def pieces(model, turn):
        return model.training_examples([Dialogue((turn,)), Dialogue((first,))]).tokens.values.tolist()

    assert pieces(model, misheard) == pieces(plain, heard) != pieces(plain, first) == pieces(plain, misheard)
