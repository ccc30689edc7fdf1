"""The user gives a value by pointing at another slot that holds it."""

import re

from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.topics import Topic

_PLACES = ("street_or_place", "street_address", "venue")
_SHARED_WITHIN_A_DOMAIN = ("weekday", "date", "full_name", "street_address", "postcode", "phone", "email")
_KINDS = {"weekday": "day", "date": "day", "time": "time", "people": "people"}
_ENDPOINT = re.compile(r"departure|destination")


def _is_venue_for(source: Topic, target: Topic) -> bool:
    """Whether "the hotel" can stand for the source's value, as a place that the target goes to or from."""
    is_venue = source.sort == "venue" or source.name.endswith("-name")
    is_place = target.sort in _PLACES and not target.name.endswith("-name")
    is_stop = target.domain.name == "taxi" and bool(_ENDPOINT.search(target.name))
    return source.domain is not target.domain and is_venue and (is_place or is_stop)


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
        if (_can_share(scene, source, target) or _is_venue_for(source, target))
        and target.takes(scene.state[source.name])
        and (source.domain is target.domain or scene.state[source.name] not in used)
    ]


def pointer(scene: Scene, source: Topic, target: Topic, asked: bool = False) -> str:
    """Copies the source's value, and returns a phrase that says so, or an answer if it was `asked` for."""
    label = scene.set(target, scene.state[source.name])
    thing, other = scene.thing(source.domain), source.noun(scene.rng)
    if _is_venue_for(source, target):
        is_named = source.domain.name in source.domain.things and scene.chance(0.8)
        venue = scene.say("the_venue", thing=source.domain.name if is_named else thing)
        return (
            venue
            if asked or not target.entry.fragments
            else target.around(target.entry.fragments, venue, scene.rng)
        )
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
    kind = _KINDS.get(target.sort, "area" if target.name.endswith("area") else "other")
    return scene.about(f"same_{kind}", target, as_before=as_before)


def refer(scene: Scene) -> str:
    return scene.say("loose_reference", fragments=pointer(scene, *scene.pick(references(scene))))


def answer_by_reference(scene: Scene) -> tuple[str, str]:
    source, target = scene.pick(references(scene))
    return target.question(scene.rng), scene.say(
        "bare_reference", value=pointer(scene, source, target, asked=True)
    )
