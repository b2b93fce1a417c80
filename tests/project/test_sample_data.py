import subprocess
import sys

import pytest

from tests.project import ROOT


@pytest.mark.parametrize("name", ["phones", "service"])
def test_the_generator_reproduces_the_file(name):
    folder = ROOT / "sample_data"
    made = subprocess.check_output([sys.executable, folder / f"make_{name}.py"])
    assert made.splitlines() == (folder / f"{name}.csv").read_bytes().splitlines()
