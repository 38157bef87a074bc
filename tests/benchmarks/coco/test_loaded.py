"""Predictions that are already in memory, through `snellen.score` and `snellen.Evaluator`."""

import copy

import numpy as np
import pytest
from pycocotools import mask as codec

import snellen
from tests.benchmarks.coco.scenes import (
    SIDE,
    codes,
    dataset,
    found,
    points,
    pycocotools_evaluation,
    realistic,
    rle,
    thing,
)

TRUTH, RESULTS = realistic(images=12)
A = (0, 0, 40, 40)


@pytest.fixture(scope="module")
def clean():
    return snellen.score("coco", TRUTH, RESULTS)


class Tensor:
    """Behaves as a torch tensor that needs a gradient: it converts only once detached."""

    def __init__(self, values, detached=False):
        self.values, self.detached = np.array(values), detached
        self.shape, self.dtype, self.ndim = self.values.shape, "torch.float64", self.values.ndim

    def __array__(self, dtype=None, copy=None):
        return self.numpy()

    def detach(self):
        return Tensor(self.values, True)

    def cpu(self):
        return self

    def numpy(self):
        assert self.detached
        return self.values


class PolarsFrame:
    """Has a `to_dict` as well, but not the one of pandas."""

    columns, shape = tuple(RESULTS[0]), (len(RESULTS), 4)

    def to_dict(self, *, as_series=True):
        raise NotImplementedError

    def to_dicts(self):
        return RESULTS


def torchvision(image, wrap=Tensor):
    rows = [row for row in RESULTS if row["image_id"] == image]
    corners = [[x, y, x + w, y + h] for x, y, w, h in (row["bbox"] for row in rows)]
    scores, labels = ([row[key] for row in rows] for key in ("score", "category_id"))
    return {"boxes": wrap(corners), "scores": wrap(scores), "labels": wrap(labels)}


MATRIX = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in RESULTS])
OBJECTS = {
    "matrix": MATRIX,
    "matrix as lists": MATRIX.tolist(),
    "rows as tensors": [Tensor(row, detached=True) for row in MATRIX],
    "columns": {key: np.array([row[key] for row in RESULTS]) for key in RESULTS[0]},
    "polars": PolarsFrame(),
    "records of arrays": [{key: np.array(row[key])[()] for key in row} for row in RESULTS],
    "dicts by id": {image: torchvision(image, np.array) for image in range(1, 13)},
    "dicts with ids": [
        torchvision(image) | {"image_id": Tensor([image])} for image in range(1, 13)
    ],
    "gathered with padding": [torchvision(n) | {"image_id": n} for n in [*range(1, 13), 1, 2, 3]],
    "padded, by tensor ids": {Tensor(n): torchvision(n) for n in [*range(1, 13), 1, 2, 3]},
}


@pytest.mark.parametrize("form", OBJECTS)
def test_a_loaded_object_in_any_form(clean, form):
    assert snellen.score("coco", TRUTH, OBJECTS[form]).metrics == pytest.approx(clean.metrics)
    evaluator = snellen.Evaluator("coco", TRUTH)
    evaluator.update(OBJECTS[form])
    assert evaluator.result().metrics == pytest.approx(clean.metrics)


def test_a_matrix_saved_by_numpy(tmp_path, clean):
    np.save(tmp_path / "results.npy", MATRIX)
    assert snellen.score("coco", TRUTH, tmp_path / "results.npy").metrics == clean.metrics


@pytest.mark.parametrize("iou_type", ["segm", "bbox"])
def test_results_that_pycocotools_has_loaded_keep_the_areas_of_their_masks(iou_type):
    """The false mask is small. The box that `loadRes` puts around it is of medium size."""
    truth = dataset(thing(A, segmentation=rle(A)))
    diagonal = np.asfortranarray(np.diag(np.arange(SIDE) >= 150), np.uint8)
    masks = {0.5: rle(A), 0.9: codec.encode(diagonal)}
    results = [
        {"image_id": 1, "category_id": 1, "score": score, "segmentation": mask}
        for score, mask in masks.items()
    ]
    theirs = pycocotools_evaluation(truth, results, iou_type)
    ours = snellen.score("coco", theirs.cocoGt, theirs.cocoDt, iou_type=iou_type)
    evaluator = snellen.Evaluator("coco", truth, iou_type=iou_type)
    evaluator.update(theirs.cocoDt)
    assert ours.metrics["APm"] == evaluator.result().metrics["APm"] == pytest.approx(1)
    assert theirs.stats[4] == pytest.approx(1)


def test_corners_that_pycocotools_has_loaded_are_sized_as_corners(clean):
    corners = [
        row | {"bbox": [x, y, x + w, y + h]} for row in RESULTS for x, y, w, h in [row["bbox"]]
    ]
    loaded = pycocotools_evaluation(TRUTH, corners).cocoDt
    result = snellen.score("coco", TRUTH, loaded, box_format="xyxy")
    assert result.metrics == pytest.approx(clean.metrics)


