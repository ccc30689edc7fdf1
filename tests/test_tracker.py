"""The Python interface, and the commands that are built on conversations."""

import copy
import functools
import io
import json
import multiprocessing
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import pytest

from pin_jax import Dialogue, Tracker, Turn, UserError
from pin_jax.cli.chat import shown
from pin_jax.data.readers import own
from pin_jax.evaluation.overrides import still_holding
from pin_jax.storage.stored_model import StoredModel, export_model
from tests.models.pin.small import EXTENSIONS, corpus, lively_model, lively_params
from tests.training.runs import cli

HOSTILE = '</script><img src=x onerror="alert(1)">'


@functools.cache
def stored():
    model, config = lively_model(**EXTENSIONS)
    return StoredModel(model, lively_params(model), config, "")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    export_model(stored(), folder)
    return folder


@pytest.fixture(scope="module")
def tracker(folder):
    return Tracker.load(folder)


def follow(tracker, dialogue):
    conversation = tracker.start()
    return [conversation.update(system=turn.system, user=turn.user) for turn in dialogue.turns]


def test_conversations_in_threads_give_the_states_of_a_batch(tracker):
    odd = Dialogue((Turn(""), Turn("Café “Über” at 5:30 p.m. 🙂", "  "), Turn("\ud83d")))
    dialogues = [*corpus().splits["dev"], odd]
    with ThreadPoolExecutor(4) as threads:
        followed = list(threads.map(functools.partial(follow, tracker), dialogues))
    assert followed == tracker.predict(iter(dialogues))
    assert sum(len(state) for states in followed for state in states) > 20


def test_a_conversation_outgrows_its_shapes(tracker):
    dialogue = Dialogue((Turn("a table for two"), Turn("no , three " * 400), Turn("on friday")))
    assert [follow(tracker, dialogue)] == tracker.predict([dialogue])


def test_no_usual_conversation_waits_for_compilation(tracker):
    compiled = []

    def listen(event, seconds, **_):
        compiled.extend([event] if "compile" in event else [])

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        follow(tracker, Dialogue((Turn("so " * 64, "well " * 64), *[Turn("a b c " * 5, "d e f " * 5)] * 29)))
        assert not compiled
        jax.jit(lambda x: x + 1)(1)
        assert compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_a_conversation_carries_on_from_its_turns(tracker):
    first = tracker.start(corpus().splits["dev"][0].turns)
    second = tracker.start(history=json.loads(json.dumps(first.turns)))
    assert first.update(user="for four people") == second.update(user="for four people")
    assert first.confidence == second.confidence
    assert first.confidence.keys() == first.state.keys() != set()
    assert all(0 < probability <= 1 for probability in first.confidence.values())


def test_bad_input_leaves_a_conversation_as_it_was(tracker):
    conversation = tracker.start()
    with pytest.raises(UserError, match="user must be a string"):
        conversation.update(user=None)
    with pytest.raises(UserError, match="the limit is 5,000"):
        conversation.update(user="word " * 5001)
    assert conversation.turns == []
    with pytest.raises(UserError, match='history, turn 1: no "user" key'):
        tracker.start([{"usr": "hello"}])
    with pytest.raises(UserError, match="dialogue 1 is a dict"):
        tracker.predict([{"turns": []}])


def test_a_slot_that_is_set_holds_and_travels(tracker):
    conversation = tracker.start(corpus().splits["dev"][0].turns[:1])
    first, second = tracker.slots[:2]
    state = conversation.set({first.upper(): 4, second: None})
    assert state[first] == "4" and second not in state and conversation.confidence[first] == 1
    assert tracker.start(json.loads(json.dumps(conversation.turns))).state == state
    state = conversation.update(user="thanks")
    assert tracker.start(conversation.turns).state == state
    assert tracker.predict([own.read({"turns": conversation.turns}, "turns")])[0][-1] == state
    with pytest.raises(UserError, match="'colour' is not one of the slots"):
        conversation.set({first: "east", "colour": "red"})
    assert conversation.state == state


def test_a_history_of_messages_keeps_the_last_question(tracker):
    said = [("system", "Be brief."), ("user", "A hotel."), ("assistant", "Where?")]
    conversation = tracker.start([{"role": role, "content": text} for role, text in said])
    conversation = tracker.start(conversation.turns)
    conversation.update(user="North.")
    assert conversation.turns == [{"system": "", "user": "A hotel."}, {"system": "Where?", "user": "North."}]


