import hashlib
import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

import snellen
from tests.benchmarks.grit.records import GRIT

EXPECTED = json.loads((GRIT / "distortion" / "expected.json").read_text())["images"]
ALL_TASKS = (GRIT / "all_tasks", GRIT / "all_tasks" / "ablation.zip")


@pytest.fixture
def root(tmp_path):
    copied = shutil.copytree(GRIT / "distortion" / "GRIT", tmp_path / "GRIT")
    for path in (copied, *copied.rglob("*")):
        path.chmod(0o755)
    return copied


def pixels(root, image_id):
    with Image.open(root / "images" / image_id) as image:
        return np.asarray(image.convert("RGB"))


def assert_official(root, key="saved_file_pixels_sha256"):
    def digest(image_id):
        return hashlib.sha256(pixels(root, image_id).tobytes()).hexdigest()

    # A JPEG library that decodes the source differently cannot give the same twin.
    comparable = [
        one
        for one in EXPECTED.values()
        if digest(one["image_id"].split("/", 2)[2]) == one["source_sha256"]
    ]
    assert len(comparable) >= len(EXPECTED) - 1
    assert [digest(one["image_id"]) for one in comparable] == [one[key] for one in comparable]


def test_images_equal_the_official_ones(cli, root):
    outcome = cli("grit", "distort", root.parent, "--json")
    assert (outcome.json["written"], outcome.codes) == (6, ["delta_wrapped"])
    assert "In 1 image" in outcome.err
    assert_official(root)


def test_png_keeps_the_sum_exactly(cli, root):
    cli("grit", "distort", root, "--png")
    assert_official(root, "pixels_sha256")


def test_clipping_touches_only_signed_deltas(cli, root):
    assert cli("grit", "distort", root, "--task", "normal", "--clip", "--json").codes == []
    with h5py.File(root / "distortions" / "dist_deltas_normal_ablation.hdf5") as deltas:
        clipped = (pixels(root, "toy/val/over.png") + deltas["toy_int16_out_of_range"][()]).clip(
            0, 255
        )
        wrapped = pixels(root, "toy/val/wrap.png") + deltas["toy_uint8_modulo"][()]
    assert np.array_equal(pixels(root, "distorted/normal/toy/val/over.png"), clipped)
    assert np.array_equal(pixels(root, "distorted/normal/toy/val/wrap.png"), wrapped)
    assert not (root / "images" / "distorted" / "localization").exists()


def test_faults_stop_no_other_image_and_the_next_run_goes_on(cli, root):
    photos = root / "images" / "toy" / "val"
    for name in ("rgb.png", "grey.png"):
        (photos / name).rename(root / name)
    Image.new("RGB", (5, 5)).save(photos / "grey.png")
    outcome = cli("grit", "distort", root, "--json")
    assert (outcome.status, sorted(outcome.codes)) == (2, ["missing_file", "wrong_size"])
    for name in ("rgb.png", "grey.png"):
        (root / name).replace(photos / name)
    tally = cli("grit", "distort", root, "--json").json
    assert (tally["written"], tally["kept"]) == (2, 4)
    assert_official(root)
    assert cli("grit", "distort", root, "--force", "--json").json["written"] == 6


def test_bad_delta_files_are_named(cli, root):
    (root / "distortions" / "dist_deltas_localization_ablation.hdf5").write_bytes(b"cut")
    with h5py.File(root / "distortions" / "dist_deltas_normal_ablation.hdf5", "w") as deltas:
        deltas["toy_uint8_modulo"] = np.zeros((36, 48, 3))
    assert cli("grit", "distort", root, "--json").codes == ["bad_hdf5", "bad_delta"]


def test_processes_give_the_local_results(cli, root, all_tasks):
    assert snellen.score("grit", *ALL_TASKS, jobs=2).metrics == all_tasks.metrics
    assert cli("grit", "distort", root, "--jobs", 2).status == 0
    assert_official(root)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cli, root, all_tasks, cluster):
    with cluster.losing_a_worker():
        result = snellen.score("grit", *ALL_TASKS, scheduler=cluster.address)
    assert result.metrics == all_tasks.metrics
    assert list(result.samples()) == list(all_tasks.samples())
    assert cli("grit", "distort", root, "--scheduler", cluster.address).status == 0
    assert_official(root)
