"""The example benchmark, registered as another package would register it, gets every command."""

import json
import tomllib

import pytest

import snellen
from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "top1"


@pytest.fixture
def files(tmp_path, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    installed = tmp_path / "snellen_top1-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: snellen-top1\nVersion: 1.0\n")
    target = project["entry-points"]["snellen.benchmarks"]["top1"]
    (installed / "entry_points.txt").write_text(f"[snellen.benchmarks]\ntop1 = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.chdir(tmp_path)
    for name, right in {"truth": 200, "old": 120, "new": 160}.items():
        rows = [{"id": key, "label": "cat" if key < right else "dog"} for key in range(200)]
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    return tmp_path


def test_it_is_scored_compared_gated_and_reported(cli, files):
    old = cli("score", "top1", "truth.json", "old.json", "--ci", "-o", "old", "--json").json
    low, high = old["intervals"]["accuracy"]
    assert low < old["metrics"]["accuracy"] == 0.6 < high
    assert cli("diagnose", "top1", "truth.json", "new.json", "-o", "new").status == 0
    change = cli("compare", "old", "new", "--json").json["comparisons"][0]["metrics"]["accuracy"]
    assert change["delta"] == pytest.approx(0.2) and change["p"] < 0.01
    assert cli("report", "old", "new", "-o", "report.html").status == 0
    assert "Top-1 accuracy" in (files / "report.html").read_text()
    assert "top1" in cli("score", "--help").out


def test_its_faults_are_reported_like_any_other(cli, files):
    (files / "bad.json").write_text('[{"id": 999, "label": "cat"}]')
    assert cli("check", "top1", "truth.json", "bad.json", "--json").codes == ["bad_id"]


def test_it_works_in_a_training_loop(files):
    evaluator = snellen.Evaluator("top1", "truth.json")
    evaluator.update([{"id": key, "label": "cat"} for key in range(50)])
    evaluator.update([{"id": key, "label": "cat"} for key in range(40, 100)])
    assert evaluator.result().metrics == {"accuracy": 0.5}


def test_two_labels_for_one_sample_in_one_batch_are_reported(files):
    evaluator = snellen.Evaluator("top1", "truth.json")
    evaluator.update([{"id": 0, "label": "cat"}, {"id": 0, "label": "dog"}])
    codes = [notice.code for notice in evaluator.result().warnings]
    assert codes == ["missing", "conflicting_repeats"]
