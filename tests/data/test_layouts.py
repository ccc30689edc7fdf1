import contextlib
import copy
import zipfile

import pytest

from pin_jax.data.corpus import load_corpus, read_dialogues
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import golden, write_json, write_lines


def states(dialogue):
    return [turn.state for turn in dialogue.turns]


def ids(source):
    return {split: [d.id for d in dialogues] for split, dialogues in load_corpus(str(source)).splits.items()}


@pytest.mark.parametrize("layout", samples.MULTIWOZ_LAYOUTS)
def test_every_multiwoz_layout_gives_the_same_states(tmp_path, layout):
    corpus = load_corpus(write_json(tmp_path / "any name", samples.LAYOUTS[layout]))
    (dialogue,) = corpus.splits["train"]
    assert (dialogue.id, states(dialogue)) == ("A1.json", samples.STATES)
    assert (len(corpus.slots), corpus.text, dialogue.normalised) == (30, "multiwoz", layout == "trade")
    if layout != "trade":
        assert [turn.user for turn in dialogue.turns] == samples.USER
        assert [turn.system for turn in dialogue.turns] == ["", samples.SYSTEM[0]]


def test_multiwoz_keeps_its_labels_as_written_too(tmp_path):
    (dialogue,) = read_dialogues(write_json(tmp_path / "a.json", samples.LAYOUTS["released"]))
    assert dialogue.turns[0].raw_state == {
        "hotel-book people": "two",
        "hotel-pricerange": "Cheap",
        "bus-day": "monday",
    }


def test_a_translation_in_the_release_s_layout_has_its_own_slots(tmp_path):
    metadata = {"列车": {"book": {"booked": []}, "semi": {"目的地": "南京", "日期": "未提及"}}}
    log = [{"text": "去 南京", "metadata": {}}, {"text": "哪 天", "metadata": metadata}]
    corpus = load_corpus(write_json(tmp_path / "a.json", {"X": {"log": log}}))
    assert (corpus.slots, corpus.text) == (("列车-目的地",), "plain")
    assert states(corpus.splits["train"][0]) == [{"列车-目的地": "南京"}]


@pytest.mark.parametrize("dataset", ["multiwoz21", "trips"])
def test_convlab_lists_spellings_with_bars(tmp_path, dataset):
    record = samples.convlab(dataset=dataset)
    record["turns"][0]["state"]["hotel"]["price range"] = "cheap|moderate"
    turn = read_dialogues(write_json(tmp_path / "a.json", [record]))[0].turns[0]
    assert (turn.state, turn.spellings) == (samples.STATES[0], {"hotel-pricerange": ["moderate"]})


def test_a_copy_on_the_clock_is_recognised(tmp_path):
    assert (
        load_corpus(write_json(tmp_path / "a.json", [samples.trade("at 09:30 .")])).text == "multiwoz-clock"
    )


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (samples.woz(), [{"area": "centre", "price range": "dontcare"}]),
        (samples.woz("es ist egal"), [{"area": "centre", "price range": "dontcare"}]),
        (
            samples.dstc2(),
            [{"food": "thai"}, {"food": "thai", "area": "west"}, {"food": "greek", "area": "west"}],
        ),
        (samples.simulated(), [{"num_tickets": "3"}] * 2),
        (samples.convlab(dataset="trips"), samples.STATES),
    ],
)
def test_other_corpora(tmp_path, record, expected):
    corpus = load_corpus(write_json(tmp_path / "a.json", [record]))
    assert (states(corpus.splits["train"][0]), corpus.text) == (expected, "plain")


@pytest.mark.parametrize(("folder", "lists"), [("MULTIWOZ2 2", "json"), ("MultiWOZ_2.1", "txt")])
def test_a_release_as_folder_archive_or_file(tmp_path, folder, lists):
    release = tmp_path / "unpacked" / folder
    write_json(release / "data.json", dict.fromkeys(["A.json", "B.json", "C"], samples.released()))
    write_json(release / "train_db.json", [{"trainID": "TR1"}])
    (release / f"valListFile.{lists}").write_text("B\r\n")
    (release / f"testListFile.{lists}").write_text("C.json\n")
    with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
        for file in release.iterdir():
            archive.write(file, f"{folder}/{file.name}")
            archive.writestr(f"__MACOSX/{folder}/._{file.name}", b"\0\xff")
    for source in (release, release.parent, release / "data.json", tmp_path / "release.zip"):
        assert ids(source) == {"train": ["A.json"], "dev": ["B.json"], "test": ["C"]}


def test_splits_as_folders(tmp_path):
    for name in ("train/dialogues_002", "train/dialogues_001", "dev/dialogues_001"):
        write_json(tmp_path / f"{name}.json", [samples.multiwoz22() | {"dialogue_id": name}])
    write_json(tmp_path / "schema.json", [{"service_name": "hotel", "slots": [{"name": "hotel-area"}]}])
    assert ids(tmp_path) == {
        "train": ["train/dialogues_001", "train/dialogues_002"],
        "dev": ["dev/dialogues_001"],
    }


def test_convlab_names_its_own_splits(tmp_path):
    write_json(
        tmp_path / "data/dialogues.json", [samples.convlab(s) for s in ("test", "validation", "train")]
    )
    write_json(tmp_path / "data/ontology.json", {})
    assert list(ids(tmp_path)) == ["train", "dev", "test"]


