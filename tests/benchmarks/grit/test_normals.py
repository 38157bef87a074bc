import hashlib
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from snellen.benchmarks.grit import normals
from snellen.benchmarks.grit.normals import CORRECTED, OFFICIAL, align_normals, encode_normals
from tests.paths import CASES

VECTORS = json.loads((CASES / "grit" / "vectors.json").read_text())
UP, SIDEWAYS = (128, 128, 255), (255, 128, 128)


def flat(colour, height=4, width=6):
    return np.full((height, width, 3), colour, np.uint8)


def hills(height=40, width=50):
    rows, columns = np.indices((height, width))
    return np.stack([np.sin(columns / 9), np.cos(rows / 7), np.full(rows.shape, 1.5)], axis=-1)


def sha256(draws):
    return hashlib.sha256(np.asarray(draws, "<i8").tobytes()).hexdigest()


@pytest.mark.parametrize("height", VECTORS["ransac_streams"]["pairs"])
def test_pairs_are_the_official_ones(height):
    expected = VECTORS["ransac_streams"]["pairs"][height]["sha256"]
    assert sha256(normals.leading_pairs(int(height))) == expected


@pytest.mark.parametrize("count", [*VECTORS["ransac_streams"]["subsets"], 501, 25_000, 9_000_000])
def test_probes_are_the_official_ones(count):
    stream = np.random.default_rng(0)
    drawn = [stream.choice(int(count), 500, replace=False) for _ in range(500)]
    if official := VECTORS["ransac_streams"]["subsets"].get(count):
        assert sha256(drawn) == official["sha256"]
    assert np.array_equal(np.sort(normals.probe_pixels(int(count))), np.sort(drawn))
    assert normals.draws_as_published()


def test_winning_rounds_are_the_official_ones():
    case = CASES / "grit" / "edge_cases"
    truths = json.loads((case / "samples" / "ablation" / "normal.json").read_text())
    files = {one["input"]["example_id"]: one["output"]["out_image_name"] for one in truths}
    with zipfile.ZipFile(case / "ablation.zip") as archive:
        names = {
            r["example_id"]: r["normal"] for r in json.loads(archive.read("ablation/normal.json"))
        }
        for key, trace in VECTORS["normal_trace_edge_cases"].items():
            predicted = Image.open(archive.open(f"ablation/normals/{names[key]}"))
            true = Image.open(case / "normals" / files[key])
            found = align_normals(np.asarray(predicted)[..., :3], np.asarray(true)[..., :3])
            assert [found.valid, found.round, found.inliers, found.score] == list(trace.values()), (
                key
            )


def test_real_maps_give_the_official_scores(data):
    folder = data / "grit" / "examples" / "images"
    first, second = (np.asarray(Image.open(folder / f"normal_out_{i}.png"))[..., :3] for i in "01")
    traces = list(VECTORS["normal_trace_real_maps"].values())
    for found, trace in (
        (align_normals(first, second), traces[1]),
        (align_normals(np.roll(first, 8, axis=1), first), traces[2]),
    ):
        *expected, score, sensitive = trace.values()
        assert not sensitive and [found.valid, found.round, found.inliers] == expected
        assert found.score == pytest.approx(score, abs=1e-9)


def test_a_sharp_edge_drops_the_pixels_on_both_sides():
    true = flat(UP)
    true[:, 3:] = SIDEWAYS
    assert align_normals(true, true).valid == 4 * 4


@given(
    st.integers(1, 6),
    st.integers(1, 6),
    st.sampled_from([2, 12, 60, 255]),
    st.integers(0, 999),
    st.sampled_from([OFFICIAL, CORRECTED]),
)
def test_valid_pixels_are_those_of_the_plain_rule(height, width, spread, seed, rules):
    dice = np.random.RandomState(seed)
    base = dice.choice([0, 100, 122, 128, 201, 255], 3)
    true = (base + dice.randint(-spread, spread, (height, width, 3))).clip(0, 255).astype(np.uint8)
    unit = true - rules.centre
    unit /= np.linalg.norm(unit, axis=-1, keepdims=True)
    valid = ~np.any([(true == grey).all(axis=-1) for grey in (0, 128, 201)], axis=0)
    for vectors, marks in ((unit, valid), (unit.swapaxes(0, 1), valid.T)):
        close = (vectors[1:] * vectors[:-1]).sum(axis=-1) >= np.cos(np.radians(40))
        marks[1:] &= close
        marks[:-1] &= close
    assert align_normals(true, true, rules).valid == valid.sum()


@pytest.mark.parametrize("grey", [0, 128, 201])
def test_a_truth_without_labels_scores_one(grey):
    assert align_normals(flat(UP), flat(grey)).score == 1


def test_one_pixel_is_compared_without_rotation():
    assert align_normals(flat(UP, 1, 1), flat(UP, 1, 1)).score == 1
    assert align_normals(flat(SIDEWAYS, 1, 1), flat(UP, 1, 1)).score == 0


def test_a_winner_from_parallel_normals_is_flagged():
    found = align_normals(flat(SIDEWAYS), flat(UP))
    assert (found.score, found.unstable) == (1, True)
    assert not align_normals(flat(UP), flat(UP)).unstable


def test_corrected_rules_find_the_rotation_that_a_flat_top_hides():
    true = hills()
    true[:2] = true[0, 0]
    turned = true @ Rotation.from_rotvec([0.3, -0.2, 1.2]).as_matrix().T
    maps = encode_normals(turned), encode_normals(true)
    assert align_normals(*maps, CORRECTED).score == 1
    assert align_normals(*maps, OFFICIAL).score < 1


def test_corrected_rules_decode_about_the_centre_that_encoding_uses():
    # About 127.5 these two are opposite; about 122.5 they are 20 degrees apart.
    true = np.array([[(130, 130, 130), (125, 125, 125)]], np.uint8) + np.uint8([1, 0, 0])
    assert align_normals(true, true, OFFICIAL).valid == 2
    assert align_normals(true, true, CORRECTED).valid == 0


def test_vectors_of_any_length_become_colours():
    vectors = np.array([[0, 0, 7.0], [-0.1, 0, 0], [0, 0, 0]])
    assert encode_normals(vectors).tolist() == [[128, 128, 255], [0, 128, 128], [128, 128, 128]]
