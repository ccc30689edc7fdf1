"""The fast path against its slow twin, in the settings that the golden file does not cover."""

import jax
import numpy as np
import pytest

from pin_jax.bench.sample import as_turns
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.pin.features import TokenizedDialogues
from pin_jax.models.pin.vocabulary import EOS
from pin_jax.training.feed import Feed
from pin_jax.training.step import make_gradient
from tests.models.pin.small import EXTENSIONS, corpus, lively_params, mesh_of, small_model
from tests.models.pin.twin import Twin

ABLATIONS = {"interactive": False, "distributed_copy": False}


@pytest.mark.parametrize(
    "settings", [EXTENSIONS, ABLATIONS | {"teacher_forcing": 0.5}], ids=["extensions", "ablations"]
)
def test_loss_and_gradient(settings):
    model, config = small_model(**settings)
    params, dialogues, mesh = lively_params(model), corpus().splits["dev"][:2], mesh_of(1)
    turns = as_turns(model, model.training_examples(dialogues), "cpu").dialogues
    assert any(
        word >= model.settings.words for d in turns for t in d for target in t.targets for word in target
    )
    batch, _ = next(Feed(model, dialogues, config, mesh).batches(0, 1))
    gradient = jax.jit(make_gradient(model, mesh))
    results = [jax.device_get(gradient(params, batch, jax.random.key(seed))) for seed in range(8)]
    by_loss = {float(losses["loss"]): grads for grads, losses in results}

    exact = jax.tree.map(np.float64, params)
    coins = (True, False) if "teacher_forcing" in settings else (True,)
    expected = {Twin(model, exact).loss(turns, coin): coin for coin in coins}
    np.testing.assert_allclose(sorted(by_loss), sorted(expected), rtol=1e-5)

    rng = np.random.default_rng(1)
    for loss, twin_loss in zip(sorted(by_loss), sorted(expected), strict=True):
        leaves, structure = jax.tree.flatten(exact)
        for index, grad in enumerate(jax.tree.leaves(by_loss[loss])):
            direction = rng.normal(size=grad.shape)
            moved = [leaf + 1e-20j * (direction if i == index else 0) for i, leaf in enumerate(leaves)]
            slope = Twin(model, structure.unflatten(moved)).loss(turns, expected[twin_loss]).imag / 1e-20
            assert abs((grad * direction).sum() - slope) <= 1e-3 * np.linalg.norm(grad), index


@pytest.mark.parametrize("settings", [EXTENSIONS, ABLATIONS], ids=["extensions", "ablations"])
def test_greedy_words_with_unknown_ones_copied(settings):
    model, _ = small_model(**settings)
    params, dialogues = lively_params(model), corpus().splits["dev"]
    work = model.prediction_blocks(dialogues, 1)
    ((capacity, (members,)),) = work.rounds
    block = jax.tree.map(lambda array: array[None], work.pack(members, capacity))
    outputs = jax.device_get(Predictor(model, mesh_of(1)).step(params, block))
    tokenized = TokenizedDialogues.of(dialogues, model.rules, model.copy_ids())
    twin, decoded = Twin(model, jax.tree.map(np.float64, params)), []
    for row, member in enumerate(members[:, None]):
        said = np.split(tokenized.words[member].values, tokenized.utterances[member].values.cumsum())
        for turn, (first, logits) in enumerate(twin.turns(zip(said[::2], said[1::2], strict=False))):
            np.testing.assert_array_equal(outputs["gates"][0, row, turn], logits[:, :3].argmax(1))
            for slot in np.flatnonzero(logits[:, :3].argmax(1) == 0):
                words = [*outputs["values"][0, row, turn, slot], EOS]
                assert words[: words.index(EOS)] == twin.greedy(slot, first[slot])
                decoded += words
    assert max(decoded) >= model.settings.words
