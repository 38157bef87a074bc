"""Without `kpt_shape`, poses keep their boxes, and polygons stay polygons."""

import numpy as np
import pytest

import snellen
from tests.datasets.exports import YOLO, detections, labels, picture, write

SKELETONS = [(1, 2), (2, 2), (2, 3), (4, 2), (4, 3), (5, 3), (12, 2), (21, 3)]
PIXELS = [200, 100, 200, 100]


def text(table, score=""):
    return "".join(f"0 {' '.join(f'{cell:.6f}' for cell in row)} {score}\n" for row in table)


def poses(points, cells, sides=(0.05, 0.3), third=1.0):
    """Twelve rows, and their boxes in pixels."""
    random = np.random.default_rng(0)
    size = random.uniform(*sides, (12, 2))
    corner = random.uniform(0, 1 - size)
    xy = corner[:, None] + random.random((12, points, 2)) * size[:, None]
    drawn = np.dstack([xy, np.full((12, points), third)])[..., :cells].reshape(12, -1)
    return np.hstack([corner + size / 2, size, drawn]), np.hstack([corner, size]) * PIXELS


def outlines(corners, centres):
    """Turned ellipses of so many corners. Four make a parallelogram, as an oriented box is."""
    random = np.random.default_rng(0)
    angles = random.uniform(0, 7, (12, 1)) + np.arange(corners) * 2 * np.pi / corners
    around = np.dstack([np.cos(angles), np.sin(angles)]) * random.uniform(0.02, 0.1, (12, 1, 2))
    return random.uniform(*centres, (12, 1, 2)) + around


@pytest.mark.parametrize(("points", "cells"), SKELETONS)
@pytest.mark.parametrize("names", ["data.yaml", "classes.txt"])
def test_labels_of_any_skeleton_keep_their_boxes(tmp_path, names, points, cells):
    table, boxes = poses(points, cells)
    files = {"images/val/a.jpg": picture(), "labels/val/a.txt": text(table)}
    dataset = labels(write(tmp_path, files | {names: YOLO.get(names, "cat")}))
    assert dataset.objects.box == pytest.approx(boxes, abs=1e-3)
    (notice,) = dataset.notices
    assert notice.code == "read_as_poses"
    assert f"kpt_shape: [{points}, {cells}]" in notice.message


def test_objects_that_fill_the_image_keep_their_boxes(tmp_path):
    table, boxes = poses(12, 2, sides=(0.6, 0.95))
    dataset = labels(write(tmp_path, YOLO | {"labels/val/a.txt": text(table)}))
    assert dataset.objects.box == pytest.approx(boxes, abs=1e-3)


@pytest.mark.parametrize(("points", "cells"), SKELETONS[1:])
def test_predictions_of_any_skeleton_keep_their_boxes(tmp_path, points, cells):
    table, boxes = poses(points, cells, third=0.8)
    run = write(tmp_path / "run", {"a.txt": text(table, 0.9)})
    found, _, codes = detections(write(tmp_path / "truth", YOLO), run)
    assert found.pixel_boxes() == pytest.approx(boxes, abs=1e-3)
    assert (set(found.found.score), codes) == ({0.9}, ["read_as_poses"])


def test_the_confidence_of_a_last_keypoint_is_no_score(tmp_path):
    run = write(tmp_path / "run", {"a.txt": text(poses(5, 3, third=0.8)[0])})
    with pytest.raises(snellen.InputError, match="save_conf"):
        detections(write(tmp_path / "truth", YOLO), run)


@pytest.mark.parametrize("centres", [(0.1, 0.9), (0.45, 0.55)], ids=["anywhere", "central"])
@pytest.mark.parametrize("corners", [3, 4, 5, 8, 32])
def test_polygons_of_one_length_stay_polygons(tmp_path, corners, centres):
    xy = outlines(corners, centres)
    boxes = np.hstack([xy.min(axis=1), np.ptp(xy, axis=1)]) * PIXELS
    truth = write(tmp_path / "truth", YOLO | {"labels/val/a.txt": text(xy.reshape(12, -1))})
    run = write(tmp_path / "run", {"a.txt": text(xy.reshape(12, -1), 0.9)})
    dataset, (found, _, codes) = labels(truth), detections(truth, run)
    assert dataset.objects.box == pytest.approx(boxes, abs=1e-3)
    assert found.pixel_boxes() == pytest.approx(boxes, abs=1e-3)
    assert [one.code for one in dataset.notices] == codes == ["rotated_boxes"] * (corners == 4)


def test_a_repeated_point_makes_the_rows_polygons_as_the_warning_says(tmp_path):
    table, _ = poses(4, 2)
    rows = text([[*table[0], *table[0, -2:]], *table[1:]])
    dataset = labels(write(tmp_path, YOLO | {"labels/val/a.txt": rows}))
    lowest = table.reshape(12, -1, 2).min(axis=1) * PIXELS[:2]
    assert (dataset.objects.box[:, :2], dataset.notices) == (pytest.approx(lowest, abs=1e-3), ())
