"""Where GRIT's files are published, as its authors' download script has them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from snellen.core.errors import bad_option, shown

_GRIT = "https://ai2-prior-grit.s3.us-west-2.amazonaws.com/public"
_COCO = "http://images.cocodataset.org/zips"
_REFCLEF = "https://bvisionweb1.cs.unc.edu/licheng/referit/data/images/saiapr_tc-12.zip"
_NYU = "http://horatio.cs.nyu.edu/mit/silberman/nyu_depth_v2/nyu_depth_v2_labeled.mat"
_OPEN_IMAGES = "https://open-images-dataset.s3.amazonaws.com/test"
_GENOME = "https://cs.stanford.edu/people/rak248"

SCANNET_STEPS = (
    "ScanNet's images cannot be fetched without agreeing to its terms of use. Sign them "
    "(https://github.com/ScanNet/ScanNet), run the script that its owners send with --grit to get "
    "ScanNet-GRIT.zip, and then run this again with --url scannet=PATH/ScanNet-GRIT.zip."
)


@dataclass(frozen=True, slots=True)
class DataHost:
    """One thing to fetch."""

    name: str
    source: str  # what a user selects; COCO has two archives
    form: Literal["archive", "matlab", "files"]  # "files": `url` is a folder of single images
    url: str | None  # None if it must be fetched by hand
    folder: str  # where it goes, under the root
    mark: str | None = None  # what the folders of its image ids hold


HOSTS = (
    DataHost("samples", "samples", "archive", f"{_GRIT}/grit_data.zip", ""),
    DataHost("distortions", "distortions", "archive", f"{_GRIT}/distortions.tar.gz", ""),
    DataHost(
        "coco_test2015", "coco", "archive", f"{_COCO}/test2015.zip", "images/coco", "test2015"
    ),
    DataHost(
        "coco_train2014", "coco", "archive", f"{_COCO}/train2014.zip", "images/coco", "train2014"
    ),
    *(
        DataHost(
            name, name, "archive", f"{_GRIT}/{name}_images.tar.gz", "images", name.split("_")[0]
        )
        for name in ("construction", "blended_mvs", "dtu")
    ),
    DataHost("refclef", "refclef", "archive", _REFCLEF, "images/refclef", "refclef"),
    DataHost("nyuv2", "nyuv2", "matlab", _NYU, "images/nyuv2", "nyu"),
    DataHost(
        "open_images", "open_images", "files", _OPEN_IMAGES, "images/open_images/test", "open_im"
    ),
    DataHost("visual_genome", "visual_genome", "files", _GENOME, "images/visual_genome", "genome"),
    DataHost("scannet", "scannet", "archive", None, "images", "scannet"),
)
SOURCES = tuple(dict.fromkeys(host.source for host in HOSTS))


def host_of(image_id: str) -> DataHost | None:
    """Who has an image, going by its first folder, or else by its second."""
    for folder in image_id.lower().split("/")[:-1][:2]:
        for host in HOSTS:
            if host.mark and host.mark in folder:
                return host
    return None


def locations(mirror: str | None, overrides: Mapping[str, str]) -> dict[str, str | None]:
    """Each host's URL or local path. A mirror has the same file names, and a folder per source."""
    found = {host.name: _mirrored(host, mirror) for host in HOSTS}
    if unknown := [name for name in overrides if name not in found]:
        problem, fix = f"cannot name {shown(unknown[0])}", f"use one of {', '.join(found)}"
        raise bad_option("--url", problem, fix)
    return found | dict(overrides)


def _mirrored(host: DataHost, mirror: str | None) -> str | None:
    if mirror is None or host.url is None:
        return host.url
    name = host.name if host.form == "files" else host.url.rpartition("/")[2]
    return f"{mirror.rstrip('/')}/{name}"
