import re

import pytest

from snellen.cli.tflite_flags import parse_flags
from snellen.core.context import Context
from snellen.datasets.tflite_proto import _message
from tests.runners.detection.models import ssd_outputs, write_image, write_model


@pytest.fixture
def proto(scene):
    assert scene.preprocess().status == 0
    return f"--ground_truth_proto={scene.root / 'out/ground_truth.pb'}"


def metrics_in(path):
    message = _message("EvaluationStageMetrics").FromString(path.read_bytes())
    return message.num_runs, message.process_metrics.object_detection_metrics


def test_the_summary_has_the_originals_lines(scene, proto):
    lines = scene.run_eval(proto).out.splitlines()
    assert lines[0] == "INFO: Num evaluation runs: 3"
    for line, stage in zip(lines[1:3], ("Preprocessing", "Inference"), strict=True):
        assert re.fullmatch(rf"INFO: {stage} latency: avg=[\d.e+]+\(us\), std_dev=\d+\(us\)", line)
    assert lines[3:] == [
        *(f"INFO: Average Precision [IOU Threshold={n / 100}]: 1" for n in range(50, 100, 5)),
        "INFO: Overall mAP: 1",
    ]


def test_the_output_file_is_a_binary_proto(scene, proto):
    scene.run_eval(proto, f"--output_file_path={scene.root / 'metrics.txt'}")
    runs, metrics = metrics_in(scene.root / "metrics.txt")
    assert runs == metrics.inference_metrics.num_inferences == 3
    assert metrics.pre_processing_latency.avg_us == metrics.pre_processing_latency.sum_us / 3
    precision = metrics.average_precision_metrics
    assert precision.overall_mean_average_precision == 1
    assert precision.individual_average_precisions[9].iou_threshold > 0.95  # as float32 sums it


def test_without_a_truth_there_is_no_map(scene):
    outcome = scene.run_eval(f"--output_file_path={scene.root / 'metrics.pb'}")
    assert outcome.status == 0 and outcome.out.startswith("WARN: ")
    assert "Overall" not in outcome.out
    assert not metrics_in(scene.root / "metrics.pb")[1].HasField("average_precision_metrics")


@pytest.mark.parametrize("flag", ["--debug_mode=true", "--debug_mode"])
def test_debug_output_scores_as_the_run_did(scene, proto, flag):
    out = scene.run_eval(flag, proto).out
    assert out.startswith("INFO: Image: 001.png\n\nINFO: Object [0]\nINFO:   Score: 0.75\n")
    (log := scene.root / "phone.txt").write_text(out)
    scored = scene.cli("score", "coco", scene.truth, log, "--json").json
    assert scored["metrics"]["AP"] == pytest.approx(1)
    assert scored["provenance"]["latency_ms"]["preprocessing"]["mean"] > 0


def test_progress_starts_at_200_images_and_stays_below_100(scene):
    for number in range(4, 251):
        write_image(scene.images / f"{number:03}.png", size=(2, 2))
    percents = re.findall(r"INFO: Finished: (\d+)%", scene.run_eval().out)
    assert len(percents) == 125 and (percents[0], percents[-1]) == ("0", "99")


def test_images_and_records_on_one_side_only_are_reported(scene, proto):
    (scene.images / "003.png").rename(scene.images / "004.png")
    (scene.images / ".DS_Store").write_text("?")
    outcome = scene.run_eval(proto)
    assert outcome.status == 0 and "003.png" in outcome.err and "004.png" in outcome.err
    assert "WARN" not in outcome.out


def test_outputs_in_the_newer_order_are_read(scene, proto):
    outputs = ssd_outputs()
    write_model(scene.model, [outputs[role] for role in ("scores", "boxes", "count", "classes")])
    assert scene.run_eval(proto).out.endswith("mAP: 1\n")


def test_classes_match_by_offset_or_by_name(scene):
    scene.write_truth(cat=3, dog=4)
    scene.preprocess()
    proto = f"--ground_truth_proto={scene.root / 'out/ground_truth.pb'}"
    assert "covers class ids 0 to 2, but the ground truth has 3" in scene.run_eval(proto).err
    (theirs := scene.root / "truth.txt").write_text("???\nx\ny\ncat\ndog\n")
    assert scene.run_eval(proto, f"--ground_truth_labels={theirs}").out.endswith("mAP: 1\n")
    scene.labels = theirs
    assert scene.run_eval(proto, "--class_offset=3").out.endswith("mAP: 1\n")


@pytest.mark.parametrize(
    ("flags", "threads"),
    [("", 1), ("--num_threads=3", 3), ("--num_threads=3 --num_interpreter_threads 2", 2),
     ("--num_threads=-1", 1), ("--num_threads=4 --num_threads=5", 4)],
)  # fmt: skip
def test_thread_flags(flags, threads):
    assert parse_flags(flags.split(), Context()).threads == threads


def test_flags_that_tune_an_absent_delegate_are_accepted(scene):
    outcome = scene.run_eval("--gpu_backend=cl", "--max_delegated_partitions=2")
    assert outcome.status == 0 and "--gpu_backend" in outcome.err


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--ground_truth_protos=x", "did you mean --ground_truth_proto?"),
        ("--ground_truth_proto=absent.pb", "absent.pb: no such file"),
        ("--debug_mode=maybe", "use true, false"),
        ("--num_threads=two", "whole number"),
        ("--model_file=", "--model_file: is missing"),
        ("--xnnpack_force_fp16=true", "cannot be set"),
        ("--external_delegate_options=a:b", "--external_delegate_path: is missing"),
        ("stray", "is not a flag"),
    ],
)
def test_bad_flags_are_refused(scene, flag, words):
    outcome = scene.run_eval(flag)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("ERROR: ") and words in outcome.err


def test_a_folder_without_the_truths_images_is_refused(scene, proto):
    scene.images = write_image(scene.root / "other/x.png").parent
    assert "none of the truth's images" in scene.run_eval(proto).err
    (scene.images / "x.png").unlink()
    assert "holds no images" in scene.run_eval().err
