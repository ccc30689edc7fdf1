import gzip
import os
import signal
import subprocess
import sys

import pytest

from pin_jax.runtime.whole_files import write_text, written_aside


@pytest.fixture(params=["linked", "copied"])
def either_way(request, monkeypatch):
    """Only Linux can name a file that was opened without a name."""
    if request.param == "copied":
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_and_its_link(tmp_path, mode, either_way):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch()
    file.chmod(mode)
    link.symlink_to(file)
    write_text(["é"], link)
    assert (file.read_bytes().decode(), file.stat().st_mode & 0o777, link.is_symlink()) == ("é", mode, True)
    with written_aside(file) as aside:
        aside.write_text("newer")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("newer", mode)
    assert sorted(os.listdir(tmp_path)) == ["file", "link"]


def test_a_new_file_has_the_usual_mode_and_is_compressed_by_its_name(tmp_path, either_way):
    (tmp_path / "usual").touch()
    write_text(["a\n", "b\n"], tmp_path / "new.gz")
    assert gzip.decompress((tmp_path / "new.gz").read_bytes()) == b"a\nb\n"
    assert (tmp_path / "new.gz").stat().st_mode == (tmp_path / "usual").stat().st_mode


def write_in_a_process(chunks, output, before="pass", **options):
    program = (
        "import os, pathlib, sys; from pin_jax.runtime.whole_files import write_text; "
        f"{before}; write_text({chunks}, pathlib.Path(sys.argv[1]))"
    )
    return subprocess.run([sys.executable, "-c", program, output], **options).returncode


@pytest.mark.parametrize("before", ["pass", "os.O_TMPFILE = 0"])
def test_a_killed_writer_leaves_nothing(tmp_path, before):
    (tmp_path / "out").write_text("earlier")
    chunks = "('x' * 99999 if number < 3 else os.kill(os.getpid(), 9) for number in range(4))"
    assert write_in_a_process(chunks, tmp_path / "out", before) == -signal.SIGKILL
    assert (os.listdir(tmp_path), (tmp_path / "out").read_text()) == (["out"], "earlier")


def test_a_log_behind_standard_output_is_added_to(tmp_path):
    (tmp_path / "log").write_text("earlier ")
    with (tmp_path / "log").open("a") as log:
        assert write_in_a_process("['later']", "/dev/stdout", stdout=log) == 0
    assert (tmp_path / "log").read_text() == "earlier later"
