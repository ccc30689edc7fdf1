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
    travelling,
)
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.typing_styles import TIDY, drawn_style, sentence, verbatim
from pin_jax.data.dialogue import Turn

Exchange = Callable[[Scene], tuple[str, str]]
Initiative = Callable[[Scene], str]


def _prompt(scene: Scene) -> str:
    """System words that the user's initiative passes over."""
    way = scene.rng.random()
    if way < 0.25 and (empty := scene.empty()):
        topic = scene.pick(empty)
        scene.set_aside(topic)
        return answering.asked(scene, topic)
    if way < 0.37 and scene.empty():
        return f"{offering.describe(scene)} {scene.say('anything_else')}"
    if way < 0.62 and any(topic.domain is scene.active for topic in scene.filled()):
        return scene.say("restated", summary=revising.summary(scene), thing=scene.thing(scene.active))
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
        offering.offer: 15,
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
        answering.answer_again: 4,
        _unprompted(travelling.turn_round): 1,
        _unprompted(travelling.ride): 30,
        _unprompted(travelling.terse_journey): 4,
        referring.answer_by_reference: 6,
        _unprompted(referring.refer): 10,
        _unprompted(revising.correct): 12,
        _unprompted(revising.negate): 6,
        _unprompted(revising.take_back): 12,
        revising.relax: 3,
        _unprompted(revising.drop_domain): 2,
        _unprompted(informing.dont_care): 4,
        _unprompted(chatting.chat): 5,
        _unprompted(chatting.compliment): 2,
        _unprompted(chatting.mention): 2,
        _unprompted(chatting.keep): 1,
    }
)
_WHOLE = _GATHERING + _REVISING
_CONTINUED = _GATHERING + _REVISING * 2
"""Real dialogues have plenty of plain answers, so their continuations lean to what they lack."""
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


def _exchange(scene: Scene, moves: list[Exchange], eagerness: float) -> tuple[str, str]:
    """`eagerness` is how readily the user turns to a new domain."""
    words = None
    if scene.withdrawn and scene.chance(0.4):
        words = _attempt(scene, revising.settle)
    elif scene.chance(eagerness * min(2, 0.5 + len(scene.state) / 4)):
        words = _attempt(scene, _OPEN_DOMAIN)
    while words is None:
        words = _attempt(scene, scene.pick(moves))
    system, user = words
    # A bare value in an afterthought would be heard as a change to what was just said.
    scene.latest = set()
    if scene.chance(0.17) and (more := _attempt(scene, lambda _: ("", scene.pick(_AFTERTHOUGHTS)(scene)))):
        user = f"{sentence(user)} {more[1]}"
    return f"{scene.say('acknowledgement')} {system}" if scene.chance(0.45) else system, user


def _opening(scene: Scene) -> tuple[str, str]:
    while (words := _attempt(scene, opening.open_dialogue)) is None:
        pass
    return words


def _interruption(scene: Scene, system: str) -> tuple[str, str] | None:
    """The user passes over what a real system said, to revise something."""
    scene.latest = set()
    revision = scene.pick((revising.correct, revising.correct, revising.take_back, revising.negate))
    return _attempt(scene, lambda _: (system, revision(scene)))


def _with_remark(scene: Scene, user: str) -> str:
    """The user's words, often with a bit of their life before or after them."""
    if scene.is_explained or not scene.chance(0.28):
        return user
    if scene.chance(0.4):
        return scene.say("remark_before", clause=sentence(user))
    lead = sentence(user)
    if lead == f"{user}." and scene.chance(0.4):
        lead = f"{user},"
    return f"{lead} {scene.say('remark_after')}"


def _turns(scene: Scene, length: int, words: Callable[[int], tuple[str, str]]) -> Iterator[Turn]:
    style = drawn_style(scene.rng)
    for number in range(length):
        before = dict(scene.state)
        scene.touched, scene.is_explained = set(), False
        system, user = words(number)
        user = _with_remark(scene, user)
        scene.withdrawn = before.keys() - scene.state.keys()
        scene.latest = {slot for slot, label in scene.state.items() if before.get(slot) != label}
        yield Turn(style.typed(sentence(user), scene.rng), TIDY.typed(system, scene.rng), dict(scene.state))


def played(scene: Scene, length: int) -> Iterator[Turn]:
    """A dialogue of that many turns, from its start."""
    return _turns(scene, length, lambda number: _exchange(scene, _WHOLE, 0.22) if number else _opening(scene))


def continued(scene: Scene, length: int, next_system: str) -> Iterator[Turn]:
    """That many turns more of a real dialogue, whose system would have gone on with `next_system`."""

    def words(number: int) -> tuple[str, str]:
        interrupts = number == 0 and next_system and scene.chance(0.3)
        found = _interruption(scene, verbatim(next_system)) if interrupts else None
        return found or _exchange(scene, _CONTINUED, 0.1)

    return _turns(scene, length, words)
