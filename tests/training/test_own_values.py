"""A PIN that is trained on a user's own data gives values that it has never seen, as they were typed."""

import json
import random

from pin_jax import Tracker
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
    corpus.write_text("".join(json.dumps({"turns": dialogue(rng)}) + "\n" for _ in range(200)))
    overrides = f"--config.data.path={corpus}", "--config.train.batch_size=8"
    assert runs.cli(*runs.train_arguments(run, *overrides)) == 0
    tracker, right = Tracker.load(run), 0
    for _ in range(20):
        conversation = tracker.start()
        right += all(conversation.update(user=turn["user"]) == turn["state"] for turn in dialogue(rng))
    assert right >= 18
