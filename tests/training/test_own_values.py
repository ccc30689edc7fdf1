"""A model that is trained on a user's own data gives values that it has never seen, as they were typed."""

import json
import random

import pytest

from pin_jax import Tracker
from pin_jax.data.dialogue import LISTED_NONE
from pin_jax.data.text.plain import words
from tests.models.bert_dst.small import write_encoder
from tests.models.bert_dst.test_commands import arguments as bert_arguments
from tests.training import runs

SENTENCES = {
    "email": ("My email is {}, thanks.", "Write to {} please"),
    "order": ("Where is order {}?", "I am calling about {} again"),
    "address": ("Send it to {} please.", "I live at {}"),
}


def value(slot, rng):
    first, second = ("".join(rng.choices("bdfgklmnaeiou", k=7)) for _ in range(2))
    return {
        "email": f"{first.title()}.{second}@example.com",
        "order": f"ORD-{rng.randrange(10**5, 10**6)}",
        "address": f"{rng.randrange(300)} {first.title()} {rng.choice(['Road', 'Lane'])}, {second.title()}",
    }[slot]


def dialogue(rng):
    turns, state = [], {}
    for slot in rng.sample(list(SENTENCES), 2):
        state = state | {slot: value(slot, rng)}
        turns.append({"user": rng.choice(SENTENCES[slot]).format(state[slot]), "state": state})
    return turns


def test_new_emails_order_numbers_and_addresses_come_back_as_typed(tmp_path):
    rng, corpus, run = random.Random(0), tmp_path / "own.jsonl", tmp_path / "run"
    trained = [dialogue(rng) for _ in range(199)]
    corpus.write_text("".join(json.dumps({"turns": turns}) + "\n" for turns in [*trained, trained[0]]))
    overrides = f"--config.data.path={corpus}", "--config.train.batch_size=8"
    assert runs.cli(*runs.train_arguments(run, *overrides)) == 0
    tracker, right = Tracker.load(run), 0
    for _ in range(20):
        conversation = tracker.start()
        right += all(conversation.update(user=turn["user"]) == turn["state"] for turn in dialogue(rng))
    assert right >= 18
    stored = set(words((run / "assets.json").read_text()))
    values = [value for turns in trained for value in turns[-1]["state"].values()]
    assert not stored & {word for value in values for word in words(value) if len(word) > 5} - {"example"}


CHARACTERS = "山川日月风云花草江河湖海星光金木水火土石"
ALLERGIES = {"none": LISTED_NONE, "花生": "花生", "牛奶": "牛奶"}


def chinese_dialogue(rng):
    place, allergy = "".join(rng.sample(CHARACTERS, rng.randint(2, 4))), rng.choice(list(ALLERGIES))
    first = {"user": rng.choice(["我想去{}。", "请带我到{}吧"]).format(place), "state": {"place": place}}
    state = first["state"] | {"allergy": ALLERGIES[allergy]}
    return [first, {"system": "有过敏吗？", "user": allergy, "state": state}]


def chinese_encoder(folder):
    """The tiny encoder, with Chinese characters for its last pieces."""
    pieces = (write_encoder(folder) / "vocab.txt").read_text().splitlines()
    new = [*CHARACTERS, *"我想去请带到吧。有过敏吗生牛奶"]
    (folder / "vocab.txt").write_text("\n".join([*pieces[: -len(new)], *new]))
    return folder


@pytest.mark.parametrize("model", ["pin", "bert_dst", "schema_dst"])
def test_a_language_without_spaces_and_a_listed_none_are_learnt(model, tmp_path):
    rng, corpus, schema, run = random.Random(0), *(tmp_path / name for name in ("own.jsonl", "s.json", "run"))
    trained = [chinese_dialogue(rng) for _ in range(150)]
    corpus.write_text("".join(json.dumps({"turns": turns}) + "\n" for turns in trained))
    schema.write_text(
        json.dumps({"slots": [{"name": "place"}, {"name": "allergy", "values": list(ALLERGIES)}]})
    )
    overrides = f"data.path={corpus}", f"data.schema={schema}"
    arguments = runs.train_arguments(
        run, *(f"--config.{each}" for each in (*overrides, "train.batch_size=8"))
    )
    if model == "bert_dst":
        encoder = chinese_encoder(tmp_path / "encoder")
        arguments = bert_arguments(run, *overrides, f"model.encoder={encoder}", "train.epochs=8")
    elif model == "schema_dst":
        small = (
            "model.trained_layers=1",
            "model.slot_layers=1",
            "model.slot_size=32",
            "train.learning_rate=1e-2",
        )
        settings = (
            *overrides,
            *small,
            f"model.encoder={chinese_encoder(tmp_path / 'encoder')}",
            "train.epochs=12",
        )
        arguments = "train", "--config=schema_dst", f"--workdir={run}", *(f"--config.{s}" for s in settings)
    assert runs.cli(*arguments) == 0
    seen = {turns[0]["state"]["place"] for turns in trained}
    new = [
        turns
        for turns in (chinese_dialogue(rng) for _ in range(30))
        if turns[0]["state"]["place"] not in seen
    ]
    tracker, right = Tracker.load(run), []
    for turns in new:
        conversation = tracker.start()
        if all(conversation.update(user=t["user"], system=t.get("system", "")) == t["state"] for t in turns):
            right.append(conversation.state["allergy"])
    assert len(right) >= 0.8 * len(new) and LISTED_NONE in right
