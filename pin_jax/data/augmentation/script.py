"""Chooses the moves of each turn, and writes the turn down."""

from collections.abc import Callable, Iterator

from pin_jax.data.augmentation.moves import (
    answering,
    chatting,
    informing,
    offering,
    opening,
    referring,
    revising,
)
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.typing_styles import TIDY, drawn_style, sentence
from pin_jax.data.dialogue import Turn

Exchange = Callable[[Scene], tuple[str, str]]
Initiative = Callable[[Scene], str]


def _prompt(scene: Scene) -> str:
    """System words that the user's initiative passes over."""
    way = scene.rng.random()
    if way < 0.25 and (empty := scene.empty()):
        topic = scene.pick(empty)
        # A bare value after a question would be heard as its answer.
        scene.touched.update(t.name for t in scene.topics if t.family == topic.family)
        return answering.asked(scene, topic)
    if way < 0.37 and scene.empty():
        return f"{offering.describe(scene)} {scene.say('anything_else')}"
    return scene.say("system_prompt", thing=scene.thing(scene.active))


def _unprompted(initiative: Initiative) -> Exchange:
    return lambda scene: (_prompt(scene), initiative(scene))


def _weighted(weights: dict[Exchange, int]) -> list[Exchange]:
    return [move for move, weight in weights.items() for _ in range(weight)]


_GATHERING = _weighted(
    {
        answering.answer: 24,
        answering.answer_two: 5,
        answering.answer_any: 4,
        answering.answer_nothing: 3,
        offering.offer: 11,
        offering.offer_two: 3,
        _unprompted(informing.inform): 9,
        _unprompted(informing.inform_beside_distractor): 3,
        _unprompted(informing.self_correct): 2,
        _unprompted(opening.go_back): 3,
    }
)
_REVISING = _weighted(
    {
        offering.read_back: 4,
        referring.answer_by_reference: 6,
        _unprompted(referring.refer): 6,
        _unprompted(revising.correct): 12,
        _unprompted(revising.negate): 6,
        _unprompted(revising.take_back): 7,
        _unprompted(revising.drop_domain): 1,
        _unprompted(informing.dont_care): 4,
        _unprompted(chatting.chat): 5,
        _unprompted(chatting.mention): 2,
        _unprompted(chatting.keep): 1,
    }
)
_MOVES = _GATHERING + _REVISING
_OPEN_DOMAIN = _unprompted(opening.open_domain)
_AFTERTHOUGHTS: list[Initiative] = [
    *[informing.inform] * 6,
    *[revising.correct] * 2,
    revising.negate,
    revising.take_back,
    informing.dont_care,
    lambda scene: scene.say("information_request"),
    lambda scene: scene.say("aside"),
]


def _attempt(scene: Scene, move: Exchange) -> tuple[str, str] | None:
    """The move's words, or nothing, with the scene as it was, if the move is impossible."""
    before = dict(scene.state), set(scene.touched), scene.active, list(scene.opened)
    try:
        return move(scene)
    except Impossible:
        scene.state, scene.touched, scene.active, scene.opened = before
        return None


def _exchange(scene: Scene, eagerness: float) -> tuple[str, str]:
    words = None
    if scene.chance(eagerness * (0.5 + len(scene.state) / 4)):
        words = _attempt(scene, _OPEN_DOMAIN)
    while words is None:
        words = _attempt(scene, scene.pick(_MOVES))
    system, user = words
    # A bare value in an afterthought would be heard as a change to what was just said.
    scene.latest = set()
    if scene.chance(0.17) and (more := _attempt(scene, lambda _: ("", scene.pick(_AFTERTHOUGHTS)(scene)))):
        user = f"{sentence(user)} {more[1]}"
    return f"{scene.say('acknowledgement')} {system}" if scene.chance(0.45) else system, user


def played(scene: Scene, length: int, from_start: bool) -> Iterator[Turn]:
    """That many further turns of the scene."""
    style = drawn_style(scene.rng)
    for number in range(length):
        before = dict(scene.state)
        scene.touched = set()
        words = _attempt(scene, opening.open_dialogue) if from_start and number == 0 else None
        system, user = words or _exchange(scene, eagerness=0.25)
        scene.latest = {slot for slot, label in scene.state.items() if before.get(slot) != label}
        yield Turn(style.typed(sentence(user), scene.rng), TIDY.typed(system, scene.rng), dict(scene.state))
