"""Parity with Diag-HOI, QPIC, CDN, the MATLAB evaluator and V-COCO's own."""

from functools import partial

import numpy as np
import pytest

import snellen
from snellen.core.evidence import take
from tests.benchmarks.hoi import parity
from tests.benchmarks.hoi.cases import HICO_CASES, VCOCO_CASES, loaded, near, path_of


def golden(case):
    return partial(path_of, case), loaded(case, "expected.json")


@pytest.mark.parametrize("case", HICO_CASES)
def test_hicodet_protocols(case):
    parity.check_hico_protocols(*golden(case))


@pytest.mark.parametrize("case", HICO_CASES)
def test_hicodet_diagnosis_as_published(case):
    file, expected = golden(case)
    tables = parity.check_hico_as_published(file, expected).evidence.tables
    for sample, wanted in enumerate(expected.get("per_image", [])):
        predictions, truths = (
            take(tables[name], tables[name]["sample"] == sample)
            for name in ("predictions", "truths")
        )
        if wanted is None:
            assert not len(predictions["row"])
            continue
        in_file_order = predictions["type"][np.argsort(predictions["row"])]
        assert parity.type_names(in_file_order) == wanted["types"]
        for column in ("matched_by", "candidate"):
            assert [None if row < 0 else row for row in truths[column]] == wanted[column]


@pytest.mark.parametrize("case", HICO_CASES)
def test_hicodet_diagnosis_corrected(case):
    parity.check_hico_corrected(*golden(case))


@pytest.mark.parametrize("case", HICO_CASES)
def test_all_protocols_side_by_side_equal_each_alone(case):
    file, expected = golden(case)
    result = snellen.score(
        "hicodet", file("instances.json"), file("preds_all.pkl"), all_protocols=True
    )
    assert result.metrics["map"] == result.metrics["qpic.map"] == near(expected["qpic"]["map"])
    assert result.metrics["diag-hoi.map"] == near(expected["standard"]["map"])
    assert result.metrics["official.rare"] == near(expected["official"]["default"]["rare"])
    assert result.metrics["known-object.map"] == near(expected["official"]["known_object"]["map"])


@pytest.mark.parametrize("case", ["hico-edges", "hico-200"])
@pytest.mark.parametrize("truth", ["test_hico.json", "instances.json"])
def test_every_layout_of_the_truth_gives_one_signature_and_diagnosis(case, truth):
    file, _ = golden(case)
    options = {"pairs": file("pair_preds.pkl"), "as_published": True}
    result = snellen.diagnose("hicodet", file(truth), file("preds_all.pkl"), **options)
    original = parity.diagnose_hico(file, as_published=True)
    assert result.signature == original.signature
    assert result.metrics == pytest.approx(original.metrics)


@pytest.mark.parametrize("case", VCOCO_CASES)
def test_vcoco_scores(case):
    parity.check_vcoco_scores(*golden(case))


@pytest.mark.parametrize("case", VCOCO_CASES)
def test_vcoco_diagnosis_as_published(case):
    file, expected = golden(case)
    evidence = parity.check_vcoco_as_published(file, expected).evidence
    predictions, names = evidence.tables["predictions"], evidence.constants["classes"]
    for wanted in expected.get("per_image", []):
        own = take(
            predictions, predictions["sample"] == evidence.ids.index(str(wanted["image_id"]))
        )
        types = {
            names[label]: parity.type_names(own["type"][own["label"] == label])
            for label in np.unique(own["label"])
        }
        assert types == wanted["types_by_falling_score"]


@pytest.mark.parametrize("case", VCOCO_CASES[:-1])
def test_vcoco_diagnosis_corrected(case):
    parity.check_vcoco_corrected(*golden(case))
