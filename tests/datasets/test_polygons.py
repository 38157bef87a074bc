import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as codec

import snellen
from snellen.core.errors import Faults, InputError
from snellen.datasets.polygons import encode_polygons
from snellen.formats.blame import Blame
from snellen.metrics import rle
from tests.benchmarks.coco.scenes import dataset, found, thing

SQUARE = [0, 0, 4, 0, 4, 4, 0, 4]
CORNER = st.tuples(*[st.floats(-5, 40)] * 2)
POLYGON = st.lists(CORNER, min_size=3, max_size=6).map(lambda corners: [*np.ravel(corners)])


def encode(*shapes, size=(30, 20)):
    with Faults() as faults:
        blame = Blame("truth.json", "mask {}".format, faults)
        return encode_polygons(shapes, np.tile(size, (len(shapes), 1)), blame)


@given(st.lists(st.lists(POLYGON, min_size=1, max_size=3), max_size=4))
def test_each_mask_is_the_union_that_pycocotools_draws(shapes):
    unions = [codec.merge(codec.frPyObjects(shape, 30, 20)) for shape in shapes]
    assert encode(*shapes) == [union["counts"].decode() for union in unions]


def test_a_polygon_of_under_three_corners_encloses_nothing():
    masks = encode([[1, 1, 9, 9]], [[], SQUARE, [7, 7]], [SQUARE])
    assert rle.measure(masks, np.full(3, 600)).area.tolist() == [0, 16, 16]


def test_a_contour_with_a_corner_at_every_pixel_of_a_large_image_is_drawn():
    steps, low, high = np.arange(1000, 4000), np.full(3000, 1000), np.full(3000, 4000)
    x = np.concatenate([steps, high, steps[::-1] + 1, low])
    y = np.concatenate([low, steps, high, steps[::-1] + 1])
    masks = encode([np.column_stack([x, y]).ravel().tolist()], size=(5000, 5000))
    assert rle.measure(masks, np.array([5000**2])).area.tolist() == [3000**2]


def test_a_mask_of_many_parts_is_their_union():
    squares = [
        [x, y, x + 2, y, x + 2, y + 2, x, y + 2] for x in range(0, 90, 3) for y in range(0, 90, 3)
    ]
    masks = encode(squares + squares[:100], size=(100, 100))
    assert rle.measure(masks, np.array([100**2])).area.tolist() == [900 * 4]


def test_merging_50_000_parts_does_not_go_over_a_growing_whole_for_each(monkeypatch):
    """The codec's work is the length of the union so far, summed over the parts that it adds."""
    merge, work = codec.merge, []

    def counting(parts):
        work.append(np.cumsum([len(part["counts"]) for part in parts]).sum())
        return merge(parts)

    def cost(count):
        work.clear()
        corners = (np.array(divmod(n, 250) * 4) * 3 + np.array(SQUARE) // 2 for n in range(count))
        masks = encode([corner.tolist() for corner in corners], size=(750, 750))
        assert rle.measure(masks, np.array([750**2])).area.tolist() == [4 * count]
        return sum(work)

    monkeypatch.setattr(codec, "merge", counting)
    assert cost(50_000) < 5 * cost(12_500)  # one by one, it is 16 times as much


@pytest.mark.parametrize("side", ["truth", "results"])
def test_a_corner_at_1e9_is_named_in_a_file(side):
    shapes = {"truth": [SQUARE], "results": [SQUARE], side: [[*SQUARE, 1e9, 5]]}
    truth = dataset(thing((0, 0, 4, 4), segmentation=shapes["truth"]))
    results = [found((0, 0, 4, 4), 1, segmentation=shapes["results"])]
    record = r"annotations\[0\]" if side == "truth" else "record 1"
    with pytest.raises(snellen.InputError, match=f"{record}: .* corner at 1e.09, far outside"):
        snellen.score("coco", *(json.dumps(x).encode() for x in (truth, results)), iou_type="segm")


@pytest.mark.parametrize(
    ("polygon", "problem"),
    [
        ([*SQUARE, 1], "not a list of points"),
        ([1], "not a list of points"),
        ([*SQUARE, float("nan"), 1], "not a list of points"),
        ([1e12] * 6, "a corner at 1e+12, far outside any image"),
        ([0, 0, 3e6, 0, 0, 5], "outline is over 4,000,000 pixels"),
    ],
)
def test_a_polygon_that_cannot_be_drawn_is_laid_at_its_mask(polygon, problem):
    with pytest.raises(InputError) as caught:
        encode([SQUARE], [SQUARE, polygon], [SQUARE])
    (fault,) = caught.value.faults
    assert fault.record == "mask 1"
    assert problem in fault.problem
