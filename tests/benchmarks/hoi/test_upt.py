"""UPT's protocol, the MATLAB cache, and the zero-shot splits."""

import json
import shutil

import numpy as np
import pytest
from scipy.io import savemat

import snellen
from snellen.api.registry import find_benchmark
from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.hico.zero_shot import unseen_classes
from snellen.core.source import Source
from tests.benchmarks.hoi.cases import (
    BICYCLE,
    BIKE,
    HORSE,
    LEFT,
    NO_INTERACTION,
    RIDE,
    codes,
    image,
    loaded,
    near,
    path_of,
    refusal,
    saved,
)

RIDE_BICYCLE = classes.NAMES.index("ride bicycle")
IDLE = image("idle", (LEFT, BIKE, HORSE, NO_INTERACTION))
SMALL = [11, 11, 20, 20]  # ten pixels a side: from 10 to 20 for UPT, and 10 to 19 in a cache
TRUTH = [image("empty"), image("a", (SMALL, BIKE, BICYCLE, RIDE)), IDLE]
CACHED_BIKE = [side - 1 for side in BIKE]


def write_object(folder, kind, rows, images=3):
    """Write one object's file, from {(class, image): rows}."""
    labels = np.flatnonzero(kind == classes.OBJECT_OF)
    cells = np.empty((len(labels), images), object)
    for place, column in np.ndindex(cells.shape):
        cells[place, column] = np.array(rows.get((labels[place], column), np.zeros((0, 0))))
    savemat(folder / f"detections_{kind + 1:02}.mat", {"all_boxes": cells})


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blank")
    for kind in range(80):
        write_object(folder, kind, {})
    return folder


@pytest.fixture
def cache(blank, tmp_path):
    """A cache whose one hit has 6 of the 10 true columns, after a miss on the empty image."""
    folder = shutil.copytree(blank, tmp_path / "matlab")
    row = [10, 10, 15, 19, *CACHED_BIKE]
    write_object(
        folder, BICYCLE, {(RIDE_BICYCLE, 0): [[*row, 0.9]], (RIDE_BICYCLE, 1): [[*row, 0.8]]}
    )
    return folder


def ride_ap(truth, predictions, **options):
    return snellen.score("hicodet", truth, predictions, **options).classes["ride bicycle"]


@pytest.mark.parametrize(("numbers", "warned"), [((1, 2, 3), False), ((2, 1, 3), True)])
def test_a_cache_warns_of_a_truth_whose_images_were_reordered(cache, numbers, warned):
    rows = [(), [(SMALL, BIKE, BICYCLE, RIDE)], [(LEFT, BIKE, HORSE, NO_INTERACTION)]]
    truth = [image(f"HICO_test2015_{n:08}", *row) for n, row in zip(numbers, rows, strict=True)]
    result = snellen.score("hicodet", truth, cache, protocol="upt")
    assert ("joined_by_position" in codes(result)) == warned


def test_upts_own_numbers(data):
    expected = loaded("hico-upt", "expected.json")
    truth, cache = (
        data / "hoi/hicodet_instances_test2015.json.gz",
        path_of("hico-upt", "matlab.zip"),
    )
    result = snellen.score("hicodet", truth, cache, protocol="upt", zero_shot="uv", detailed=False)
    means = {name: expected[name] for name in ("map", "rare", "non_rare")}
    for name, value in (means | expected["zero_shot"]["uv"]).items():
        assert result.metrics[name] == near(value)
    ours = np.array([result.classes[name] for name in classes.NAMES])
    assert ours == near(expected["classes"])
    for split, values in expected["zero_shot"].items():
        assert ours[unseen_classes(split)].mean() == near(values["unseen"])
        assert np.delete(ours, unseen_classes(split)).mean() == near(values["seen"])
    assert len(result.evidence) == 9546


@pytest.mark.parametrize(("x2", "ap"), [(15, 0), (15.1, 1)])
def test_upt_needs_more_than_half_and_adds_no_pixel(x2, ap):
    # From 10 to 15 is exactly half of the true box.
    guess = image("a", ([10, 10, x2, 20], BIKE, BICYCLE, RIDE, 0.9))
    assert ride_ap(TRUTH, [guess], protocol="upt") == ap


@pytest.mark.parametrize(("found", "levels", "published"), [(3, 3, 3), (6, 7, 6), (7, 8, 7)])
def test_upt_misses_only_the_level_of_three_tenths(found, levels, published):
    truth = [*(image(str(n), (LEFT, BIKE, BICYCLE, RIDE)) for n in range(10)), IDLE]
    guesses = [image(str(n), (LEFT, BIKE, BICYCLE, RIDE, 0.9)) for n in range(found)]
    assert ride_ap(truth, guesses, protocol="upt") == pytest.approx(levels / 11)
    for main in ("upt", "qpic"):  # the mean also has the idle class, which scores 0
        metrics = snellen.score(
            "hicodet", truth, guesses, protocol=main, all_protocols=True
        ).metrics
        assert metrics["upt.map"] == pytest.approx(levels / 22)
        assert metrics["qpic.map"] == pytest.approx(published / 22)


