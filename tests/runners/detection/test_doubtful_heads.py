"""Outputs that two kinds of head could have given are never read as one of them in silence."""

import numpy as np
import pytest

from tests.runners.detection.models import Output, write_model
from tests.runners.detection.onnx_models import CENTRES, write_onnx
from tests.runners.detection.test_heads import CAT, DOG, close

LEFT_FIRST = np.array([[0, 0, 0.5, 0.5], [0.5, 0, 1, 1]])
TOP_FIRST = LEFT_FIRST[:, [1, 0, 3, 2]]
PLAIN = ("bboxes", "classes", "scores")
TENSORFLOWS = ("detection_boxes:0", "detection_classes:0", "detection_scores:0")


@pytest.fixture
def scene(scene):
    scene.model = scene.root / "model.onnx"
    scene.labels.write_text("cat\ndog")
    return scene


def rows(boxes, names=PLAIN, batched=True):
    values = boxes, [0, 1], [0.75, 0.5]
    return [Output([one] if batched else one, n) for one, n in zip(values, names, strict=True)]


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(("boxes", "head"), [(LEFT_FIRST, "boxes"), (TOP_FIRST, "ssd")])
def test_fractions_in_an_unknown_order_are_warned_of(scene, boxes, head, batched):
    write_onnx(scene.model, rows(boxes, batched=batched))
    outcome = scene.run()
    assert outcome.codes == ["box_order_assumed"] and f"--head {head}" in outcome.err
    outcome = scene.score("--head", head)
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and not outcome.codes


def test_tensorflows_names_settle_the_order_of_fractions_but_not_of_pixels(scene):
    write_onnx(scene.model, rows(TOP_FIRST, TENSORFLOWS))
    assert scene.detect() == [CAT, DOG] and not scene.run().codes
    write_onnx(scene.model, rows(32 * TOP_FIRST, TENSORFLOWS))
    outcome = scene.run()
    assert outcome.codes == ["bad_model"] and "--pixel-boxes" in outcome.err
    assert scene.detect("--pixel-boxes") == [CAT, DOG]


def test_a_model_that_is_only_probably_an_ssd_is_read_as_one_with_a_warning(scene):
    write_onnx(scene.model, [*rows(TOP_FIRST), Output([2])])
    assert scene.run().codes == ["box_order_assumed"] and scene.detect() == [CAT, DOG]
    scene.model = write_model(scene.root / "model.tflite", rows(LEFT_FIRST))
    outcome = scene.run()
    assert outcome.codes == ["box_order_assumed"] and "--head boxes" in outcome.err
    assert scene.detect("--head", "boxes", "--truth", scene.truth) == [CAT, DOG]
    assert not scene.run("--head", "ssd").codes


@pytest.mark.parametrize(("queries", "classes"), [(100, 1), (100, 3), (900, 80), (300, 365)])
@pytest.mark.parametrize("labelled", [True, False])
def test_queries_of_an_unusual_number_never_pass_for_a_yolos(scene, queries, classes, labelled):
    table = np.zeros((1, queries, 4 + classes))
    table[0, :2, :5] = [*CENTRES[0], 0.75]
    write_onnx(scene.model, [Output(table)], (1, 3, 640, 640))
    scene.labels.write_text("\n".join(["cat", *(f"c{n}" for n in range(1, classes))]))
    scene.labels = scene.labels if labelled else None
    outcome = scene.run()
    assert outcome.codes == ["head_assumed" if labelled else "bad_model"]
    assert "--head rt-detr" in outcome.err
    assert scene.detect("--head", "rt-detr") == close([CAT, CAT])


def test_two_scores_for_each_of_a_few_queries_name_the_head_to_give(scene):
    write_onnx(scene.model, [Output([[[0.1, 0.1, 0.3, 0.3, 0.75, 0.4]] * 100])])
    outcome = scene.run()
    assert outcome.status == 2 and "--head rt-detr" in outcome.err
