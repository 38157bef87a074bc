"""Seeded HICO-DET and V-COCO workloads: ground truth plus a simulated detector.

    make_hoi_workload.py hicodet OUT --annotations FILE [--scale 1.0] [--seed 0] [--generated-truth]
    make_hoi_workload.py vcoco OUT [--scale 1.0] [--seed 0] [--dense]

Scale 1.0 is the size of the real test set. File layouts are in docs/hoi.md. Coordinates are
multiples of 1/4 pixel and scores are distinct multiples of 2**-23, so float32 and float64
readers make the same matches and no ranking has a tie. The printed fingerprint depends only on
the data, not on how this Python version pickles it.
"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import json
import pickle
from pathlib import Path

from hoi_detector import Record
from hoi_hicodet import make_hicodet
from hoi_vcoco import make_vcoco

VCOCO_TEST_IMAGES = 4946


def write_files(files: Record, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name.endswith(".pkl"):
            (out / name).write_bytes(pickle.dumps(content, protocol=4))
        elif name.endswith(".json"):
            (out / name).write_text(json.dumps(content, separators=(",", ":")))
        else:
            (out / name).write_text(content)


def fingerprint(files: Record) -> str:
    """Hash every 97th prediction record: any drift in the random stream changes it."""
    records = files.get("preds_all.pkl") or files["detections.pkl"]
    return hashlib.sha256(json.dumps(records[::97], sort_keys=True).encode()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("dataset", choices=["hicodet", "vcoco"])
    parser.add_argument("out", type=Path, help="folder to write")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="share of the real test set's size"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--triplets", type=int, default=100, help="predictions an image")
    parser.add_argument("--annotations", type=Path, help="hicodet: instances_test2015.json.gz")
    parser.add_argument(
        "--generated-truth", action="store_true", help="hicodet: invent the labels too"
    )
    parser.add_argument(
        "--dense", action="store_true", help="vcoco: each prediction scores all 25 roles"
    )
    args = parser.parse_args()
    if args.scale <= 0 or args.triplets < 1:
        parser.error("--scale and --triplets must be positive")
    if args.dataset == "hicodet":
        if args.annotations is None:
            parser.error("hicodet needs --annotations")
        real = json.loads(gzip.decompress(args.annotations.read_bytes()))
        images = max(1, round(args.scale * len(real["filenames"])))
        files = make_hicodet(real, args.seed, images, args.triplets, args.generated_truth)
    else:
        images = max(1, round(args.scale * VCOCO_TEST_IMAGES))
        files = make_vcoco(args.seed, images, args.triplets, args.dense)
    write_files(files, args.out)
    print(f"{args.dataset}: {images} images, fingerprint {fingerprint(files)}")


if __name__ == "__main__":
    main()