@pytest.mark.parametrize(
    ("protocol", "ap", "noted"),
    [
        ("upt", 1, False),  # IoU 0.6 once x2 and y2 have their pixel back; no empty images
        ("official", 1 / 2, False),  # the miss on the empty image counts
        ("known-object", 1, False),
        ("qpic", 0, True),  # as given, the boxes share 5 by 9 pixels: IoU 45 / 115
        ("diag-hoi", 0, True),
    ],
)
def test_a_cache_is_read_under_every_protocol(cache, protocol, ap, noted):
    result = snellen.score("hicodet", TRUTH, cache, protocol=protocol)
    assert result.classes["ride bicycle"] == ap
    assert ("other_protocol" in codes(result)) == noted
    assert "joined_by_position" not in codes(result)


def test_a_cache_may_be_a_zip_its_files_or_an_upload(cache, tmp_path):
    rules = find_benchmark("hicodet")
    name, content = rules.to_upload([Source.of(cache, "")], rules.options())
    archive = shutil.make_archive(tmp_path / "cache", "zip", tmp_path, "matlab")
    upload = Source(name, data=content, upload=True)
    for given in (archive, sorted(cache.iterdir(), reverse=True), upload):
        assert ride_ap(TRUTH, given, protocol="upt") == 1
    stranger = Source("upload.zip", data=(tmp_path / "cache.zip").read_bytes(), upload=True)
    assert refusal("hicodet", TRUTH, stranger).faults[0].code == "missing_file"


def test_other_predictions_beside_a_cache_are_read_in_its_place(cache):
    saved(cache / "predictions.json", [image("a", (SMALL, BIKE, BICYCLE, RIDE, 0.9))])
    assert ride_ap(TRUTH, cache) == 1


def test_cdns_results_file_is_noted_under_another_protocol(tmp_path):
    printed = repr({"preds": [image("a", (SMALL, BIKE, BICYCLE, RIDE, 0.9))]})
    (path := tmp_path / "results.json").write_text(json.dumps(printed))
    assert "other_protocol" not in codes(snellen.score("hicodet", TRUTH, path))
    warnings = snellen.score("hicodet", TRUTH, path, protocol="upt").warnings
    assert any("CDN" in one.message and "--protocol qpic" in one.message for one in warnings)


def rewrite(rows, images=3):
    return lambda folder: write_object(folder, BICYCLE, rows, images)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "detections_07.mat").unlink(), "lacks detections_07.mat"),
        (lambda folder: (folder / "detections_02.mat").write_bytes(b"MATLAB 5"), "02.mat: is not"),
        (lambda folder: savemat(folder / "detections_02.mat", {"x": 1}), "14 classes of bicycle"),
        (lambda folder: shutil.copytree(folder, folder / "again"), "several MATLAB caches"),
        (rewrite({}, images=4), "cells for 4 images"),
        (rewrite({(RIDE_BICYCLE, 1): [[1.0] * 8]}), "all_boxes{9, 2}: needs nine numbers"),
        (rewrite({(RIDE_BICYCLE, 1): [[np.nan] * 9]}), "detections_02.mat, ride bicycle, image 2"),
    ],
)
def test_a_damaged_cache_is_refused_by_name(cache, damage, words):
    damage(cache)
    assert words in str(refusal("hicodet", TRUTH, cache))


def test_a_cache_needs_a_truth_that_lists_all_its_images(cache):
    assert "instances_test2015.json" in str(refusal("hicodet", TRUTH[1:], cache))


def test_a_zero_shot_split_gives_the_means_of_its_two_parts(cli, tmp_path):
    # `uv` holds out ride, which is found, and not no_interaction, which is missed.
    truth = saved(tmp_path / "truth.json", TRUTH)
    guesses = saved(tmp_path / "model.json", [image("a", (SMALL, BIKE, BICYCLE, RIDE, 0.9))])
    result = snellen.score("hicodet", truth, guesses, zero_shot="uv")
    assert [result.metrics[name] for name in ("unseen", "seen", "map")] == [1, 0, 0.5]
    assert "zero-shot:uv" in str(result.signature)
    assert "Zero-shot mAP, UV" in cli("score", "hicodet", truth, guesses, "--zero-shot", "uv").out


def test_the_splits_are_the_published_lists(data):
    published = json.loads((data / "hoi/zero_shot_unseen.json").read_text())
    assert {name: unseen_classes(name).tolist() for name in published} == {
        name: sorted(labels) for name, labels in published.items()
    }
