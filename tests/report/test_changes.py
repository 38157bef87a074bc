"""The report of a sign-off: a given verdict, and what changed where there are no labels."""

from dataclasses import replace

import numpy as np
import pytest

import snellen
from snellen.analysis.explorer import explore
from snellen.analysis.findings import Ruling
from snellen.api.report import ReportOptions, write_signoff_report
from snellen.core.context import Context
from snellen.core.inspection import rescaled
from snellen.core.views import Bars
from snellen.datasets.records import Instances
from snellen.engines.detection.changes import inspect_changes
from snellen.engines.detection.pairs import pair_runs
from tests.benchmarks.coco.scenes import dataset, found, thing
from tests.marks import counts_in
from tests.report.pages import cards, counts

A, B, C, D = ((x, 0, 40, 40) for x in (0, 50, 100, 150))
# A is kept, B becomes a cat, C fades to 0.3, and D is new.
BASE = [(A, 0, 0.9), (B, 0, 0.8), (C, 0, 0.7)]
NEW = [(A, 0, 0.9), (B, 1, 0.8), (C, 0, 0.3), (D, 0, 0.6)]


def scored(name, rows):
    results = [found(box, score, category=label + 1) for box, label, score in rows]
    return snellen.score("coco", dataset(thing(A), thing(B), thing(C)), results, name=name)


def run(rows):
    box, label, score = (np.array(column) for column in zip(*rows, strict=True))
    return Instances(np.zeros(len(rows), np.int32), label, box.astype(float), score=score)


@pytest.fixture(scope="module")
def results():
    return scored("old", BASE), scored("new", NEW)


def changes(results, thresholds):
    evidence = results[0].evidence
    pairs = pair_runs(run(BASE), run(NEW), results[0].rules.protocol_of(evidence))
    return inspect_changes(pairs, evidence.samples, ["dog", "cat"], thresholds)


def write(results, path, ruling):
    options = ReportOptions(score_threshold=0.5)
    write_signoff_report(*results, path / "r.html", ruling, options, Context())
    return path / "r.html"


@pytest.mark.parametrize(
    ("thresholds", "old", "new"),
    [
        (
            (0.5, 0.5),
            {"Kept": 1, "Relabelled": 1, "Lost": 1},
            {"Kept": 1, "Relabelled": 1, "Gained": 1},
        ),
        ((0.85, 0.85), {"Kept": 1}, {"Kept": 1}),
        ((0.5, 0.3), {"Kept": 2, "Relabelled": 1}, {"Kept": 2, "Relabelled": 1, "Gained": 1}),
    ],
)
def test_each_detection_is_kept_relabelled_lost_or_gained(results, thresholds, old, new):
    explorer = explore(results, *thresholds, changes(results, thresholds))
    assert (counts_in(explorer, "old"), counts_in(explorer, "new")) == (old, new)


def test_without_labels_the_page_speaks_only_of_changes(results, visit, tmp_path):
    ruling = Ruling("fail", "A third is lost.", changes=changes(results, (0.5, 0.5)))
    page = visit(write(results, tmp_path, ruling))
    assert page.locator(".ruling").inner_text().split() == ["FAIL", "A", "third", "is", "lost."]
    assert counts(page)["old"] == {"Kept": 1, "Relabelled": 1, "Lost": 1, "Gained": 0}
    assert cards(page)[0] == "1"
    words = page.locator("body").inner_text()
    assert not [one for one in ("AP", "ruth", "Errors", "Precision", "COCO") if one in words]


def test_with_labels_the_checks_come_next_and_the_new_run_has_its_own_threshold(
    results, visit, tmp_path
):
    ruling = Ruling(
        "pass", "Only scores moved.", [Bars("Causes", {"scores": -0.1})], new_threshold=0.3
    )
    page = visit(write(results, tmp_path, ruling))
    assert page.locator("nav a").all_text_contents()[1:4] == ["Changes", "Checks", "Comparison"]
    assert page.get_by_role("heading", level=4).first.inner_text() == "Causes"
    assert [one["Hit"] for one in counts(page).values()] == [3, 2]  # C counts, at 0.3
    assert page.locator(".controls output").inner_text() == "0.50, new ≥ 0.3"


def test_a_given_comparison_is_not_made_again(results, tmp_path):
    comparison = replace(snellen.compare(*results, resamples=50), seed=77)
    path, ruling = tmp_path / "r.html", Ruling("unsure", "Too few images.")
    write_signoff_report(*results, path, ruling, ReportOptions(), Context(), comparison)
    assert "seed 77" in path.read_text("utf-8")


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_rescaling_takes_no_score_across_the_threshold(kind):
    own = kind(0.47)
    scores = np.array([np.nextafter(own, kind(0)), own, 0.94], kind)
    moved = rescaled(scores, 0.47, 0.3)
    assert (moved >= 0.3).tolist() == [False, True, True]
    assert moved[2] == pytest.approx(0.6)
