"""The rows of the benchmark: which sides each one times, and the figures that it reports."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pin_jax.bench import arithmetic
from pin_jax.bench.bert import bert_turns
from pin_jax.bench.harness import Side, Timing, time_sides
from pin_jax.bench.sample import PAPER_WORDS, choose_sample, long_sample
from pin_jax.bench.tasks import BATCHES, Prepared, spread
from pin_jax.bench.work import LATE_TURN, Decoded, Sample, Task
from pin_jax.config import load_config
from pin_jax.data.corpus import Corpus
from pin_jax.models.interface import operand_dtype

OURS = "pin_jax"
_SCHEMA_MODEL = "bundled:schema_dst"
_CPU_BATCH, _SWEEP = (32,), (32, 128, 512)
"""Dialogues in an update. An accelerator tries several sizes."""
_FILE_DIALOGUES = 1000
_BERT_DIALOGUES = 12
_BERT_BATCHES = (16, 256)
"""Turns in an update, on a CPU and on an accelerator."""
logger = logging.getLogger(__name__)


class _Row(NamedTuple):
    work: str
    ours: dict[str, Side]
    """`OURS`, and any other work of pin_jax's to compare it with."""
    baselines: Callable[[], dict[str, Side]] = dict
    flop_per_turn: float | None = None


def _sizes(sample: Sample) -> tuple[int, ...]:
    return _CPU_BATCH if sample.device == "cpu" else _SWEEP


