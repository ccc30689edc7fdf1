"""What is trained on, what is set aside, and what a model may be scored on."""

import logging
from types import SimpleNamespace

import pytest

from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.data import splits
from pin_jax.data.corpus import load_corpus, training_corpus
from pin_jax.data.dialogue import LISTED_NONE
from pin_jax.data.schema import Slot
from pin_jax.data.withholding import withheld
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import distinct, write_json, write_lines


def ids(dialogues):
    return [dialogue.id for dialogue in dialogues]


def trained(source, with_digests=True):
    """The corpus of a run, and as much of its model as choosing the dialogues to score needs."""
    divide = splits.training_splits if with_digests else splits.splits_by_position
    corpus = training_corpus(str(source), prepare=False, divide=divide)
    model = SimpleNamespace(slots=corpus.slots, values=frozenset(), for_dialogue=lambda dialogue: model)
    return corpus, SimpleNamespace(
        config=SimpleNamespace(data=SimpleNamespace(labels="state")),
        model=model,
        fingerprint=corpus.fingerprint,
        trained_on=splits.digests_of(corpus.splits["train"]) if with_digests else frozenset(),
    )


@pytest.mark.parametrize("with_digests", [True, False])
def test_a_tenth_is_set_aside_and_found_again_in_a_file_that_has_grown(tmp_path, caplog, with_digests):
    caplog.set_level(logging.INFO, "pin_jax")
    corpus, model = trained(write_lines(tmp_path / "calls.jsonl", distinct(100)), with_digests)
    train, dev = corpus.splits["train"], corpus.splits["dev"]
    assert (len(train), len(dev), len(set(ids(train + dev)))) == (90, 10, 100)
    assert "tenth (10 dialogues)" in caplog.text

    grown = write_lines(tmp_path / "test.jsonl", distinct(101))
    assert ids(labelled_dialogues(model, grown, None)) == [*ids(dev), "d100"]
    assert "scoring only the 11" in caplog.text
    assert labelled_dialogues(model, grown, "train") == train
    assert len(labelled_dialogues(model, write_lines(tmp_path / "b.jsonl", distinct(7, 200)), None)) == 7


def test_a_dialogue_is_known_under_another_id_spacing_and_label(tmp_path):
    _, model = trained(write_lines(tmp_path / "a.jsonl", distinct(20)))
    again = {"id": "new", "turns": [{"user": " ORDER 3 , please.", "state": {"order": "three"}}]}
    path = write_lines(tmp_path / "b.jsonl", [again, *distinct(40, 20)])
    assert ids(labelled_dialogues(model, path, None)) == [f"d{n}" for n in range(20, 60)]


def test_a_small_corpus_is_trained_on_whole(tmp_path):
    corpus, model = trained(path := write_lines(tmp_path / "a.jsonl", distinct(99)))
    assert (len(corpus.splits["train"]), corpus.splits["dev"]) == (99, [])
    with pytest.raises(UserError, match=r"nothing was set aside\. Give other dialogues"):
        labelled_dialogues(model, path, None)
    assert len(labelled_dialogues(model, path, "train")) == 99


def test_duplicates_stay_on_one_side(tmp_path):
    copies = [record | {"id": f"copy of {record['id']}"} for record in distinct(100)]
    corpus, _ = trained(write_lines(tmp_path / "a.jsonl", distinct(100) + copies))
    train, dev = ({d.turns[0].user for d in corpus.splits[s]} for s in ("train", "dev"))
    assert (len(train), len(dev), len(corpus.splits["dev"])) == (90, 10, 20)


def test_dev_holds_nothing_that_the_run_or_its_parent_trains_on(tmp_path):
    write_lines(tmp_path / "train.jsonl", distinct(150))
    parent = splits.digests_of(load_corpus(str(tmp_path)).splits["train"][:50])
    dev = splits.training_splits(load_corpus(str(tmp_path)).splits, parent)["dev"]
    assert len(dev) == 10
    assert parent.isdisjoint(splits.digests_of(dev))
    write_lines(tmp_path / "dev.jsonl", distinct(4, 148))
    assert ids(training_corpus(str(tmp_path), data_dir=str(tmp_path / ".store")).splits["dev"]) == [
        "d150",
        "d151",
    ]


def test_a_folder_without_dev(tmp_path):
    write_lines(tmp_path / "train.jsonl", distinct(100))
    write_lines(tmp_path / "test.jsonl", distinct(3, 100))
    corpus, model = trained(tmp_path)
    assert ids(labelled_dialogues(model, str(tmp_path), None)) == ["d100", "d101", "d102"]
    assert labelled_dialogues(model, str(tmp_path), "dev") == corpus.splits["dev"]
    with pytest.raises(UserError, match="no 'dev' split"):
        splits.evaluation_split(load_corpus(str(tmp_path)).splits, "dev", frozenset(), "data")


