"""The prediction files of other scorers: TRADE's, ConvLab-3's and MultiWOZ_Evaluation."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pin_jax.data.dialogue import DONTCARE, Dialogue, State, Turn, domain_and_name, filled
from pin_jax.data.readers.layouts import malformed
from pin_jax.data.readers.values import expect
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.evaluation.json_output import by_id, enclosed, json_line
from pin_jax.evaluation.rules import MULTIWOZ_SLOTS, compare
from pin_jax.evaluation.spellings import as_released

Predictions = Iterable[tuple[Dialogue, list[State]]]
_CONVLAB_NAMES = {"pricerange": "price range", "leaveat": "leave at", "arriveby": "arrive by"}
_MULTIWOZ_EVAL_NAMES = {"leaveat": "leave", "arriveby": "arrive"}
_NO_DOMAIN = "general"
_IN_MULTIWOZ = ("hospital-", "bus-", "police-", "train-book ticket")
"""The labels that MultiWOZ has beside its 30 slots."""


def _domain_and_name(slot: str) -> tuple[str, str]:
    domain, name = domain_and_name(slot)
    return domain or _NO_DOMAIN, name


def _by_domain(state: State, rename: Callable[[str], str]) -> dict[str, State]:
    nested: dict[str, State] = {}
    for slot, value in state.items():
        domain, name = _domain_and_name(slot)
        nested.setdefault(domain, {})[rename(name) if slot in MULTIWOZ_SLOTS else name] = value
    return nested


def _in_one_spelling(dialogue: Dialogue, turn: Turn, state: State) -> State:
    """The labels for a scorer that knows one spelling of each: the predicted one, where that is accepted."""
    _, _, right = compare(dialogue, turn, state, "exact")
    return (turn.state or {}) | {slot: state[slot] for slot in state if slot in right}


def _as_released(state: State) -> State:
    return {
        slot: as_released(slot, value) if slot in MULTIWOZ_SLOTS else value for slot, value in state.items()
    }


def trade(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def items(state: State) -> list[str]:
        # Readers take the value to start after the second hyphen.
        named = ((*_domain_and_name(slot), value) for slot, value in state.items())
        return [f"{domain}-{name.replace('-', '_')}-{value}" for domain, name, value in named]

    def entry(dialogue: Dialogue, turn: Turn, state: State) -> dict[str, list[str]]:
        labels = {} if turn.state is None else {"turn_belief": items(_in_one_spelling(dialogue, turn, state))}
        return labels | {"pred_bs_ptr": items(filled(state))}

    def entries(dialogue: Dialogue, states: list[State]) -> dict[str, Any]:
        turns = enumerate(zip(dialogue.turns, states, strict=True))
        return {str(index): entry(dialogue, turn, state) for index, (turn, state) in turns}

    return by_id((dialogue.id, entries(dialogue, states)) for dialogue, states in pairs)


def _convlab_states(dialogue: Dialogue, turn: Turn, state: State) -> tuple[State, State]:
    """Others are scored there on MultiWOZ's labels as released, so ours must not be repaired."""
    if turn.raw_state is None:
        return filled(_in_one_spelling(dialogue, turn, state)), filled(state)
    gold = filled(turn.raw_state)
    for slot, others in (turn.spellings or {}).items():
        if slot in gold and "|" not in gold[slot]:
            gold[slot] = "|".join(dict.fromkeys([gold[slot], *(as_released(slot, each) for each in others)]))
    # TRADE's layout has its labels in the prepared spelling already.
    return gold, filled(state) if dialogue.normalised else _as_released(filled(state))


def _convlab_samples(dialogue: Dialogue, states: list[State], slots: Sequence[str]) -> Iterator[str]:
    """Its scorer fails on a sample without labels, so a labelled dialogue gives its labelled turns alone."""
    turns = list(zip(dialogue.turns, states, strict=True))
    tracked = [slot.name for slot in dialogue.schema] if dialogue.schema else slots
    for index, (turn, state) in enumerate([pair for pair in turns if pair[0].state is not None] or turns):
        gold, predicted = _convlab_states(dialogue, turn, state)
        # The scorer looks only at the slots that the labels list, empty or not.
        empty = dict.fromkeys([*tracked, *gold, *predicted], "")
        labels, answers = (
            _by_domain(empty | side, lambda name: _CONVLAB_NAMES.get(name, name))
            for side in (gold, predicted)
        )
        sample = {} if turn.state is None else {"state": labels}
        yield json_line(sample | {"predictions": {"state": answers}, "utt_idx": 2 * index})


def convlab(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def samples() -> Iterator[str]:
        any_labelled = False
        # Unlabelled dialogues wait, since they are written only if there turns out to be nothing to score.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as unlabelled:
            for dialogue, states in pairs:
                if any(turn.state is not None for turn in dialogue.turns):
                    any_labelled = True
                    yield from _convlab_samples(dialogue, states, slots)
                elif not any_labelled:
                    unlabelled.writelines(f"{line}\n" for line in _convlab_samples(dialogue, states, slots))
            if not any_labelled:
                unlabelled.seek(0)
                yield from map(str.rstrip, unlabelled)

    return enclosed("[]", samples())


def multiwoz_eval(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def turn(state: State) -> dict[str, Any]:
        wanted = _as_released({slot: value for slot, value in filled(state).items() if value != DONTCARE})
        nested = _by_domain(wanted, lambda name: _MULTIWOZ_EVAL_NAMES.get(name, name.replace(" ", "")))
        return {"response": "", "state": nested}

    return by_id(
        (dialogue.id.lower().removesuffix(".json"), list(map(turn, states))) for dialogue, states in pairs
    )


def _trade_state(items: Any) -> State:
    state = {}
    for item in expect(items, list, "a state"):
        domain, name, value = item.split("-", 2)
        state[slot_name(name if domain == _NO_DOMAIN else f"{domain}-{name}")] = value
    return state


def read_trade(value: dict[str, Any], place: str) -> list[tuple[Dialogue, list[State]]]:
    read = []
    for name, entries in value.items():
        with malformed(f"{place}, dialogue {name}"):
            ordered = [entries[index] for index in sorted(entries, key=int)]
            gold = [
                _trade_state(entry["turn_belief"]) if "turn_belief" in entry else None for entry in ordered
            ]
            read.append((name, gold, [_trade_state(entry["pred_bs_ptr"]) for entry in ordered]))
    # The layout does not say which corpus it holds. Any other domain than MultiWOZ's must not go unscored.
    labelled = {slot for _, gold, _ in read for state in gold for slot in state or ()}
    others = {slot for slot in labelled - MULTIWOZ_SLOTS if not slot.startswith(_IN_MULTIWOZ)}
    multiwoz = not others and 2 * len(labelled & MULTIWOZ_SLOTS) > len(labelled)
    return [
        (Dialogue(tuple(Turn("", "", state) for state in gold), name, multiwoz=multiwoz), states)
        for name, gold, states in read
    ]
