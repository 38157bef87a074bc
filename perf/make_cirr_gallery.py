"""Write a synthetic CIRR split with a gallery of any size, and embeddings for it.

Each query lies next to its target, so a correct ranking scores 100.
"""

from __future__ import annotations

import argparse
import json
import zipfile
from pathlib import Path

import numpy as np

BLOCK = 10_000
SET_SIZE = 6


def write_split(out: Path, names: list[str], sets: np.ndarray) -> None:
    """A set's first member is the reference, and its second the target."""
    captions = [
        {
            "pairid": number,
            "reference": names[members[0]],
            "target_hard": names[members[1]],
            "img_set": {"id": number, "members": [names[member] for member in members]},
        }
        for number, members in enumerate(sets.tolist())
    ]
    (out / "cap.rc2.val.json").write_text(json.dumps(captions))
    paths = {name: f"./dev/{name}.png" for name in names}
    (out / "split.rc2.val.json").write_text(json.dumps(paths))


def write_embeddings(
    path: Path, names: list[str], targets: np.ndarray, width: int, rng: np.random.Generator
) -> None:
    """Write the gallery a block at a time, as it need not fit in memory."""
    query = rng.standard_normal((len(targets), width), np.float32) / 4
    np.savez(path, pair_ids=np.arange(len(targets)), image_names=np.array(names))
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(names), width)}
    with zipfile.ZipFile(path, "a") as archive:
        with archive.open("gallery.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for start in range(0, len(names), BLOCK):
                block = rng.standard_normal((min(BLOCK, len(names) - start), width), np.float32)
                here = (start <= targets) & (targets < start + BLOCK)
                query[here] += block[targets[here] - start]
                member.write(block.tobytes())
        with archive.open("query.npy", "w") as member:
            np.save(member, query)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=4_000)
    parser.add_argument("--width", type=int, default=256)
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    names = [f"dev-{number}-img0" for number in range(args.images)]
    sets = rng.choice(args.images, (args.queries, SET_SIZE), replace=False)
    args.out.mkdir(parents=True, exist_ok=True)
    write_split(args.out, names, sets)
    write_embeddings(args.out / "model.npz", names, sets[:, 1], args.width, rng)


if __name__ == "__main__":
    main()
