"""The user gives a value by pointing at another slot that holds it."""

import re

from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.schemas import is_plain
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.wordings import wordings

_PLACES = ("street_or_place", "street_address", "venue")
_SHARED_WITHIN_A_DOMAIN = ("weekday", "date", "full_name", "street_address", "postcode", "phone", "email")
_KINDS = {
    "weekday": "day",
    "date": "day",
    "time": "time",
    "people": "people",
    "area": "area",
    "pricerange": "price",
}
_LOOSELY = ("day", "people", "area", "price")
_ENDPOINT = re.compile(r"departure|destination")
_DOMAIN_WORDS = ("hotel", "restaurant")
_NOT_PLACES = ("architecture", "entertainment", "multiple sports")


def _is_venue(topic: Topic) -> bool:
    return topic.sort == "venue" or topic.name.endswith("-name")


def is_venue_for(source: Topic, target: Topic) -> bool:
    """Whether "the hotel" can stand for the source's value, as a place that the target goes to or from."""
    is_place = target.sort in _PLACES and not target.name.endswith("-name")
    is_stop = target.domain.name == "taxi" and bool(_ENDPOINT.search(target.name))
    return source.domain is not target.domain and _is_venue(source) and (is_place or is_stop)


def _is_alone(scene: Scene, topic: Topic) -> bool:
    return sum(t.domain is topic.domain and t.sort == topic.sort for t in scene.topics) == 1


def _can_share(scene: Scene, source: Topic, target: Topic) -> bool:
    if source.sort != target.sort or target.entry.flag or source.slot.type != target.slot.type:
        return False
    if source.domain is target.domain:
        return target.sort in _SHARED_WITHIN_A_DOMAIN
    if target.sort == "time":
        return _is_alone(scene, source) and (_is_alone(scene, target) or "arriv" in target.name)
    return target.sort not in ("integer", "venue", "reference") and not target.name.endswith("-name")


def references(scene: Scene) -> list[tuple[Topic, Topic]]:
    """Each filled slot, paired with each empty slot that could take its value."""
    sources = scene.filled()
    used = {scene.state.get(topic.name) for topic in scene.topics if topic.domain is scene.active}
    return [
        (source, target)
        for target in scene.empty()
        for source in sources
        if (_can_share(scene, source, target) or is_venue_for(source, target))
        and target.takes(scene.state[source.name])
        and (source.domain is target.domain or scene.state[source.name] not in used)
    ]


def _other_venues(scene: Scene, source: Topic) -> dict[str, str]:
    venues = [t.name for t in scene.topics if _is_venue(t) and t is not source]
    return {name: scene.state[name].lower() for name in venues if name in scene.state}


def _is_foremost(scene: Scene, source: Topic) -> bool:
    """Whether "there" can only mean this venue."""
    others = _other_venues(scene, source)
    return not others or (source.name in scene.latest and not scene.latest & others.keys())


def venue_called(scene: Scene, source: Topic) -> str:
    """A venue by its domain, its kind, the last word of its name or its part in the trip."""
    domain, way = source.domain, scene.rng.random()
    *start, last = scene.state[source.name].split()
    kind = scene.state.get(f"{domain.name}-type", "")
    rivals = " ".join(_other_venues(scene, source).values())
    is_telling = last.isalpha() and len(last) > 3 and last.lower() not in (*rivals.split(), *_DOMAIN_WORDS)
    if way < 0.25 and start and is_telling:
        return "the " + scene.pick((last, last.lower()))
    if way < 0.45 and is_plain(kind) and kind not in _NOT_PLACES and kind not in rivals:
        return scene.say("the_venue", thing=kind)
    if way < 0.4 and is_plain(food := scene.state.get(f"{domain.name}-food", "")):
        return f"the {food} {scene.pick(('place', 'restaurant'))}"
    if way > 0.7 and f"{domain.name}_role" in wordings():
        return scene.say(f"{domain.name}_role")
    is_named = domain.name in domain.things and scene.chance(0.8)
    return scene.say("the_venue", thing=domain.name if is_named else scene.thing(domain))


def pointer(scene: Scene, source: Topic, target: Topic, asked: bool = False) -> str:
    """Copies the source's value, and returns a phrase that says so, or an answer if it was `asked` for."""
    label = scene.set(target, scene.state[source.name])
    thing, other = scene.thing(source.domain), source.noun(scene.rng)
    if is_venue_for(source, target):
        if _is_foremost(scene, source) and (end := _ENDPOINT.search(target.name)) and scene.chance(0.45):
            return scene.say("from_there" if end[0] == "departure" else "to_there")
        venue = venue_called(scene, source)
        if asked or not target.entry.fragments:
            return venue
        return target.around(target.entry.fragments, venue, scene.rng)
    if target.sort == "time" and "arriv" in target.name:
        return scene.say("in_time_for", thing=thing, other=other)
    if source.domain is target.domain:
        return scene.about("same_answer_within" if asked else "same_within", target, other=other)
    if not _is_alone(scene, source) or not (asked or _is_alone(scene, target)):
        return scene.about("same_spelt_out", target, thing=thing, other=other)
    held = {scene.state.get(t.name, label) for t in scene.topics if t.sort == source.sort}
    as_before = scene.say("as_before" if len(held) == 1 and scene.chance(0.5) else "as_thing", thing=thing)
    if asked and scene.chance(0.5):
        return scene.say("same_answer", as_before=as_before)
    kind = _KINDS.get(target.sort) or _KINDS.get(target.name.rpartition("-")[2], "other")
    if kind in _LOOSELY and scene.chance(0.4):
        return scene.say(f"loose_{kind}", thing=thing)
    return scene.about(f"same_{kind}", target, as_before=as_before)


def refer(scene: Scene) -> str:
    source, target = scene.pick(references(scene))
    text = pointer(scene, source, target)
    more = [pair for pair in references(scene) if pair[0].domain is source.domain]
    if more and scene.chance(0.6):
        other_source, other = scene.pick(more)
        text += scene.pick((" ", " and ", ", ")) + pointer(scene, other_source, other)
        is_clear = all(_is_alone(scene, topic) for topic in (source, target, other_source, other))
        if is_clear and not (_is_venue(source) or _is_venue(other_source)) and scene.chance(0.5):
            first, second = target.noun(scene.rng), other.noun(scene.rng)
            text = scene.say("same_two", thing=scene.thing(source.domain), first=first, second=second)
    return scene.say("loose_reference", fragments=text)


def answer_by_reference(scene: Scene) -> tuple[str, str]:
    source, target = scene.pick(references(scene))
    return target.question(scene.rng), scene.say(
        "bare_reference", value=pointer(scene, source, target, asked=True)
    )
