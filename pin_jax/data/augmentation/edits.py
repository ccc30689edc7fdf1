"""Edits of real dialogues that keep their labels exact."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.schemas import Values, domains_of, given_topics, is_plain
from pin_jax.data.augmentation.script import continued
from pin_jax.data.augmentation.spoken import drawn_time
from pin_jax.data.augmentation.templates import one_of
from pin_jax.data.augmentation.topics import CANONICAL
from pin_jax.data.dialogue import Dialogue, State, Turn, domain_and_name, filled
from pin_jax.data.schema import Schema

_SHORTEST = 4
"""A shorter label, such as a number or a yes, also stands in the text where it is not this value."""
_MORNING = re.compile(r"(?<![\w:])0(?=[6-9]:[0-5][0-9]\b)")


def _last_change(turns: Sequence[Turn]) -> tuple[list[str], bool]:
    """The slots of the latest turn that changed any, and whether that is the last turn."""
    states: list[State] = [{}, *(filled(turn.state or {}) for turn in turns)]
    for at in range(len(turns), 0, -1):
        if changed := [slot for slot, label in states[at].items() if states[at - 1].get(slot) != label]:
            return changed, at == len(turns)
    return [], False


def edited(dialogue: Dialogue, schema: Schema, values: Values, rng: Random) -> Dialogue:
    """The dialogue's first turns, continued by rule for one to four more.

    A dialogue with no labelled value to continue from comes back as it is.
    """
    cuts = [at for at, turn in enumerate(dialogue.turns, 1) if filled(turn.state or {})]
    if not cuts:
        return dialogue
    kept = dialogue.turns[: min(one_of(cuts, rng), one_of(cuts, rng))]
    last, (changed, just_now) = kept[-1], _last_change(kept)
    state = filled(last.state or {})
    active = domain_and_name(changed[-1])[0]
    domains = domains_of(schema)
    names = [active, *(domain_and_name(slot)[0] for slot in state), one_of(domains, rng)]
    # A ride is where earlier venues are most often referred to.
    if "taxi" in domains and any(slot.endswith("-name") for slot in state) and rng.random() < 0.5:
        names.append("taxi")
    topics = [topic for name in dict.fromkeys(names) for topic in given_topics(schema, values, name, rng)]
    if not topics or topics[0].domain.name != active:
        return dialogue
    scene = Scene(topics, topics[0].domain, dict(state), rng)
    scene.latest = set(changed) if just_now else set()
    turns = list(kept)
    next_system = dialogue.turns[len(kept)].system if len(kept) < len(dialogue.turns) else ""
    for turn in continued(scene, rng.randint(1, 4), next_system):
        now = turn.state or {}
        spellings = {
            s: forms for s, forms in (turns[-1].spellings or {}).items() if now.get(s) == state.get(s)
        }
        turns.append(replace(turn, spellings=spellings or None))
    return replace(dialogue, turns=tuple(turns), record=None, ends_badly=False)


def _whole(phrases: Sequence[str]) -> re.Pattern[str]:
    """Matches any of the phrases as whole words, the longest first."""
    options = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\d:)(?:{options})(?!\w|:\d)", re.IGNORECASE)


def _swappable(dialogue: Dialogue, schema: Schema) -> dict[str, str]:
    """The lower-case labels that can be replaced wherever they occur, each with a slot that holds it."""
    slots = {slot.name: slot for slot in schema}
    holders: dict[str, str] = {}
    barred: set[str] = set()
    heard = ""
    for turn in dialogue.turns:
        heard += f"\n{turn.system}\n{turn.user}".lower()
        for name, label in (turn.state or {}).items():
            key, slot = label.lower(), slots.get(name)
            is_time = bool(CANONICAL["time"].fullmatch(key))
            is_text = slot and slot.type == "text" and not slot.values
            is_open = (is_text and len(key) >= _SHORTEST) or (is_time and slot and not slot.values)
            if not is_open or not is_plain(key) or (key not in holders and key not in heard):
                barred.add(key)
            holders.setdefault(key, name)
            if other := {form.lower() for form in (turn.spellings or {}).get(name, ())} - {key}:
                barred |= {key, *other} if any(form in heard for form in other) else set()
    return {
        key: name
        for key, name in holders.items()
        if key not in barred
        and not any(
            key != other and (key in other or (len(other) >= _SHORTEST and other in key)) for other in holders
        )
        and _is_always_whole(key, heard)
    }


def _is_always_whole(label: str, text: str) -> bool:
    """Whether the label is never part of a longer word, nor said by its first word or as a spoken time."""
    count = text.count(label)
    pieces = text.split(label)
    if any(piece[-1:].isalnum() for piece in pieces[:-1]) or any(piece[:1].isalnum() for piece in pieces[1:]):
        return False
    if ":" in label:
        return not re.search(r"\d ?[ap]\.?m\b|o'? ?clock|\bnoon|half past", text)
    head = label.removeprefix("the ").partition(" ")[0]
    return len(head) < _SHORTEST or text.count(head) == count * label.count(head)


def _is_inside_a_name(label: str, text: str, values: Values) -> bool:
    """Whether the text has a longer known value that holds the label, as "Milton Park" holds "park"."""
    known = (value.lower() for seen in values.values() for value in seen if len(value) > len(label))
    return any(label in value and value != f"the {label}" and value in text for value in known)


def swapped(dialogue: Dialogue, schema: Schema, values: Values, rng: Random, rate: float) -> Dialogue:
    """The dialogue with about `rate` of its copied values replaced, in every utterance and state alike."""
    chosen = {label: slot for label, slot in _swappable(dialogue, schema).items() if rng.random() < rate}
    text = "\n".join(f"{turn.system}\n{turn.user}" for turn in dialogue.turns).lower()
    swaps: dict[str, str] = {}
    for label, slot in chosen.items():
        if CANONICAL["time"].fullmatch(label):
            new = drawn_time(rng)
        elif _is_inside_a_name(label, text, values):
            continue
        else:
            topics = given_topics(schema, values, domain_and_name(slot)[0], rng)
            new = next((topic.drawn(rng) for topic in topics if topic.name == slot), label)
            if f"the {label}" in text and new.lower().startswith("the "):
                new = new[4:]
        if (
            len(new) >= _SHORTEST
            and new.lower() not in text
            and new.lower() not in map(str.lower, swaps.values())
        ):
            swaps[label] = new
    if not swaps:
        return dialogue
    pattern = _whole(list(swaps))

    def in_text(text: str) -> str:
        return pattern.sub(lambda match: _cased_like(match[0], swaps.get(match[0].lower(), match[0])), text)

    def in_turn(turn: Turn) -> Turn:
        old = turn.state or {}
        state = {slot: swaps.get(label.lower(), label) for slot, label in old.items()}
        spellings = {s: forms for s, forms in (turn.spellings or {}).items() if state.get(s) == old.get(s)}
        return replace(
            turn,
            user=in_text(turn.user),
            system=in_text(turn.system),
            asr=turn.asr and in_text(turn.asr),
            state=turn.state and state,
            spellings=spellings or None,
        )

    return replace(dialogue, turns=tuple(map(in_turn, dialogue.turns)), record=None)


def without_leading_zeros(dialogue: Dialogue) -> Dialogue:
    """The dialogue with `08:45` typed as `8:45`, for which only its context then rules out the evening."""

    def typed(text: str) -> str:
        return _MORNING.sub("", text)

    turns = (replace(turn, user=typed(turn.user), system=typed(turn.system)) for turn in dialogue.turns)
    return replace(dialogue, turns=tuple(turns), record=None)


def _cased_like(old: str, new: str) -> str:
    if old.islower():
        return new.lower()
    return " ".join(word.capitalize() for word in new.split(" ")) if new.islower() else new
