"""Repeat an HOI workload's images under new names, to make one several times as large."""

from __future__ import annotations

import argparse
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]
STEP = 10_000_000  # above every id of the workload
LIST_START = slice(11, 13)  # after the protocol and the first frame's header


def repeat_pickle(source: Path, out: Path, times: int, rename: Callable[[Record], None]) -> None:
    """Write one long list without holding it, by splicing the pickles of its parts.

    Each later part's opening `]` and MEMOIZE becomes NONE and POP, so that it appends to the
    first list, and each STOP but the last becomes a MEMOIZE. Frames keep their lengths.
    """
    records = pickle.loads(source.read_bytes())
    with out.open("wb") as stream:
        for copy in range(times):
            part = bytearray(pickle.dumps(records, protocol=4))
            assert part[LIST_START] == pickle.EMPTY_LIST + pickle.MEMOIZE
            if copy:
                part[LIST_START] = pickle.NONE + pickle.POP
            if copy < times - 1:
                part[-1:] = pickle.MEMOIZE
            stream.write(part)
            for record in records:
                rename(record)


def repeat_hicodet(source: Path, out: Path, times: int) -> None:
    def rename(record: Record) -> None:
        record["filename"] = "x" + record["filename"]

    repeat_pickle(source / "preds_all.pkl", out / "preds_all.pkl", times, rename)
    labels = json.loads((source / "test_hico.json").read_text())
    copies = [r | {"file_name": "x" * n + r["file_name"]} for n in range(times) for r in labels]
    (out / "test_hico.json").write_text(json.dumps(copies))


def repeat_vcoco(source: Path, out: Path, times: int) -> None:
    def rename(record: Record) -> None:
        record["image_id"] += STEP

    def shifted(ids: list[int]) -> list[int]:
        return [key and key + n * STEP for n in range(times) for key in ids]

    def copies(records: list[Record], *keys: str) -> list[Record]:
        return [r | {k: r[k] + n * STEP for k in keys} for n in range(times) for r in records]

    repeat_pickle(source / "detections.pkl", out / "detections.pkl", times, rename)
    actions = json.loads((source / "vcoco_test.json").read_text())
    for action in actions:
        people, roles = len(action["label"]), action["role_object_id"]
        by_role = (roles[start : start + people] for start in range(0, len(roles), people))
        action["role_object_id"] = [key for ids in by_role for key in shifted(ids)]
        action["label"] *= times
        action |= {key: shifted(action[key]) for key in ("image_id", "ann_id")}
    (out / "vcoco_test.json").write_text(json.dumps(actions))
    instances = json.loads((source / "instances_vcoco_all_2014.json").read_text())
    instances["images"] = copies(instances["images"], "id")
    instances["annotations"] = copies(instances["annotations"], "id", "image_id")
    (out / "instances_vcoco_all_2014.json").write_text(json.dumps(instances))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=["hicodet", "vcoco"])
    parser.add_argument("source", type=Path, help="a folder from make_hoi_workload.py")
    parser.add_argument("out", type=Path)
    parser.add_argument("--times", type=int, default=10)
    args = parser.parse_args()
    repeat = repeat_hicodet if args.dataset == "hicodet" else repeat_vcoco
    repeat(args.source, args.out, args.times)