def test_a_release_without_its_test_list_is_not_trained_on(tmp_path):
    path = write_json(tmp_path / "data.json", dict.fromkeys("AB", samples.released()))
    for _ in range(2):
        with pytest.raises(UserError, match="Put testListFile"):
            training_corpus(path, prepare=False)
        (tmp_path / "valListFile.txt").write_text("B")


def test_published_splits_stay_whole_and_are_known_in_another_layout(shared):
    corpus = load_corpus(str(shared / "data/multiwoz-2.1"))
    train, dev = (splits.digests_of(corpus.splits[split]) for split in ("train", "dev"))
    assert len(splits.evaluation_split(corpus.splits, "test", train, "data")) == 999
    released = load_corpus(str(shared / "data/formats/multiwoz21-dev-log-layout.zip"))
    assert len(splits.evaluation_split(released.splits, None, dev, "data")) <= 3


def test_corrected_predictions_are_labels_for_training_but_not_for_scoring(tmp_path):
    turns = [
        {"user": "a", "predicted": {"x": "1"}},
        {"user": "b", "predicted": {"x": "1", "y": "wrong"}, "state": {"x": "1", "y": "right"}},
        {"user": "c", "predicted": {"y": "wrong", "z": "3"}},
        {"user": "d", "predicted": {"y": "new", "z": "3"}, "state": None},
        {"user": "e", "predicted": {"y": "new", "z": "3"}},
    ]
    corpus, model = trained(write_lines(tmp_path / "a.jsonl", [{"turns": turns}]))
    assert [turn.state for turn in corpus.splits["train"][0].turns] == [
        {"x": "1"},
        {"x": "1", "y": "right"},
        {"y": "right", "z": "3"},
        None,
        {"y": "new", "z": "3"},
    ]
    with pytest.raises(UserError, match='rename it to "state"'):
        labelled_dialogues(model, write_lines(tmp_path / "b.jsonl", [{"turns": turns[:1]}]), None)


def test_a_model_that_answers_none_is_scored_only_with_its_schema(tmp_path):
    _, model = trained(write_lines(tmp_path / "a.jsonl", distinct(2)))
    path = write_lines(tmp_path / "b.jsonl", [{"turns": [{"user": "Nothing.", "state": {"order": "none"}}]}])
    model.model.values = {LISTED_NONE}
    with pytest.raises(UserError, match="give its --schema"):
        labelled_dialogues(model, path, None)
    (dialogue,) = labelled_dialogues(model, path, None, (Slot("order", values=(LISTED_NONE,)),))
    assert dialogue.turns[0].state == {"order": LISTED_NONE}


@pytest.fixture
def domains(tmp_path):
    states = [{"hotel-area": "a"}, {"taxi-to": "b"}, {"hotel-area": "a", "taxi-to": "b"}]
    for split in ("train", "dev"):
        turns = [{"user": f"{split} {n}", "state": states[n % 3]} for n in range(30)]
        write_lines(tmp_path / f"{split}.jsonl", [{"turns": [turn]} for turn in turns])
    return training_corpus(str(tmp_path), prepare=False)


def test_a_domain_is_left_out_but_for_a_share(domains):
    def with_taxi(corpus, split="train"):
        return {d.turns[0].user for d in corpus.splits[split] if "taxi-to" in d.turns[0].state}

    none = withheld(domains, "Taxi", None, 0)
    assert [d.turns[0].state for d in none.splits["train"]] == [{"hotel-area": "a"}] * 20
    assert (none.slots, with_taxi(none, "dev")) == (("hotel-area", "taxi-to"), set())
    few, more = (with_taxi(withheld(domains, "taxi", share, 0)) for share in (0.01, 0.25))
    assert (len(few), len(more), few < more) == (1, 5, True)
    with pytest.raises(UserError, match="choose from hotel, taxi"):
        withheld(domains, "bus", None, 0)


def test_a_share_of_the_training_split(domains):
    tenth = withheld(domains, "", 0.1, 0)
    assert (len(tenth.splits["train"]), tenth.splits["dev"]) == (3, domains.splits["dev"])
    assert tenth != withheld(domains, "", 0.1, 1)
    with pytest.raises(UserError, match="leave no labels"):
        withheld(domains, "", 0.0, 0)
