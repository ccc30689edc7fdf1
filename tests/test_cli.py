import subprocess
import sys

import pytest

import pin_jax
from pin_jax.cli import COMMANDS, main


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
