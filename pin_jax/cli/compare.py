"""`pin-jax compare`."""

import argparse
import json
import logging
from pathlib import Path
from typing import NamedTuple

from pin_jax.cli import common
from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.data.dialogue import Dialogue, State
from pin_jax.data.sources.json_input import STDIN
from pin_jax.errors import UserError
from pin_jax.evaluation.rules import compare, left_out

logger = logging.getLogger(__name__)


class _Side(NamedTuple):
    name: str
    dialogues: list[Dialogue]
    states: list[list[State]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a model, as --model takes one, or a file of predictions")
    parser.add_argument("b", metavar="B", help="another")
    common.add_data_flags(parser, required=False)
    common.add_schema_flag(parser)
    common.add_score_flags(parser)


def _is_file(name: str) -> bool:
    path = Path(name).expanduser()
    return name == STDIN or (path.exists() and not path.is_dir())


def _file_side(name: str) -> _Side:
    from pin_jax.evaluation.prediction_files import read_predictions

    pairs = list(read_predictions(name))
    return _Side(name, [dialogue for dialogue, _ in pairs], [states for _, states in pairs])


def _model_side(name: str, args: argparse.Namespace) -> _Side:
    stored, schema = common.model_and_schema(name, args.schema)
    if args.data is None:
        raise UserError(f"{name} is a model, so give --data: the dialogues to compare on")
    dialogues = labelled_dialogues(stored, args.data, args.split, schema)
    return _Side(name, dialogues, common.predictor(stored).predict(stored.params, dialogues))


def _shared(models: list[_Side]) -> list[Dialogue]:
    """A model is not scored on what it was trained on, so two may be given different parts of the data."""
    from pin_jax.evaluation.comparison import places

    first, last = models[0].dialogues, models[-1].dialogues
    shared = [dialogue for dialogue, at in zip(first, places(first, last), strict=True) if at is not None]
    if not shared:
        raise UserError("each of these dialogues was trained on by one of the models; give other --data")
    if len(shared) < max(len(first), len(last)):
        logger.info("Using only the %d dialogues that neither model was trained on", len(shared))
    return shared


def _check_labels(side: _Side, dialogue: Dialogue, its_own: Dialogue) -> None:
    """Two files must agree on the labels, or the result would depend on which came first."""
    for number, (turn, other) in enumerate(zip(dialogue.turns, its_own.turns, strict=True), 1):
        gold, given, right = compare(dialogue, turn, other.state or {}, "exact")
        if (turn.state is None) != (other.state is None) or gold.keys() | given.keys() != right:
            raise UserError(
                f"{side.name}: dialogue {its_own.id!r}, turn {number} is labelled otherwise than in the "
                "other file; give --data to say which labels count"
            )


def _states(side: _Side, dialogues: list[Dialogue], same_labels: bool) -> list[list[State]]:
    from pin_jax.evaluation.comparison import places

    found = [at for at in places(dialogues, side.dialogues) if at is not None]
    if missing := len(dialogues) - len(found):
        raise UserError(
            f"{side.name}: has no predictions for {missing:,} of the {len(dialogues):,} dialogues"
        )
    if same_labels:
        for dialogue, at in zip(dialogues, found, strict=True):
            _check_labels(side, dialogue, side.dialogues[at])
    return [side.states[at] for at in found]


def _data(args: argparse.Namespace) -> list[Dialogue]:
    from pin_jax.data.corpus import read_dialogues
    from pin_jax.data.readers.schema import read_schema

    return read_dialogues(args.data, args.split or "test", schema=args.schema and read_schema(args.schema))


def run(args: argparse.Namespace) -> None:
    from pin_jax.evaluation.comparison import compare_states, has_text

    if args.data is None and (args.split or args.schema):
        raise UserError("--split and --schema apply to --data, which is not given")
    names = (args.a, args.b)
    if not all(map(_is_file, names)):
        from pin_jax.runtime import startup

        startup.start()
    sides = [_file_side(name) if _is_file(name) else _model_side(name, args) for name in names]
    if models := [side for side in sides if not _is_file(side.name)]:
        dialogues = _shared(models)
    elif args.data is not None:
        dialogues = _data(args)
    else:
        # The longer file shows what the other lacks, and one with text also has the labels' spellings.
        dialogues = max((side.dialogues for side in sides), key=lambda each: (len(each), has_text(each)))
    dialogues = [dialogue for dialogue in dialogues if not left_out(dialogue, args.rules)]
    a, b = (_states(side, dialogues, same_labels=args.data is None) for side in sides)
    comparison = compare_states(dialogues, a, b, args.rules, args.domain)
    print(json.dumps(comparison.as_dict()) if args.json else comparison.text(*names))
