"""`pin-jax demo`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from pin_jax.cli import common, train
from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.data.dialogue import Dialogue, State, Turn, filled
from pin_jax.data.schema import Slot

_RAW = Dialogue(
    (
        Turn("Hi! I'm looking for a cheap Italian restaurant in the centre."),
        Turn("Great, book it for 4 people at 6:30 p.m. on Friday.", "How about Zizzi Cambridge?"),
        Turn("I also need a train to London Kings Cross on Saturday.", "Booked. Anything else?"),
    )
)
_SCHEMA = (
    Slot("customer", "the name of the person who orders"),
    Slot("instrument", "the instrument to be tuned", ("piano", "harp", "organ")),
    Slot("day", "the day of the tuner's visit", type="weekday"),
    Slot("arrival", "when the tuner comes", type="time"),
)
_NEW_DOMAIN = Dialogue(
    (
        Turn("Hello, our piano is badly out of tune. Could someone come on Thursday?"),
        Turn("Half past two would be ideal.", "Of course. What time suits you?"),
        Turn("Imogen Achterberg. Oh, and make it Friday instead.", "And your name, please?"),
    )
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", default="runs/demo", metavar="FOLDER", help="default: runs/demo")
    parser.set_defaults(config="demo", overrides=[])


def _spelled(state: State) -> str:
    return ", ".join(f"{slot} = {value}" for slot, value in sorted(filled(state).items())) or "(empty)"


def _transcript(dialogue: Dialogue, states: list[State]) -> Iterator[str]:
    from pin_jax.evaluation.scores import compare

    for turn, state in zip(dialogue.turns, states, strict=True):
        yield ""
        if turn.system:
            yield f"  System: {turn.system}"
        yield f"  User:   {turn.user}"
        yield f"  State:  {_spelled(state)}"
        gold, predicted, right = compare(dialogue, turn, state, "exact")
        if turn.state is not None and gold.keys() | predicted.keys() != right:
            yield f"  Wrong; the label is {_spelled(gold)}"


def run(args: argparse.Namespace) -> int:
    if status := train.run(args):
        return status

    from pin_jax.evaluation.scores import score
    from pin_jax.storage.stored_model import load_model

    stored = load_model(args.workdir)
    dialogues = labelled_dialogues(stored, stored.config.data.path, "test")
    states = common.predictor(stored).predict(stored.params, dialogues)
    scores = score(dialogues, states)
    print(f"\nOn the {scores.turns} test turns of the synthetic corpus:\n")
    print(f"  Joint accuracy {scores.joint_accuracy:.1%}, slot accuracy {scores.slot_accuracy:.1%}")
    longest = max(range(len(dialogues)), key=lambda index: len(dialogues[index].turns))
    print("\nOne test dialogue, with the state that the model tracks:")
    print("\n".join(_transcript(dialogues[longest], states[longest])))
    bundled = load_model("bundled:pin")
    (tracked,) = common.predictor(bundled).predict(bundled.params, [_RAW])
    print("\nA dialogue as people type it, tracked by the bundled PIN:")
    print("\n".join(_transcript(_RAW, tracked)))
    guided = load_model("bundled:schema_dst")
    (tracked,) = common.predictor(guided).predict(guided.params, [replace(_NEW_DOMAIN, schema=_SCHEMA)])
    print("\nA domain that the bundled schema_dst model has never seen, from this schema alone:\n")
    for slot in _SCHEMA:
        print(f"  {slot.name}: {slot.description} ({', '.join(slot.values) or slot.type})")
    print("\n".join(_transcript(_NEW_DOMAIN, tracked)))
    return 0
