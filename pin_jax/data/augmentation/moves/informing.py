"""The user gives values, or says that any will do, without being asked."""

from collections.abc import Sequence

from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.templates import expanded
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.typing_styles import sentence
from pin_jax.data.dialogue import DONTCARE


def some_empty(scene: Scene, count: int) -> list[Topic]:
    empty = scene.empty()
    return scene.rng.sample(empty, min(count, len(empty)))


def fragments(scene: Scene, topics: Sequence[Topic]) -> str:
    """Fills the slots, in a run of phrases."""
    joint = scene.pick((" ", " ", ", "))
    return joint.join(topic.fragment(scene.fill(topic), scene.rng) for topic in topics)


def statements(scene: Scene, topics: Sequence[Topic]) -> str:
    """Fills the slots, in a clause for each."""
    text = ""
    for topic in topics:
        clause = topic.statement(scene.fill(topic), scene.rng)
        text = joined(scene, text, clause) if text else clause
    return text


def joined(scene: Scene, first: str, second: str) -> str:
    if first[-1] in ".?!" or scene.chance(0.45):
        return f"{sentence(first)} {scene.say('next_sentence', clause=second)}"
    return scene.say("two_clauses", first=first, second=second)


def inform(scene: Scene) -> str:
    topics = some_empty(scene, scene.pick((1, 1, 1, 2, 2, 3)))
    if not topics:
        raise Impossible
    if scene.chance(0.3):
        return scene.say("loose_fragments", fragments=fragments(scene, topics))
    return scene.say("volunteered", clause=scene.explained(statements(scene, topics), "life"))


def inform_beside_distractor(scene: Scene) -> str:
    topic = scene.pick([topic for topic in scene.empty() if not topic.entry.flag])
    label = scene.fill(topic)
    if scene.chance(0.5):
        return scene.about("with_reason", topic, label)
    other = topic.spoken(scene.new_label(topic), scene.rng)
    return scene.about("beside_distractor", topic, label, old=other)


def self_correct(scene: Scene) -> str:
    topic = scene.pick([topic for topic in scene.empty() if not topic.entry.flag])
    slip = scene.new_label(topic)
    first = topic.statement(slip, scene.rng) if scene.chance(0.6) else topic.fragment(slip, scene.rng)
    return scene.about("self_correction", topic, scene.set(topic, scene.new_label(topic, slip)), first=first)


def can_be_any(topic: Topic) -> bool:
    """Nobody says that any surname or order number will do."""
    personal = ("name", "reference", "email", "phone", "postcode", "url", "people", "street_address")
    return bool(topic.entry.anys) or not (topic.family in personal or topic.sort in personal)


def any_clause(scene: Scene, topic: Topic) -> str:
    """Sets the slot to `dontcare`, in words that name it."""
    scene.set(topic, DONTCARE)
    if topic.entry.anys and scene.chance(0.45):
        return expanded(scene.pick(topic.entry.anys), scene.rng)
    return scene.about("any_flag" if topic.entry.flag else "any_named", topic)


def dont_care(scene: Scene) -> str:
    if scene.chance(0.55):
        topic = scene.pick([topic for topic in scene.empty() if can_be_any(topic)])
        return scene.explained(any_clause(scene, topic), "why_any")
    topic = scene.pick_filled()
    if not can_be_any(topic):
        raise Impossible
    if not topic.entry.flag and scene.chance(0.3):
        old = scene.state[topic.name]
        return scene.placed(topic, scene.about("any_instead_of", topic, old, clause=any_clause(scene, topic)))
    return scene.placed(topic, scene.say("any_after_all", clause=any_clause(scene, topic)))
