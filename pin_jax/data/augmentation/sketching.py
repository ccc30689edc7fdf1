"""Dialogues that were written whole, with blanks for their values. `sketches/*.toml` hold them.

A line is a turn: `system >> user => changes`. In the text, `{slot}` is a value that is drawn for the slot,
and `{slot:2}` another. The changes are parted by `;`. `slot` or `slot:2` takes that drawn value, and
`slot=X` takes a label or another slot's blank; `*` is `dontcare`, and `-` empties the slot.
A table without slots of its own is about MultiWOZ's.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

from pin_jax.data.augmentation.catalogue import Domain, SlotEntry
from pin_jax.data.augmentation.schemas import SchemaStyle, Values, given_topics
from pin_jax.data.augmentation.templates import expanded, one_of
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.typing_styles import TIDY, TypingStyle, drawn_style, verbatim
from pin_jax.data.augmentation.wordings import DISTRACTORS
from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue, State, Turn, domain_and_name, filled
from pin_jax.data.schema import Schema

_LINE = re.compile(r"(.*?)>>(.*?)(?:=>(.*))?")
_BLANK = re.compile(r"\{([^{}]+)\}")
_MARKS = {"*": DONTCARE, "-": NONE}


class Line(NamedTuple):
    system: str
    user: str
    changes: dict[str, str]
    """For each slot, a label or a blank in its braces."""


class Sketch(NamedTuple):
    domain: Domain
    lines: tuple[Line, ...]

    def slots(self) -> list[str]:
        """Those that it sets, or has a blank of."""
        texts = (text for line in self.lines for text in (line.system, line.user, *line.changes.values()))
        blanks = (blank.partition(":")[0] for text in texts for blank in _BLANK.findall(text))
        return sorted({*blanks, *(slot for line in self.lines for slot in line.changes)} - DISTRACTORS.keys())

    def labels(self, slot: str) -> list[str]:
        """Those that it gives the slot outright."""
        given = (line.changes.get(slot, NONE) for line in self.lines)
        return [label for label in given if label not in _MARKS.values() and not _BLANK.fullmatch(label)]


def _line(text: str) -> Line:
    if not (found := _LINE.fullmatch(text)):
        raise ValueError(f"no >> in {text!r}")
    changes = {}
    for change in filter(str.strip, (found[3] or "").split(";")):
        blank, _, label = map(str.strip, change.partition("="))
        changes[blank.partition(":")[0]] = _MARKS.get(label, label or f"{{{blank}}}")
    return Line(found[1].strip(), found[2].strip(), changes)


def _entry(name: str, about: Sequence[str], also: Sequence[str] = (), **source: Any) -> SlotEntry:
    """`about` has its descriptions, and `also` its other names."""
    source["values"] = dict.fromkeys(source.get("values", ()), ())
    source["flag"] = source["values"].keys() == {"yes", "no"}
    source["hours"] = range(*source.get("hours", (24,)))
    return SlotEntry([name, *also], (), (), about, **source)


def sketches_in(text: str) -> Iterator[Sketch]:
    for name, table in tomllib.loads(text).items():
        slots = [_entry(slot, **fields) for slot, fields in table.get("slots", {}).items()]
        domain = Domain(name, (), (), table.get("about", ()), slots)
        for dialogue in re.split(r"\n\s*\n", table["dialogues"].strip()):
            yield Sketch(domain, tuple(map(_line, dialogue.splitlines())))


@cache
def sketches() -> tuple[Sketch, ...]:
    found = sorted((files(__package__) / "sketches").iterdir(), key=lambda file: file.name)
    return tuple(sketch for file in found for sketch in sketches_in(file.read_text(encoding="utf-8")))


@lru_cache(maxsize=16)
def sketches_for(schema: Schema) -> list[Sketch]:
    """Those with their own slots, and those whose slots and labels this schema has."""
    listed = {slot.name: set(slot.values) for slot in schema}

    def fits(sketch: Sketch, slot: str) -> bool:
        return slot in listed and (not listed[slot] or listed[slot].issuperset(sketch.labels(slot)))

    return [s for s in sketches() if s.domain.slots or all(fits(s, slot) for slot in s.slots())]


class _Blanks(dict[str, str]):
    """The label of each blank. No two are the same, but for numbers and listed values of different slots."""

    def __init__(self, sketch: Sketch, topics: Mapping[str, Topic], rng: Random) -> None:
        self._topics, self._rng = topics, rng
        self._taken = {slot: sketch.labels(slot) for slot in topics}

    def __missing__(self, blank: str) -> str:
        topic = self._topics[slot := blank.partition(":")[0]]
        rivals = [slot] if topic.meanings or topic.family == "integer" else self._taken
        for _ in range(30):
            self[blank] = topic.drawn(self._rng)
            label = topic.meanings.get(self[blank], self[blank]).lower()
            if not any(label == other.lower() for rival in rivals for other in self._taken[rival]):
                break
        self._taken[slot].append(label)
        return self[blank]

    def meaning(self, blank: str) -> str:
        return self._topics[blank.partition(":")[0]].meanings.get(self[blank], self[blank])

    def filled_in(self, text: str) -> str:
        fields: dict[str, str] = {}

        def field(found: re.Match[str]) -> str:
            blank, name = found[1], f"blank{len(fields)}"
            if blank in DISTRACTORS:
                fields[name] = DISTRACTORS[blank](self._rng)
            else:
                fields[name] = self._topics[blank.partition(":")[0]].spoken(self[blank], self._rng)
            return f"{{{name}}}"

        return expanded(_BLANK.sub(field, text), self._rng, fields)


def _own_topics(sketch: Sketch, rng: Random) -> dict[str, Topic]:
    """A slot stays whole if it is given a label outright, or if a value passes to it or from it."""
    passed = {
        slot
        for line in sketch.lines
        for target, label in line.changes.items()
        for blank in _BLANK.findall(label)
        if (source := blank.partition(":")[0]) != target
        for slot in (source, target)
    }
    names = [entry.names[0] for entry in sketch.domain.slots]
    whole = passed.union(filter(sketch.labels, names))
    return dict(zip(names, SchemaStyle(rng).topics(sketch.domain, sketch.domain.slots, whole), strict=True))


def sketched(sketch: Sketch, schema: Schema, values: Values, rng: Random) -> Dialogue:
    """The dialogue with its blanks filled, under its own schema or else this one."""
    if sketch.domain.slots:
        topics = _own_topics(sketch, rng)
        # With a slot left out, the words that gave its value must be passed over.
        kept = rng.sample(list(topics.values()), len(topics) - one_of((0, 0, 0, 1, 1, 2), rng))
        schema = tuple(topic.slot for topic in kept)
    else:
        domains = dict.fromkeys(domain_and_name(slot)[0] for slot in sketch.slots())
        kept = [topic for domain in domains for topic in given_topics(schema, values, domain, rng)]
        topics = {topic.name: topic for topic in kept}
    blanks, style = _Blanks(sketch, topics, rng), drawn_style(rng) if rng.random() < 0.4 else None
    copied = [label for slot, topic in topics.items() if not topic.meanings for label in sketch.labels(slot)]
    unchanged = re.compile(rf"(?<![\w{{:-])(?:{'|'.join(map(re.escape, copied)) or '$^'})(?![\w}}])", re.I)
    state: State = {}
    turns = []
    for line in sketch.lines:
        for slot, label in line.changes.items():
            topic, meant = topics[slot], blanks.meaning(label[1:-1]) if _BLANK.fullmatch(label) else label
            if topic in kept:
                state[topic.name] = next((own for own, its in topic.meanings.items() if its == meant), meant)
        user = blanks.filled_in(unchanged.sub(lambda found: verbatim(found[0]), line.user))
        user = (style or TypingStyle(lower_case=user[:1].islower())).typed(user, rng)
        turns.append(Turn(user, TIDY.typed(blanks.filled_in(line.system), rng), filled(state)))
    return Dialogue(tuple(turns), schema=schema)
