"""LiteRT's GPU on SwiftShader, the software Vulkan that Chromium ships. Each run is a process."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from snellen.cli.tflite_flags import parse_flags
from snellen.core.context import Context
from tests.conftest import unavailable
from tests.runners.detection.models import write_ssd

DRIVER = "vk_swiftshader_icd.json"


def snellen_with(driver, *arguments):
    vulkan = {"VK_ICD_FILENAMES": str(driver), "LD_LIBRARY_PATH": str(driver.parent)}
    command = [sys.executable, "-m", "snellen", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | vulkan, capture_output=True, text=True)


@pytest.fixture
def driver():
    if sys.platform != "linux":
        pytest.skip("LiteRT uses Vulkan only on Linux")
    browser = Path(os.environ.get("SNELLEN_CHROMIUM", "")).resolve().parent
    found = [
        one / DRIVER for one in (browser, Path("/usr/lib/chromium")) if (one / DRIVER).exists()
    ]
    return found[0] if found else unavailable(f"needs Chromium's {DRIVER}")


def test_without_a_gpu_nothing_runs(scene, driver):
    done = snellen_with(scene.root / "absent.json", *scene.arguments("--delegate", "gpu"))
    assert done.returncode == 2 and "no_delegate" in done.stdout and not scene.output.exists()


def test_run_eval_uses_the_gpu(scene, driver):
    write_ssd(scene.model, dtype="float32")
    scene.preprocess()
    flags = [f"--model_file={scene.model}", f"--model_output_labels={scene.labels}"]
    flags += [f"--ground_truth_images_path={scene.images}", "--use_gpu=true"]
    flags += [f"--ground_truth_proto={scene.root / 'out/ground_truth.pb'}"]
    done = snellen_with(driver, "tflite", "run-eval", *flags)
    assert done.stdout.endswith("INFO: Overall mAP: 1\n"), done.stderr


def test_the_ssd_agrees_with_the_cpu(scene, data, driver):
    scene.model, scene.labels = data / "coco/model/detect.tflite", data / "coco/model/labelmap.txt"
    scene.images = scene.root / "few"
    scene.images.mkdir()
    for photo in sorted((data / "coco/val2017_50/images").iterdir())[:1]:
        shutil.copy(photo, scene.images)
    scene.run("--max-detections", 3)
    on_cpu = scene.rows
    options = "--max-detections", 3, "--delegate", "gpu", "--warmup", 0
    printed = json.loads(snellen_with(driver, *scene.arguments(*options)).stdout)
    assert "SwiftShader" in printed["provenance"]["adapter"]
    assert [one["code"] for one in printed["warnings"]] == ["partly_accelerated"]
    for row in on_cpu:
        assert any(
            (other["image_id"], other["category_id"]) == (row["image_id"], row["category_id"])
            and abs(other["score"] - row["score"]) < 0.03
            and np.allclose(other["bbox"], row["bbox"], atol=8)
            for other in scene.rows
        ), row


def test_an_npu_that_is_absent_is_not_replaced_by_the_cpu(scene):
    write_ssd(scene.model, dtype="float32")  # XNNPACK would take all of this one
    assert scene.run("--delegate", "npu").codes == ["no_delegate"]


def test_an_accelerator_shares_only_with_xnnpack(scene):
    assert scene.run("--delegate", "xnnpack", "--delegate", "gpu").codes == ["bad_option"]


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        ("--use_gpu", "gpu"),
        ("--delegate=gpu --use_gpu=true", "gpu"),
        ("--use_gpu --gpu_precision_loss_allowed=false", "gpu (precision:fp32)"),
    ],
)
def test_the_originals_gpu_flags(flags, first):
    assert list(map(str, parse_flags(flags.split(), Context()).delegates())) == [first, "xnnpack"]
