import os
import socket
import subprocess
import sys

import pytest

from pin_jax.data import corpus as corpus_module
from pin_jax.data.corpus import check_slots, load_corpus, read_dialogues, training_corpus
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import write_json, write_lines


@pytest.fixture
def calls(tmp_path):
    return write_lines(tmp_path / "calls.jsonl", samples.distinct(30))


def test_the_prepared_copy_is_exact_reused_and_never_stale(tmp_path, monkeypatch):
    folder, store = tmp_path / "data", str(tmp_path / "store")
    write_json(folder / "train.json", [samples.multiwoz22() | {"dialogue_id": f"é\0{n}"} for n in range(20)])
    write_json(folder / "dev.json", [samples.trade() | {"dialogue_idx": "B"}])
    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("preparing data used the network"))
        assert training_corpus(str(folder), data_dir=store) == (expected := load_corpus(str(folder)))
        patch.setattr(corpus_module, "read_file", lambda *_, **__: pytest.fail("the source was parsed again"))
        assert training_corpus(str(folder), data_dir=store) == expected
    write_json(folder / "dev.json", [samples.trade("edited")])
    edited = training_corpus(str(folder), data_dir=store)
    assert edited.splits["dev"][0].turns[-1].user == "edited"
    assert edited.fingerprint != expected.fingerprint


def test_a_damaged_copy_is_named(tmp_path, calls):
    training_corpus(calls, data_dir=str(tmp_path / "store"))
    (records,) = (tmp_path / "store").glob("*/*train.tfrecord*")
    records.write_bytes(records.read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged"):
        training_corpus(calls, data_dir=str(tmp_path / "store"))


def test_a_folder_that_cannot_be_written(calls):
    with pytest.raises(UserError, match=r"set data\.dir"):
        training_corpus(calls, data_dir=calls)


def test_without_tensorflow_nothing_is_stored(tmp_path, calls, monkeypatch):
    expected = training_corpus(calls, data_dir=str(tmp_path / "store"))
    monkeypatch.setattr(corpus_module, "has_tensorflow", lambda: False)
    assert training_corpus(calls, data_dir=str(tmp_path / "unused")) == expected
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([samples.own(), {"turns": 3}], "line 2"),
        ([{"turns": [{"user": "a"}]}] * 3, "nothing to learn from"),
    ],
)
def test_invalid_input_changes_nothing_on_disk(tmp_path, records, cause):
    with pytest.raises(UserError, match=cause):
        training_corpus(write_lines(tmp_path / "a.jsonl", records), data_dir=str(tmp_path / "store"))
    assert os.listdir(tmp_path) == ["a.jsonl"]


_TOGETHER = """
import sys, time
from pin_jax.data import corpus, tfds_builder

def slow_build(*arguments, build=tfds_builder.build):
    time.sleep(0.5)
    print("built", file=sys.__stdout__)
    return build(*arguments)

tfds_builder.build = slow_build
print("ready", flush=True)
input()
print(len(corpus.training_corpus(sys.argv[1], data_dir=sys.argv[2]).splits["train"]))
"""


def test_processes_that_start_together_prepare_once_and_quietly(tmp_path, calls):
    command = [sys.executable, "-c", _TOGETHER, calls, str(tmp_path / "store")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    processes = [subprocess.Popen(command, text=True, **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 2
    for process in processes:
        print(file=process.stdin, flush=True)
    assert sorted(process.communicate(timeout=120) for process in processes) == [
        ("30\n", ""),
        ("built\n30\n", ""),
    ]


def test_reading_and_scoring_import_neither_tensorflow_nor_jax():
    program = (
        "import sys, pin_jax.evaluation.scores; from pin_jax.data.corpus import load_corpus; "
        "print(load_corpus('demo').fingerprint, *{'tensorflow', 'jax'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == [load_corpus("demo").fingerprint]


def test_labels_that_match_no_slot(calls):
    check_slots(read_dialogues(calls), ["order", "colour"], calls)
    with pytest.raises(UserError, match=r"calls\.jsonl.*order.*tracks colour"):
        check_slots(read_dialogues(calls), ["colour"], calls)


def test_the_demo_corpus():
    corpus = load_corpus("demo")
    assert ([len(split) for split in corpus.splits.values()], corpus.text) == ([1200, 100, 100], "plain")
    assert len({slot.split("-")[0] for slot in corpus.slots}) == 3
    names, events = {split: set() for split in corpus.splits}, set()
    for split, dialogues in corpus.splits.items():
        for dialogue in dialogues:
            before = {}
            for turn in dialogue.turns:
                for slot, value in turn.state.items() - before.items():
                    assert value == "dontcare" or value in f"{turn.system} {turn.user}"
                    events.add("change" if slot in before else "system" if value in turn.system else "user")
                    names[split].update([value] if slot.endswith("-name") else [])
                before = turn.state
    assert events == {"change", "system", "user"}
    assert names["test"]
    assert names["test"].isdisjoint(names["train"])
