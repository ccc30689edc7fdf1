"""First weights from word vectors and from a trained model."""

import gzip
import logging
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from pin_jax import Dialogue, Tracker, Turn, UserError
from pin_jax.config import load_config
from pin_jax.data.corpus import Corpus
from pin_jax.data.word_vectors import starting_vectors
from pin_jax.models import fit_model
from pin_jax.storage.stored_model import StoredModel, export_model
from pin_jax.training import start
from tests.models.pin.small import EXTENSIONS, corpus, lively_params, small_model
from tests.training.runs import cli

VECTORS = "The 9 9\nthe 1 2\nat name@domain.com 7 7\nLondon 3 4\n"


def saved(folder, way):
    file = folder / f"vectors.{way}"
    if way == "zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("vectors.txt", VECTORS)
    else:
        windows = "\ufeff\n" + VECTORS.replace("\n", " \r\n").replace(" 1", "\t1")
        texts = {"vec": f"4 2\n{VECTORS}", "windows": windows}
        file.write_bytes(gzip.compress(VECTORS.encode()) if way == "gz" else texts.get(way, VECTORS).encode())
    return str(file)


@pytest.mark.parametrize("way", ["txt", "gz", "zip", "vec", "windows"])
def test_vectors_as_they_are_published(way, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        vectors = starting_vectors(["the", "at", "london", "zzz"], saved(tmp_path, way), "")
    assert vectors.tolist() == [[1, 2], [0, 0], [3, 4], [0, 0]]
    assert "2 of 4 words (50.0%)" in caplog.text


def test_a_word_is_the_mean_of_its_distinct_ngrams(tmp_path):
    file = tmp_path / "ngrams.txt"
    file.write_text("2gram-aa 1\n2gram-#BEGIN#a 2\n4gram-aaa#END# 6\n3gram-xyz 50\n")
    assert starting_vectors(["aaa", "the"], saved(tmp_path, "txt"), str(file)).tolist() == [
        [0, 0, 3],
        [1, 2, 0],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a 1 2\nthe 1\n", "line 2"), (b"the 1,5 2\n", "line 1"), (b"\xff\xfe", "not UTF-8"), (b"", "none of")],
)
def test_broken_vectors_are_explained(content, message, tmp_path):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(UserError, match=message):
        starting_vectors(["the"], str(tmp_path / "v"), "")


def test_vectors_fill_the_first_columns_of_the_embeddings(tmp_path):
    model, config = small_model(shared_embeddings=False)
    fresh = start.first_weights(model, config, None)["embeddings"]
    config.train.word_vectors = saved(tmp_path, "txt")
    embeddings = start.first_weights(model, config, None)["embeddings"]
    assert embeddings[:, model.assets()["vocabulary"].index("the"), :2].tolist() == [[1, 2], [1, 2]]
    np.testing.assert_array_equal(embeddings[..., 2:], fresh[..., 2:])


def test_the_papers_recipe_says_how_to_get_its_vectors(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli("train", "--config=pin_paper", "--workdir=run", "--config.data.path=demo") == 1
    error = capsys.readouterr().err
    assert "huggingface.co" in error and "do without" in error and not list(tmp_path.iterdir())


def test_fine_tuning_keeps_what_is_known_and_adds_what_is_new(tmp_path):
    old, old_config = small_model(**EXTENSIONS)
    old_params = lively_params(old)
    export_model(StoredModel(old, old_params, old_config, ""), tmp_path)
    config = load_config("pin", [f"--config.train.init_from={tmp_path}"])
    parent = start.load_parent(config)
    kept = old.slots[1]
    slots = ("colour", kept, old.slots[0].partition("-")[2])
    dialogues = [Dialogue((Turn("mauve", "", {"colour": "mauve"}),))] * 3
    new = fit_model(config.model, replace(corpus(), splits={"train": dialogues}, slots=slots), parent.model)
    params = start.first_weights(new, config, parent)

    words, old_words = new.assets()["vocabulary"], old.assets()["vocabulary"]
    assert new.slots == slots and set(words) == {*old_words, "mauve"}
    np.testing.assert_equal(
        params["embeddings"][:, list(map(words.index, old_words))], old_params["embeddings"]
    )
    np.testing.assert_equal(params["encoder"], old_params["encoder"])
    decoder, old_decoder = params["decoder"], old_params["decoder"]
    namesakes = [index for index, slot in enumerate(old.slots) if slot.endswith(f"-{slots[2]}")]
    inputs, old_inputs = (
        m.settings.membership @ d["slot_parts"] for m, d in ((new, decoder), (old, old_decoder))
    )
    for ours, theirs in ((inputs, old_inputs), (decoder["slot_vectors"], old_decoder["slot_vectors"])):
        np.testing.assert_allclose(ours[1:], [theirs[1], theirs[namesakes].mean(0)], atol=1e-5)
    assert decoder["deep_gate"]["slot_mixing"][1, 1] == old_decoder["deep_gate"]["slot_mixing"][1, 1]


def test_fine_tuning_keeps_the_bundled_models_reading_and_spelling():
    config = load_config("pin", ["--config.train.init_from=bundled"])
    parent = start.load_parent(config)
    state = {"train-leaveat": "10:30", "train-destination": "Ely", "hotel-area": "north", "order": "AB-12"}
    dialogues = [Dialogue((Turn("To Ely at 10:30, in the north. Order AB-12", "", state),))]
    slots = (*parent.model.slots, "order")
    model = fit_model(config.model, Corpus({"train": dialogues}, slots, "plain", ""), parent.model)
    tracker = Tracker(model, start.first_weights(model, config, parent))
    for text, expected in {
        "I need a train leaving after 17:15.": {"train-leaveat": "17:15"},
        "I need a train to Edinburgh, leaving after 5pm.": {
            "train-leaveat": "17:00",
            "train-destination": "Edinburgh",
        },
        "I'd like a Guesthouse in the center with free wifi.": {
            "hotel-type": "guest house",
            "hotel-area": "centre",
            "hotel-internet": "yes",
        },
    }.items():
        found = tracker.start().update(user=text)
        assert {slot: found.get(slot) for slot in expected} == expected
    assert "AB-12" not in model.values
