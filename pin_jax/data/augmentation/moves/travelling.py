"""The user speaks of a journey: both its ends at once, or a ride to a place that came up earlier."""

import re

from pin_jax.data.augmentation.moves.informing import fragments, some_empty
from pin_jax.data.augmentation.moves.referring import is_venue_for, pointer, venue_called
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.templates import expanded
from pin_jax.data.augmentation.topics import Topic


def ends(scene: Scene) -> tuple[Topic, Topic]:
    """The active domain's slots for where a journey starts and where it ends."""
    places = [topic for topic in scene.free() if topic.family == "place"]
    start = scene.pick([topic for topic in places if re.search("departure|origin|from", topic.name)])
    return start, scene.pick([t for t in places if "destination" in t.name and t.sort == start.sort])


def turn_round(scene: Scene) -> str:
    """The two ends of a journey change places."""
    start, end = ends(scene)
    if not {start, end} <= set(scene.filled()):
        raise Impossible
    first, second = scene.state[start.name], scene.state[end.name]
    said = start.fragment(scene.set(start, second), scene.rng), end.fragment(scene.set(end, first), scene.rng)
    return scene.say("other_way_round", first=said[0], second=said[1])


def terse_journey(scene: Scene) -> str:
    """Both ends with few words or none to tell them apart, as in "ely - norwich tues"."""
    start, end = ends(scene)
    if start.name in scene.state or end.name in scene.state:
        raise Impossible
    first, second = (topic.spoken(scene.fill(topic), scene.rng) for topic in (start, end))
    route = scene.say("route", first=first, second=second)
    rest = fragments(scene, some_empty(scene, scene.pick((0, 0, 1, 1, 2))))
    return scene.say("terse_journey", clause=route, fragments=rest, thing=scene.thing(scene.active))


def ride(scene: Scene) -> str:
    """A ride to or from a venue of another domain, which may open the domain of rides."""
    pairs = [(s, t) for s in scene.filled() for t in scene.topics if is_venue_for(s, t)]
    source, target = scene.pick([pair for pair in pairs if pair[1].name not in scene.touched])
    held = {scene.state.get(topic.name) for topic in scene.topics if topic.domain is target.domain}
    if scene.state[source.name] in held or not target.entry.statements:
        raise Impossible
    if target.domain in scene.opened:
        was_filled = target.name in scene.state
        scene.set(target, scene.state[source.name])
        clause = target.around(target.entry.statements, venue_called(scene, source), scene.rng)
        clause = scene.placed(target, clause)
        return scene.say("ride_changed", clause=clause) if was_filled else clause
    scene.active = target.domain
    scene.opened.append(scene.active)
    parts = [pointer(scene, source, target)]
    others = [(s, t) for s, t in pairs if s is not source and t in scene.empty()]
    if others and scene.chance(0.7):
        parts.append(pointer(scene, *scene.pick(others)))
    parts.append(fragments(scene, some_empty(scene, scene.pick((0, 1, 1, 2)))))
    opening = expanded(scene.pick(scene.active.openings), scene.rng)
    return scene.say("another_request", clause=" ".join([opening, *parts]).strip())
