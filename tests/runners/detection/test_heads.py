from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from tests.runners.detection.models import Output, ssd_outputs, write_model

CAT, DOG = (1, [0, 0, 40, 20], 0.75), (2, [40, 0, 40, 40], 0.5)
CELLS = 4 * 4 + 2 * 2 + 1  # of a 32x32 input, at strides 8, 16 and 32
ORDERS = list(permutations(["boxes", "classes", "scores", "count"]))


def close(detections):
    return [(c, pytest.approx(b, abs=0.4), pytest.approx(s, abs=0.01)) for c, b, s in detections]


def write(scene, outputs, order=None):
    write_model(scene.model, [outputs[role] for role in order or outputs])


def test_ssd_outputs_are_recognised_in_any_order(scene):
    for order in ORDERS:
        write(scene, ssd_outputs(), order)
        assert scene.detect("--jobs", 1) == [CAT, DOG], order


def test_quantised_outputs_are_dequantised(scene):
    outputs = ssd_outputs()
    for role, scale in (("boxes", 1 / 254), ("classes", 0.3), ("scores", 1 / 255), ("count", 0.27)):
        outputs[role] = replace(outputs[role], dtype="int8", quantisation=(scale, -128))
    write(scene, outputs, ["count", "scores", "classes", "boxes"])
    assert scene.detect() == close([CAT, DOG])  # class 1 is stored as 0.9, and the count as 1.89


def test_integer_classes_and_no_count(scene):
    outputs = ssd_outputs()
    outputs["classes"].dtype = "int32"
    write(scene, outputs, ["classes", "scores", "boxes"])
    assert scene.detect() == [CAT, DOG, (2, [20, 10, 20, 10], 0.25)]


@pytest.mark.parametrize(
    ("order", "scores", "classes"),
    [
        (ORDERS[0], "", ""),
        (("scores", "boxes", "count", "classes"), "", ""),
        (ORDERS[2], "detection_scores", "detection_classes"),
        (ORDERS[2], "StatefulPartitionedCall:1", "StatefulPartitionedCall:2"),
        (ORDERS[-1], "TFLite_Detection_PostProcess:2", "TFLite_Detection_PostProcess:1"),
    ],
)
def test_names_or_places_decide_where_values_do_not(scene, order, scores, classes):
    whole = {"scores": Output([[1, 1, 0]], scores), "classes": Output([[0, 1, 1]], classes)}
    write(scene, ssd_outputs() | whole, order)
    assert [(category, score) for category, _, score in scene.detect()] == [(1, 1), (2, 1)]


def test_outputs_that_cannot_be_told_apart_must_be_named(scene):
    write(scene, ssd_outputs() | {"scores": Output([[1, 1, 0]])}, ORDERS[-1])
    assert "--outputs" in scene.run().err
    assert scene.detect("--outputs", ",".join(ORDERS[-1]))[0] == (*CAT[:2], 1)


def test_further_outputs_can_be_skipped(scene):
    write(scene, ssd_outputs() | {"anchors": Output([[1, 2, 3]])})
    assert scene.run().codes == ["bad_model"]
    assert scene.detect("--outputs", "boxes,classes,scores,count,skip") == [CAT, DOG]


@pytest.mark.parametrize(
    "roles",
    ["boxes,scores,classes,count", "classes,boxes,scores,count", "boxes,classes", "a,b,c,d"],
)
def test_wrong_roles_are_refused(scene, roles):
    outcome = scene.run("--outputs", roles)
    assert outcome.status == 2 and not scene.output.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"count": Output([4])}, "counts 4"),
        ({"scores": Output([[0.5, 3e38, 0]], gain=3e38)}, "NaN"),
    ],
)
def test_impossible_outputs_are_refused(scene, change, words):
    write(scene, ssd_outputs() | change)
    outcome = scene.run()
    assert outcome.status == 2 and words in outcome.err


def test_ssd_boxes_in_pixels_are_noticed_and_never_guessed(scene):
    outputs = ssd_outputs()
    outputs["boxes"].value = np.array(outputs["boxes"].value) * 32
    write(scene, outputs)
    assert scene.run().codes == ["boxes_outside"]
    assert scene.detect("--pixel-boxes") == [CAT, DOG]


def test_ssd_rows_can_be_limited(scene):
    assert scene.detect("--min-score", 0.5) == scene.detect("--max-detections", 1) == [CAT]


def yolo_rows(candidates=CELLS):
    """Centre, size, cat and dog. The 80x40 image fills rows 0.25 to 0.75 of the input."""
    rows = np.zeros((candidates, 6))
    rows[0] = [0.75, 0.5, 0.5, 0.7, 0.25, 0.5]  # the dog, reaching into the padding
    rows[1] = [0.25, 0.375, 0.5, 0.25, 0.75, 0]  # the cat
    rows[2] = [0.25, 0.375, 0.5, 0.24, 0.625, 0]  # the cat again
    rows[3] = [0.5, 0.5, 0.1, 0.1, 0.005, 0]  # too faint
    return rows


