"""The user opens a domain, or goes back to one."""

from pin_jax.data.augmentation.moves.informing import fragments, joined, some_empty, statements
from pin_jax.data.augmentation.moves.referring import pointer, references
from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.templates import expanded


def request(scene: Scene) -> str:
    """A request in the active domain, with up to four values."""
    text = expanded(scene.pick(scene.active.openings), scene.rng)
    count = scene.pick((0, 1, 1, 1, 2, 2, 2, 3, 3, 4))
    for probability in (0.6, 0.5):
        across = [pair for pair in references(scene) if pair[0].domain is not scene.active]
        if across and scene.chance(probability):
            text += " " + pointer(scene, *scene.pick(across))
            count = min(count, 1)
    topics = some_empty(scene, count)
    attached = min(len(topics), scene.pick((0, 1, 2, 2, 3, 4)))
    if attached:
        if count == attached and not scene.touched and scene.chance(0.12):
            return scene.say(
                "terse_request", thing=scene.thing(scene.active), fragments=fragments(scene, topics)
            )
        text += scene.pick((" ", " ", " ", ", ")) + fragments(scene, topics[:attached])
    return joined(scene, text, statements(scene, topics[attached:])) if topics[attached:] else text


def open_dialogue(scene: Scene) -> tuple[str, str]:
    system = scene.say("system_greeting") if scene.chance(0.25) else ""
    return system, scene.say("first_words", clause=request(scene))


def open_domain(scene: Scene) -> str:
    scene.active = scene.pick([topic.domain for topic in scene.topics if topic.domain not in scene.opened])
    scene.opened.append(scene.active)
    return scene.say("another_request", clause=request(scene))


def go_back(scene: Scene) -> str:
    earlier = [t for t in scene.topics if t.domain in scene.opened and t.domain is not scene.active]
    topic = scene.pick([topic for topic in earlier if topic.name not in scene.state])
    return scene.placed(topic, statements(scene, [topic]))
