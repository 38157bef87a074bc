"""The real labels, and parity at full size on the workloads that perf/bench_hoi.py makes."""

import csv
import gzip
import json
import os
from pathlib import Path

import pytest

import snellen
from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.vcoco.actions import read_actions
from snellen.benchmarks.hoi.vcoco.truth import looks_like_truth
from snellen.core.source import Source
from snellen.formats.text import head_text
from tests.benchmarks.hoi import parity


def test_the_class_table_is_hico_dets(data):
    with (data / "hoi" / "hicodet_classes.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert list(classes.NAMES) == [f"{row['verb']} {row['object']}" for row in rows]
    assert classes.VERB_OF.tolist() == [int(row["verb_index"]) for row in rows]
    assert classes.OBJECT_OF.tolist() == [int(row["object_coco80"]) for row in rows]
    assert classes.RARE.tolist() == [int(row["train_pairs"]) < 10 for row in rows]


def test_the_real_hicodet_labels_as_predictions_score_one(data):
    path = data / "hoi" / "hicodet_instances_test2015.json.gz"
    file = json.loads(gzip.decompress(path.read_bytes()))
    predictions = [
        {"filename": name, **entry, "score": [1] * len(entry["hoi"])}
        for name, entry in zip(file["filenames"], file["annotation"], strict=True)
    ]
    for protocol, images, count in (("qpic", 9546, 600), ("diag-hoi", 8528, 520)):
        result = snellen.score("hicodet", path, predictions, protocol=protocol)
        assert (len(result.evidence), len(result.classes)) == (images, count)
    assert result.metrics["map"] == result.metrics["rare"] == 1


def test_the_real_vcoco_labels_are_recognised_and_read(data):
    source = Source.of(data / "hoi" / "vcoco_val.json.gz", "truth")
    assert looks_like_truth(head_text(source))
    words, actions = read_actions(source)
    assert (len(words.actions), len(words.roles), len(actions[0].person_ids)) == (26, 25, 4499)
    roles = [ids[action.done] for action in actions for ids in action.object_ids]
    assert sum(map(len, roles)) == 9905
    assert sum((ids == 0).sum() for ids in roles) == 2475


def workload(data, folder, name):
    root = os.environ.get("SNELLEN_FULL_SIZE")
    if not root or not (Path(root) / folder).is_dir():
        pytest.skip("takes minutes: set SNELLEN_FULL_SIZE to the folder of workloads")
    expected = json.loads((data / "hoi" / "expected" / f"{name}.json").read_text())
    return (Path(root) / folder).joinpath, expected


def test_hicodet_at_full_size(data):
    inputs = workload(data, "hicodet", "hicodet_full")
    parity.check_hico_protocols(*inputs)
    parity.check_hico_as_published(*inputs)
    parity.check_hico_corrected(*inputs)


@pytest.mark.parametrize(
    ("folder", "name"), [("vcoco", "vcoco_full"), ("vcoco-dense", "vcoco_dense_tenth")]
)
def test_vcoco_at_full_size(data, folder, name):
    inputs = workload(data, folder, name)
    parity.check_vcoco_scores(*inputs)
    parity.check_vcoco_as_published(*inputs)
    parity.check_vcoco_corrected(*inputs)
