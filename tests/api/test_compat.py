"""`snellen.compat` beside pycocotools itself."""

import copy
import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import cocoeval

from snellen.compat import COCO, COCOeval
from tests.benchmarks.coco.scenes import realistic, scenes

REAL = {
    "bbox": ("val2017_50/instances", "val2017_50/results/detr_torch"),
    "segm": ("val2017_50/instances", "val2017_50/results/yolov8n_seg"),
    "keypoints": ("keypoints/four_images_gt", "keypoints/four_images_results"),
}
CHANGES = {
    "none": lambda p: {},
    "catIds": lambda p: {"catIds": [62, 1, 3, 1000]},
    "imgIds": lambda p: {"imgIds": p.imgIds[::-2]},
    "iouThrs": lambda p: {"iouThrs": np.array([0.75, 0.3, 0.5, 1]), "imgIds": p.imgIds[:25]},
    "maxDets": lambda p: {"maxDets": [20, 2, 5]},
    "useCats": lambda p: {"useCats": 0, "imgIds": p.imgIds[:25]},
}


def evaluation(kind, truth, results, iou_type, change):
    labels = COCO()
    labels.dataset = copy.deepcopy(truth)
    labels.createIndex()
    made = kind(labels, labels.loadRes(copy.deepcopy(results)), iou_type)
    vars(made.params).update(change(made.params))
    return made


def assert_alike(capsys, *arguments):
    outcomes = []
    for kind in (COCOeval, cocoeval.COCOeval):
        made = evaluation(kind, *arguments)
        made.evaluate()
        made.accumulate()
        capsys.readouterr()
        made.summarize()
        outcomes.append((made, capsys.readouterr().out))
    (ours, printed), (theirs, expected) = outcomes
    assert ours.eval["counts"] == theirs.eval["counts"]
    assert ours.eval["params"].catIds == theirs.eval["params"].catIds
    np.testing.assert_allclose(ours.eval["precision"], theirs.eval["precision"], 0, 1e-15)
    np.testing.assert_array_equal(ours.eval["recall"], theirs.eval["recall"])
    np.testing.assert_array_equal(ours.eval["scores"], theirs.eval["scores"])
    np.testing.assert_allclose(ours.stats, theirs.stats, 0, 1e-14)
    return printed, expected


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("iou_type", REAL)
def test_real_results_give_the_same_arrays_and_lines(data, capsys, iou_type, change):
    paths = (data / "coco" / f"{name}.json.gz" for name in REAL[iou_type])
    truth, results = (json.loads(gzip.decompress(path.read_bytes())) for path in paths)
    printed, expected = assert_alike(capsys, truth, results, iou_type, CHANGES[change])
    assert printed == expected


@pytest.mark.parametrize("iou_type", REAL)
@settings(max_examples=15)
@given(drawn=st.data(), pooled=st.booleans())
def test_ties_and_crowds_give_the_same_arrays(capsys, iou_type, drawn, pooled):
    changes = {"useCats": 0} if pooled else {"maxDets": [1, 2, 3]}
    assert_alike(capsys, *drawn.draw(scenes(iou_type)), iou_type, lambda p: changes)


def test_more_settings_than_one_match_holds(capsys):
    areas = [[0, 1e10], *([low**2, (low + 15) ** 2] for low in range(15, 90, 15))]
    changes = {
        "iouThrs": np.linspace(0, 0.95, 20),
        "recThrs": np.linspace(0, 1, 301),
        "areaRng": areas,
        "areaRngLbl": ["all", "tiny", "small", "medium", "large", "huge"],
    }
    assert_alike(capsys, *realistic(images=10), "bbox", lambda p: changes)


@pytest.mark.parametrize("changes", [{"imgIds": [1000]}, {"catIds": [1000]}])
def test_a_choice_of_nothing_gives_minus_one(capsys, changes):
    printed, _ = assert_alike(capsys, *realistic(images=3), "bbox", lambda p: changes)
    assert printed.count("= -1.000") == 12


def test_pooled_poses_score_nothing_as_in_pycocotools_and_say_so(data):
    paths = (data / "coco" / f"{name}.json.gz" for name in REAL["keypoints"])
    truth, results = (json.loads(gzip.decompress(path.read_bytes())) for path in paths)
    with pytest.warns(UserWarning, match="class_agnostic=True"):
        evaluation(COCOeval, truth, results, "keypoints", CHANGES["useCats"]).evaluate()


def test_parameters_changed_after_evaluate_take_effect():
    made = evaluation(COCOeval, *realistic(images=3), "bbox", lambda p: {})
    made.evaluate()
    made.params.catIds = [2]
    made.accumulate()
    assert made.eval["precision"].shape == (10, 101, 1, 4, 3)


@pytest.mark.parametrize("name", ["evalImgs", "ious"])
def test_what_is_not_offered_points_to_the_evaluator(name):
    with pytest.raises(AttributeError, match="Evaluator"):
        getattr(COCOeval(), name)
    with pytest.raises(AttributeError, match="Evaluator"):
        setattr(COCOeval(), name, [])


def test_ids_alone_join_records_and_break_ties_as_text(capsys):
    truth, results = realistic()
    for one in truth["images"]:
        one |= {"id": str(one["id"]), "file_name": f"{one['id']}.jpg"}
    for one in truth["annotations"] + results:
        one["image_id"] = str(one["image_id"])
    stale = {"score": 0.5, "file_name": truth["images"][0]["file_name"]}
    assert_alike(capsys, truth, [one | stale for one in results], "bbox", CHANGES["none"])
