"""Results that a release wrote must open whole in every later one. Never regenerate these files."""

import pytest

import snellen
from snellen.api.registry import BUILT_IN
from tests.paths import CASES


@pytest.mark.parametrize("benchmark", BUILT_IN)
def test_a_version_1_result_still_summarises_compares_and_reports(benchmark, tmp_path):
    result = snellen.load(CASES / "stored" / "v1" / f"{benchmark}.result")
    assert result.benchmark == benchmark and result.detailed
    summary = result.rules.summariser(result.evidence)(result.evidence.ones())
    assert summary.metrics == pytest.approx(result.metrics, abs=1e-12)
    assert len(list(result.samples())) > 0
    assert result.rules.diagnose(result.evidence, result.rules.options()).blocks
    snellen.report([result, result], tmp_path / "report.html")
    assert result.signature in (tmp_path / "report.html").read_text()
