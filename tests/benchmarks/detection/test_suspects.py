import csv
import json
from dataclasses import replace

import pytest

import snellen
from snellen.engines.detection.suspects import suspect_rows
from tests.benchmarks.coco.scenes import dataset, found, thing

LEFT, RIGHT = (0, 0, 60, 60), (100, 100, 60, 60)
IMAGES = range(1, 21)
# A model that finds everything, and has a doubtful false detection in each image.
RESULTS = [
    found(box, score - image / 1000, category, image)
    for image in IMAGES
    for box, score, category in ((LEFT, 0.9, 1), (RIGHT, 0.9, 2), ((0, 120, 60, 60), 0.1, 3))
]


def labels():
    things = [thing(box, n, image) for image in IMAGES for n, box in enumerate((LEFT, RIGHT), 1)]
    return dataset(*things, images=IMAGES)


def spoilt():
    truth = labels()
    truth["annotations"][3]["category_id"] = 3
    truth["annotations"][4] |= {"bbox": [0, 0, 60, 130], "area": 7800}
    del truth["annotations"][0]
    return truth


@pytest.mark.parametrize("benchmark", ["coco", "voc", "lvis"])
def test_each_kind_of_spoilt_label_comes_first(cli, tmp_path, benchmark):
    files = tmp_path / "truth.json", tmp_path / "results.json"
    for path, value in zip(files, (spoilt(), RESULTS), strict=True):
        path.write_text(json.dumps(value))
    shown = cli("diagnose", benchmark, *files, "--suspects", tmp_path / "suspects.csv")
    header, *rows = csv.reader((tmp_path / "suspects.csv").read_text("utf-8-sig").splitlines())
    assert header[:5] == ["kind", "image_id", "file_name", "annotation_id", "score"]
    assert sorted(row[:4] + row[5:7] for row in rows[:3]) == [
        ["loose_box", "3", "000003.jpg", "5", "class 1", "class 1"],
        ["missing", "1", "000001.jpg", "", "", "class 1"],
        ["wrong_class", "2", "000002.jpg", "4", "class 3", "class 2"],
    ]
    scores = [float(row[4]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert "Suspect labels" in shown.out


def suspects(truth, results):
    return list(suspect_rows(snellen.score("coco", truth, results).evidence))


def test_the_scale_of_the_scores_does_not_matter():
    logits = [one | {"score": 20 * one["score"] - 15} for one in RESULTS]
    assert suspects(spoilt(), logits) == suspects(spoilt(), RESULTS)


def test_a_second_detection_of_a_missing_object_is_no_second_suspect():
    rows = suspects(spoilt(), [*RESULTS, found(LEFT, 0.89)])
    assert len([row for row in rows if row[1] == "1" and row[6] == "class 1"]) == 1


def test_a_wrong_class_is_found_beside_an_object_of_the_right_one():
    truth = dataset(*labels()["annotations"], thing((30, 0, 60, 60), 3, id=99), images=IMAGES)
    rows = suspects(truth, [*RESULTS, found((30, 0, 60, 60), 0.95)])
    assert rows[0][:4] == ["wrong_class", "1", "000001.jpg", "99"]


@pytest.mark.parametrize(("truth", "results"), [(labels(), []), (dataset(images=IMAGES), RESULTS)])
def test_a_model_that_is_never_right_contradicts_nothing(truth, results):
    assert suspects(truth, results) == []


def test_evidence_without_annotation_ids_still_gives_suspects():
    evidence = snellen.score("coco", spoilt(), RESULTS).evidence
    objects = {name: one for name, one in evidence.tables["objects"].items() if name != "id"}
    older = replace(evidence, tables={**evidence.tables, "objects": objects})
    assert [row[3] for row in suspect_rows(older)][:3] == ["", "", ""]
