import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as codec

from snellen.metrics import rle


def text(mask):
    return codec.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()


@st.composite
def stacks(draw):
    shape = (draw(st.integers(1, 6)), 2, draw(st.integers(1, 7)), draw(st.integers(1, 7)))
    scale = draw(st.sampled_from([1, 9]))  # runs of one character, and of several
    return draw(arrays(np.bool_, shape)).repeat(scale, 2).repeat(scale, 3)


def test_runs_from_the_fourth_on_are_differences():
    # 1, 2, 3, then 2 + 1 and 3 - 1 ("O" is 31, which is -1 in five bits).
    assert rle.decode(["1231O"]).lengths.tolist() == [1, 2, 3, 3, 2]


def test_a_long_run_takes_several_characters():
    # "T" is 36: the low bits 4, and more to come. 4 + 3 * 32 = 100.
    assert rle.decode(["T3"]).lengths.tolist() == [100]


@pytest.mark.parametrize("damaged", ["", "12", "127", "1T", "1~3", "1é3", "7O", "PPPPPPPP6"])
def test_damage_is_found_and_spares_the_neighbours(damaged):
    found = rle.measure(["123", damaged, "042"], np.array([6, 6, 6]))
    assert found.valid.tolist() == [True, False, True]
    assert found.area[[0, 2]].tolist() == [2, 4]


@given(st.lists(st.text(max_size=30), max_size=5))
def test_any_text_can_be_measured(strings):
    assert len(rle.measure(strings, np.full(len(strings), 12)).valid) == len(strings)


@given(st.lists(stacks(), min_size=1, max_size=3), st.randoms())
def test_masks_of_several_sizes_meet_partners_that_repeat_in_any_order(several, random):
    pairs = [(a, b) for stack in several for a in stack[:, 0] for b in stack[:, 1]]
    random.shuffle(pairs)
    shared = rle.intersections([text(a) for a, _ in pairs], [text(b) for _, b in pairs])
    assert shared.tolist() == [np.count_nonzero(a & b) for a, b in pairs]


@given(stacks())
def test_strings_give_what_the_pixels_give(stack):
    count, _, height, width = stack.shape
    a, b = ([text(mask) for mask in stack[:, side]] for side in (0, 1))
    found = rle.measure(a, np.full(count, height * width))
    assert found.valid.all()
    assert found.area.tolist() == stack[:, 0].sum((1, 2)).tolist()
    assert rle.intersections(a, b).tolist() == stack.all(1).sum((1, 2)).tolist()
    assert (rle.to_array(a[0], height, width) == stack[0, 0]).all()
    for mask, start, stop in zip(stack[:, 0], found.start, found.stop, strict=True):
        assert mask.T.ravel()[start:stop].sum() == mask.sum()
    points = [np.argwhere(mask.T) for mask in stack[:, 0]]
    expected = np.array([[*p.min(0), *np.ptp(p, 0) + 1] if len(p) else [0] * 4 for p in points])
    assert rle.boxes(a, np.tile([height, width], (count, 1))).tolist() == expected.tolist()


def runs_one_by_one(string):
    """The format's definition, or None for a string that breaks it."""
    runs, number, bits = [], 0, 0
    for code in (ord(character) - 48 for character in string):
        if not 0 <= code < 64 or bits == 30:
            return None
        number, bits = number | (code & 31) << bits, bits + 5
        if code < 32:
            number -= (code >> 4) << bits
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = bits = 0
    return runs if runs and not bits and 0 <= min(runs) <= max(runs) < 2**29 else None


@given(st.lists(st.text("0123?@OPQo~", max_size=12), max_size=8))
def test_strings_read_together_give_what_each_gives_by_the_definition(strings):
    expected = [runs_one_by_one(string) for string in strings]
    pixels = np.array([sum(runs or ()) for runs in expected], int)
    found, read = rle.measure(strings, pixels), rle.decode(strings)
    assert found.valid.tolist() == [runs is not None for runs in expected]
    for place in np.flatnonzero(found.valid):
        assert read.lengths[slice(*read.bounds[place : place + 2])].tolist() == expected[place]
        assert found.area[place] == sum(expected[place][1::2])


def test_runs_that_add_up_only_in_32_bits_are_damaged():
    # "PPPPP8" is 2**28, and each "0" repeats a run: 16 of background, 16 of foreground.
    string = "PPPPP8" * 3 + "0" * 29
    assert rle.measure([string] * 2, np.array([0, 2**33])).valid.tolist() == [False, True]
