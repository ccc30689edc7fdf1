"""BERT against `transformers`, and the checkpoints that are refused."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from pin_jax import Turn
from pin_jax.data.batching.plan import Capacity
from pin_jax.data.batching.row_plan import lay_out
from pin_jax.data.text.rules import text_rules
from pin_jax.models.bert_dst.features import pack
from pin_jax.models.bert_dst.pieces import Splitter
from pin_jax.models.transformer import checkpoint
from pin_jax.models.transformer.encoder import Bert, Shape
from pin_jax.models.transformer.tokenizer import Tokenizer, tokens_of
from tests.bench.test_bench import needs_torch
from tests.models.bert_dst.small import write_encoder
from tests.training.runs import ROOT, cli

PUBLISHED = os.environ.get("PIN_JAX_TEST_BERT", "sentence-transformers/all-MiniLM-L6-v2")
TURNS = [
    ("Which film would you like to see, and at what time?", "Amélie, at 6:15 p.m. in the Kinoplex"),
    ("Anything else?", "No, that's all: thanks! 谢谢"),
    ("", "Two tickets, please."),
    ("Hello", "Hi"),
]


def encoded(name):
    """The pieces, token vectors and pooled vectors of the turns, packed into two rows."""
    encoder = checkpoint.describe(name)
    splitter = Splitter(encoder, text_rules("plain"))
    tokens = tokens_of([next(splitter.windows(Turn(user, system), False)) for system, user in TURNS])
    rows, columns = lay_out(tokens.lengths, 2)
    block = pack(tokens, rows * 48 + columns, Capacity(len(TURNS), (2, 48), ()))
    inputs = [block[name] for name in ("pieces", "segments", "positions", "places", "firsts")]
    bert = Bert(Shape(**encoder["shape"]), "float32")
    params = checkpoint.with_weights(jax.eval_shape(bert.init, jax.random.key(0), *inputs)["params"], name)
    vectors, pooled = jax.jit(bert.apply)({"params": params}, *inputs)
    in_order = np.argsort(block["places"].ravel(), kind="stable")[: len(tokens.values)]
    return {"pieces": tokens.values[:, 0], "tokens": np.asarray(vectors)[in_order], "pooled": pooled}


@needs_torch
def test_packed_turns_match_transformers_by_name_and_from_its_own_folder(tmp_path):
    program = [sys.executable, "-m", "tests.models.bert_dst.reference_program"]
    subprocess.run([*program, PUBLISHED, tmp_path, json.dumps(TURNS)], cwd=ROOT, check=True)
    for source in (PUBLISHED, str(tmp_path)):
        for name, array in encoded(source).items():
            np.testing.assert_allclose(array, np.load(tmp_path / "outputs.npz")[name], rtol=0, atol=1e-4)


@needs_torch
def test_roberta_and_xlm_r_match_transformers(tmp_path):
    text, kinds = "Amélie, at 6:15 in the Kinoplex!", ("roberta", "xlm-roberta")
    program = [sys.executable, "-m", "tests.models.bert_dst.roberta_program"]
    subprocess.run([*program, tmp_path, text, *kinds], cwd=ROOT, check=True)
    for kind in kinds:
        folder = tmp_path / kind
        encoder, expected = checkpoint.describe(str(folder)), np.load(folder / "outputs.npz")
        (window,) = Tokenizer(encoder).windows([f" {word}" for word in text.split()], [], 64)
        pieces = window.pieces[None, :-1]
        np.testing.assert_array_equal(pieces, expected["pieces"])
        inputs = pieces, 1 + 0 * pieces, np.arange(pieces.size)[None], 0 * pieces, np.zeros(1, int)
        bert = Bert(Shape(**encoder["shape"]), "float32")
        shapes = jax.eval_shape(bert.init, jax.random.key(0), *inputs)["params"]
        shapes = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        vectors, _ = jax.jit(bert.apply)({"params": checkpoint.with_weights(shapes, str(folder))}, *inputs)
        np.testing.assert_allclose(vectors, expected["tokens"][0], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("lower_case", "piece"), [(True, "a"), (False, "A")])
def test_the_tokenizers_settings_decide_its_case(lower_case, piece, tmp_path):
    folder = write_encoder(tmp_path / "encoder", vocab_size=999)
    with (folder / "vocab.txt").open("a") as file:
        file.write("A\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lower_case}))
    encoder = checkpoint.describe(str(folder))
    (window,) = Tokenizer(encoder).windows([], ["A"], 16)
    assert encoder["pieces"][window.pieces[2]] == piece


def test_a_cased_vocabulary_keeps_capitals_and_accents(tmp_path):
    folder = write_encoder(tmp_path / "cased", vocab_size=999)
    with (folder / "vocab.txt").open("a", encoding="utf-8") as file:
        file.write("A\nCafé\n")
    encoder = checkpoint.describe(str(folder))
    (window,) = Splitter(encoder, text_rules("plain")).windows(Turn("A Cafe\u0301 a"), False)
    assert [encoder["pieces"][piece] for piece in window.pieces[2:-1]] == ["A", "Café", "a"]


def refusal(encoder, tmp_path, capsys):
    arguments = "--config=bert_dst", "--config.data.path=demo", f"--config.model.encoder={encoder}"
    assert cli("train", *arguments, f"--workdir={tmp_path / 'run'}") == 1
    assert not (tmp_path / "run").exists()
    return capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("config", "damage", "message"),
    [
        ({"model_type": "gpt2"}, None, "is not a BERT: its model type is gpt2; set model.encoder"),
        ({"position_embedding_type": "relative_key"}, None, "has relative positions"),
        ({"intermediate_size": 50}, None, "does not fit its config.json"),
        ({"num_attention_heads": 5}, None, "sizes that do not fit"),
        ({"vocab_size": 5}, None, "is not the vocabulary of this encoder"),
        ({}, lambda folder: (folder / "model.safetensors").unlink(), "has no model.safetensors"),
        ({}, lambda folder: (folder / "model.safetensors").write_text("cut"), "is damaged"),
        ({}, lambda folder: (folder / "config.json").write_text("[]"), "is damaged"),
    ],
)
def test_an_unusable_folder_gets_a_short_error(config, damage, message, tmp_path, capsys):
    folder = write_encoder(tmp_path / "encoder", **config)
    if damage:
        damage(folder)
    assert message in refusal(folder, tmp_path, capsys)


@pytest.mark.parametrize(
    ("name", "message"),
    [("./absent", "neither a folder nor"), ("nobody/absent", "cannot download config.json")],
)
def test_an_encoder_that_is_not_there_gets_a_short_error(name, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert message in refusal(name, tmp_path, capsys)
