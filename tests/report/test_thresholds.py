"""One score threshold holds for a page, whatever its results were scored with."""

import pytest

import snellen
from snellen.analysis.findings import investigate
from snellen.analysis.resampling import Bootstrap
from tests.benchmarks.coco.scenes import dataset, found, thing

A, B = (0, 0, 40, 40), (50, 0, 40, 40)


def scored(threshold):
    """Recall is 1 up to a threshold of 0.4, and then 1/2 up to 0.9."""
    truth, results = dataset(thing(A), thing(B)), [found(A, 0.9), found(B, 0.4)]
    return snellen.score("coco", truth, results, name="m", score_threshold=threshold)


@pytest.mark.parametrize(
    ("own", "asked", "page", "recall"),
    [
        ((0.3,), None, 0.3, 1),
        ((0.3,), 0.6, 0.6, 0.5),
        ((None, 0.3), None, 0.3, 1),
        ((0.3, 0.8), 0.6, 0.6, 0.5),
        ((0.3, 0.8), None, 0.5, None),
        ((None, None), 0.3, 0.3, None),
    ],
)
def test_results_share_a_section_and_the_threshold_of_its_page(own, asked, page, recall):
    (findings,) = investigate(list(map(scored, own)), Bootstrap(50), asked)
    assert findings.explorer.threshold == page
    assert [card.metrics.get("recall") for card in findings.cards] == [recall] * len(own)
    assert len(findings.explorer.models) == len(own)
    warned = "unlike_thresholds" in [one.code for one in findings.warnings]
    assert warned == (own == (0.3, 0.8) and asked is None)
