import subprocess
import sys

from tests.training.runs import ROOT


def test_arrays_have_the_shapes_that_their_annotations_give():
    subprocess.run([sys.executable, "-m", "tests.models.pin.shapes_program"], cwd=ROOT, check=True)
