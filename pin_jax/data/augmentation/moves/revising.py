"""The user corrects a value, rules one out, or takes one back."""

import re

from pin_jax.data.augmentation.moves.informing import can_be_any
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.typing_styles import addressed
from pin_jax.data.dialogue import domain_and_name

_WISH = re.compile(
    r"^(I|we)(?:'d like| would like| want| need|'d prefer| prefer|'d love| fancy)\b(?!.*(?:,| if | so ))"
)
_LIMIT = re.compile(
    r"\b(?:before|after|by|until|under|over|up to|least|most|max|tops|(?:earlier|later|more|less) than)\b"
)


def _is_unique(scene: Scene, label: str) -> bool:
    return list(scene.state.values()).count(label) == 1


def correction(scene: Scene, topic: Topic) -> str:
    old = scene.state[topic.name]
    unique = _is_unique(scene, old)
    label = scene.set(topic, scene.new_label(topic))
    if topic.entry.flag:
        if topic.affirms(label) == topic.affirms(old):
            raise Impossible
        return scene.about("flag_now_yes" if topic.affirms(label) else "flag_now_no", topic, label)
    ways = ["correct_named", "correct_restated", "correct_fragment", "correct_both_fragments"]
    if scene.is_evident(topic):
        ways += ["correct_bare"] * 2
    if unique:
        ways += ["correct_with_old"] * 2
    # "For 4 people" becomes "4 people", which can follow "make it" because its unit names the slot.
    amount = topic.plain_fragment(label, scene.rng).removeprefix("for ") if topic.family == "integer" else ""
    if amount[-1:].isalpha() and topic.slot.type != "text":
        ways += ["correct_amount"] * 3
    way = scene.pick(ways)
    was = (
        topic.plain_fragment(old, scene.rng)
        if way == "correct_both_fragments"
        else topic.spoken(old, scene.rng)
    )
    return scene.about(way, topic, label, old=was, amount=amount)


def correct(scene: Scene) -> str:
    topic = scene.pick_filled()
    clause = scene.explained(scene.placed(topic, correction(scene, topic)), "why_change")
    return scene.say("second_thoughts", clause=clause) if scene.chance(0.65) else clause


def ruling_out(scene: Scene, topic: Topic, label: str) -> str:
    """Words that reject the value and show which slot it is for."""
    words = _rejection(scene, topic, label)
    # "Not before five" sets a limit instead of ruling one out.
    if _LIMIT.search(words):
        raise Impossible
    return words


def _rejection(scene: Scene, topic: Topic, label: str) -> str:
    if not can_be_any(topic):
        return scene.about("not_so", topic, label)
    if topic.name.endswith("-area") and scene.chance(0.45):
        return scene.about("not_there", topic, label)
    if scene.chance(0.3):
        negated, found = _WISH.subn(r"\1 don't want", topic.statement(label, scene.rng))
        if found and not topic.entry.implied:
            scene.touched.add(topic.name)
            return negated
    evident = scene.is_evident(topic) and topic.family != "integer"
    return scene.about("not_bare" if evident and scene.chance(0.55) else "not_named", topic, label)


def negate(scene: Scene) -> str:
    """A value that is ruled out is never set, and leaves the slot if it was there."""
    if scene.chance(0.3):
        topic = scene.pick_filled()
        if topic.entry.flag:
            raise Impossible
        label = scene.state[topic.name]
        scene.clear(topic)
        return scene.say("second_thoughts", clause=scene.placed(topic, ruling_out(scene, topic, label)))
    if scene.chance(0.1):
        topic = scene.pick([t for t in scene.filled() if t.domain is scene.active and not t.entry.flag])
        return ruling_out(scene, topic, scene.new_label(topic))
    return rule_out(scene)


