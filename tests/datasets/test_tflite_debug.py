import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.datasets.tflite_debug import format_image, read_debug_log
from snellen.datasets.tflite_debug import recognise as looks_like_debug_log

CORNERS = np.float32([[0, 0.25, 0.5, 1], [-1e-5, 0, 1.5, 1]])
LOG = (
    "INFO: Created TensorFlow Lite delegate for NNAPI.\n"
    "INFO: NNAPI delegate created.\n"
    "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
    + format_image("a: b.jpg", np.array([7, 1]), CORNERS, np.float32([0.75, 0.5]))
    + "INFO: Finished: 50%\n"
    + format_image("c.jpg", np.array([]), CORNERS[:0], np.float32([]))
    + "INFO: Num evaluation runs: 2\n"
    "INFO: Preprocessing latency: avg=1500.5(us), std_dev=0(us)\n"
    "INFO: Inference latency: avg=1e+06(us), std_dev=250(us)\n"
)
FORMS = {
    "plain": LOG.encode(),
    "no prefix": LOG.replace("INFO: ", "").encode(),
    "adb on Windows": LOG.replace("\n", "\r\r\n").encode(),
    "PowerShell": LOG.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(LOG.encode()),
    "logcat brief": LOG.replace("INFO:", "I/run_eval( 812):").encode(),
    "logcat with other tags": LOG.replace(
        "INFO:",
        "01-02 10:11:12.131   77    78 D Camera  : Image: 4.jpg\n"
        "01-02 10:11:12.131   812   812 I run_eval: INFO:",
    ).encode(),
    "other lines": LOG.encode().replace(b"INFO:   Class", b"WARNING: linker: \xff\nINFO:   Class"),
}


def read(content):
    return read_debug_log(Source.of(content, "log"))


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_a_log_reads_alike(form):
    boxes, provenance = read(FORMS[form])
    assert (boxes.names, boxes.image.tolist()) == (["a: b.jpg", "c.jpg"], [0, 0])
    assert (boxes.class_id.tolist(), boxes.score.tolist()) == ([7, 1], [0.75, 0.5])
    assert boxes.corners.tolist() == CORNERS.tolist()
    assert provenance == {
        "latency_ms": {"preprocessing": {"mean": 1.5005}, "inference": {"mean": 1000, "std": 0.25}},
        "delegates": ["nnapi", "xnnpack"],
    }


def test_a_log_is_told_from_results():
    assert looks_like_debug_log(LOG) and looks_like_debug_log(FORMS["logcat brief"].decode())
    for other in ('[{"note": "\nImage: a"}]', "image_id,score\n1,0.5\n", ""):
        assert not looks_like_debug_log(other)


def test_no_lost_line_changes_the_detections_silently():
    lines, whole = LOG.splitlines(keepends=True), read(FORMS["plain"])[0]
    for lost in range(len(lines)):
        try:
            boxes, _ = read("".join(lines[:lost] + lines[lost + 1 :]).encode())
        except InputError:
            continue
        assert boxes.names == whole.names and boxes.corners.tolist() == whole.corners.tolist()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LOG[: LOG.index("INFO: Finished")], "cut short"),
        (LOG[LOG.index("INFO: Finished") :], "1 image, but its summary counts 2"),
        (LOG[LOG.index("INFO: Num") :], "--debug_mode=true"),
        (LOG + LOG, "a second run"),
        (LOG.replace("0.75", "-nan"), "line 7: Score is '-nan'"),
    ],
)
def test_a_log_that_is_not_one_whole_run_is_refused(text, words):
    with pytest.raises(InputError) as refusal:
        read(text.encode())
    assert words in str(refusal.value)


@given(st.integers(0, len(LOG)), st.integers(0, 60), st.binary(max_size=4) | st.just(b"9" * 5000))
def test_any_mutation_gives_boxes_or_an_input_error(at, cut, added):
    try:
        boxes, _ = read(FORMS["plain"][:at] + added + FORMS["plain"][at + cut :])
    except InputError:
        return
    assert np.isfinite(boxes.corners).all() and len(boxes.image) == len(boxes.score)


def test_the_originals_log_holds_its_raw_outputs(data):
    expected = data / "coco/expected"
    boxes, _ = read((expected / "ssd_stdout_debug.txt.gz").read_bytes())
    raw = json.loads(gzip.decompress((expected / "ssd_raw_outputs_xnnpack.json.gz").read_bytes()))
    corners = np.concatenate([raw[name]["boxes"] for name in boxes.names])[:, [1, 0, 3, 2]]
    assert len(boxes.names) == 48 and boxes.corners == pytest.approx(corners, rel=1e-5)
