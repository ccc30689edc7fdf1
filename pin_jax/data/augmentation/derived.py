"""Wordings for a slot or domain that the catalogue lacks, from nothing but what its schema says."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pin_jax.data.augmentation.catalogue import Domain, SlotEntry
from pin_jax.data.augmentation.templates import literal
from pin_jax.data.augmentation.wordings import wordings
from pin_jax.data.dialogue import domain_and_name
from pin_jax.data.schema import Slot


class _Hint(NamedTuple):
    name: str
    """A pattern for the whole of a slot's name, in lower-case words."""
    pool: str = ""
    fragment: str = ""


_HINTS = (
    _Hint(r"(origin|departure|from)( city| station| location| airport)?", "city", "[leaving] from {}"),
    _Hint(r"(destination|to|going to)( city| station| location| airport)?", "city", "[going] to {}"),
    _Hint(r"(.* )?(city|town)( .*)?", "city", "(in|in|around) {}"),
    _Hint(r"(.* )?(date|day)( of .*)?", "date", "(on|for) {}"),
    _Hint(r"(.* )?time", "", "(at|at|for|around) {}"),
    _Hint(r"(.* )?(people|guests|passengers|travell?ers)|(party|group) size", "", "for {} people"),
    _Hint(r"(.* )?e ?mail( address)?", "email"),
    _Hint(r"(.* )?(phone|telephone|mobile)( number)?", "phone"),
    _Hint(r"(.* )?(post ?code|zip( code)?)", "postcode"),
    _Hint(r"(.* )?address", "street_address"),
    _Hint(r"(restaurant|hotel|shop|store|venue|place) name", "venue", "(at|called) {}"),
    _Hint(r"(customer|patient|recipient|contact|guest|full) name|recipient|receiver", "full_name"),
    _Hint(r"(movie|song|event|album) (name|title)|title", "title"),
    _Hint(r"cuisine|food", "cuisine", "(serving|for|with) {} food"),
    _Hint(r"(order|account|booking|reference) (number|id|code)", "reference"),
)


def words_of(name: str) -> list[str]:
    """The lower-case words of a name in any of the styles that developers use."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _generic(name: str, **given: str) -> list[str]:
    """A list of generic wordings as one slot's or domain's own templates."""
    return [template.format(value="{}", **given) for template in wordings()[name]]


def _hint(slot_name: str) -> _Hint | None:
    name = " ".join(words_of(domain_and_name(slot_name)[1]))
    return next((hint for hint in _HINTS if re.fullmatch(hint.name, name)), None)


def derived_domain(name: str) -> Domain:
    thing = " ".join(word for word in words_of(name) if not word.isdigit())
    if not thing:
        return Domain(name, ["request"], wordings()["plain_opening"])
    things = [f"{thing} (booking|request|search)", thing]
    return Domain(name, things, _generic("derived_opening", thing=f"{thing} (booking|request|enquiry)"))


def derived_flag(slot: Slot) -> SlotEntry:
    words = words_of(domain_and_name(slot.name)[1]) or ["option"]
    if len(words) > 1 and words[0] in ("has", "is", "needs", "wants", "offers", "serves", "add"):
        words = words[1:]
    noun = " ".join(words)
    questions, yes, no = (_generic(f"derived_flag_{key}", noun=noun) for key in ("question", "yes", "no"))
    return SlotEntry([noun], [noun], questions, flag=True, yes=yes, no=no)


def derived_entry(slot: Slot, type: str, sisters: Sequence[str]) -> SlotEntry:
    """`sisters` names all the slots of the domain: "at 5" will not do where two of them are times."""
    nouns = [" ".join(words_of(domain_and_name(slot.name)[1])) or "value"] * 2
    about = re.sub(r"^(the|an?) ", "", literal(slot.description).lower().rstrip("."))
    if about and len(about.split()) <= 6 and not re.match(r"wh|how|if |is |does ", about):
        nouns.append(about)
    noun = f"({'|'.join(nouns)})"
    fragments, statements = _generic("named_fragment", noun=noun), _generic("named_statement", noun=noun)
    hint = _hint(slot.name)
    if hint and hint.fragment and sum(_hint(name) is hint for name in sisters) == 1:
        fragments += [hint.fragment] * 12
        statements += _generic("derived_statement", fragment=hint.fragment)
    questions = _generic("derived_question", noun=noun)
    entry = SlotEntry(nouns[:1], nouns, questions, fragments=fragments, statements=statements, type=type)
    return replace(entry, pool=hint.pool) if hint and not type and not slot.values else entry
