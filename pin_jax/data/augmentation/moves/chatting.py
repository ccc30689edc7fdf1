"""The user says something that changes nothing, though it may sound like a value."""

from pin_jax.data.augmentation.moves.informing import can_be_any
from pin_jax.data.augmentation.scene import Scene


def chat(scene: Scene) -> str:
    return scene.say(scene.pick(("small_talk", "information_request", "aside", "aside")))


def mention(scene: Scene) -> str:
    """One of a slot's own values, as gossip or out of curiosity."""
    topic = scene.pick([topic for topic in scene.free() if not topic.entry.flag and can_be_any(topic)])
    return scene.about("mention", topic, scene.new_label(topic))


def keep(scene: Scene) -> str:
    """Words much like a correction or a taking back, which leave the value as it is."""
    topic = scene.pick([t for t in scene.filled() if t.domain is scene.active and not t.entry.flag])
    return scene.about("keep", topic, scene.state[topic.name])


def compliment(scene: Scene) -> str:
    """Thanks or praise in words that elsewhere give a value, such as "five stars"."""
    return scene.say("compliment")