def with_objectness(rows):
    return np.insert(rows * [1, 1, 1, 1, 1.25, 1.25], 4, 0.8, axis=1)


YOLOS = {
    "v8": [Output([yolo_rows().T])],
    "v8 transposed": [Output([yolo_rows()])],
    "v8 in pixels": [Output([(yolo_rows() * [32, 32, 32, 32, 1, 1]).T])],
    "v8 off the grid": [Output([yolo_rows(10).T])],
    "v8 quantised": [Output([yolo_rows().T], dtype="int8", quantisation=(1 / 256, -128))],
    "v8 with masks": [
        Output(np.zeros((1, 8, 8, 4))),
        Output([np.pad(yolo_rows(), [(0, 0), (0, 4)], constant_values=9).T]),
    ],
    "v5": [Output([with_objectness(yolo_rows(3 * CELLS))])],
    "finished": [Output([[[0, 8, 16, 16, 0.75, 0], [16, 8, 32, 24, 0.5, 1], [0] * 6]])],
}


@pytest.mark.parametrize("kind", YOLOS)
def test_yolo_heads_are_suppressed_and_taken_out_of_the_letterbox(scene, kind):
    write_model(scene.model, YOLOS[kind], dtype="float32")
    assert scene.detect() == close([CAT, DOG])


@pytest.mark.parametrize("gaps", [False, True])
def test_a_yolo_that_suppresses_by_itself_has_cocos_80_classes(scene, gaps):
    names = dict(zip(COCO_IDS, COCO_NAMES, strict=True))
    lines = [names.get(key, "???") for key in range(91)] if gaps else COCO_NAMES
    scene.labels.write_text("\n".join(lines))
    rows = np.zeros((1, 300, 6))
    rows[0, 0] = [0, 0.25, 0.5, 0.5, 0.75, COCO_NAMES.index("dog")]
    write_model(scene.model, [Output(rows)], dtype="float32")
    outcome = scene.run()
    assert names[scene.rows[0]["category_id"]] == "dog"
    assert "labels_without_gaps" not in outcome.err


def test_yolo_thresholds_are_options(scene):
    write_model(scene.model, YOLOS["v8"], dtype="float32")
    assert len(scene.detect("--nms-iou", 0.99)) == len(scene.detect("--min-score", 0)) == 3
    assert scene.detect("--max-detections", 1) == close([CAT])
    assert scene.detect("--stretch")[0] == (1, [0, 10, 40, 10], 0.75)


@pytest.mark.parametrize(
    "model", [{"dtype": "float32"}, {"dtype": "int8", "quantisation": (1 / 255, -128)}]
)
def test_yolo_inputs_run_from_0_to_1(scene, model):
    gain = np.zeros((CELLS, 6))
    gain[1, 4] = 0.25
    write_model(scene.model, [Output([yolo_rows().T], gain=[gain.T])], **model)
    assert scene.detect()[0][2] == pytest.approx(0.75 + 0.25 * (200 + 114) / 2 / 255, abs=1e-4)


def test_yolo_logits_are_refused(scene):
    write_model(scene.model, [Output([(yolo_rows() * [1, 1, 1, 1, 9, 9]).T])])
    assert scene.run().codes == ["bad_output"]


def test_yolo_labels_must_fit_its_classes(scene):
    write_model(scene.model, YOLOS["v8"])
    scene.labels.write_text("a\nb\nc\nd\n")
    assert "names 4 classes, but the model has 2" in scene.run().err


@pytest.mark.parametrize(
    ("outputs", "options", "words"),
    [
        ([Output(np.zeros((1, 10)))], {}, "float32 [1, 10]"),
        ([Output(np.zeros((1, 9, 4))), Output(np.zeros((1, 9, 3)))], {}, "post-processing"),
        (ssd_outputs().values(), {"dtype": "int16"}, "takes image int16"),
        (ssd_outputs().values(), {"shape": (1, 1, 1, 3), "open_size": True}, "--input-size"),
        (ssd_outputs().values(), {"shape": (1, 8, 8, 1)}, "not one colour image"),
    ],
)
def test_a_wrong_model_is_refused(scene, outputs, options, words):
    write_model(scene.model, outputs, **options)
    outcome = scene.run()
    assert (outcome.status, outcome.codes) == (2, ["bad_model"])
    assert words in outcome.err and "ssd.tflite" in outcome.err


@pytest.mark.parametrize("kept", [0, 6, 100, -40])
def test_a_truncated_model_is_refused(scene, kept):
    scene.model.write_bytes(scene.model.read_bytes()[:kept])
    assert scene.run().codes == ["bad_model"]
