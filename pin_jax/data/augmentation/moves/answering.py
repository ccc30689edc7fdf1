"""The system asks for a slot or two, and the user answers, more or less."""

import re

from pin_jax.data.augmentation.moves.informing import any_clause, can_be_any, joined
from pin_jax.data.augmentation.moves.revising import ruling_out
from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.augmentation.typing_styles import addressed
from pin_jax.data.dialogue import DONTCARE


def asked(scene: Scene, topic: Topic) -> str:
    scene.touched.add(topic.name)
    if topic.entry.flag or scene.chance(0.85):
        return topic.question(scene.rng)
    if 1 < len(topic.meanings) < 5 and not topic.entry.type:
        *others, last = (topic.spoken(label, scene.rng) for label in topic.meanings)
        options = scene.say("options", others=", ".join(others), last=last)
        return f"{topic.question(scene.rng)} {options}"
    return scene.told("derived_question", topic)


def answer(scene: Scene) -> tuple[str, str]:
    topic = scene.pick(scene.empty())
    question, label = asked(scene, topic), scene.fill(topic)
    if topic.entry.flag:
        return question, scene.about(
            "flag_answer_yes" if topic.affirms(label) else "flag_answer_no", topic, label
        )
    way = scene.pick(
        ("bare_answer",) * 9 + ("full_answer",) * 8 + ("padded_answer",) * 4 + ("hesitant_answer",) * 2
    )
    if way == "hesitant_answer":
        return question, scene.about(way, topic, label, old=topic.spoken(scene.new_label(topic), scene.rng))
    return question, scene.about(way, topic, label)


def answer_any(scene: Scene) -> tuple[str, str]:
    topic = scene.pick([topic for topic in scene.empty() if can_be_any(topic)])
    question = asked(scene, topic)
    if scene.chance(0.3):
        return question, any_clause(scene, topic)
    scene.set(topic, DONTCARE)
    return question, scene.say("any_answer_flag" if topic.entry.flag else "any_answer")


def answer_nothing(scene: Scene) -> tuple[str, str]:
    """The user does not know yet, or only rules a value out."""
    topic = scene.pick(scene.empty())
    question = asked(scene, topic)
    if topic.entry.flag or not can_be_any(topic) or scene.chance(0.45):
        return question, scene.say("undecided")
    label = scene.new_label(topic)
    return question, scene.about("not_bare", topic, label) if scene.chance(0.6) else ruling_out(
        scene, topic, label
    )


def answer_again(scene: Scene) -> tuple[str, str]:
    """The system asks once more for a slot that is filled, most often because its value cannot be had."""
    topic = scene.pick([t for t in scene.filled() if t.domain is scene.active and not t.entry.flag])
    old, way = scene.state[topic.name], scene.rng.random()
    question = scene.told("unavailable" if can_be_any(topic) else "not_recognised", topic, old)
    if way < 0.12:
        return question, scene.about("insist", topic, old)
    if way < 0.27 and can_be_any(topic):
        return question, scene.say("any_after_all", clause=any_clause(scene, topic))
    return question, scene.about("second_choice", topic, scene.fill(topic))


def answer_two(scene: Scene) -> tuple[str, str]:
    first = scene.pick([topic for topic in scene.empty() if not topic.entry.flag])
    second = scene.pick([topic for topic in scene.empty() if not topic.entry.flag and topic is not first])
    rng = scene.rng
    follow_up = second.question(rng)
    if scene.chance(0.5) or not re.fullmatch(r"(?!And|I\b)[^.?]*\?", follow_up):
        nouns = addressed(first.noun(rng)), addressed(second.noun(rng))
        question = scene.say("two_questions", first=nouns[0], second=nouns[1])
    else:
        question = f"{first.question(rng)} And {follow_up[0].lower()}{follow_up[1:]}"
    scene.touched |= {first.name, second.name}
    way = rng.random()
    if way < 0.35:
        one, two = (topic.spoken(scene.fill(topic), rng) for topic in (first, second))
        return question, scene.say("two_answers", first=one, second=two)
    first, second = rng.sample((first, second), 2)
    if way < 0.55:
        one, two = (topic.fragment(scene.fill(topic), rng) for topic in (first, second))
        return question, scene.say("two_answers", first=one, second=two)
    clause = first.statement(scene.fill(first), rng)
    if way < 0.65:
        return question, clause
    if way < 0.8 and can_be_any(second):
        return question, joined(scene, clause, any_clause(scene, second))
    return question, joined(scene, clause, second.statement(scene.fill(second), rng))
