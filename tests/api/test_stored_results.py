"""Results that a release wrote must open whole in every later one. Never regenerate these files."""

import pytest

import snellen
from snellen.api.registry import BUILT_IN
from tests.paths import CASES

FIRST = [f"v1/{name}" for name in ("coco", "hicodet", "vcoco", "grit", "benchlmm", "cirr")]
SECOND = [f"v2/{name}" for name in (*BUILT_IN, "coco-narrowed", "hicodet-zero-shot")]


@pytest.mark.parametrize("stored", FIRST + SECOND)
def test_a_stored_result_still_summarises_compares_and_reports(stored, tmp_path):
    result = snellen.load(CASES / "stored" / f"{stored}.result")
    assert result.benchmark == stored[3:].partition("-")[0] and result.detailed
    summary = result.rules.summariser(result.evidence)(result.evidence.ones())
    assert summary.metrics == pytest.approx(result.metrics, abs=1e-12)
    assert len(list(result.samples())) > 0
    assert result.rules.diagnose(result.evidence, result.rules.options()).blocks
    snellen.report([result, result], tmp_path / "report.html", resamples=50)
    assert result.signature in (tmp_path / "report.html").read_text()


def test_a_version_1_result_keeps_its_intervals_slices_attributes_and_latency(tmp_path):
    result = snellen.load(CASES / "stored" / "v1" / "coco-sliced.result")
    assert result.intervals["AP"][0] < result.metrics["AP"] < result.intervals["AP"][1]
    assert result.provenance["bootstrap"] == {"resamples": 50, "seed": 3}
    assert "missing_attributes" in [one.code for one in result.warnings]
    parts = [("light/é", "day", 48), ("light/é", "night", 30)]
    assert [(one.by, one.value, one.size) for one in result.slices] == parts
    again = result.with_slices("light/é", resamples=50)
    for stored, fresh in zip(result.slices, again.slices, strict=True):
        assert stored.metrics == pytest.approx(fresh.metrics, abs=1e-12)
        assert stored.intervals["AP"][0] < stored.metrics["AP"] < stored.intervals["AP"][1]
    rules = {
        "rule": {"metric": "AP", "slice": "light/é=night", "max_drop": 0},
        "latency": {"statistic": "p95", "max_ms": 10},
    }
    drop, latency = snellen.gate(result, result, rules, resamples=50).checks
    assert (drop.verdict, latency.verdict, latency.new) == ("pass", "fail", 12.5)
    page = snellen.report(result, tmp_path / "report.html", resamples=50).read_text("utf-8")
    assert "light/é" in page
