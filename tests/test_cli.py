import importlib.metadata
import logging
import re
import subprocess
import sys

import pytest

import pin_jax
from pin_jax.cli import COMMANDS, main
from pin_jax.config import presets
from tests.data.samples import write_lines


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_does_not_wait_for_jax(command):
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pin_jax", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert shown.stdout.startswith("usage: pin-jax")
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"jax", "tensorflow", "torch"}


def test_only_commands_with_a_config_take_overrides(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["score", "file", "--config.seed=1"])
    assert "unrecognized arguments: --config.seed=1" in capsys.readouterr().err


def test_the_public_names_load():
    assert all(getattr(pin_jax, name).__name__ == name for name in pin_jax.__all__)
    assert not hasattr(pin_jax, "missing")


def test_the_version_and_the_presets_are_shown(capsys):
    for arguments in (["--version"], ["train", "--help"]):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
    version, _, shown = capsys.readouterr().out.partition("\n")
    assert version == f"pin-jax {importlib.metadata.version('pin-jax')}"
    assert {"pin", "pin_paper", "bert_dst"} <= set(presets()) <= set(re.findall(r"\w+", shown))


ESCAPES = "\x1b[2J\x9b0m\x07\r\u202e\ud83d"


@pytest.mark.parametrize(
    ("label", "more", "status"), [("1", [], 0), ("1", ["--json"], 0), ("1", ["--domain=x"], 1), ([[]], [], 1)]
)
@pytest.mark.parametrize("command", ["score", "compare"])
def test_a_name_from_a_file_cannot_steer_the_terminal(tmp_path, capsys, command, label, more, status):
    state = {f"a{ESCAPES}-b": label}
    turns = [[{"user": "", "state": state, "predicted": predicted}] for predicted in ({}, state)]
    files = [write_lines(tmp_path / str(number), [{"turns": each}]) for number, each in enumerate(turns)]
    assert main([command, *files[: 1 + (command == "compare")], *more]) == status
    shown = "".join(capsys.readouterr())
    assert "\\u001b" in shown and not set(shown) & set("\x1b\x9b\x07\r\u202e")


def test_nor_can_a_log_line_or_an_argument(monkeypatch, capsys):
    monkeypatch.setattr(
        "pin_jax.cli.score.run", lambda args: logging.getLogger("pin_jax.any").info(args.file)
    )
    assert main(["score", ESCAPES]) == 0
    with pytest.raises(SystemExit, match="2"):
        main(["score", "file", ESCAPES])
    shown = capsys.readouterr().err
    assert shown.count("\\u001b[2J") == 2 and "\x1b" not in shown
