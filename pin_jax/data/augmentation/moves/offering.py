"""The system names values. They enter the state only when the user takes them up."""

import re

from pin_jax.data.augmentation.moves.informing import can_be_any, fragments, joined, statements
from pin_jax.data.augmentation.moves.revising import correction
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.typing_styles import addressed


def _is_bookable(topic: Topic) -> bool:
    return topic.sort in ("venue", "title", "product") or topic.name.endswith("-name")


def _offerable(scene: Scene) -> Topic:
    empty = [t for t in scene.empty() if not t.entry.flag and (can_be_any(t) or _is_bookable(t))]
    if (bookable := [topic for topic in empty if _is_bookable(topic)]) and scene.chance(0.6):
        return scene.pick(bookable)
    return scene.pick(
        [t for t in empty if t.entry.offers or t.meanings or t.family in ("time", "weekday")] or empty
    )


def _is_booking_detail(topic: Topic) -> bool:
    return (
        topic.family in ("weekday", "time")
        or topic.sort == "people"
        or bool(re.search(r"\bbook", topic.name))
    )


def _offered(scene: Scene, topic: Topic, label: str) -> str:
    scene.touched.add(topic.name)
    features = [t for t in scene.free() if t.entry.values and not _is_booking_detail(t)]
    if _is_bookable(topic) and features and scene.chance(0.5):
        feature = scene.pick(features)
        held = scene.state.get(feature.name, "")
        described = feature.plain_fragment(
            held if held in feature.meanings else feature.drawn(scene.rng), scene.rng
        )
        scene.touched.add(feature.name)
        return scene.told("offer_described", topic, label, feature=addressed(described))
    if topic.entry.offers and scene.chance(0.45 if _is_bookable(topic) else 0.65):
        return topic.around(topic.entry.offers, topic.spoken(label, scene.rng), scene.rng)
    return scene.told("offer_venue" if _is_bookable(topic) else "offer", topic, label)


def _going_on(scene: Scene) -> str:
    """Words that accept an offer by booking it."""
    details = [topic for topic in scene.empty() if _is_booking_detail(topic) and not topic.entry.flag]
    people = [topic for topic in details if topic.sort == "people"]
    if len(people) == 1 and scene.chance(0.4):
        return scene.say("book_it", fragments="for " + people[0].spoken(scene.fill(people[0]), scene.rng))
    chosen = scene.rng.sample(details, min(len(details), scene.pick((0, 1, 1, 2, 3))))
    return scene.say("book_it", fragments=fragments(scene, chosen))


def offer(scene: Scene) -> tuple[str, str]:
    topic = _offerable(scene)
    label = scene.new_label(topic)
    system, way = _offered(scene, topic, label), scene.rng.random()
    if way < 0.62:
        scene.set(topic, label)
        if _is_bookable(topic) and scene.chance(0.4):
            return system, _going_on(scene)
        user = scene.about("accept", topic, label)
        if scene.empty() and scene.chance(0.25):
            user = joined(scene, user, statements(scene, [scene.pick(scene.empty())]))
        return system, user
    if way < 0.76:
        return system, scene.about("reject", topic, label)
    if way < 0.9:
        wanted = scene.set(topic, scene.new_label(topic, label))
        return system, scene.about("reject_for", topic, wanted, old=topic.spoken(label, scene.rng))
    return system, scene.say("ask_about_offer")


def offer_two(scene: Scene) -> tuple[str, str]:
    topic = _offerable(scene)
    labels = [first := scene.new_label(topic), scene.new_label(topic, first)]
    one, two = (topic.spoken(label, scene.rng) for label in labels)
    system = scene.told("offer_two", topic, first=one, second=two)
    if scene.chance(0.15):
        return system, scene.say("reject_both")
    which = scene.rng.randrange(2)
    label = scene.set(topic, labels[which])
    if scene.chance(0.5):
        return system, scene.say("choose_by_place", which=scene.say(("the_first", "the_second")[which]))
    return system, scene.about("choose_by_name", topic, label, old=(two, one)[which])


def describe(scene: Scene) -> str:
    """The system's remark about a value that nobody asked for."""
    topic = scene.pick([topic for topic in scene.empty() if not topic.entry.flag and can_be_any(topic)])
    scene.set_aside(topic)
    return scene.told("system_remark", topic, scene.new_label(topic))


def read_back(scene: Scene) -> tuple[str, str]:
    filled = [topic for topic in scene.filled() if topic.domain is scene.active]
    if not filled:
        raise Impossible
    topics = scene.rng.sample(filled, min(len(filled), scene.rng.randint(1, 4)))
    labels = {topic: scene.state[topic.name] for topic in topics}
    wrong, way = scene.pick(topics), scene.rng.random()
    if way < 0.2 and not wrong.entry.flag:
        labels[wrong] = scene.new_label(wrong)
    named = scene.chance(0.4)
    summary = ", ".join(
        scene.told("read_item", topic, label)
        if named and not topic.entry.flag
        else addressed(topic.plain_fragment(label, scene.rng))
        for topic, label in labels.items()
    )
    system = scene.say("read_back", summary=summary, thing=scene.thing(scene.active))
    if labels[wrong] != scene.state[wrong.name]:
        misheard = wrong.spoken(labels[wrong], scene.rng)
        return system, scene.about("misheard", wrong, scene.state[wrong.name], old=misheard)
    if way < 0.6:
        return system, scene.say("disagree", clause=correction(scene, wrong))
    scene.touched.update(topic.name for topic in topics)
    return system, scene.say("agree")
