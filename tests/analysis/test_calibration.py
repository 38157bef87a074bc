import numpy as np
import pytest

from perf.simulated import Quiz
from snellen.analysis.calibration import calibrate


def test_ece_is_the_mean_gap_weighted_by_bin():
    # Two at 0.25 are right half the time (gap 0.25); six near 0.95 are too (gap 0.45).
    stated = [0.25, 0.25, 0.9, 0.9, 0.95, 0.95, 1.0, 1.0]
    found = calibrate(Quiz().result({"score": [0, 1] * 4, "confidence": stated}))
    assert found.metrics == {"ece": pytest.approx(0.25 * 2 / 8 + 0.45 * 6 / 8)}
    curve, table = found.blocks
    assert curve.lines == {"model": (pytest.approx([0.25, 0.95]), [0.5, 0.5])}
    assert [row[:2] for row in table.rows] == [["0.2 to 0.3", 2], ["0.9 to 1.0", 6]]
    assert "overconfident" in table.note


def test_samples_without_a_score_are_left_out():
    found = calibrate(Quiz().result({"score": [1, np.nan], "confidence": [0.75, 0.1]}))
    assert found.metrics == {"ece": 0.25}


@pytest.mark.parametrize("columns", [{}, {"confidence": [3.2, 0.5]}, {"confidence": [np.nan] * 2}])
def test_there_is_no_calibration_without_probabilities(columns):
    assert calibrate(Quiz().result({"score": [0, 1], **columns})) is None
