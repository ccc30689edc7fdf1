"""The rows that time a bundled model, through the `Model` interface alone."""

import copy
import functools
import itertools
import json
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import jax

from pin_jax.bench.sample import dialogues_of
from pin_jax.bench.trials import bench_mesh, trial_of
from pin_jax.bench.work import LATE_TURN, Sample, Trial
from pin_jax.data.corpus import stream_dialogues
from pin_jax.data.dialogue import Turn
from pin_jax.data.readers.own import as_record
from pin_jax.evaluation.prediction_files import write_predictions
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.interface import Stream
from pin_jax.storage.stored_model import load_model

_TURNS = (1, LATE_TURN, 50)
"""Those whose latency is reported."""
_CONVERSATIONS = 4


def predict(sample: Sample, size: int, name: str) -> Trial:
    """From file to file, as the command does. The same dialogues in memory show what the files cost."""
    mesh, stored = bench_mesh(sample.device), load_model(name)
    predictor, dialogues = Predictor(stored.model, mesh), dialogues_of(sample)
    turns, folder = sum(len(dialogue.turns) for dialogue in dialogues), tempfile.TemporaryDirectory()
    Path(folder.name, "in").write_text("".join(f"{json.dumps(as_record(each))}\n" for each in dialogues))

    def run() -> int:
        predictions = predictor.stream(stored.params, stream_dialogues(f"{folder.name}/in"))
        write_predictions(predictions, f"{folder.name}/out", "jsonl", stored.model.slots)
        return turns

    def facts() -> dict[str, float]:
        seconds = timeit.timeit(lambda: predictor.predict(stored.params, dialogues), number=1)
        return {"turns/s in memory": turns / seconds}

    return trial_of(mesh, run, "float32")._replace(facts=facts)


def _answer(before: Stream, turn: Turn, normalised: bool) -> object:
    return copy.copy(before).update(turn, normalised)


def one_turn(sample: Sample, size: int, name: str) -> Trial:
    """A conversation's answer at a late turn. No dialogue has 50 turns, so a conversation chains several."""
    mesh, stored = bench_mesh(sample.device), load_model(name)
    params, dialogues = jax.device_put(stored.params), dialogues_of(sample)

    def answers_from(first: int) -> dict[int, Callable[[], object]]:
        chained = itertools.islice(itertools.cycle(dialogues), first, None)
        turns = ((turn, dialogue.normalised) for dialogue in chained for turn in dialogue.turns)
        stream = stored.model.stream(params)
        answers: dict[int, Callable[[], object]] = {}
        for number, turn in zip(range(1, max(_TURNS) + 1), turns, strict=False):
            if number in _TURNS:
                answers[number] = functools.partial(_answer, copy.copy(stream), *turn)
            stream.update(*turn)
        return answers

    conversations = functools.cache(lambda: list(map(answers_from, range(_CONVERSATIONS))))

    def run(number: int = LATE_TURN) -> int:
        return len([answers[number]() for answers in conversations()])

    def milliseconds(number: int) -> float:
        return 1000 * statistics.median(timeit.repeat(lambda: run(number), number=1)) / _CONVERSATIONS

    return trial_of(mesh, run, "float32")._replace(
        facts=lambda: {f"ms at turn {number}": milliseconds(number) for number in _TURNS}
    )
