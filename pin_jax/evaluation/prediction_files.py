"""Prediction files: the project's own, and those that other scorers read."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pin_jax.data.dialogue import DONTCARE, Dialogue, State, Turn, domain_and_name, filled
from pin_jax.data.readers import own
from pin_jax.data.readers.layouts import malformed
from pin_jax.data.sources.json_input import STDIN, File, json_values
from pin_jax.data.text import multiwoz_labels
from pin_jax.errors import UserError
from pin_jax.runtime.whole_files import write_text

Predictions = Iterable[tuple[Dialogue, list[State]]]
_CONVLAB_NAMES = {"pricerange": "price range", "leaveat": "leave at", "arriveby": "arrive by"}
_MULTIWOZ_EVAL_NAMES = {"leaveat": "leave", "arriveby": "arrive"}
_NO_DOMAIN = "general"


def _json(value: Any) -> str:
    # JSON input can hold half an emoji, which UTF-8 cannot; the escape is JSON's own.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _enclosed(brackets: str, items: Iterable[str]) -> Iterator[str]:
    """A JSON list or object, an item at a time."""
    before = brackets[0]
    for item in items:
        yield f"{before}\n{item}"
        before = ","
    yield f"\n{brackets[1]}\n" if before == "," else f"{brackets}\n"


def _by_id(entries: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """The members of an object. A missing or repeated id gets a number, or it would hide a dialogue."""
    taken = set()
    for number, (name, value) in enumerate(entries, 1):
        while not name or name in taken:
            name = f"{name}#{number}"
        taken.add(name)
        yield f"{_json(name)}: {_json(value)}"


def _domain_and_name(slot: str) -> tuple[str, str]:
    domain, name = domain_and_name(slot)
    return domain or _NO_DOMAIN, name


def _by_domain(state: State, rename: Callable[[str], str]) -> dict[str, State]:
    nested: dict[str, State] = {}
    for slot, value in state.items():
        domain, name = _domain_and_name(slot)
        nested.setdefault(domain, {})[rename(name) if slot in multiwoz_labels.SLOTS else name] = value
    return nested


def _jsonl(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    for dialogue, states in pairs:
        record = dialogue.record or own.as_record(dialogue)
        turns = [
            turn | {"predicted": filled(state)} for turn, state in zip(record["turns"], states, strict=True)
        ]
        yield _json(record | {"turns": turns}) + "\n"


def _trade(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def items(state: State) -> list[str]:
        # Readers take the value to start after the second hyphen.
        named = ((*_domain_and_name(slot), value) for slot, value in state.items())
        return [f"{domain}-{name.replace('-', '_')}-{value}" for domain, name, value in named]

    def turns(dialogue: Dialogue, states: list[State]) -> dict[int, Any]:
        return {
            index: ({} if turn.state is None else {"turn_belief": items(turn.state)})
            | {"pred_bs_ptr": items(filled(state))}
            for index, (turn, state) in enumerate(zip(dialogue.turns, states, strict=True))
        }

    return _enclosed("{}", _by_id((dialogue.id, turns(dialogue, states)) for dialogue, states in pairs))


def _convlab(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def nested(state: State) -> dict[str, State]:
        whole = dict.fromkeys(slots, "") | filled(state)
        return _by_domain(whole, lambda name: _CONVLAB_NAMES.get(name, name))

    turns = (
        ({} if turn.state is None else {"state": nested(turn.state)})
        | {"predictions": {"state": nested(state)}}
        for dialogue, states in pairs
        for turn, state in zip(dialogue.turns, states, strict=True)
    )
    return _enclosed("[]", map(_json, turns))


def _multiwoz_eval(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    def turn(state: State) -> dict[str, Any]:
        wanted = {slot: value for slot, value in filled(state).items() if value != DONTCARE}
        nested = _by_domain(wanted, lambda name: _MULTIWOZ_EVAL_NAMES.get(name, name.replace(" ", "")))
        return {"response": "", "state": nested}

    entries = (
        (dialogue.id.lower().removesuffix(".json"), list(map(turn, states))) for dialogue, states in pairs
    )
    return _enclosed("{}", _by_id(entries))


FORMATS = {"jsonl": _jsonl, "trade": _trade, "convlab": _convlab, "multiwoz-eval": _multiwoz_eval}


def write_predictions(pairs: Predictions, output: str | None, format: str, slots: Sequence[str]) -> None:
    """Write each dialogue's states as they arrive, to a file or else to standard output."""
    if format not in FORMATS:
        raise UserError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    chunks = FORMATS[format](pairs, slots)
    if output is None or output == STDIN:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
        for chunk in chunks:
            print(chunk, end="", flush=True)
    else:
        write_text(chunks, Path(output).expanduser())


def _trade_state(items: Any) -> State:
    state = {}
    for item in own.expect(items, list, "a state"):
        domain, name, value = item.split("-", 2)
        state[multiwoz_labels.slot_name(name if domain == _NO_DOMAIN else f"{domain}-{name}")] = value
    return state


def _read_trade(value: dict[str, Any], place: str) -> list[tuple[Dialogue, list[State]]]:
    read = []
    for name, entries in value.items():
        with malformed(f"{place}, dialogue {name}"):
            ordered = [entries[index] for index in sorted(entries, key=int)]
            gold = [
                _trade_state(entry["turn_belief"]) if "turn_belief" in entry else None for entry in ordered
            ]
            read.append((name, gold, [_trade_state(entry["pred_bs_ptr"]) for entry in ordered]))
    # The layout does not say which corpus it holds.
    labelled = {slot for _, gold, _ in read for state in gold for slot in state or ()}
    multiwoz = 2 * len(labelled.intersection(multiwoz_labels.SLOTS)) > len(labelled)
    return [
        (Dialogue(tuple(Turn("", "", state) for state in gold), name, multiwoz=multiwoz), states)
        for name, gold, states in read
    ]


def _read_own(record: Any, place: str) -> tuple[Dialogue, list[State]]:
    dialogue = own.read(record, place)
    states = []
    for number, entry in enumerate(record["turns"], 1):
        here = f"{place}, turn {number}"
        if "predicted" not in entry and entry.get("state") is not None:
            raise UserError(f'{here}: no "predicted" key; give a file that `predict` wrote')
        state = own.read_state(own.expect(entry.get("predicted", {}), dict, f'{here}: "predicted"'), here)
        states.append({slot: value for slot, value in state.items() if value})
    return dialogue, states


def read_predictions(path: str) -> Iterator[tuple[Dialogue, list[State]]]:
    """Labelled dialogues and their predicted states, from the `jsonl` or `trade` format."""
    for place, value in json_values(File.at(path)):
        if isinstance(value, dict) and value and all(isinstance(turns, dict) for turns in value.values()):
            yield from _read_trade(value, place)
        elif isinstance(value, dict):
            yield _read_own(value, place)
        else:
            raise UserError(f"{place}: not predictions in the jsonl or trade format")
