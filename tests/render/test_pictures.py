"""Shapes drawn on images, checked pixel by pixel."""

import math

import numpy as np
import pytest
from PIL import Image

from snellen.core.views import Shape
from snellen.render.pictures import PALETTE, draw, mask_pixels

BLACK, GREEN = (0, 0, 0), (0, 200, 0)
LEFT_HALF = {"size": [2, 4], "counts": [0, 4, 4]}


def blank(mode="RGB"):
    return Image.new(mode, (100, 80))


def body(*points):
    """17 keypoints, of which only the given (index, x, y) are visible."""
    rows = np.zeros((17, 3))
    for index, x, y in points:
        rows[index] = x, y, 2
    return rows.ravel().tolist()


@pytest.mark.parametrize(
    ("role", "colour"), [("input", (0, 0, 200)), ("truth", GREEN), ("prediction", (200, 0, 200))]
)
def test_a_box_is_three_pixels_wide_in_the_colour_of_its_role(role, colour):
    drawn = draw(blank(), [Shape(role, box=(10, 10, 50, 50))])
    assert [drawn.getpixel((x, 30)) for x in range(9, 14)] == [BLACK, *[colour] * 3, BLACK]


def test_drawing_leaves_the_image_alone_and_layers_stack():
    image = blank("L")
    first = draw(image, [Shape("truth", box=(10, 10, 50, 50))])
    second = draw(first, [Shape("input", box=(60, 10, 90, 50))])
    assert not np.asarray(image).any()
    assert (first.getpixel((60, 30)), second.getpixel((10, 30))) == (BLACK, GREEN)


def test_fractions_and_swapped_corners_give_the_same_box():
    expected = draw(blank(), [Shape("truth", box=(25, 20, 50, 40))])
    assert draw(blank(), [Shape("truth", box=(0.25, 0.25, 0.5, 0.5), normalised=True)]) == expected
    assert draw(blank(), [Shape("truth", box=(50, 40, 25, 20))]) == expected


@pytest.mark.parametrize("edge", [math.nan, math.inf, 1e30])
def test_a_box_that_is_nowhere_draws_nothing(edge):
    assert draw(blank(), [Shape("truth", box=[edge] * 4)]) == blank()


def test_linked_boxes_are_joined_centre_to_centre():
    drawn = draw(blank(), [Shape("truth", box=(0, 30, 20, 50), linked_box=(70, 30, 90, 50))])
    assert (drawn.getpixel((45, 40)), drawn.getpixel((45, 34))) == (GREEN, BLACK)


def test_each_mask_blends_half_and_half_with_the_next_colour():
    right_half = {"size": [2, 4], "counts": [4, 4]}
    shapes = [Shape("truth", mask=LEFT_HALF), Shape("truth", mask=right_half)]
    drawn = draw(blank(), shapes)
    for x, colour in zip((49, 50), PALETTE, strict=False):
        assert drawn.getpixel((x, 40)) == tuple(round(part * 128 / 255) for part in colour)


@pytest.mark.parametrize("counts", ["044", b"044", [0, 4, 4]])
def test_counts_may_be_text_bytes_or_numbers(counts):
    assert mask_pixels({"size": [2, 4], "counts": counts}, (4, 2)).tolist() == [[1, 1, 0, 0]] * 2


def test_a_limb_needs_both_ends_and_is_twice_as_bright_as_its_points():
    # Shoulder 5 joins elbow 7. Ankle 15 has no knee, and wrist 9 is not visible.
    person = Shape("truth", keypoints=body((5, 20, 20), (7, 80, 20), (15, 20, 60)))
    nobody = Shape("truth", keypoints=body())
    drawn = draw(blank(), [nobody, person])
    assert drawn.getpixel((20, 20)) == drawn.getpixel((25, 60)) == PALETTE[0] == (207, 23, 23)
    assert drawn.getpixel((50, 20)) == (255, 46, 46)
    assert drawn.getpixel((20, 40)) == drawn.getpixel((0, 0)) == drawn.getpixel((27, 60)) == BLACK


def test_a_label_stands_above_a_truth():
    shape = Shape("truth", "dog", (10, 40, 60, 70))
    assert draw(blank(), [shape]).getpixel((11, 26)) == GREEN


def test_the_palette_has_22_distinct_colours():
    assert len(set(PALETTE)) == 22
