"""A small synthetic corpus, generated from a seed, on which a tracker trains in seconds."""

import random
from dataclasses import dataclass, field

from pin_jax.data.dialogue import DONTCARE, Dialogue, State, Turn

_SIZES = {"train": 1200, "dev": 100, "test": 100}
_AREAS = ("north", "south", "east", "west", "centre")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TOWNS = ("Leeds", "York", "Bath", "Derby", "Dover", "Oxford")
_SYLLABLES = "ba bel cor da fen gal hol ki lan lo mar mi nor pa quin ro sel ta ven wil zo"


@dataclass(frozen=True)
class _Slot:
    values: tuple[str, ...]
    phrase: str
    question: str


_DOMAINS = {
    "hotel": {
        "area": _Slot(_AREAS, "in the {}", "Where should the hotel be?"),
        "stars": _Slot(("2", "3", "4", "5"), "with {} stars", "How many stars?"),
    },
    "restaurant": {
        "food": _Slot(("Thai", "Indian", "Italian", "Greek", "French"), "with {} food", "What kind of food?"),
        "pricerange": _Slot(("cheap", "moderate", "expensive"), "at {} prices", "What price range?"),
    },
    "train": {
        "destination": _Slot(_TOWNS, "to {}", "Where are you going?"),
        "day": _Slot(_DAYS, "on {}", "On which day?"),
    },
}
_NAMED_DOMAINS = ("hotel", "restaurant")
_OPENINGS = ("I need a {} {}.", "Find me a {} {}, please.", "Is there a {} {}?")
_CHANGES = ("Actually, make it {}.", "Sorry, I meant {}.", "No, {} instead.")
_OFFERS = ("How about the {name} {domain}?", "I suggest the {name} {domain}.")


@dataclass
class _Script:
    """One dialogue as it is being made up."""

    rng: random.Random
    names: list[str]
    turns: list[Turn] = field(default_factory=list)
    state: State = field(default_factory=dict)

    def say(self, system: str, user: str, changes: State) -> None:
        self.state = self.state | changes
        self.turns.append(Turn(user, system, self.state))

    def wish(self, domain: str, name: str) -> tuple[str, State]:
        """A phrase that gives the slot a new value, and that change."""
        slot, key = _DOMAINS[domain][name], f"{domain}-{name}"
        value = self.rng.choice([value for value in slot.values if value != self.state.get(key)])
        return slot.phrase.format(value), {key: value}

    def ask(self, domain: str, name: str) -> None:
        question = _DOMAINS[domain][name].question
        if domain in _NAMED_DOMAINS and self.rng.random() < 0.2:
            self.say(question, "I don't mind.", {f"{domain}-{name}": DONTCARE})
        else:
            phrase, change = self.wish(domain, name)
            self.say(question, f"{phrase[0].upper()}{phrase[1:]}, please.", change)

    def choose_place(self, domain: str) -> None:
        name = self.rng.choice(self.names)
        if self.rng.random() < 0.6:
            offer = self.rng.choice(_OFFERS).format(name=name, domain=domain)
            self.say(offer, self.rng.choice(("Yes, book it.", "That sounds good.")), {f"{domain}-name": name})
        else:
            self.say("Any place in mind?", f"Book the {name} {domain}.", {f"{domain}-name": name})

    def discuss(self, domain: str) -> None:
        first, second = self.rng.sample(list(_DOMAINS[domain]), 2)
        phrase, change = self.wish(domain, first)
        opening = self.rng.choice(_OPENINGS).format(domain, phrase)
        self.say("Anything else?" if self.turns else "", opening, change)
        if self.rng.random() < 0.7:
            self.ask(domain, second)
        if self.rng.random() < 0.3:
            phrase, change = self.wish(domain, first)
            self.say("Let me look.", self.rng.choice(_CHANGES).format(phrase), change)
        if domain in _NAMED_DOMAINS and self.rng.random() < 0.8:
            self.choose_place(domain)


def _dialogue(rng: random.Random, names: list[str], name: str) -> Dialogue:
    script, length = _Script(rng, names), rng.randint(3, 6)
    for domain in rng.sample(list(_DOMAINS), len(_DOMAINS)):
        script.discuss(domain)
    return Dialogue(tuple(script.turns[:length]), name)


def demo_splits() -> dict[str, list[Dialogue]]:
    """The same dialogues every time. No two splits share a hotel's or restaurant's name."""
    rng = random.Random(0)
    syllables = _SYLLABLES.split()
    names = sorted({(a + b + c).capitalize() for a in syllables for b in syllables for c in syllables})
    rng.shuffle(names)
    return {
        split: [_dialogue(rng, own_names, f"{split}-{number}") for number in range(size)]
        for index, (split, size) in enumerate(_SIZES.items())
        for own_names in [names[index :: len(_SIZES)]]
    }
