"""The user opens a domain, or goes back to one."""

from contextlib import suppress

from pin_jax.data.augmentation.moves.informing import (
    any_clause,
    can_be_any,
    fragments,
    inform_beside_distractor,
    joined,
    self_correct,
    some_empty,
    statements,
)
from pin_jax.data.augmentation.moves.referring import pointer, references
from pin_jax.data.augmentation.moves.revising import rule_out
from pin_jax.data.augmentation.moves.travelling import terse_journey
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.templates import expanded
from pin_jax.data.augmentation.typing_styles import sentence


def request(scene: Scene) -> str:
    """A request in the active domain, with up to four values."""
    if scene.chance(0.22):
        before = dict(scene.state)
        with suppress(Impossible):
            return terse_journey(scene)
        scene.state = before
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


def qualified_request(scene: Scene) -> str:
    """A request, now and then with a value that is ruled out, one that does not matter, or an aside."""
    text, way = request(scene), scene.rng.random()
    open_to_choice = [topic for topic in scene.empty() if not topic.entry.flag and can_be_any(topic)]
    if way < 0.09 and open_to_choice:
        return scene.say("but", first=text, second=rule_out(scene))
    if way < 0.16 and open_to_choice:
        return joined(scene, text, any_clause(scene, scene.pick(open_to_choice)))
    if way < 0.22 and open_to_choice:
        return joined(scene, text, scene.pick((inform_beside_distractor, self_correct))(scene))
    return f"{sentence(text)} {scene.say('aside')}" if way > 0.96 else text


def open_dialogue(scene: Scene) -> tuple[str, str]:
    system = scene.say("system_greeting") if scene.chance(0.25) else ""
    if scene.chance(0.03):
        return system, scene.say("greeting_alone")
    return system, scene.say("first_words", clause=qualified_request(scene))


def open_domain(scene: Scene) -> str:
    scene.active = scene.pick([topic.domain for topic in scene.topics if topic.domain not in scene.opened])
    scene.opened.append(scene.active)
    return scene.say("another_request", clause=qualified_request(scene))


def go_back(scene: Scene) -> str:
    earlier = [t for t in scene.topics if t.domain in scene.opened and t.domain is not scene.active]
    topic = scene.pick([topic for topic in earlier if topic.name not in scene.state])
    return scene.placed(topic, statements(scene, [topic]))
