"""Both kinds of kernel against outputs of the authors' code."""

import jax
import numpy as np
import pytest
from pin_jax.configs.pin_paper import get_config

from pin_jax.bench.weights import from_pytorch
from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.pin.model import Pin, slot_parts
from pin_jax.models.pin.vocabulary import EOS, PAD, SPECIAL_WORDS
from pin_jax.training.feed import Feed
from pin_jax.training.step import make_gradient
from tests.models.pin.small import close, mesh_of

TURNS = (2, 4, 6)


class Golden:
    def __init__(self, shared, platform, kernels="auto"):
        self.file = dict(np.load(shared / "golden" / "pin-pytorch.npz"))
        self.slots = self.file["slots"].tolist()
        self.words = [*SPECIAL_WORDS, *self.file["vocabulary"][len(SPECIAL_WORDS) :].tolist()]
        self.config = get_config()
        self.config.model.update(hidden_size=16, dropout=0.0, word_dropout=0.0, teacher_forcing=1.0)
        self.config.model.kernels = kernels
        assets = {"slots": self.slots, "text": "multiwoz", "vocabulary": self.words, "values": []}
        self.model = Pin(self.config.model, assets, platform)
        self.params = self.tree("weights/")
        self.dialogues = [
            Dialogue(tuple(self.turn(d, t) for t in range(turns)), normalised=True)
            for d, turns in enumerate(TURNS)
        ]
        self.mesh = mesh_of(1)
        self.feed = Feed(self.model, self.dialogues, self.config, self.mesh)
        self.batch, _ = next(self.feed.batches(0, 1))

    def tree(self, prefix):
        named = {
            k.removeprefix(prefix): v.astype(np.float32) for k, v in self.file.items() if k.startswith(prefix)
        }
        return from_pytorch(named, self.slots)

    def of(self, dialogue, turn, name):
        return self.file[f"dialogue{dialogue}/turn{turn}/{name}"]

    def text(self, ids):
        ids = [*ids, EOS]
        return " ".join(self.words[word] for word in ids[: ids.index(EOS)] if word != PAD)

    def turn(self, d, t):
        state = dict(zip(self.slots, map(self.text, self.of(d, t, "targets")), strict=True))
        return Turn(self.text(self.of(d, t, "user")), self.text(self.of(d, t, "system")), state)


@pytest.fixture(scope="module", params=[("cpu", "packed"), ("tpu", "plain")], ids=["packed", "plain"])
def golden(shared, request):
    """Each kind with the sizes of the devices that it is for."""
    with jax.default_matmul_precision("highest"):
        yield Golden(shared, *request.param)


def test_activations(golden):
    assert slot_parts(golden.slots)[0] == golden.file["slot_parts"].tolist()
    block = jax.tree.map(lambda array: array[0, 0], golden.batch.blocks)
    key = jax.random.key(0)
    result = jax.device_get(
        jax.jit(golden.model.apply, static_argnums=1)(golden.params, "forward", block, key, key)
    )
    expected_log_probs = []
    for row, d in enumerate(golden.feed.plan.epoch(0).batches[0]):
        real, by_user = result.memory.turn[row] < TURNS[d], result.memory.by_user[row]
        close(result.memory.vectors[row][real & ~by_user], golden.file[f"dialogue{d}/system_memory"])
        close(result.memory.vectors[row][real & by_user], golden.file[f"dialogue{d}/user_memory"])
        for t in range(TURNS[d]):
            np.testing.assert_array_equal(block["gates"][row, t], golden.of(d, t, "gate_labels"))
            close(result.gate_logits[row, t], golden.of(d, t, "gate_logits"))
            for probs, length in zip(
                golden.of(d, t, "target_log_probs"), golden.of(d, t, "target_lengths"), strict=True
            ):
                expected_log_probs.extend(probs[:length])
    close(result.target_log_probs[: len(expected_log_probs)], expected_log_probs)


def test_losses_and_every_gradient(golden):
    gradient = jax.jit(make_gradient(golden.model, golden.mesh))
    grads, losses = jax.device_get(gradient(golden.params, golden.batch, jax.random.key(0)))
    close(losses["value_loss"], golden.file["loss/value"])
    close(losses["gate_loss"], golden.file["loss/gate"])
    expected = golden.tree("gradients/")
    # PyTorch blocks the look-up gradient of PAD.
    for tree in (grads, expected):
        tree["embeddings"] = np.delete(tree["embeddings"], PAD, axis=1)
    jax.tree.map(close, grads, expected)


@pytest.mark.parametrize("opened", [False, True])
def test_greedy_output(golden, opened):
    """With the gates as they are, and with all of them open."""
    decoder = golden.params["decoder"]
    bias = decoder["gate_bias"] + np.float32([100 * opened, 0, 0])
    params = golden.params | {"decoder": decoder | {"gate_bias": bias}}
    states = Predictor(golden.model, golden.mesh).predict(params, golden.dialogues)
    for d, turns in enumerate(TURNS):
        for t in range(turns):
            gates = np.zeros(30, int) if opened else golden.of(d, t, "gate_logits").argmax(1)
            values = [
                (golden.text(ids), "dontcare", "")[gate]
                for ids, gate in zip(golden.of(d, t, "greedy"), gates, strict=True)
            ]
            assert states[d][t] == {
                s: v for s, v in zip(golden.slots, values, strict=True) if v not in ("", "none")
            }
    assert not opened or any(states[2])
