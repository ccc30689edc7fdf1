"""Whole dialogues made by rule, so that every label is exact."""

from collections.abc import Sequence
from random import Random

from pin_jax.data.augmentation.scene import Scene
from pin_jax.data.augmentation.schemas import Values, domains_of, given_topics, invented_topics
from pin_jax.data.augmentation.script import played
from pin_jax.data.augmentation.templates import one_of
from pin_jax.data.augmentation.topics import Topic
from pin_jax.data.dialogue import Dialogue
from pin_jax.data.schema import Schema
from pin_jax.errors import UserError


def _dialogue(topics: Sequence[Topic], schema: Schema, rng: Random) -> Dialogue:
    scene = Scene(topics, topics[0].domain, {}, rng)
    length = rng.randint(3, min(9, len(topics) + 3))
    return Dialogue(tuple(played(scene, length)), schema=schema)


def simulated(rng: Random) -> Dialogue:
    """A dialogue over an invented schema, which it carries."""
    topics = invented_topics(rng)
    return _dialogue(topics, tuple(topic.slot for topic in topics), rng)


def simulated_over(schema: Schema, values: Values, rng: Random) -> Dialogue:
    """A dialogue over up to four of the schema's domains. `values` has those seen for each slot."""
    domains = domains_of(schema)
    rng.shuffle(domains)
    wanted = one_of((1, 2, 2, 2, 3, 3), rng)
    topics: list[Topic] = []
    for domain in domains:
        if wanted and (found := given_topics(schema, values, domain, rng)):
            topics += found
            wanted -= 1
    if not topics:
        raise UserError("no dialogue can be simulated: no slot has a type, listed values or a labelled value")
    # A ride mostly follows the choice of a place to go to.
    has_ride = any(topic.domain.name == "taxi" for topic in topics)
    if not has_ride and any(topic.name.endswith("-name") for topic in topics) and rng.random() < 0.3:
        topics += given_topics(schema, values, "taxi", rng)
    if rng.random() < 0.7:
        topics.sort(key=lambda topic: topic.domain.name == "taxi")
    return _dialogue(topics, schema, rng)