def test_an_archive_is_never_unpacked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inner").mkdir()
    with zipfile.ZipFile(tmp_path / "inner" / "corpus.zip", "w") as archive:
        archive.writestr("../train.jsonl", '{"turns": [{"user": "hello"}]}')
        archive.writestr(f"{tmp_path}/planted.txt", "text")
    with contextlib.suppress(UserError):
        read_dialogues("inner/corpus.zip")
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["corpus.zip", "inner"]


def test_a_recogniser_s_words_count_towards_the_limits(tmp_path):
    record = samples.dstc2()
    record["dialogue"][0]["asr"][0][0] = "um " * 5001
    with pytest.raises(UserError, match="the limit is 5,000"):
        read_dialogues(write_json(tmp_path / "long.json", [record]))


def test_woz_languages(tmp_path):
    for language in ("de", "it"):
        write_json(tmp_path / f"woz_train_{language}.json", [samples.woz() | {"dialogue_idx": language}])
        if language == "de":
            assert ids(tmp_path) == {"train": ["de"]}
    with pytest.raises(UserError, match="both the train split"):
        ids(tmp_path)
    write_json(tmp_path / "woz_train_en.json", [samples.woz() | {"dialogue_idx": "en"}])
    assert ids(tmp_path) == {"train": ["en"]}


def test_other_files_in_a_folder_are_left_alone(tmp_path):
    for name in ("train", "test", "test.predicted", "notes", "old/train"):
        write_lines(tmp_path / f"{name}.jsonl", [samples.own(name)])
    assert ids(tmp_path) == {"train": ["train"], "test": ["test"]}
    assert [dialogue.id for dialogue in read_dialogues(str(tmp_path), "test")] == ["test"]


def test_sources_that_hold_no_one_corpus(tmp_path):
    with pytest.raises(UserError, match="no corpus here"):
        ids(tmp_path)
    for name in ("a/train.jsonl", "b/train.jsonl"):
        write_lines(tmp_path / name, [])
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    (tmp_path / "cut.gz").write_bytes(b"\x1f\x8b\x08")
    causes = {
        "": "several corpora",
        "a": "holds no dialogues",
        "missing": "no such file",
        "cut.zip": "broken or incomplete",
        "cut.gz": "cannot be read",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            ids(tmp_path / name)


def test_a_broken_document_names_its_line(tmp_path):
    (tmp_path / "a.json").write_text('\n[\n\n {"turns": []},\n {"turns": oops}\n]')
    with pytest.raises(UserError, match=r"a\.json, line 5: broken JSON"):
        ids(tmp_path / "a.json")


def test_an_unknown_speaker_is_not_taken_for_the_system(tmp_path):
    record = samples.convlab()
    record["turns"][2]["speaker"] = "customer"
    with pytest.raises(UserError, match="dialogue 1: the speaker 'customer'"):
        ids(write_json(tmp_path / "a.json", [record]))


def damaged(value):
    """Every copy of a JSON value with one part missing or of another type."""
    yield from (None, 3, "x", [], {})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            shorter = copy.copy(value)
            del shorter[key]
            yield shorter
            for part in damaged(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


@pytest.mark.parametrize("layout", samples.LAYOUTS)
def test_damage_is_reported_or_harmless(tmp_path, layout):
    for value in damaged(samples.LAYOUTS[layout]):
        try:
            dialogues = read_dialogues(write_lines(tmp_path / "a.json", [value]))
        except UserError as error:
            assert "a.json" in str(error)
        else:
            for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
                assert all(
                    isinstance(text, str) for text in (turn.user, turn.system, *(turn.state or {}).values())
                )


@pytest.mark.parametrize(
    ("path", "counts", "slots", "text"),
    [
        ("multiwoz-2.1", [7904, 1000, 999], 30, "multiwoz-clock"),
        ("woz-2.0", [600, 200, 400], 3, "plain"),
        ("dstc2-clean.zip", [1612, 506, 1117], 3, "plain"),
        ("sim-m", [384, 120, 264], 5, "plain"),
        ("sim-r", [349], 9, "plain"),
        ("formats/multiwoz21-dev-log-layout.zip", [999], 30, "multiwoz"),
        ("formats/multiwoz21-data-sample.json", [5], 30, "multiwoz"),
        ("formats/multiwoz22-sample.json", [5], 30, "multiwoz"),
        ("formats/convlab3-unified-sample.json", [10], 30, "multiwoz"),
    ],
)
def test_real_corpora(shared, path, counts, slots, text):
    corpus = load_corpus(str(shared / "data" / path))
    splits = corpus.splits.values()
    assert ([len(split) for split in splits], len(corpus.slots), corpus.text) == (counts, slots, text)
    labelled = {
        slot for split in splits for dialogue in split for state in states(dialogue) for slot in state
    }
    assert labelled <= {*corpus.slots, "hospital-department"}
    if path == "multiwoz-2.1":
        assert [sum(len(dialogue.turns) for dialogue in split) for split in splits] == [54_984, 7_371, 7_368]


def test_dev_states_equal_the_golden_ones(shared):
    dialogues = read_dialogues(str(shared / "data/formats/multiwoz21-dev-log-layout.zip"))
    expected = {row["id"]: row["states"] for row in golden(shared, "multiwoz21-dev-states")}
    assert {dialogue.id: states(dialogue) for dialogue in dialogues} == expected
