import re
import subprocess
import sys

import pytest

from tests.paths import ROOT


@pytest.mark.models
def test_two_processes_count_each_image_once():
    script = ROOT / "examples" / "lightning" / "train_detector.py"
    command = [sys.executable, script, "--epochs", "1", "--devices", "2"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ap, images = re.search(r"epoch 0: AP (\S+) on (\d+) images", printed).groups()
    assert float(ap) > 0.1 and images == "51"  # the sampler pads them to 52