def _released(function: str, task: Task) -> Side:
    """The whole sample would take it minutes, so each run is the paper's batch, from across the sample."""
    dialogues, size = len(task.lengths), task.recipe.train["batch_size"]
    members = np.unique((2 * np.arange(size) + 1) * dialogues // (2 * size)).tolist()
    return Side(f"pytorch.trials.{function}_released", task._replace(batches={size: [members]}), (size,))


def _train(sample: Sample, preset: str, work: str, sizes: tuple[int, ...] = ()) -> _Row:
    prepared, sizes = Prepared.of(sample, preset), sizes or _sizes(sample)

    def baselines() -> dict[str, Side]:
        task = prepared.task(sizes, sample.device)
        tuned = {"tuned": Side("pytorch.trials.train", task, sizes)}
        return tuned | ({"released": _released("train", task)} if preset == "pin_paper" else {})

    work = f"{work}, with a softmax over {prepared.model.settings.generated_words:,} words"
    flop = 3 * arithmetic.ours(prepared.model, prepared.data, training=True)
    return _Row(work, {OURS: Side("tasks.train", sample, sizes, (preset,))}, baselines, flop)


def _large_batch(sample: Sample) -> _Row:
    """pin_jax keeps to the preset's batch, and the baseline takes its best."""
    config = load_config("pin_large_batch")
    whole = spread(sample, len(sample.corpus.splits["train"]))._replace(hidden=config.model.hidden_size)
    size = config.train.batch_size
    row = _train(whole, "pin_large_batch", "An epoch of pin_large_batch", (size, 4 * size, 8 * size))
    return row._replace(ours={OURS: row.ours[OURS]._replace(batch_sizes=(size,))})


def _evaluate(sample: Sample) -> _Row:
    prepared, size = Prepared.of(sample, "pin_paper"), len(sample.members)

    def baselines() -> dict[str, Side]:
        sizes = (size,) if sample.device == "cpu" else _SWEEP
        task = prepared.task(sizes, sample.device)
        return {
            "tuned": Side("pytorch.trials.evaluate", task, sizes),
            "released": _released("evaluate", task),
        }

    return _Row(
        "Greedy decoding with the same weights; the labels say which gates open and for how long",
        {OURS: Side("trials.evaluate", sample, (size,))},
        baselines,
        arithmetic.ours(prepared.model, prepared.data, training=False),
    )


def _turn_latency(sample: Sample) -> _Row:
    long = long_sample(sample)

    def baselines() -> dict[str, Side]:
        task = Prepared.of(long, "pin_paper").task((1,), sample.device)
        return {"tuned": Side("pytorch.trials.late_turn", task, (1,))}

    ours = {OURS: LATE_TURN, "first turn": 1}
    return _Row(
        f"One conversation at a time, at turn {LATE_TURN}; both sides keep their encoder's state",
        {name: Side("trials.one_turn", long, (1,), (str(turn),)) for name, turn in ours.items()},
        baselines,
    )


def _bert_train(sample: Sample) -> _Row:
    few = spread(sample, _BERT_DIALOGUES) if sample.device == "cpu" else sample
    size, precision = _BERT_BATCHES[sample.device != "cpu"], operand_dtype("auto", sample.device)
    return _Row(
        f"BERT-DST on BERT-base, {size} turns an update",
        {OURS: Side("bert.train", few, (size,), (precision,))},
        lambda: {"tuned": Side("pytorch.bert.train", bert_turns(few), (size,), (precision,))},
    )


def _predict(sample: Sample, model: str) -> _Row:
    side = Side("bundled.predict", sample, (len(sample.members),), (model,))
    return _Row(f"{model} on {len(sample.members):,} dialogues, from file to file", {OURS: side})


_ROWS: dict[str, Callable[[Sample], _Row]] = {
    "train_same_work": lambda sample: _train(sample, "pin_paper", "The paper's objective on all slots"),
    "train_default": lambda sample: _train(sample, "pin", "The pin recipe on both sides"),
    "train_large_batch": _large_batch,
    "evaluate": _evaluate,
    "turn_latency": _turn_latency,
    "bert_train": _bert_train,
    "predict": lambda sample: _predict(spread(sample, _FILE_DIALOGUES), "bundled:pin"),
    "schema_predict": lambda sample: _predict(sample, _SCHEMA_MODEL),
    "schema_turn_latency": lambda sample: _Row(
        f"{_SCHEMA_MODEL} on one conversation at a time, at turn {LATE_TURN}",
        {OURS: Side("bundled.one_turn", long_sample(sample), (1,), (_SCHEMA_MODEL,))},
    ),
    "pipeline": lambda sample: _Row(
        "The input pipeline alone, with value swapping, planning and packing",
        {OURS: Side("trials.pipeline", sample, (512,))},
    ),
}


def agreement(task: Task, ours: Decoded, theirs: Decoded) -> float:
    """The share of slots for which two sides give the same gate and words."""
    same = []
    for (dialogue, turn), (gates, words) in theirs.items():
        our_gates, our_words = ours[dialogue, turn]
        for slot, length in enumerate(task.lengths[dialogue][turn]):
            same.append(
                gates[slot] == our_gates[slot] and words[slot][:length] == list(our_words[slot][:length])
            )
    return float(np.mean(same))


def _figures(timing: Timing) -> dict[str, Any]:
    return {
        "median": timing.median,
        "runs": timing.rates,
        "batch_size": timing.batch_size,
        "warm_up_seconds": timing.warm_up_seconds,
        "peak_bytes": timing.peak_bytes,
        "precision": timing.precision,
        "version": timing.version,
    }


def _measured(name: str, row: _Row, device: str, with_baselines: bool, profile: str | None) -> dict[str, Any]:
    baselines, profiles = (
        row.baselines() if with_baselines else {},
        {OURS: os.path.join(profile, name)} if profile else {},
    )
    every = {OURS: row.ours[OURS]} | baselines | row.ours
    # One process at a time can hold a TPU.
    groups = [{side: its} for side, its in every.items()] if device == "tpu" else [every]
    timings: dict[str, Timing] = {}
    for group in groups:
        timings |= time_sides(group, profiles, with_floor=bool(row.flop_per_turn))
    ours, sides = timings[OURS], {side: _figures(timing) for side, timing in timings.items()}
    if row.flop_per_turn and ours.matrix_rate:
        sides[OURS] |= {"flop_per_turn": row.flop_per_turn, "floor": ours.matrix_rate / row.flop_per_turn}
    for side, its in baselines.items():
        if flop := timings[side].flop_per_turn:
            sides[side]["flop_per_turn"] = flop
        if decoded := timings[side].decoded:
            sides[side]["agreement"] = agreement(its.work, ours.decoded, decoded)
    best = max((timings[side].median for side in baselines), default=None)
    figures = {"ours": ours.median, "baseline": best, "ratio": ours.median / best if best else None}
    return {"name": name, "unit": "turns/s", **figures, "work": row.work, "facts": ours.facts, "sides": sides}


def measure(
    corpus: Corpus,
    names: Sequence[str],
    device: str,
    with_baselines: bool,
    profile: str | None = None,
    hidden: int = 400,
    words: int = PAPER_WORDS,
) -> list[dict[str, Any]]:
    """The named rows. `device` is cpu, cuda or tpu."""
    sample = choose_sample(corpus, 0, hidden, words, device)
    sample, rows = spread(sample, BATCHES * max(_sizes(sample))), []
    for name in dict.fromkeys(names):
        logger.info("Timing %s", name)
        rows.append(_measured(name, _ROWS[name](sample), device, with_baselines, profile))
    return rows