def rule_out(scene: Scene) -> str:
    """A value that an empty slot must not take, perhaps with the one that it should."""
    topic = scene.pick([topic for topic in scene.empty() if not topic.entry.flag and can_be_any(topic)])
    unwanted = scene.new_label(topic)
    clause = ruling_out(scene, topic, unwanted)
    if scene.chance(0.55):
        return scene.explained(clause, "why_not")
    return scene.about("not_but", topic, scene.set(topic, scene.new_label(topic, unwanted)), clause=clause)


def _withdrawn(scene: Scene, topic: Topic) -> str:
    """Empties the slot, and returns what the user calls it: its noun, or the value that it held."""
    label = scene.state[topic.name]
    by_value = not topic.entry.flag and _is_unique(scene, label) and scene.chance(0.45)
    by_value = by_value or topic.name.endswith("-name")
    scene.clear(topic)
    if not by_value:
        return scene.about("slot_called", topic)
    if topic.family == "integer":
        return scene.about("amount_called", topic, amount=topic.plain_fragment(label, scene.rng))
    return scene.about("value_called", topic, label)


def _taking_back(scene: Scene, topic: Topic) -> str:
    # "Forget the hotel" would give up the whole domain, so a name is taken back by saying it.
    if scene.chance(0.55) or topic.name.endswith("-name"):
        return scene.say("withdrawing", what=_withdrawn(scene, topic))
    label = scene.state[topic.name]
    ways = ["forget_named"] * 3
    if not topic.entry.flag:
        ways.append("forget_fragment")
        if _is_unique(scene, label):
            ways += ["forget_value"] * (1 if topic.family == "integer" else 2)
    if scene.latest == {topic.name} and not scene.touched and topic.domain is scene.active:
        ways.append("forget_latest")
    scene.clear(topic)
    return scene.about(scene.pick(ways), topic, label)


def take_back(scene: Scene) -> str:
    topic = scene.pick_filled()
    clause = scene.explained(scene.placed(topic, _taking_back(scene, topic)), "why_unsure")
    return scene.say("second_thoughts", clause=clause) if scene.chance(0.45) else clause


def summary(scene: Scene, *first: Topic) -> str:
    """Some of the active domain's values, as the system would repeat them."""
    others = [t for t in scene.filled() if t.domain is scene.active and t not in first]
    topics = [*first, *scene.rng.sample(others, min(len(others), scene.rng.randint(1, 3)))]
    if not topics:
        raise Impossible
    scene.rng.shuffle(topics)
    return ", ".join(addressed(t.plain_fragment(scene.state[t.name], scene.rng)) for t in topics)


def relax(scene: Scene) -> tuple[str, str]:
    """The system finds nothing, and the user gives up one requirement."""
    topic = scene.pick([t for t in scene.filled() if t.domain is scene.active and can_be_any(t)])
    system = scene.say("nothing_found", summary=summary(scene, topic), thing=scene.thing(scene.active))
    what = _withdrawn(scene, topic)
    if scene.chance(0.3):
        return system, scene.say("without", what=what)
    return system, scene.say("relaxing", clause=scene.say("giving_up", what=what))


def settle(scene: Scene) -> tuple[str, str]:
    """The slot that the turn before emptied gets a value again."""
    topic = scene.pick([t for t in scene.empty() if t.name in scene.withdrawn and not t.entry.flag])
    system = scene.told("removed", topic)
    is_bare = len(scene.withdrawn) == 1 and scene.is_evident(topic) and scene.chance(0.5)
    return system, scene.about("settled_bare" if is_bare else "settled", topic, scene.fill(topic))


def drop_domain(scene: Scene) -> str:
    domain = scene.pick_filled().domain
    if scene.touched:
        raise Impossible
    for topic in scene.topics:
        if topic.domain is domain:
            scene.clear(topic)
    scene.state = {
        slot: label for slot, label in scene.state.items() if domain_and_name(slot)[0] != domain.name
    }
    return scene.explained(scene.say("forget_domain", thing=scene.thing(domain)), "why_change")
