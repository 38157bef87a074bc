"""Real detectors on 50 real COCO images."""

import pytest

import snellen
from snellen.cli.main import run

QUICK = ("--resamples", 100, "--json")
RULES = """
[[rule]]
metric = "AP"
max_drop = 0.03

[[latency]]
statistic = "p95"
max_ms = 60000
"""


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    """Saved results of the stored SSD and YOLO outputs, and of the SSD on two sets of kernels."""
    pytest.importorskip("ai_edge_litert")
    folder, coco = tmp_path_factory.mktemp("real"), data / "coco" / "val2017_50"
    truth, model = coco / "instances.json.gz", data / "coco" / "model"
    outputs = {
        "ssd": coco / "results" / "ssd_mobilenet_v1.json",
        "yolo": coco / "results" / "yolov8n_seg.json.gz",
    }
    for delegate in ("xnnpack", "none"):
        outputs[delegate] = folder / f"{delegate}.json"
        words = ["run", "tflite", model / "detect.tflite", coco / "images", "--truth", truth]
        words += ["--labels", model / "labelmap.txt", "--delegate", delegate]
        assert run([*map(str, words), "-o", str(outputs[delegate])]) == 0
    for name, path in outputs.items():
        snellen.score("coco", truth, path, name=name).save(folder / f"{name}.result")
    return {name: folder / f"{name}.result" for name in outputs}


def test_yolo_is_better_than_the_ssd(cli, results):
    outcome = cli("compare", results["ssd"], results["yolo"], *QUICK)
    metrics = outcome.json["comparisons"][0]["metrics"]
    assert len(metrics) == 12
    assert metrics["AP"]["delta"] == pytest.approx(0.312197 - 0.183624, abs=2e-6)
    assert metrics["AP"]["p"] < 0.001
    assert "rare_classes" in outcome.codes


def test_the_gate_passes_yolo_for_the_ssd_and_fails_the_reverse(results):
    rules = {"rule": {"metric": "AP", "max_drop": 0.01}}
    assert snellen.gate(results["ssd"], results["yolo"], rules, resamples=100).verdict == "pass"
    assert snellen.gate(results["yolo"], results["ssd"], rules, resamples=100).verdict == "fail"


def test_xnnpack_is_signed_off_against_the_built_in_kernels(cli, results, tmp_path):
    pair, rules = (results["none"], results["xnnpack"]), tmp_path / "gate.toml"
    change = cli("compare", *pair, "--no-slices", *QUICK).json["comparisons"][0]["metrics"]["AP"]
    assert -0.03 < change["low"] <= change["delta"] <= change["high"] < 0.03
    rules.write_text(RULES)
    outcome = cli("gate", *pair, "--rules", rules, *QUICK)
    assert outcome.status == 0
    assert outcome.json["checks"][1]["new"] > 0
    assert cli("gate", results["yolo"], results["ssd"], "--rules", rules, *QUICK).codes == [
        "no_latency"
    ]
