"""Runs the examples in the README and the docs, on a tiny corpus that stands in for every named one."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from pin_jax.cli import COMMANDS
from pin_jax.config import load_config
from pin_jax.data.readers import own
from tests.launch.test_launchers import Launcher
from tests.models.bert_dst.small import encoder
from tests.training import runs
from tests.training.runs import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "docs/own-domain.md"
NEEDS_A_CLOUD_ACCOUNT = re.compile(r"^gcloud |^pin-jax .*gs://")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if page != GUIDE and blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.name)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A path that exists wins over a corpus name, so nothing is downloaded."""
    monkeypatch.chdir(tmp_path)
    for name in ("multiwoz-2.1", "sim-m", "COPY"):
        shutil.copytree(runs.corpus(), name)
    shutil.copy(runs.corpus() / "dev.jsonl", "calls.jsonl")
    return tmp_path


def shrunk(arguments):
    """The same training, for seconds instead of hours."""
    config = load_config(arguments[1].removeprefix("--config="), ["--config.data.path=any"])
    size = "model.hidden_size=8" if config.model.name == "pin" else f"model.encoder={encoder()}"
    arguments = [re.sub(r"^(--(seeds|vary)=[^,]*),.*", r"\1", argument) for argument in arguments]
    return [*arguments, *(f"--config.{setting}" for setting in (size, "train.epochs=1", "train.shapes=1"))]


def run(line, home, variables):
    line = re.sub(r"\$(\w+)", lambda name: variables[name[1]], line)
    program, *arguments = shlex.split(line, comments=True)
    if "=" in program:
        variables.update([program.split("=", 1)])
    elif program == "pin-jax":
        assert cli(*(shrunk(arguments) if arguments[0] in ("train", "sweep") else arguments)) == 0
    elif program == "make":
        # `.ci/run` does the installing, and other tests run these programs.
        shown = subprocess.check_output(["make", "--dry-run", *arguments], cwd=ROOT, text=True)
        assert re.search(rf"bin/(pin-jax |py){arguments[0]}", shown)
    elif program == "source":
        assert arguments == [".venv/bin/activate"]
    else:
        script, *rest = [word for word in (program, *arguments) if word not in ("sbatch", "--nodes=2")]
        launcher = Launcher(home / str(len(os.listdir(home))))
        assert (
            launcher(script.removeprefix("launch/"), *rest, SLURM_JOB_ID="1", SLURM_SUBMIT_DIR=str(ROOT)) == 0
        )
        assert launcher.calls()


def run_python(block):
    exec(re.sub(r"^(\S.*?)\s+# (\{.*\})$", r"assert \1 == \2", block, flags=re.M), {})


@pages_with("sh")
def test_the_commands_run(page, home):
    variables = {}
    for block in blocks(page, "sh"):
        for line in filter(None, block.replace("\\\n", " ").splitlines()):
            if not line.startswith("#") and not NEEDS_A_CLOUD_ACCOUNT.search(line):
                run(line, home, variables)


@pages_with("python")
def test_the_python_runs_and_gives_what_its_comments_show(page, home):
    (example,) = blocks(ROOT / "docs/data.md", "json")
    own.read(json.loads(example), "the example")
    (home / "calls.jsonl").write_text(example)
    for block in blocks(page, "python"):
        run_python(block)


def test_the_guide_leads_from_logs_to_a_bot(home):
    schema, log = blocks(GUIDE, "json")
    (home / "schema.json").write_text(schema)
    (home / "logs.jsonl").write_text(log + log.replace("harp", "piano").replace("4pm", "noon"))
    predict, train, *others = (shlex.split(line)[1:] for line in "".join(blocks(GUIDE, "sh")).splitlines())
    assert cli(*predict) == 0
    corrected, held_out = map(json.loads, (home / "corrected.jsonl").read_text().splitlines())
    assert corrected["turns"][1]["predicted"] == {"instrument": "harp", "day": "tuesday", "arrival": "16:00"}
    (home / "corrected.jsonl").write_text(json.dumps(corrected))
    (home / "held-out.jsonl").write_text(json.dumps(held_out).replace('"predicted"', '"state"'))
    few = (f"--config.model.{kind}=0.02" for kind in ("edited", "simulated", "invented"))
    assert cli(*train, "--config.train.epochs=1", *few) == 0
    assert [cli(*arguments) for arguments in others] == [0, 0, 0]
    run_python(*blocks(GUIDE, "python"))


def test_every_command_and_setting_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    configs = (load_config(name, ["--config.data.path=any"]) for name in ("pin", "bert_dst", "schema_dst"))
    keys = {
        f"{part}.{key}" for config in configs for part in ("data", "model", "train") for key in config[part]
    }
    assert [name for name in [*COMMANDS, *keys - {"model.name"}] if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
