"""MultiWOZ's slots, and the repair of its labels as TRADE does it."""

import functools
import re
from collections.abc import Iterable

from pin_jax.data.dialogue import DONTCARE, NONE, State
from pin_jax.data.text.multiwoz import normalise
from pin_jax.data.text.plain import tidy

_DOMAINS = {
    "attraction": "area,name,type",
    "hotel": "area,book day,book people,book stay,internet,name,parking,pricerange,stars,type",
    "restaurant": "area,book day,book people,book time,food,name,pricerange",
    "taxi": "arriveby,departure,destination,leaveat",
    "train": "arriveby,book people,day,departure,destination,leaveat",
}
SLOTS = tuple(f"{domain}-{name}" for domain, names in _DOMAINS.items() for name in names.split(","))
_SEPARATORS = re.compile(r"-semi-|[- ]")
_BY_LETTERS = {_SEPARATORS.sub("", slot): slot for slot in SLOTS}
# `hospital-department` is not tracked either, but it stays: the `trade` rules count it as an error.
_SKIPPED_DOMAINS = ("bus-", "police-")


def _table(spellings: dict[str, str]) -> dict[str, str]:
    return {wrong: right for right, wrongs in spellings.items() for wrong in wrongs.split(",")}


_IN_EVERY_SLOT = _table(
    {
        NONE: "0 star rarting,art,cb30aq,fun,not,not men,not mendtioned,not mentioned",
        DONTCARE: "any,do not care,does not care,dont care",
        "3": "3 .",
        "4": "4 star,4 stars",
        "architecture": "architectural,ol",
        "centre": "ce,cen,center,center of town,centre of cambridge,centre of town,city center,in town,"
        "near city center,scentre,town center,town centre",
        "church": "churches",
        "college": "coll,colleges",
        "concert hall": "concert,concerthall",
        "east": "east area,east side",
        "free": "free parking",
        "friday": "next friday",
        "guest house": "guest,guesthouse,guesthouses",
        "moderate": "mo,mode",
        "monday": "monda",
        "multiple sports": "mutiple sports,mutliple sports,sports",
        "museum": "mus,musuem",
        "nightclub": "night club",
        "no": "does not,n",
        "north": "in the north,north part of town",
        "south": "the south",
        "swimming pool": "pool,swimmingpool",
        "west": "west part of town",
        "yes": "free internet,y",
    }
)
# These apply next, to the slots whose names end so.
_IN_SOME_SLOTS = {
    "area": _table({NONE: "moderate", "centre": "cent", "north": "no", "west": "we"}),
    "day": _table({NONE: "no,t", "wednesday": "we"}),
    "pricerange": _table({"cheap": "ch"}),
    "attraction-area": _table({NONE: "ely,museum,norwich,same area as hotel"}),
    "attraction-type": _table({NONE: "galleria,gallery,gastropub,la raza,m,science"}),
    "hotel-internet": _table({NONE: "4", "yes": "free"}),
    "hotel-pricerange": _table({NONE: "2"}),
    "hotel-type": _table(
        {
            NONE: "bed and breakfast,centre,intern,nigh,venetian",
            "hotel": "3 star hotel,4,hotel with free parking and free wifi",
        }
    ),
    "restaurant-area": _table({NONE: "cambridge,silver street,stansted airport"}),
}


@functools.lru_cache(maxsize=4096)
def slot_name(written: str) -> str:
    """A slot's one spelling: lower case, single spaces, and TRADE's name if it is one of MultiWOZ's."""
    name = re.sub(" ?- ?", "-", tidy(written.lower()))
    return _BY_LETTERS.get(_SEPARATORS.sub("", name), name)


@functools.lru_cache(maxsize=1 << 16)
def label(slot: str, value: str, normalised: bool = False) -> str:
    """A value as it is trained on and scored."""
    value = value.strip() if normalised else normalise(value)
    value = _IN_EVERY_SLOT.get(value, value)
    for ending, repairs in _IN_SOME_SLOTS.items():
        if slot.endswith(ending):
            value = repairs.get(value, value)
    return value


def prepared_state(pairs: Iterable[tuple[str, str]], normalised: bool = False) -> State:
    """The state for slots and values as a file has them."""
    state = {}
    for written, value in pairs:
        if value not in ("", "not mentioned"):
            slot = slot_name(written)
            if not slot.startswith(_SKIPPED_DOMAINS) and (value := label(slot, value, normalised)):
                state[slot] = value
    return state
