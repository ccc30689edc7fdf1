"""The Python interface, and the commands that are built on conversations."""

import functools
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import pytest

from pin_jax import Dialogue, Tracker, Turn, UserError
from pin_jax.cli.chat import shown
from pin_jax.storage.stored_model import StoredModel, export_model
from tests.models.pin.small import EXTENSIONS, corpus, lively_params, small_model
from tests.training.runs import cli

HOSTILE = '</script><img src=x onerror="alert(1)">'


@functools.cache
def stored():
    model, config = small_model(**EXTENSIONS)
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


def test_a_tracker_needs_no_tensorflow(folder):
    program = "import sys, pin_jax; pin_jax.Tracker.load(sys.argv[1]); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, folder], check=True)


def test_chat_takes_both_speakers(tracker, folder, monkeypatch, capsys):
    monkeypatch.setattr(
        "sys.stdin", io.StringIO("hello\n/new\n\nSystem: where to?\nuser: the north\n/quit\nmore\n")
    )
    monkeypatch.setattr(Tracker, "load", lambda path: tracker)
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
        "  + d =  [2J (50%)",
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
