"""From labelled states to classes and spans, and back."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax import Dialogue, Turn, UserError, score
from pin_jax.data.batching.pipeline import pack_batch
from pin_jax.data.batching.row_plan import RowPlan
from pin_jax.data.corpus import Corpus, training_corpus
from pin_jax.data.text.changes import changes
from pin_jax.data.text.rules import text_rules
from pin_jax.models.bert_dst.decoding import Decoder, SlotUpdate
from pin_jax.models.bert_dst.labels import ANY, CLEAR, SPAN, UNLABELLED, Label, Labeller
from pin_jax.models.bert_dst.phrases import text_assets
from pin_jax.models.transformer.tokenizer import Window
from tests.models.bert_dst.small import WINDOW, small_model

RULES = text_rules("plain")


def labels_of(*turns, repeated_values=False, misheard_values=False):
    return list(map(Labeller({}, RULES, repeated_values, misheard_values), changes([Dialogue(turns)], RULES)))


def corpus_of(dialogues):
    slots = sorted({slot for dialogue in dialogues for turn in dialogue.turns for slot in turn.state or ()})
    return Corpus({"train": dialogues}, tuple(slots), "plain", "")


def test_each_kind_of_change_has_its_class():
    first = {"tickets": "2", "time": "2:00 pm"}
    assert labels_of(
        Turn("2 seats at 2:00 PM", "", first),
        Turn("any day", "So 2:00 pm ?", first | {"day": "dontcare"}),
        Turn("yes", "The Rex ?", {"tickets": "2", "day": "dontcare", "place": "Rex", "film": "Up"}),
    ) == [
        {"tickets": Label(SPAN, 0, 0), "time": Label(SPAN, 3, 6)},
        {"day": Label(ANY)},
        {"time": Label(CLEAR), "place": Label(SPAN, 1, 1)}
        | dict.fromkeys(("film", "day"), Label(UNLABELLED)),
    ]


def test_a_value_that_the_system_repeats_is_a_span_on_request():
    turns = Turn("thai", "", {"food": "thai"}), Turn("yes", "You said thai", {"food": "thai"})
    assert labels_of(*turns)[1] == {}
    assert labels_of(*turns, repeated_values=True)[1] == {"food": Label(SPAN, 2, 2)}


def test_a_misheard_value_stays_new_until_it_is_said():
    said = [("tie", ""), ("um", "Sorry?"), ("yes", "You said thai"), ("yes", "It is thai"), ("bye", "")]
    turns = [Turn(*texts, {"food": "thai"}) for texts in said]
    unsure, span = {"food": Label(UNLABELLED)}, {"food": Label(SPAN, 2, 2)}
    assert labels_of(*turns) == [unsure, {}, {}, {}, {}]
    assert labels_of(*turns, misheard_values=True) == [unsure, unsure, span, unsure, {}]


def test_paraphrases_are_learnt_and_common_words_are_not():
    said = {"a moderately priced one": "moderate", "a budget one": "cheap", "budget please": "cheap"}
    dialogues = 3 * [Dialogue((Turn(text, "", {"price": value}),)) for text, value in said.items()]
    dialogues += 3 * [Dialogue((Turn(text, "", {}),)) for text in ("a priced one please", "one please")]
    assert small_model(corpus_of(dialogues))[0].assets()["phrases"]["price"] == {
        "moderately": "moderate",
        "budget": "cheap",
        "moderate": "moderate",
        "cheap": "cheap",
    }


def test_rare_values_and_phrases_are_not_stored_unless_never_said():
    said = 3 * [("red", "red")] + 2 * [("jo@x.com", "jo@x.com"), ("the plum one", "P7"), ("jo's own", "red")]
    corpus = corpus_of([Dialogue((Turn(text, "", {"slot": value}),)) for text, value in said])
    assert small_model(corpus)[0].assets()["phrases"] == {"slot": {"red": "red", "p7": "P7"}}


def test_fine_tuning_spells_kept_slots_as_the_parent_did_and_new_ones_as_typed():
    parent = {"text": "multiwoz-clock", "slots": ["leave"], "phrases": {"leave": {}}, "lower_case": False}
    corpus = corpus_of([Dialogue((Turn("17:15 or 6 PM", "", {"leave": "17:15", "when": "6 PM"}),))])
    assets = text_assets(small_model(corpus)[1].model, corpus, parent)
    decoder = Decoder(
        corpus.slots, assets["phrases"], text_rules(assets["text"]), False, assets["lower_case"], {}
    )
    window, bounds = Window(np.zeros(4), np.array([-1, -1, 0, -1]), 2), np.zeros((4, 2, 2))
    outputs = {"classes": np.array(2 * [[-9, -9, 0, -9]]), "bounds": bounds}
    updates = decoder(Turn("7:30 PM"), False, window, outputs)
    assert {update.slot: update.value for update in updates} == {"leave": "19:30", "when": "7:30 PM"}


@pytest.mark.parametrize(
    ("label", "typed", "value"),
    [("XaY26", "xAy26", "xAy26"), ("red", "Red", "red"), ("None", "none", "None"), ("red", "None", None)],
)
def test_a_known_label_respells_a_word_but_not_a_code(label, typed, value):
    model, _ = small_model(corpus_of(3 * [Dialogue((Turn(label, "", {"slot": label}),))]))
    (state,) = states_from_labels(model, [Dialogue((Turn(typed, "", {"slot": typed.upper()}),))])[0]
    assert state.get("slot") == value


def test_training_says_how_many_values_have_no_span(caplog):
    dialogues = [Dialogue((Turn("red please", "", {"colour": "red", "size": "XL"}),))]
    with caplog.at_level(logging.INFO, "pin_jax"):
        small_model(corpus_of(dialogues))[0].training_examples(dialogues)
    assert "1 of 2 new values have no span" in caplog.text
    unsaid = [Dialogue((Turn("hello", "", {"size": "XL"}),))]
    with pytest.raises(UserError, match="--config=pin"):
        small_model(corpus_of(unsaid))[0].training_examples(unsaid)


@pytest.mark.parametrize(
    ("known_only", "keep", "expected"),
    [(False, 0.1, [(0.7 * 0.3 * 0.5, "C d")]), (False, 0.2, []), (True, 0.01, [(0.7 * 0.05 * 0.5, "Dee")])],
)
def test_a_span_lies_in_one_utterance_and_must_be_likelier_than_keeping(known_only, keep, expected):
    window = Window(np.zeros(7), np.array([-1, 0, 1, -1, 2, 3, -1]), 4)
    starts, ends = [0, 0.05, 0.6, 0, 0.3, 0.05, 0], [0, 0.4, 0.05, 0, 0.05, 0.5, 0]
    bounds, classes = np.log(np.array([[starts], [ends]]).T + 1e-9), np.log([[keep, 0.25, 0.7, 0.001]])
    decoder = Decoder(["slot"], {"slot": {"d": "Dee"}}, RULES, known_only, False, {})
    found = list(decoder(Turn("C d", "a b"), False, window, {"classes": classes, "bounds": bounds}))
    assert found == [SlotUpdate(pytest.approx(probability), "slot", value) for probability, value in expected]


def states_from_labels(model, dialogues):
    """What prediction makes of outputs that are sure of the training labels."""
    data, work = model.training_examples(dialogues), model.prediction_blocks(dialogues, 2)
    pieces = np.split(data.tokens.values[:, 0], data.tokens.offsets[1:-1])
    labels = {
        tuple(its_pieces): its_labels for its_pieces, its_labels in zip(pieces, data.labels, strict=True)
    }
    for capacity, shards in work.rounds:
        for members in shards:
            block, slots = work.pack(members, capacity), np.arange(len(model.slots))
            classes = np.full((capacity.examples, len(slots), 4), -50.0)
            bounds = np.full((block["pieces"].size, len(slots), 2), -50.0)
            for place, first in enumerate(block["firsts"][: len(members)]):
                kinds, starts, ends = labels[tuple(block["pieces"][block["places"] == place])].T
                classes[place, slots, np.maximum(kinds, 0)] = 0
                bounds[first + starts, slots, 0] = bounds[first + ends, slots, 1] = 0
            work.decode(members, {"classes": classes, "bounds": bounds})
    return work.states()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 150), st.integers(0, 150), st.booleans())
def test_a_value_anywhere_in_a_long_turn_comes_back_as_typed(before, after, by_system):
    filler = [str(number) for number in range(before + after)]
    text = " ".join([*filler[:before], "Jo.Bé@x.io", *filler[before:]])
    turn = Turn(*(("yes", text) if by_system else (text, "hello")), {"email": "Jo.Bé@x.io"})
    model, _ = small_model(corpus_of([Dialogue((Turn("a", "", {"email": "a"}),))]))
    assert model.training_examples([Dialogue((turn,))]).tokens.lengths.max() <= WINDOW
    assert states_from_labels(model, [Dialogue((turn,))]) == [[turn.state]]


@pytest.mark.parametrize(("said", "label", "new"), [("Thai", "thai", "cuban"), ("thai", "thai", "Cuban")])
def test_a_new_value_loses_its_capitals_only_if_the_labels_did(said, label, new):
    model, _ = small_model(corpus_of([Dialogue((Turn(said, "", {"food": label}),))]))
    assert states_from_labels(model, [Dialogue((Turn("Cuban", "", {"food": new}),))]) == [[{"food": new}]]


@pytest.mark.parametrize("source", ["sim-m/train.json", "sim-r/dev.json", "woz-2.0", "dstc2-clean.zip"])
def test_the_labels_of_each_corpus_give_back_its_states(shared, source):
    corpus = training_corpus(str(shared / "data" / source), prepare=False)
    model, _ = small_model(corpus)
    model._splitter.longest = 512
    dialogues = corpus.splits["train"][:100]
    states = [states_from_labels(model, [dialogue])[0] for dialogue in dialogues]
    assert score(dialogues, states).joint_accuracy > 0.9


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), *(st.integers(1, n) for n in (20, 4, 3, 3)))
def test_a_plan_packs_every_piece_once(lengths, batch_size, shards, microbatches, shapes):
    dialogues = [Dialogue((Turn("b " * length + "a", "", {"slot": "a"}),)) for length in lengths]
    data = small_model(corpus_of(dialogues))[0].training_examples(dialogues)
    sizes = {"shards": shards, "microbatches": microbatches, "shapes": shapes, "block_words": 256}
    epoch = RowPlan(data, seed=0, batch_size=batch_size, **sizes).epoch(1)
    assert sorted(np.concatenate(epoch.batches)) == list(range(len(lengths)))
    assert max(map(len, epoch.batches)) <= batch_size
    for step, batch in enumerate(epoch.batches):
        blocks = pack_batch(epoch, step, shards, range(shards)).blocks
        assert (blocks["places"] < blocks["firsts"].shape[-1]).sum() == data.tokens.lengths[batch].sum()
        assert (blocks["value_of"] == 0).sum() == (blocks["classes"] == SPAN).sum() == len(batch)