def test_a_state_in_the_history_is_set(tracker):
    state = {tracker.slots[0]: "east"}
    assert tracker.start([{"user": "in the east", "state": state}]).state == state


@pytest.mark.parametrize(
    ("slot", "user", "after", "holds"),
    [
        ("area", "Thanks.", {}, True),
        ("area", "Make it the west.", {"area": "west"}, False),
        ("area", "No, the North after all.", {}, False),
        ("area", "And dinner in the north.", {"dinner": "north"}, True),
        ("stars", "See you in 3 days.", {}, True),
        ("stars", "Three stars, I said.", {}, False),
    ],
)
def test_only_the_dialogue_changing_a_slot_ends_its_override(slot, user, after, holds):
    before = {"area": "north", "stars": "3"}
    assert bool(still_holding({slot: "set"}, Turn(user), before, before | after)) == holds


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_its_own_way(tracker, copied):
    first, *later = corpus().splits["dev"][0].turns
    original = tracker.start([{"user": first.user}])
    other = copied(original)
    other.update(user="something else entirely")
    other.set({tracker.slots[0]: "x"})
    fresh = tracker.start([{"user": first.user}])
    assert original.update(user=later[0].user) == fresh.update(user=later[0].user)
    assert (original.confidence, len(original.turns)) == (fresh.confidence, 2)
    assert other.state == tracker.start(other.turns).state


def first_state(tracker):
    return tracker.start().update(user="hello")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_an_error_and_does_not_hang(tracker):
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(UserError, match="forked"):
        pool.apply_async(first_state, (tracker,)).get(60)


def test_chat_goes_on_after_a_line_that_is_too_long(tracker, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("word " * 5001 + "\nhello\n"))
    monkeypatch.setattr(Tracker, "load", lambda path, schema: tracker)
    assert cli("chat") == 0
    output = capsys.readouterr()
    assert "the limit is 5,000" in output.err and output.out.count("\n\n") == 1


def test_a_tracker_needs_no_tensorflow(folder):
    program = "import sys, pin_jax; pin_jax.Tracker.load(sys.argv[1]); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, folder], check=True)


def test_chat_takes_both_speakers(tracker, folder, monkeypatch, capsys):
    monkeypatch.setattr(
        "sys.stdin", io.StringIO("hello\n/new\n\nSystem: where to?\nuser: the north\n/quit\nmore\n")
    )
    monkeypatch.setattr(Tracker, "load", lambda path, schema: tracker)
    assert cli("chat", f"--model={folder}") == 0
    answers = capsys.readouterr().out.split("\n\n")[:-1]
    conversation = tracker.start([{"system": "where to?", "user": "the north"}])
    assert answers[1:] == [shown({}, conversation.state, conversation.confidence)]


def test_chat_marks_what_changed():
    text = shown(
        {"a": "1", "b": "1", "c": "1"}, {"b": "1", "c": "2", "d": "\x1b[2J"}, dict.fromkeys("bcd", 0.5)
    )
    assert text.split("\n") == [
        "  - a (was 1)",
        "    b = 1 (50%)",
        "  ~ c = 2 (50%, was 1)",
        "  + d = \\u001b[2J (50%)",
    ]


def test_a_report_shows_attention_and_keeps_text_as_text(tracker, folder, tmp_path):
    turns = [{"user": HOSTILE, "state": {tracker.slots[0]: HOSTILE, HOSTILE: "x"}}, {"user": "thanks"}]
    data, output = tmp_path / "data.jsonl", tmp_path / "report.html"
    data.write_text(json.dumps({"id": HOSTILE, "turns": turns}))
    assert cli("report", f"--model={folder}", f"--data={data}", f"--output={output}") == 0
    page = output.read_text()
    assert "<img" not in page and "&lt;img" in page and "http" not in page.replace("http-equiv", "")
    (dialogue,) = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert dialogue["id"] == HOSTILE
    row = dialogue["turns"][0]["slots"][0]
    assert row["error"] in ("missed", "wrong value") and row["facts"].keys() == {"alpha", "beta"}
    # The system said nothing, so its one empty word has all of that speaker's attention.
    assert row["weights"]["0"] == 1 and 1.5 < sum(row["weights"].values()) < 2.1
    assert cli("report", f"--model={folder}", f"--data={data}", f"--output={data}") == 1
