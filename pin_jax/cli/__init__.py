"""Picks the command, parses its flags, and turns failures into short messages."""

import argparse
import contextlib
import importlib
import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import NoReturn

from pin_jax.errors import UserError
from pin_jax.runtime.terminal import printable_lines

COMMANDS = {
    "demo": ("cli.demo", "train a small tracker on a synthetic corpus, and show it at work"),
    "train": ("cli.train", "train a model, or resume its training"),
    "evaluate": ("cli.evaluate", "score a model on labelled dialogues"),
    "predict": ("cli.predict", "write the state after each turn of each dialogue"),
    "chat": ("cli.chat", "track a dialogue as you type it"),
    "score": ("cli.score", "score a file of predictions"),
    "compare": ("cli.compare", "test whether two models, or two files of predictions, differ"),
    "report": ("cli.report", "write an HTML page on a model's accuracy, errors and attention"),
    "sweep": ("cli.sweep", "train each combination of settings with several seeds, and compare them"),
    "bench": ("cli.bench", "time training and evaluation against PyTorch"),
    "export": ("cli.export", "write a trained model as a small folder"),
}
"""Each command's module and summary. A module has `add_arguments(parser)` and `run(args)`, which may
return an exit status. It imports JAX inside `run`, so that help and usage errors come at once."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # A shell's wildcard can put any file's name among the arguments.
        super().error(printable_lines(message))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("pin-jax")
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="pin-jax", description="A fast dialogue state tracker.")
    # Looking the version up takes longer than some commands do.
    version = "" if argv and argv[0] in COMMANDS else _version()
    parser.add_argument("--version", action="version", version=f"pin-jax {version}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (home, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = importlib.import_module(f"pin_jax.{home}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(argv or ["--help"])
    if "overrides" in args:
        args.overrides = unknown
    elif unknown:
        commands.choices.get(argv[0], parser).error(f"unrecognized arguments: {' '.join(unknown)}")
    return args


def _unraisable(event: "sys.UnraisableHookArgs") -> None:
    """The other reads or writes of a failed checkpoint end after Orbax has closed their event loop."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


@contextlib.contextmanager
def _logging_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("pin_jax")
    before = logger.handlers, logger.propagate
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # Some libraries give the root logger a handler, which would repeat each line.
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    # Orbax logs a traceback for each thread of a failed save or restore, and then raises the cause.
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = _unraisable
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before


def _fail(message: str, status: int = 1) -> int:
    print(printable_lines(message), file=sys.stderr, flush=True)
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized():
        # A normal exit waits for the other processes, which are waiting for this one's next step.
        os._exit(status)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A slot's name may be in a script that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _logging_to_stderr():
            status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        return _fail(f"pin-jax: error: {error}")
    except KeyboardInterrupt:
        return _fail("pin-jax: interrupted", 128 + signal.SIGINT)
    except Exception:
        return _fail(traceback.format_exc())
