"""The rows of the benchmark: which sides each one times, and the figures that it reports."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pin_jax.bench import arithmetic
from pin_jax.bench.bert import bert_turns
from pin_jax.bench.harness import Side, Timing, time_sides
from pin_jax.bench.sample import PAPER_WORDS, as_turns, choose_sample, dialogues_of, long_sample, model_for
from pin_jax.bench.work import LATE_TURN, Decoded, Sample, Turns
from pin_jax.config import load_config
from pin_jax.data.corpus import Corpus
from pin_jax.models.interface import operand_dtype

_PAPER_BATCH = 32
_FILE_DIALOGUES = 1000
_BERT_DIALOGUES = 12
_BERT_BATCHES = (16, 256)
"""Turns in an update, on a CPU and on an accelerator."""
_SWEEP = (32, 128, 512)
"""An accelerator's batch sizes: dialogues for pin_jax, turns for the baselines."""


class _Row(NamedTuple):
    work: str
    ours: Side
    baselines: dict[str, Side]
    preset: str = ""
    """That whose arithmetic is counted."""
    own: tuple[str, Side] | None = None
    """Other work of pin_jax's, to compare with."""

    def sides(self) -> dict[str, Side]:
        return {"pin_jax": self.ours} | self.baselines | dict([self.own] if self.own else [])


def _turns_of(sample: Sample) -> Turns:
    model, _ = model_for(sample, "pin_paper")
    return as_turns(model, model.training_examples(dialogues_of(sample)), sample.device)


def _rows(sample: Sample, turns: Callable[[], Turns]) -> dict[str, Callable[[], _Row]]:
    def sizes(on_cpu: int) -> tuple[int, ...]:
        return (on_cpu,) if sample.device == "cpu" else _SWEEP

    def baselines(function: str) -> dict[str, Side]:
        side = Side(f"pytorch.trials.{function}", turns(), sizes(_PAPER_BATCH), ("vectorised",))
        return {
            "vectorised": side,
            "released": side._replace(batch_sizes=(_PAPER_BATCH,), arguments=("released",)),
        }

    def fastest_baseline() -> Side:
        side = baselines("train")["vectorised"]
        return side._replace(arguments=("vectorised", "bfloat16")) if sample.device == "cuda" else side

    def turn_latency() -> _Row:
        long = long_sample(sample)
        return _Row(
            f"One conversation at a time, at turn {LATE_TURN}; PyTorch reads the history again",
            Side("trials.one_turn", long, (1,), (str(LATE_TURN),)),
            {"vectorised": Side("pytorch.trials.late_turn", _turns_of(long), (1,), ("vectorised",))},
            own=("first turn", Side("trials.one_turn", long, (1,), ("1",))),
        )

    def bert_train() -> _Row:
        few = sample._replace(members=sample.members[:_BERT_DIALOGUES]) if sample.device == "cpu" else sample
        size, precision = _BERT_BATCHES[sample.device != "cpu"], operand_dtype("auto", sample.device)
        return _Row(
            f"BERT-DST on BERT-base, {size} turns an update; PyTorch pads each batch to its longest",
            Side("bert.train", few, (size,), (precision,)),
            {"transformers": Side("pytorch.bert.train", bert_turns(few), (size,), (precision,))},
        )

    return {
        "train_same_work": lambda: _Row(
            f"The paper's objective on both sides: all slots, {turns().words:,} words, teacher-forced",
            Side("trials.train", sample, sizes(_PAPER_BATCH), ("pin_paper",)),
            baselines("train"),
            "pin_paper",
        ),
        "train_default": lambda: _Row(
            "The work differs: the pin recipe here, and the paper's objective in PyTorch",
            Side("trials.train", sample, sizes(load_config("pin").train.batch_size), ("pin",)),
            {"vectorised": fastest_baseline()},
            "pin",
        ),
        "evaluate": lambda: _Row(
            "Greedy decoding with the same weights; the labels say which gates open and for how long",
            Side("trials.evaluate", sample, (len(sample.members),)),
            baselines("evaluate"),
            "pin_paper",
        ),
        "turn_latency": turn_latency,
        "predict": lambda: _Row(
            "The bundled model from file to file, beside the same dialogues in memory",
            Side("trials.bundled", sample, (_FILE_DIALOGUES,), ("file",)),
            {},
            own=("in memory", Side("trials.bundled", sample, (_FILE_DIALOGUES,), ("memory",))),
        ),
        "pipeline": lambda: _Row(
            "The input pipeline alone, with value swapping, planning and packing",
            Side("trials.pipeline", sample, (512,)),
            {},
        ),
        "bert_train": bert_train,
    }


def agreement(turns: Turns, ours: Decoded, theirs: Decoded) -> float:
    """The share of slots for which two sides give the same gate and words."""
    same = []
    for (dialogue, turn), (gates, words) in theirs.items():
        example, (our_gates, our_words) = turns.dialogues[dialogue][turn], ours[dialogue, turn]
        lengths = arithmetic.decoded_lengths(
            np.array(example.gates), np.array(list(map(len, example.targets)))
        )
        for slot, length in enumerate(lengths):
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


def _label(side: Side) -> str:
    return " ".join([side.function.replace("trials.", ""), *side.arguments])


def _report(name: str, row: _Row, timings: dict[str, Timing]) -> dict[str, Any]:
    ours = timings[_label(row.ours)]
    sides = {side: _figures(timings[_label(its)]) for side, its in row.sides().items()}
    if row.preset and ours.matrix_rate:
        training = name.startswith("train")
        passes = 3 if training else 1
        model, _ = model_for(row.ours.work, row.preset)
        flop = passes * arithmetic.ours(model, model.training_examples(dialogues_of(row.ours.work)), training)
        sides["pin_jax"] |= {"flop_per_turn": flop, "floor": ours.matrix_rate / flop}
        for side, its in row.baselines.items():
            timing = timings[_label(its)]
            sides[side]["flop_per_turn"] = passes * arithmetic.baseline(
                its.work, side, timing.batch_size, training
            )
            if timing.decoded:
                sides[side]["agreement"] = agreement(its.work, ours.decoded, timing.decoded)
    best = max((sides[side]["median"] for side in row.baselines), default=None)
    figures = {"ours": ours.median, "baseline": best, "ratio": ours.median / best if best else None}
    return {"name": name, "unit": "turns/s", **figures, "work": row.work, "sides": sides}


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
    sample = choose_sample(corpus, _PAPER_BATCH if device == "cpu" else max(_SWEEP), hidden, words, device)
    turns = functools.cache(lambda: _turns_of(sample))
    rows = {name: row() for name, row in _rows(sample, turns).items() if name in names}
    if not with_baselines:
        rows = {name: row._replace(baselines={}) for name, row in rows.items()}

    # Rows that do the same kind of work share their baselines' runs. One process at a time can hold a TPU.
    groups: dict[str, dict[str, Side]] = {}
    for row in rows.values():
        for side in row.sides().values():
            groups.setdefault(_label(side) if device == "tpu" else row.ours.function, {})[_label(side)] = side
    profiles = {_label(row.ours): os.path.join(profile, name) for name, row in rows.items() if profile}
    timings = {
        label: timing for group in groups.values() for label, timing in time_sides(group, profiles).items()
    }
    return [_report(name, row, timings) for name, row in rows.items()]
