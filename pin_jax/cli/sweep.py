"""`pin-jax sweep`."""

import argparse
import os
import shlex
from pathlib import Path

from pin_jax.cli.common import add_config_flags
from pin_jax.errors import UserError
from pin_jax.models import PLUGINS
from pin_jax.training import sweep


def _values(text: str) -> tuple[str, list[str]]:
    key, _, values = text.removeprefix("config.").partition("=")
    if not values or key == "seed":
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=A,B for a key other than seed")
    return key, list(dict.fromkeys(values.split(",")))


def _seeds(text: str) -> list[int]:
    if not all(seed.isdecimal() for seed in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0,1,2")
    return list(dict.fromkeys(map(int, text.split(","))))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--workdir", required=True, metavar="FOLDER", help="holds a work folder for each run")
    parser.add_argument(
        "--vary", action="append", type=_values, default=[], metavar="KEY=A,B", help="may be repeated"
    )
    parser.add_argument("--seeds", type=_seeds, default=[0, 1, 2], metavar="A,B", help="default: 0,1,2")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="most runs at once (default: one a chip or core)"
    )
    parser.add_argument(
        "--test",
        nargs="?",
        const="best",
        choices=("best", "all"),
        help="once every run has finished, score on test the settings that are best on dev, or all",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the commands, and run none")


def _check_test_split(source: str, labels: str) -> None:
    """Refuse before any training. Of data with one split, `evaluate` would score the tenth that chose."""
    from pin_jax.data.corpus import load_corpus

    try:
        splits = load_corpus(source, labels=labels).splits
    except UserError as error:
        raise UserError(f"--test needs one corpus with a test split: {error}") from None
    if "test" not in splits or len(splits) == 1:
        raise UserError(f"--test needs a test split beside the training data, and {source} has none")


def run(args: argparse.Namespace) -> int:
    from pin_jax.config import load_config

    if "://" in args.workdir:
        raise UserError("a sweep's --workdir must be a local folder")
    if args.jobs is not None and args.jobs < 1:
        raise UserError("--jobs must be 1 or more")
    if len(dict(args.vary)) < len(args.vary):
        raise UserError("--vary names a key twice; list its values together, as KEY=A,B")
    common = [f"--config={args.config}", *args.overrides]
    runs = sweep.plan(common, dict(args.vary), args.seeds, Path(args.workdir).expanduser())
    configs = {each: load_config(args.config, each.arguments[1:]) for each in runs}
    if args.dry_run:
        models = ["env", f"{PLUGINS}={os.environ[PLUGINS]}"] if os.environ.get(PLUGINS) else []
        print("\n".join(shlex.join([*models, *each.command]) for each in runs))
        return 0
    if args.test:
        for source, labels in {(config.data.path, config.data.labels) for config in configs.values()}:
            _check_test_split(source, labels)
    places = sweep.places()[: args.jobs]
    finished, stop = sweep.execute([sweep.Job(each, each.command) for each in runs], places)
    complete = len(finished) == len(runs)
    tested: list[sweep.Run] = []
    if args.test and complete and not stop:
        scored = runs if args.test == "all" else sweep.best_on_dev(runs)
        jobs = [sweep.Job(each, each.test_command(configs[each]), each.test_scores) for each in scored]
        tested, stop = sweep.execute(jobs, places)
        complete = len(tested) == len(jobs)
    print(sweep.table(runs, finished, tested))
    return 128 + stop if stop else int(not complete)