def test_the_callers_objects_are_left_alone():
    truth, results = copy.deepcopy((TRUTH, RESULTS))
    snellen.diagnose("coco", truth, results)
    assert (truth, results) == (TRUTH, RESULTS)


def test_an_evaluator_takes_torchvision_masks_and_copies_them():
    evaluator = snellen.Evaluator("coco", dataset(thing(A, segmentation=rle(A))), iou_type="segm")
    masks = np.full((1, 1, SIDE, SIDE), 0.4)
    masks[..., :40, :40] = 0.6
    output = {
        "boxes": np.array([[0.0, 0, 40, 40]]),
        "scores": np.ones(1),
        "labels": [1],
        "masks": masks,
    }
    evaluator.update({1: output})
    masks[:] = output["scores"][:] = 0
    assert evaluator.result().metrics["AP"] == 1
    evaluator.reset()
    assert evaluator.result().metrics["AP"] == 0


@pytest.mark.parametrize(
    ("outputs", "code"),
    [
        ([torchvision(n) | {"image_id": 1} for n in (1, 2)], "duplicate_image"),
        ([torchvision(1)], "missing_image_id"),
        ({1: {"boxes": [A], "labels": [1]}}, "missing_score"),
        ({1: {"boxes": [[np.nan] * 4], "scores": [1], "labels": [1]}}, "bad_box"),
        ({1: torchvision(1), 2: {"bbox": [A], "score": [1], "category_id": [1]}}, "bad_box"),
    ],
)
def test_a_bad_batch_is_refused_at_once(outputs, code):
    with pytest.raises(snellen.InputError) as caught:
        snellen.Evaluator("coco", TRUTH).update(outputs)
    assert caught.value.code == code


def test_an_image_without_detections_counts_as_seen():
    evaluator = snellen.Evaluator("coco", TRUTH)
    evaluator.update({1: {"boxes": np.zeros((0, 4)), "scores": np.zeros(0), "labels": np.zeros(0)}})
    assert len(evaluator) == 1 and evaluator.result().metrics["AP"] == 0
    evaluator.update({1: torchvision(1)})
    assert "conflicting_repeats" in codes(evaluator.result())


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
@pytest.mark.parametrize("boxes", [{}, {"boxes": [[0, 0, 40, 40], [0, 0, SIDE, SIDE]]}])
def test_torchvision_shapes_are_sized_by_themselves_and_not_by_their_boxes(iou_type, boxes):
    """A false detection of medium size outranks the hit, and so halves APm."""
    shapes = [A, (100, 100, 40, 40)]
    truth = dataset(thing(A, segmentation=rle(A), keypoints=points(A, 17)))
    masks = np.zeros((2, SIDE, SIDE))
    masks[0, :40, :40] = masks[1, 100:140, 100:140] = 1
    keypoints = np.reshape([points(box, 17) for box in shapes], (2, 17, 3))
    output = {"scores": [0.5, 0.9], "labels": [1, 1], "masks": masks, "keypoints": keypoints}
    result = snellen.score("coco", truth, {1: output | boxes}, iou_type=iou_type)
    assert result.metrics["APm"] == pytest.approx(0.5)


@pytest.mark.models
def test_real_torch_tensors(clean):
    torch = pytest.importorskip("torch")
    evaluator = snellen.Evaluator("coco", TRUTH)
    for image in range(1, 13):
        output = torchvision(image, lambda values: torch.from_numpy(np.array(values)))
        output["boxes"].requires_grad_()
        output["labels"] = output["labels"].to(torch.bfloat16)
        evaluator.update({torch.tensor([image]): output})
    assert evaluator.result().metrics == pytest.approx(clean.metrics)


def test_a_polygon_may_be_a_list_of_points():
    box, corners = (10, 10, 40, 40), [[10, 10], [50, 10], [50, 50], [10, 50]]
    for true, predicted in ((corners, rle(box)), (rle(box), corners)):
        truth = dataset(thing(box, segmentation=true))
        result = snellen.score(
            "coco", truth, [found(box, 1, segmentation=predicted)], iou_type="segm"
        )
        assert result.metrics["AP"] == pytest.approx(1)


def test_a_padded_stem_means_its_file_where_its_number_is_another_image():
    box = (0, 0, 40, 40)
    truth = dataset(thing(box, image=0), images=[0, 1])
    truth["images"][0]["file_name"], truth["images"][1]["file_name"] = "0001.jpg", "0002.jpg"
    result = snellen.score("coco", truth, [found(box, 1, image="0001")])
    assert (result.metrics["AP"], "matched_by_name" in codes(result)) == (pytest.approx(1), True)


def test_ids_that_a_matrix_may_have_rounded_are_refused():
    truth = dataset(thing((0, 0, 8, 8), image=2049), images=[2048, 2049])
    matrix = np.array([[2049, 0, 0, 8, 8, 1, 1]], np.float32)
    assert snellen.score("coco", truth, matrix).metrics["AP"] == pytest.approx(1)
    with pytest.raises(snellen.InputError, match="holds exactly"):
        snellen.score("coco", truth, matrix.astype(np.float16))
