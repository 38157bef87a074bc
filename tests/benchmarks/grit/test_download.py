"""`snellen grit download`, against a server on this machine. No test asks a real host."""

import io
import tarfile

import h5py
import numpy as np
import pytest
from PIL import Image

from snellen.benchmarks.grit.hosts import HOSTS, locations
from tests.benchmarks.grit.records import as_bytes, png, zipped
from tests.file_server import serve_files

PHOTO = png(np.zeros((2, 2, 3)))
IMAGES = {
    "localization": ["coco/test2015/a.jpg", "open_images/test/b.jpg", "nyuv2/2.jpg"],
    "vqa": ["visual_genome/VG_100K/c.jpg", "distorted/vqa/coco/test2015/a.jpg"],
    "refexp": ["coco/train2014/d.jpg", "refclef/saiapr_tc-12/00/e.jpg"],
    "keypoint": ["construction/f.jpg"],
    "normal": ["blended_mvs/g.jpg", "dtu/h.jpg", "scannet/i.jpg"],
}


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return stream.getvalue()


def samples(images):
    return zipped(
        {
            f"GRIT/samples/ablation/{task}.json": [{"example_id": i, "image_id": i} for i in ids]
            for task, ids in images.items()
        }
    )


def nyu():
    planes = np.zeros((2, 3, 24, 16), np.uint8)  # count, channel, width, height
    planes[1, 0] = 250
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file["images"] = planes
    return stream.getvalue()


@pytest.fixture
def site():
    with serve_files() as site:
        site.files = {
            "grit_data.zip": samples(IMAGES),
            "distortions.tar.gz": tarred({"distortions/dist_deltas_vqa_ablation.hdf5": b"x"}),
            "test2015.zip": zipped({"test2015/a.jpg": PHOTO}),
            "train2014.zip": zipped({"train2014/d.jpg": PHOTO}),
            "construction_images.tar.gz": tarred({"construction/f.jpg": PHOTO}),
            "blended_mvs_images.tar.gz": tarred({"blended_mvs/g.jpg": PHOTO}),
            "dtu_images.tar.gz": tarred({"dtu/h.jpg": PHOTO}),
            "saiapr_tc-12.zip": zipped({"saiapr_tc-12/00/e.jpg": PHOTO}),
            "nyu_depth_v2_labeled.mat": nyu(),
            "open_images/b.jpg": PHOTO,
            "visual_genome/VG_100K/c.jpg": PHOTO,
        }
        assert all(u is None or u.startswith(site.url) for u in locations(site.url, {}).values())
        yield site


@pytest.fixture
def download(cli, site, tmp_path):
    def call(*options):
        site.requests.clear()
        return cli("grit", "download", tmp_path, "--mirror", site.url, "--retries", 0, *options)

    return call


def asked(site):
    return sorted(path for path, _ in site.requests)


def test_everything_arrives_once_and_scannet_is_explained(download, site, tmp_path):
    outcome = download()
    root = tmp_path / "GRIT"
    assert (outcome.status, asked(site)) == (0, sorted(site.files))
    assert (root / "missing_images.txt").read_text() == "scannet/i.jpg\n"
    assert "--url scannet=" in outcome.err and "1 distorted image still to make" in outcome.err
    assert (root / "distortions" / "dist_deltas_vqa_ablation.hdf5").is_file()
    with Image.open(root / "images" / "nyuv2" / "2.jpg") as image:
        assert image.size == (24, 16)
        assert image.getpixel((3, 3)) == pytest.approx((250, 0, 0), abs=3)
    assert {path.suffix for path in (root / ".downloads").iterdir()} == {".done"}

    (tmp_path / "ScanNet-GRIT.zip").write_bytes(zipped({"scannet/i.jpg": PHOTO}))
    outcome = download("--url", f"scannet={tmp_path / 'ScanNet-GRIT.zip'}", "--json")
    assert (outcome.json["missing"], asked(site)) == ([], [])
    assert (tmp_path / "ScanNet-GRIT.zip").exists()


def test_a_task_fetches_only_what_its_samples_need(download, site):
    assert download("--task", "vqa", "--json").json["missing"] == []
    needed = ["distortions.tar.gz", "grit_data.zip", "test2015.zip", "visual_genome/VG_100K/c.jpg"]
    assert asked(site) == needed


def test_a_source_fetches_only_itself(download, site):
    missing = download("--source", "dtu,open_images", "--json").json["missing"]
    assert asked(site) == ["dtu_images.tar.gz", "grit_data.zip", "open_images/b.jpg"]
    assert len(missing) == 8 and "dtu/h.jpg" not in missing


def test_a_failing_host_stops_no_other_and_the_next_run_goes_on(download, site):
    site.mishaps["test2015.zip"] = ["cut", 503]
    outcome = download("--task", "loc", "--json")
    assert (outcome.status, outcome.codes) == (4, ["download_failed"])
    assert outcome.json["missing"] == ["coco/test2015/a.jpg"]
    assert download("--task", "loc", "--json").json["missing"] == []
    assert site.requests == [("test2015.zip", f"bytes={len(site.files['test2015.zip']) // 2}-")]


def test_one_url_can_be_overridden(download, site):
    site.files["elsewhere"] = site.files.pop("construction_images.tar.gz")
    outcome = download("--task", "kp", "--url", f"construction={site.url}/elsewhere", "--json")
    assert outcome.json["missing"] == []


def test_an_archive_is_fetched_again_for_a_deleted_image_but_not_for_one_it_lacks(
    download, site, tmp_path
):
    site.files["dtu_images.tar.gz"] = tarred({"dtu/other.jpg": PHOTO})
    download("--task", "normal")
    (tmp_path / "GRIT" / "images" / "blended_mvs" / "g.jpg").unlink()
    assert download("--task", "normal", "--json").json["missing"] == ["dtu/h.jpg", "scannet/i.jpg"]
    assert asked(site) == ["blended_mvs_images.tar.gz"]


def test_a_hostile_archive_is_refused_and_forgotten(download, site, tmp_path):
    sound = site.files["construction_images.tar.gz"]
    site.files["construction_images.tar.gz"] = tarred({"../../escaped": b"x"})
    outcome = download("--task", "kp", "--json")
    assert (outcome.status, outcome.codes) == (2, ["bad_archive"])
    assert not list(tmp_path.rglob("escaped"))
    site.files["construction_images.tar.gz"] = sound
    assert download("--task", "kp").status == 0


def test_images_that_are_gone_or_are_error_pages_do_not_stop_the_rest(download, site):
    gone = [f"open_images/test/a{number:02}.jpg" for number in range(20)]
    site.files["grit_data.zip"] = samples({"localization": [*gone, "open_images/test/b.jpg"]})
    site.files["open_images/a00.jpg"] = b"<html>Not here</html>"
    outcome = download("--json")
    assert (outcome.status, outcome.json["missing"]) == (4, gone)


@pytest.mark.parametrize("option", [("--source", "imagenet"), ("--url", "coco"), ("--url", "a=b")])
def test_bad_options_are_refused_before_any_request(download, site, option):
    assert download(*option, "--json").codes == ["bad_option"]
    assert not site.requests


def test_help_names_every_source(cli):
    text = cli("grit", "download", "--help").out
    assert all(host.name in text and host.source in text for host in HOSTS)
