"""Parity with the official scorer."""

import json
import zipfile

import pytest

import snellen
from tests.benchmarks.grit.records import GRIT


def expected(case):
    return json.loads((GRIT / case / "expected.json").read_text())


@pytest.mark.parametrize("case", ["all_tasks", "missing_tasks", "edge_cases"])
def test_metrics_and_samples_equal_the_official_ones(case, cli, tmp_path):
    official = expected(case)
    rows = tmp_path / "rows.jsonl"
    arguments = (GRIT / case, GRIT / case / official["submission"], "--samples", rows)
    outcome = cli("score", "grit", *arguments, "--metrics-file", tmp_path, "--json")

    metrics = outcome.json["metrics"]
    assert metrics == pytest.approx(official["metrics"], abs=0.00011)
    counts = [name for name in metrics if name.endswith(".cnt") or name == "params"]
    assert all(isinstance(metrics[name], int) for name in counts)
    scores = {row["id"]: row["score"] for row in map(json.loads, rows.read_text().splitlines())}
    wanted = {f"{t}/{key}": s for t, by in official["per_sample"].items() for key, s in by.items()}
    assert scores == pytest.approx(wanted, abs=1e-9)

    written = (tmp_path / f"{official['subset']}_metrics.json").read_text()
    assert written.strip() == json.dumps(metrics, sort_keys=True, indent=4)
    bounds = [metrics["overall.lower"], metrics["overall.upper"]]
    assert outcome.json["intervals"]["overall.mean"] == bounds


def test_what_the_official_scorer_passes_over_is_warned_of():
    result = snellen.score("grit", GRIT / "edge_cases", GRIT / "edge_cases" / "ablation.zip")
    codes = {warning.code for warning in result.warnings}
    assert {"duplicate_id", "unknown_id", "ignored_files", "flat_person", "inverted_boxes"} <= codes


def test_a_real_submission_passes_the_format_checks(data):
    path = data / "grit" / "real_submission" / "ablation.zip"
    with zipfile.ZipFile(path) as archive:
        records = json.loads(archive.read("ablation/localization.json"))
    # Its samples are not public, so they are made from its own ids.
    samples = [{"example_id": one["example_id"], "image_id": "a.jpg"} for one in records]
    assert len(samples) == 21_078
    assert snellen.check("grit", {"localization": samples}, path, subset="ablation") == ()
